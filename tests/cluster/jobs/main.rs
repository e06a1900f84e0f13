//! `cluster-jobs JOB INPUT OUTPUT GATE`. `jobs.py` is the same in Python.

use std::path::{Path, PathBuf};
use std::time::Duration;

use vonk::{Conf, Context, Input, Rdd, Text, capture};

const PARTITIONS: usize = 6;

/// Holds each task at its first row until the test opens the gate. After a shuffle, that is with
/// some outputs read and others not.
fn gated<T: 'static>(rdd: &Rdd<T>, gate: &Path) -> Rdd<T> {
    rdd.map_partitions(capture!([gate], move |rows| {
        let gate = PathBuf::clone(&gate);
        rows.enumerate().map(move |(number, row)| {
            while number == 0 && !gate.join("open").exists() {
                std::fs::write(gate.join("reached"), "").unwrap();
                std::thread::sleep(Duration::from_millis(20));
            }
            row
        })
    }))
}

fn main() -> vonk::Result<()> {
    vonk::init();
    let [_, job, input, output, gate] = &std::env::args().collect::<Vec<_>>()[..] else { panic!() };
    let (sc, gate) = (Context::new(Conf::new())?, Path::new(gate));
    let read =
        |name| sc.text_file(Input::new(format!("{input}/{name}")).min_partitions(PARTITIONS));
    let pairs = |name| read(name).map(|line| line.split_once(' ').unwrap());

    let totals: Rdd<(Text, u64)> = match job.as_str() {
        "wordcount" => {
            let words = read("text").flat_map(|line| line.split(" ")).map(|word| (word, 1));
            gated(&words.reduce_by_key(|a, b| a + b), gate)
        }
        "join" => gated(&pairs("orders").join(&pairs("users")), gate)
            .map(|(_, (cents, country))| (country, cents.parse::<u64>().unwrap()))
            .reduce_by_key(|a, b| a + b),
        "pagerank" => {
            let links = pairs("links").group_by_key().cache();
            let mut ranks = links.map_values(|_| 1_000_000);
            for round in 0..3 {
                let shares = links.join(&ranks).flat_map(|(_, (targets, rank))| {
                    let share = rank / targets.len() as u64;
                    targets.into_iter().map(move |target| (target, share))
                });
                ranks =
                    shares.reduce_by_key(|a, b| a + b).map_values(|sum| 150_000 + sum * 85 / 100);
                ranks = if round == 1 { gated(&ranks, gate) } else { ranks };
            }
            ranks
        }
        "broadcast" => {
            let table = sc.broadcast(vec![u64::MAX; 2_000_000]);
            sc.range_in(0..8, 8).map(move |_: u8| ("length".into(), table.len() as u64))
        }
        other => panic!("there is no job {other}"),
    };
    totals.sort_by_key().map(|(key, total)| format!("{key} {total}")).save_as_text_file(output)
}
