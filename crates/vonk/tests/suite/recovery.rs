//! Executors that die at chosen points, and blocks that are damaged on disk.

use std::fmt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use vonk::embed::events::Event;
use vonk::{Conf, Context, Error, Partitioner, StorageLevel, TaskContext, capture};

use crate::support::*;

fn die() {
    kill_process(getpid(), Signal::KILL).unwrap();
}

/// Kills this executor if it is the first to pass `point` in the stage that the job's properties name.
fn pass(point: &str) {
    let Some(task) = TaskContext::get() else { return };
    let is_chosen =
        task.local_property("point") == Some(&format!("{point} in stage {}", task.stage_id()));
    if is_chosen && first_time(task.local_property("marker").unwrap().as_ref()) {
        die();
    }
}

/// A row that passes a point whenever the engine does something with the one in the middle.
#[derive(Clone)]
struct Tripwire(u64);

impl Tripwire {
    fn pass(&self, point: &str) -> u64 {
        if self.0 == 10_000 {
            pass(point);
        }
        self.0
    }
}

impl Serialize for Tripwire {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.pass("encode").serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tripwire {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Self(u64::deserialize(deserializer)?).pass("decode")))
    }
}

impl fmt::Display for Tripwire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pass("print").fmt(f)
    }
}

/// Passes a point when a task drops it, which a save does with its file written but not reported.
struct AtTheEnd;

impl Drop for AtTheEnd {
    fn drop(&mut self) {
        pass("commit");
    }
}

fn assert_undisturbed_by_death_at(point: &str) {
    vonk::init();
    let sc = Harness::with(PROCESSES, &[("vonk.memory", "256k")]);
    sc.set_local_property("point", Some(point));
    sc.set_local_property("marker", sc.path("died").to_str());
    let (mapped, reduced, pids) =
        (sc.accumulator(0), sc.accumulator(0), sc.accumulator(Vec::new()));
    let (on_map, on_reduce, on_task) = (mapped.clone(), reduced.clone(), pids.clone());

    let rows = sc
        .range_in(0..20_000, 4)
        .map(move |n| (on_map.add(1), (n / 2, Tripwire(Tripwire(n).pass("map")))).1);
    let regrouped = rows.group_by_key().flat_map(move |(_, group)| (on_reduce.add(1), group).1);
    let guarded = regrouped.map_partitions(move |rows| {
        on_task.add(std::process::id());
        let guard = AtTheEnd;
        rows.inspect(move |_| _ = &guard)
    });
    guarded.save_as_text_file(sc.path("out")).unwrap();

    let deaths = sc
        .take_events()
        .iter()
        .filter(|event| matches!(event, Event::ExecutorRemoved { .. }))
        .count();
    assert_eq!((deaths, mapped.value(), reduced.value()), (1, 20_000, 10_000));
    let saved =
        sc.text_file(sc.path("out")).map(|line| line.parse::<u64>().unwrap()).collect().unwrap();
    assert_eq!(sorted(saved), Vec::from_iter(0..20_000));
    assert_eq!(
        (names_in(sc.files.path()), names_in(&sc.path("out")).len()),
        (vec!["died".into(), "out".into()], 5)
    );
    drop((rows, regrouped, guarded));
    sc.assert_freed();
    assert!(!pids.value().into_iter().any(is_running));
}

macro_rules! deaths {
    ($($test:ident: $point:literal,)*) => {$(
        #[test]
        fn $test() {
            assert_undisturbed_by_death_at($point);
        }
    )*};
}

deaths! {
    death_during_a_map: "map in stage 0",
    death_during_a_shuffle_write: "encode in stage 0",
    death_during_a_fetch: "decode in stage 1",
    death_during_a_spill: "encode in stage 1",
    death_during_an_output_write: "print in stage 1",
    death_during_an_output_commit: "commit in stage 1",
}

fn damage(file: &PathBuf, at: impl Fn(usize) -> usize) {
    let mut bytes = std::fs::read(file).unwrap();
    let at = at(bytes.len());
    bytes[at] ^= 1;
    std::fs::write(file, bytes).unwrap();
}

on_both_back_ends!(
    a_damaged_block_is_recomputed_alone,
    random_output_that_is_lost_is_never_mixed_with_its_successor
);

fn a_damaged_block_is_recomputed_alone(master: &str) {
    let sc = Harness::with(master, &[("vonk.memory", "64k"), ("spark.task.maxFailures", "1")]);
    let calls = sc.accumulator(0);
    let counter = calls.clone();
    let shuffled = sc.range_in(0..100_000u64, 3).map(move |n| (counter.add(1), n).1).repartition(2);
    let cached = sc.range_in(0..100_000u64, 2).persist(StorageLevel::Disk);
    for (rdd, tasks) in [(shuffled, 1 + 2), (cached, 2)] {
        assert_eq!(rdd.sum().unwrap(), 4_999_950_000);
        damage(&files_under(sc.scratch.path())[0], |length| length / 2);
        sc.take_events();
        assert_eq!(
            (rdd.sum().unwrap(), sc.take_tasks().len(), calls.value()),
            (4_999_950_000, tasks, 100_000)
        );
        drop(rdd);
        eventually("its files go", || files_under(sc.scratch.path()).is_empty());
    }
}

fn random_output_that_is_lost_is_never_mixed_with_its_successor(master: &str) {
    let sc = Harness::with(master, &[("vonk.memory", "64k")]);
    let scattered = || {
        let random_place = |n| (rand::random_range(0..4usize), n);
        sc.range_in(0..100_000u64, 2)
            .map(random_place)
            .partition_by(&Partitioner::custom(4, |&key| key))
            .values()
    };
    let lose_one =
        |scratch: &std::path::Path| std::fs::remove_file(&files_under(scratch)[0]).unwrap();

    // The third reducer to end takes a map output with it, after two have delivered.
    let (rdd, scratch, markers) = (scattered(), sc.scratch.path(), sc.files.path());
    let sums = rdd.map_partitions(capture!([scratch, markers], move |rows: vonk::Rows<u64>| {
        let mut turn = (0..).filter(|turn| first_time(&markers.join(turn.to_string())));
        if turn.next() == Some(3) {
            lose_one(&scratch);
        }
        [rows.sum::<u64>()]
    }));
    assert_eq!(sums.sum().unwrap(), 4_999_950_000);
    assert!(names_in(markers).len() > 5, "the reducers that had finished ran again");
    drop((rdd, sums));
    eventually("its files go", || files_under(scratch).is_empty());

    let mut rows = scattered().to_local_iterator();
    rows.next().unwrap().unwrap();
    lose_one(scratch);
    assert!(matches!(rows.find_map(Result::err), Some(Error::Changed)));
}

#[test]
fn only_a_dead_executors_cache_and_outputs_are_recomputed() {
    vonk::init();
    let sc = Harness::new(PROCESSES);
    let makers = sc.range_in(0..6, 6).map(|n| (n, std::process::id()));
    for rdd in [makers.map(|row| row).cache(), makers.repartition(1)] {
        let before = sorted(rdd.collect().unwrap());
        sc.take_events();
        kill_process(Pid::from_raw(before[0].1 as i32).unwrap(), Signal::KILL).unwrap();
        eventually("it is replaced", || {
            sc.take_events().iter().any(|event| matches!(event, Event::ExecutorAdded { .. }))
        });
        for (old, new) in before.iter().zip(sorted(rdd.collect().unwrap())) {
            assert_eq!(*old == new, old.1 != before[0].1);
        }
    }
}

#[test]
fn a_retry_after_caching_counts_updates_once() {
    let sc = Harness::new("local[2,2]");
    let calls = sc.accumulator(0);
    let counter = calls.clone();
    let cached = sc.range(0..10).map(move |_| counter.add(1)).cache();
    cached.for_each(|()| assert_eq!(TaskContext::get().unwrap().attempt_number(), 1)).unwrap();
    assert_eq!(calls.value(), 10);
}

#[test]
fn a_crash_names_the_signal_the_partition_and_the_operations() {
    vonk::init();
    let sc = Harness::with(PROCESSES, &[("spark.task.maxFailures", "2")]);
    let crashing = sc.range_in(0..3, 3).filter(|_| true).map(|n| {
        if n == 1 {
            die()
        }
    });
    assert_fails(
        crashing.count(),
        &["SIGKILL", "partition 1 (2 attempts)", "range at", "filter at", "map at"],
    );
    assert_eq!(sc.range(0..9).count().unwrap(), 9);
}

#[test]
fn no_executor_outlives_a_driver_that_is_interrupted_or_killed() {
    vonk::init();
    if let Some(folder) = driver_folder() {
        let sc = Context::new(
            Conf::new().master(PROCESSES).set("spark.local.dir", folder.join("scratch").display()),
        )
        .unwrap();
        let hang = capture!([folder], move |_: i32| {
            let mut helper = std::process::Command::new("sleep").arg("600").spawn().unwrap();
            _ = [std::process::id(), helper.id()]
                .map(|pid| first_time(&folder.join("pids").join(pid.to_string())));
            helper.wait().unwrap();
        });
        return sc.range_in(0..2, 2).repartition(2).for_each(hang).unwrap();
    }
    for signal in [Signal::INT, Signal::KILL] {
        let folder = tempfile::tempdir().unwrap();
        let pids = folder.path().join("pids");
        std::fs::create_dir(&pids).unwrap();
        let mut driver =
            driver_command(folder.path()).stdout(Stdio::null()).process_group(0).spawn().unwrap();
        eventually("tasks run", || names_in(&pids).len() == 4);
        kill_process_group(Pid::from_child(&driver), signal).unwrap();
        assert!(!driver.wait().unwrap().success());
        eventually("all have ended", || {
            !names_in(&pids).iter().any(|pid| is_running(pid.parse().unwrap()))
        });
        assert_eq!(names_in(&folder.path().join("scratch")), [""; 0]);
    }
}
