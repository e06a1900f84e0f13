//! The workloads that the Scala and Python programs have too.

use std::cmp::Reverse;
use std::path::Path;

use vonk::{BoxError, Context, Rdd, Text, capture};

type Point = [f64; 8];

pub fn run(
    sc: &Context,
    workload: &str,
    data: &Path,
    output: &Path,
    scale: f64,
) -> Result<Vec<f64>, BoxError> {
    let lines = |name: &str| sc.text_file(data.join(name));
    Ok(match workload {
        "wordcount" => {
            let words =
                sc.text_file(data).flat_map(|line| line.split(",")).map(|word| (word, 1u64));
            let counts = words.reduce_by_key(|a, b| a + b).sort_by(|(_, count)| Reverse(*count));
            counts.map(|(word, count)| format!("({word},{count})")).save_as_text_file(output)?;
            Vec::new()
        }
        "chain" => {
            let numbers = sc.range(0..(200e6 * scale) as i64);
            vec![numbers.map(|n| n * 3).filter(|n| n % 7 < 3).map(|n| n % 1000).sum()? as f64]
        }
        "sort" => {
            lines("records.txt").sort_by(|line| line.slice(0..10)).save_as_text_file(output)?;
            Vec::new()
        }
        "join" => join(&lines("orders.txt"), &lines("users.txt"))?,
        "group" => {
            let medians = lines("orders.txt").map(order).group_by_key().map(|(_, cents)| {
                let mut cents = cents.into_vec();
                cents.sort();
                cents[cents.len() / 2]
            });
            vec![medians.sum()? as f64]
        }
        "pagerank" => page_rank(&lines("edges.txt"))?,
        "kmeans" => k_means(&lines("points.txt"))?,
        "tiny" => {
            let mut sums = Vec::new();
            for _ in 0..20 {
                sums = sc
                    .range_in(0..1000, 4)
                    .map(|n| (n % 10, n))
                    .reduce_by_key(|a, b| a + b)
                    .collect()?;
            }
            sums.sort();
            sums.into_iter().map(|(_, sum)| sum.into()).collect()
        }
        "deep" => {
            vec![(0..10_000).fold(sc.range(0..10), |rdd, _| rdd.map(|n| n + 1)).min()?.into()]
        }
        "small-files" => vec![lines("small-files").distinct().count()? as f64],
        "wide-shuffle" => vec![sc.range_in(0..2_000_000, 1000).distinct().count()? as f64],
        "wide-sort" => {
            vec![sc.range_in(0..2_000_000i64, 1000).sort_by(|n| n * 7919 % 2_000_003).count()?
                as f64]
        }
        "simulated" => {
            let tasks = (100e3 * scale) as usize;
            let pairs = sc.range_in(0..tasks, tasks).map(|n| (n, n));
            pairs.with_shuffle_partitions(tasks).reduce_by_key(|a, b| a + b).for_each(drop)?;
            let stages = (0..2).filter_map(|stage| sc.status_tracker().stage_info(stage));
            stages.map(|stage| stage.completed_tasks as f64).collect()
        }
        "hello" => vec![sc.range(0..100).count()? as f64],
        other => return Err(format!("there is no workload {other}").into()),
    })
}

fn number(field: Option<&str>) -> i64 {
    field.and_then(|field| field.parse().ok()).expect("the data is generated")
}

fn order(line: Text) -> (i64, i64) {
    let mut fields = line.as_str().split(',').skip(1);
    (number(fields.next()), number(fields.next()))
}

fn join(orders: &Rdd<Text>, users: &Rdd<Text>) -> vonk::Result<Vec<f64>> {
    let countries = users.map(|line| {
        let mut fields = line.as_str().split(',');
        (number(fields.next()), Text::from(fields.nth(1).unwrap_or_default()))
    });
    let joined = orders.map(order).join(&countries);
    let mut totals = joined
        .map(|(_, (cents, country))| (country, cents))
        .reduce_by_key(|a, b| a + b)
        .collect()?;
    totals.sort();
    Ok(totals.into_iter().map(|(_, total)| total as f64).collect())
}

fn page_rank(edges: &Rdd<Text>) -> vonk::Result<Vec<f64>> {
    let edges = edges.map(|line| {
        let mut pages = line.as_str().split(' ');
        (number(pages.next()), number(pages.next()))
    });
    let links = edges.group_by_key().cache();
    let mut ranks = links.map_values(|_| 1.0);
    for _ in 0..10 {
        let shares = links.join(&ranks).flat_map(|(_, (targets, rank))| {
            let share = rank / targets.len() as f64;
            targets.into_iter().map(move |target| (target, share))
        });
        ranks = shares.reduce_by_key(|a, b| a + b).map_values(|sum| 0.15 + 0.85 * sum);
    }
    Ok(vec![ranks.values().map(|rank| rank * rank).sum()?])
}

fn k_means(lines: &Rdd<Text>) -> vonk::Result<Vec<f64>> {
    let parse = |line: Text| {
        let mut fields =
            line.as_str().split(' ').map(|field| field.parse().expect("the data is generated"));
        [(); 8].map(|()| fields.next().unwrap_or_default())
    };
    let points = lines.map(parse).cache();
    let mut centers: Vec<Point> = points.take(16)?;
    for _ in 0..10 {
        let assigned = points.map(capture!([centers], move |point: Point| (
            nearest(&centers, &point),
            (point, 1.0)
        )));
        let sums = assigned
            .reduce_by_key(|(a, m), (b, n)| (std::array::from_fn(|axis| a[axis] + b[axis]), m + n));
        for (center, (sum, count)) in sums.collect()? {
            centers[center] = sum.map(|total: f64| total / count);
        }
    }
    Ok(centers.concat())
}

fn nearest(centers: &[Point], point: &Point) -> usize {
    let mut best = (0, f64::INFINITY);
    for (index, center) in centers.iter().enumerate() {
        let distance = center.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum();
        if distance < best.1 {
            best = (index, distance);
        }
    }
    best.0
}
