//! Data larger than the budget, and lineages, inputs and shuffles of unusual size.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use vonk::{Context, Group, Rdd, Text};

use crate::support::*;

on_both_back_ends!(
    each_primitive_spills_within_its_share,
    a_hot_key_is_grouped_cached_and_joined,
    a_lineage_ten_thousand_deep_works
);

const ROWS: u64 = 40_000;
const TOTAL: u64 = ROWS * (ROWS - 1) / 2;
const SHARE: u64 = (1 << 20) / 2 / 2;

fn with_one_megabyte(master: &str) -> Harness {
    Harness::with(master, &[("vonk.memory", "1m")])
}

/// Key 0 has half the rows, if it is to be hot.
fn pairs(sc: &Context, is_hot: bool) -> Rdd<(Text, u64)> {
    let key = vonk::capture!([is_hot], move |&n: &u64| format!(
        "{:030}",
        if *is_hot && n % 2 == 1 { 0 } else { n / 2 }
    )
    .into());
    sc.range_in(0..ROWS, 3).key_by(key)
}

fn each_primitive_spills_within_its_share(master: &str) {
    let sc = with_one_megabyte(master);
    for is_hot in [false, true] {
        let pairs = pairs(&sc, is_hot);
        let totals = [
            pairs.reduce_by_key(|a, b| a + b).values(),
            pairs.group_by_key().map(|(_, group)| group.iter().sum()),
            pairs.keys().distinct().map(|key| (key, ())).join(&pairs).map(|(_, ((), n))| n),
            pairs.distinct().values(),
            pairs.repartition_and_sort_within_partitions(&vonk::Partitioner::hash(2)).values(),
            pairs.sort_by_key().values(),
        ];
        for total in totals {
            assert_eq!(total.sum().unwrap(), TOTAL);
            let tasks = sc.take_tasks();
            assert!(tasks.iter().any(|task| task.spilled_bytes > 0), "{total:?} did not spill");
            assert!(tasks.iter().all(|task| task.peak_memory_bytes < SHARE + 1024));
        }
    }
    sc.assert_freed();
}

fn a_hot_key_is_grouped_cached_and_joined(master: &str) {
    let sc = with_one_megabyte(master);
    let groups = sc.range_in(0..4 * ROWS, 3).key_by(|n| n % 2 * n).group_by_key().cache();
    let describe = |group: Group<u64>| {
        (group.len(), group.as_slice().is_none(), group.iter().is_sorted(), group.iter().max())
    };
    let expected = (2 * ROWS as usize, true, true, Some(4 * ROWS - 2));
    let probes = sc.parallelize([(0, 'a'), (0, 'b')]);
    assert_eq!(
        groups.join(&probes).map(move |(_, (group, _))| describe(group)).collect().unwrap(),
        [expected; 2]
    );
    assert_eq!(
        probes.join(&groups).map(move |(_, (_, group))| describe(group)).collect().unwrap(),
        [expected; 2]
    );
    let moved = groups.repartition(2).filter(|row| row.0 == 0).values();
    assert_eq!(moved.map(describe).collect().unwrap(), [expected]);
    assert_eq!(moved.first().unwrap().iter().count(), expected.0);
    drop((groups, probes, moved));
    sc.assert_freed();
}

#[test]
fn results_have_the_same_order_on_every_run_and_back_end() {
    vonk::init();
    let run = |master| {
        let sc = with_one_megabyte(master);
        let sums = pairs(&sc, true).map_values(|n| (n as f64).sqrt()).reduce_by_key(|a, b| a + b);
        sums.join(&pairs(&sc, false)).collect().unwrap()
    };
    let first = run(THREADS);
    assert!(first == run(THREADS) && first == run(PROCESSES));
}

#[test]
fn large_rows_make_short_batches() {
    static LIVE: AtomicUsize = AtomicUsize::new(0);
    struct Large(Vec<u8>);
    impl Drop for Large {
        fn drop(&mut self) {
            LIVE.fetch_sub(usize::from(!self.0.is_empty()), Relaxed);
        }
    }
    const SMALL: usize = 50_000;
    let row = |n| {
        (
            LIVE.fetch_add(usize::from(n >= SMALL), Relaxed),
            Large(vec![1; usize::from(n >= SMALL) << 22]),
        )
            .1
    };
    let sc = Harness::new("local");
    let numbers = sc.range(0..SMALL + 300);
    for rows in [
        sc.range(SMALL..SMALL + 300).map(row),
        numbers.map(row),
        numbers.filter_map(move |n| Some(row(n))),
        numbers.map_partitions(move |numbers| numbers.map(row)),
        sc.range(0..1).flat_map(move |_| (0..SMALL + 300).map(row)),
    ] {
        let most_live = rows.map(|row| row.0.len() / (4 << 20) * LIVE.load(Relaxed)).max().unwrap();
        assert!(most_live <= 100, "{most_live} large rows of {rows:?} were in memory at once");
    }
}

#[test]
fn a_task_of_a_deep_union_has_few_steps_and_all_its_memory() {
    let sc = with_one_megabyte(THREADS);
    let branch = |start: u64| sc.range_in(start..start + 500, 1).distinct();
    let deep = (1..2000).fold(branch(0), |all, n| all.union(&branch(500 * n)));
    assert!(deep.collect().unwrap().into_iter().eq(0..1_000_000));
    let tasks = sc.take_tasks();
    assert!(tasks.iter().all(|task| task.steps.len() < 25 && task.spilled_bytes == 0));

    let placed = sc.range(0..4).key_by(|&n| n).partition_by(&vonk::Partitioner::hash(2));
    let aligned = (1..2000).fold(placed.clone(), |all, _| all.union(&placed));
    assert_eq!((aligned.count().unwrap(), aligned.num_partitions().unwrap()), (8000, 2));
    assert!(sc.take_tasks().iter().all(|task| task.steps.len() < 25));
}

fn a_lineage_ten_thousand_deep_works(master: &str) {
    let sc = Harness::new(master);
    let deep = (0..10_000).fold(sc.range(0..10), |rdd, _| rdd.map(|n| n + 1));
    assert_eq!(
        (deep.min().unwrap(), deep.to_debug_string().unwrap().lines().count()),
        (10_000, 10_001)
    );
    drop(deep);
    sc.assert_freed();
}

#[test]
fn ten_thousand_shuffles_in_a_row_work() {
    let sc = Harness::new(THREADS);
    let deep = (0..10_000).fold(sc.range(0..10), |rdd, _| rdd.repartition(1));
    assert_eq!(
        (deep.sum().unwrap(), deep.to_debug_string().unwrap().lines().count()),
        (45, 10_001)
    );
    drop(deep);
    sc.assert_freed();
}

#[test]
fn ten_thousand_small_files_do_not_make_as_many_reducers() {
    let sc = Harness::new(THREADS);
    (0..10_000).for_each(|n| drop(sc.write(&n.to_string(), format!("{}\n", n % 100))));
    let distinct = sc.text_file(sc.files.path()).distinct();
    assert_eq!((distinct.count().unwrap(), distinct.num_partitions().unwrap()), (100, 200));
}

#[cfg(target_os = "linux")]
#[test]
fn ten_thousand_jobs_leave_memory_threads_and_files_flat() {
    vonk::init();
    if driver_folder().is_none() {
        // Alone in a process, so that other tests do not count.
        let ended = driver_command("/".as_ref()).output().unwrap();
        return assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    }
    fn usage() -> [usize; 3] {
        let pages =
            std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse();
        [
            pages.unwrap(),
            names_in("/proc/self/task".as_ref()).len(),
            names_in("/proc/self/fd".as_ref()).len(),
        ]
    }
    for (master, jobs) in [(THREADS, 10_000), ("local-cluster[1,1,256]", 2000)] {
        let sc = Context::new(vonk::Conf::new().master(master)).unwrap();
        let run = |jobs| {
            for _ in 0..jobs {
                let (table, calls) = (sc.broadcast("x".repeat(2000)), sc.accumulator(0));
                let rdd = sc.range(0..4).map(move |n| (calls.add(1), n + table.len()).1).cache();
                assert_eq!(rdd.distinct().count().unwrap(), 4);
            }
            [usage(), sc.range(0..1).map(|_| usage()).first().unwrap()]
        };
        for ([pages, threads, files], after) in run(1500).into_iter().zip(run(jobs)) {
            assert!(
                after[0] < pages + 600 && after[1..] == [threads, files],
                "{pages} {threads} {files}, then {after:?}"
            );
        }
    }
}

#[test]
fn a_search_reads_whole_batches_and_gives_no_more_than_is_asked() {
    use vonk::embed::Stream;
    let searches: [fn(Stream<u32>) -> Stream<u32>; 2] = [
        |rows| rows.filter(|&n| n >= 90_000),
        |rows| rows.flat_map(|n| (n >= 90_000).then_some(n)),
    ];
    for search in searches {
        let pulls = std::rc::Rc::new(std::cell::Cell::new(0));
        let (counted, mut numbers) = (pulls.clone(), Stream::of(0..100_000));
        let mut found = search(Stream::new(move |batch, want| {
            counted.set(counted.get() + 1);
            numbers.fill(batch, want)
        }));
        let mut first = Vec::new();
        found.fill(&mut first, 1).unwrap();
        assert!(first == [90_000] && pulls.get() < 50);
        assert_eq!(found.collect().unwrap(), Vec::from_iter(90_001..100_000));
    }
}
