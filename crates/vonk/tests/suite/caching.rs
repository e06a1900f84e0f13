//! The cache and checkpoints.

use vonk::embed::ContextExt;
use vonk::{Accumulator, Context, Rdd, StorageLevel};

use crate::support::*;

on_both_back_ends!(
    a_cached_rdd_is_computed_once,
    a_checkpoint_cuts_the_lineage_without_computing_twice
);

/// Numbers, and how many of them have been computed.
fn counted(sc: &Context, rows: u64, partitions: usize) -> (Rdd<u64>, Accumulator<u64>) {
    let calls = sc.accumulator(0);
    let counter = calls.clone();
    (sc.range_in(0..rows, partitions).map(move |n| (counter.add(1), n).1), calls)
}

fn a_cached_rdd_is_computed_once(master: &str) {
    let sc = Harness::new(master);
    for level in [StorageLevel::Memory, StorageLevel::MemoryAndDisk, StorageLevel::Disk] {
        let (rdd, calls) = counted(&sc, 100, 7);
        let rdd = rdd.persist(level);
        assert_eq!(
            (rdd.zip(&rdd).count().unwrap(), rdd.sum().unwrap(), calls.value()),
            (100, 4950, 100)
        );
        rdd.unpersist();
        assert_eq!((rdd.count().unwrap(), calls.value()), (100, 200));
    }
    sc.assert_freed();
}

#[test]
fn eviction_recomputes_or_reads_from_disk_as_the_level_says() {
    for (level, computed) in [(StorageLevel::Memory, 2), (StorageLevel::MemoryAndDisk, 1)] {
        // The pool has 512 KiB, and each RDD takes 400.
        let sc = Harness::with(THREADS, &[("vonk.memory", "1m")]);
        let [(old, old_calls), (new, new_calls)] = [(); 2].map(|()| counted(&sc, 51_200, 1));
        for rdd in [&old, &new, &new, &old] {
            assert_eq!(rdd.persist(level).count().unwrap(), 51_200);
        }
        assert_eq!((old_calls.value(), new_calls.value()), (51_200 * computed, 51_200));
        drop((old, new));
        sc.assert_freed();
    }
}

#[test]
fn an_rdd_larger_than_memory_keeps_the_partitions_that_fit() {
    let sc = Harness::with("local", &[("vonk.memory", "1m")]);
    let (rdd, calls) = counted(&sc, 100_000, 10);
    assert_eq!([(); 2].map(|()| rdd.cache().sum().unwrap()), [4_999_950_000; 2]);
    assert_eq!((calls.value(), sc.storage_memory_used()), (140_000, Some(480_000)));
}

#[test]
fn shuffle_output_makes_way_for_the_cache() {
    let sc = Harness::with("local", &[("vonk.memory", "1m")]);
    let shuffled = sc.range(0..100_000u64).repartition(1);
    assert_eq!((shuffled.count().unwrap(), files_under(sc.scratch.path()).len()), (100_000, 0));
    let (rdd, calls) = counted(&sc, 51_200, 1);
    assert_eq!([(); 2].map(|()| rdd.cache().count().unwrap()), [calls.value(); 2]);
    assert_eq!((shuffled.sum().unwrap(), files_under(sc.scratch.path()).len()), (4_999_950_000, 1));
}

fn a_checkpoint_cuts_the_lineage_without_computing_twice(master: &str) {
    let sc = Harness::new(master);
    sc.set_checkpoint_dir(sc.path("checkpoints")).unwrap();
    for is_local in [false, true] {
        let (rdd, calls) = counted(&sc, 100, 3);
        let rdd = rdd.key_by(|n| n % 10).reduce_by_key(|a, b| a + b);
        let rdd = if is_local { rdd.local_checkpoint() } else { rdd.checkpoint().unwrap() };
        assert!(!rdd.is_checkpointed());
        assert_eq!(
            (rdd.values().sum().unwrap(), rdd.count().unwrap(), calls.value()),
            (4950, 10, 100)
        );

        let lineage = rdd.to_debug_string().unwrap();
        assert!(lineage.lines().count() == 2 && lineage.contains("CheckpointRDD"), "{lineage}");
        assert!(
            lineage.contains(&format!("at checkpoint at {}", file!()))
                && rdd.partitioner().is_some()
        );
        assert_eq!((rdd.is_checkpointed(), rdd.checkpoint_file().is_none()), (true, is_local));
        let kept = if is_local { 4 } else { 0 };
        eventually("the shuffle behind it goes", || files_under(sc.scratch.path()).len() == kept);
    }
    sc.assert_freed();
}
