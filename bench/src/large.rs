//! Workloads on more data than the budget. `run.py` works out their answers without vonk.

use std::path::Path;

use vonk::{BoxError, Context, Text};

/// The number that a payload begins with.
fn serial(payload: &str) -> u64 {
    payload[..10].parse().expect("the data is generated")
}

pub fn run(sc: &Context, workload: &str, file: &Path) -> Result<Vec<f64>, BoxError> {
    let lines = sc.text_file(file);
    let pairs = lines.map(|line| line.split_once('\t').expect("the data is generated"));
    let add = |(a, b), (c, d)| (a + c, b + d);
    let (rows, total): (u64, u64) = match workload {
        "sort" => {
            // Each partition gives its first and last key and its totals, having checked its own order.
            let ends = pairs.sort_by_key().map_partitions(|rows| {
                rows.map(|(key, payload)| (key.clone(), key, (1, serial(&payload)))).reduce(
                    |a, b| {
                        assert!(a.1 <= b.0, "a partition is out of order");
                        (a.0, b.1, (a.2.0 + b.2.0, a.2.1 + b.2.1))
                    },
                )
            });
            let ends = ends.collect()?;
            assert!(
                ends.windows(2).all(|pair| pair[0].1 < pair[1].0),
                "partitions are out of order"
            );
            ends.into_iter().map(|(_, _, totals)| totals).fold((0, 0), add)
        }
        "group" => {
            let totals = pairs
                .group_by_key()
                .map(|(_, group)| (1, group.iter().map(|payload| serial(&payload)).sum()));
            totals.fold((0, 0), add)?
        }
        "join" => {
            // The whole file is on the side that is gathered, hot key and all.
            let keys = pairs.keys().distinct().map(|key| (key, ()));
            keys.join(&pairs).map(|(_, ((), payload))| (1, serial(&payload))).fold((0, 0), add)?
        }
        "distinct" => {
            lines.distinct().map(|line: Text| (1, serial(&line[11..]))).fold((0, 0), add)?
        }
        other => return Err(format!("there is no workload large-{other}").into()),
    };
    Ok(vec![rows as f64, total as f64])
}
