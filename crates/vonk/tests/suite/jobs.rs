//! Stages, skipping, threads, cancellation and the status tracker.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use vonk::embed::events::Event;
use vonk::{BoxError, Error, JobStatus, Partitioner, Source, TaskContext};

use crate::support::*;

on_both_back_ends!(
    a_finished_shuffle_is_skipped,
    a_sort_computes_its_input_once,
    inputs_partitioned_alike_are_not_shuffled_again,
    jobs_run_from_several_threads_at_once,
    a_group_of_jobs_is_cancelled,
    a_source_of_the_users_own_is_read,
);

fn stages_run(sc: &Harness) -> usize {
    sc.take_events().iter().filter(|event| matches!(event, Event::StageSubmitted { .. })).count()
}

fn a_finished_shuffle_is_skipped(master: &str) {
    let sc = Harness::new(master);
    let distinct = sc.range(0..100).distinct();
    assert_eq!((distinct.count().unwrap(), stages_run(&sc)), (100, 2));
    assert_eq!((distinct.sum().unwrap(), stages_run(&sc)), (4950, 1));
}

fn a_sort_computes_its_input_once(master: &str) {
    let sc = Harness::new(master);
    let calls = sc.accumulator(0);
    let counted = calls.clone();
    let sorted = sc
        .range_in(0..40_000, 4)
        .map(move |n| (counted.add(1), n * 7919 % 40_000).1)
        .sort_by(|&n| n);
    assert_eq!(stages_run(&sc), 0, "it is lazy");
    let sizes = sorted.map_partitions(|rows| [rows.count()]).collect().unwrap();
    assert!(sizes.iter().all(|size| (9000..11_000).contains(size)), "{sizes:?}");
    assert_eq!(calls.value(), 40_000);
}

fn inputs_partitioned_alike_are_not_shuffled_again(master: &str) {
    let sc = Harness::new(master);
    let pairs = || sc.range(0..100).key_by(|n| n % 10);
    let (left, right) =
        (pairs().partition_by(&Partitioner::hash(2)), pairs().reduce_by_key(|a, b| a + b));
    let joined = left.filter(|_| true).join(&right.map_values(|n| n)).reduce_by_key(|a, _| a);
    assert_eq!(joined.cogroup(&right.union(&left).group_by_key()).count().unwrap(), 10);
    assert_eq!(stages_run(&sc), 3);
}

#[test]
fn take_does_little_work() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let sc = Harness::new(THREADS);
    let rows = sc.range_in(0..1_000_000, 10).map(|n| (CALLS.fetch_add(1, Relaxed), n).1);
    assert_eq!(rows.take(5).unwrap(), [0, 1, 2, 3, 4]);
    assert_eq!((CALLS.load(Relaxed), sc.take_tasks().len()), (5, 1));
    assert_eq!(sc.range(0..1).flat_map(|_| 0u64..).take(2).unwrap(), [0, 1]);
}

fn jobs_run_from_several_threads_at_once(master: &str) {
    let sc = Harness::new(master);
    let shared = sc.range_in(0..1000, 8).distinct();
    std::thread::scope(|threads| {
        for modulus in 1..9 {
            let remainders =
                shared.map(vonk::capture!([modulus], move |n| n % *modulus)).distinct();
            threads.spawn(move || assert_eq!(remainders.count().unwrap(), modulus as u64));
        }
    });
    assert_eq!(stages_run(&sc), 1 + 2 * 8, "the shared shuffle runs once");
}

fn a_group_of_jobs_is_cancelled(master: &str) {
    let sc = Harness::new(master);
    let status = sc.status_tracker();
    std::thread::scope(|threads| {
        let endless = threads.spawn(|| {
            sc.set_job_group("endless", "never ends");
            sc.range_in(0..u64::MAX, 5).map(std::hint::black_box).count()
        });
        eventually("it runs", || status.stage_info(0).is_some_and(|stage| stage.active_tasks == 2));
        sc.cancel_job_group("another");
        assert_eq!((status.active_job_ids(), status.active_stage_ids()), (vec![0], vec![0]));
        sc.cancel_job_group("endless");
        assert!(matches!(endless.join().unwrap(), Err(Error::Cancelled(_))));
    });
    assert_eq!(sc.range(0..9).count().unwrap(), 9, "the cores are free again");
    assert_eq!(
        (status.job_ids_for_group(Some("endless")), status.job_ids_for_group(None)),
        (vec![0], vec![1])
    );
    assert_eq!(
        [0, 1].map(|job| status.job_info(job).unwrap().status),
        [JobStatus::Failed, JobStatus::Succeeded]
    );
}

#[test]
fn stopping_fails_a_running_job() {
    let sc = Harness::new(THREADS);
    std::thread::scope(|threads| {
        let job = threads.spawn(|| {
            sc.range(0..2).for_each(|_| while !TaskContext::get().unwrap().is_cancelled() {})
        });
        eventually("it runs", || !sc.status_tracker().active_job_ids().is_empty());
        sc.stop();
        assert!(matches!(job.join().unwrap(), Err(Error::Stopped)));
    });
}

#[test]
fn local_with_a_second_number_retries() {
    let sc = Harness::new("local[2,3]");
    let succeeds_at = |attempt: u32| {
        sc.range(0..1)
            .map(move |_| assert_eq!(TaskContext::get().unwrap().attempt_number(), attempt))
    };
    assert_eq!(succeeds_at(2).count().unwrap(), 1);
    assert_fails(succeeds_at(3).count(), &["3 attempts"]);
}

fn a_source_of_the_users_own_is_read(master: &str) {
    struct Digits(&'static [&'static str]);
    impl Source for Digits {
        type Partition = String;
        type Row = u32;

        fn partitions(&self) -> Result<Vec<String>, BoxError> {
            Ok(self.0.iter().map(|&digits| digits.into()).collect())
        }

        fn read(digits: String) -> Result<impl Iterator<Item = Result<u32, BoxError>>, BoxError> {
            Ok(digits
                .into_bytes()
                .into_iter()
                .map(|digit| Ok(char::from(digit).to_digit(10).ok_or("no digit")?)))
        }
    }
    let sc = Harness::new(master);
    assert_eq!(
        sc.read(Digits(&["12", "", "3"])).glom().collect().unwrap(),
        [vec![1, 2], vec![], vec![3]]
    );
    assert_fails(sc.read(Digits(&["1", "x"])).count(), &["read at", "partition 1", "no digit"]);
}

#[test]
fn a_pipe_copes_with_programs_that_read_or_print_in_any_rhythm() {
    let sc = Harness::new(THREADS);
    let many = sc.range_in(0..200_000, 1);
    assert_eq!(many.pipe(["cat"]).count().unwrap(), 200_000);
    assert_eq!(many.pipe(["wc", "-l"]).first().unwrap().trim(), "200000");
    assert_eq!(many.pipe(["head", "-n", "2"]).collect().unwrap(), ["0", "1"]);
    assert_eq!(many.pipe(["yes"]).take(2).unwrap(), ["y", "y"]);
    assert_eq!(many.pipe(["echo", "$HOME; `id`"]).collect().unwrap(), ["$HOME; `id`"]);
}

#[test]
fn the_event_log_is_in_sparks_format_and_has_no_secrets() {
    let folder = tempfile::tempdir().unwrap();
    let settings = [
        ("spark.eventLog.enabled", "true"),
        ("spark.eventLog.dir", folder.path().to_str().unwrap()),
        ("spark.hadoop.fs.s3a.secret.key", "hunter2"),
    ];
    let sc = Harness::with(THREADS, &settings);
    sc.range(0..9).distinct().count().unwrap();
    sc.stop();
    let log = std::fs::read_to_string(folder.path().join(sc.application_id())).unwrap();
    assert!(log.lines().all(|line| line.starts_with(r#"{"Event":"SparkListener"#)));
    assert_eq!(
        (log.matches("SparkListenerTaskEnd").count(), log.matches("hunter2").count()),
        (4, 0)
    );
}

#[test]
fn accumulators_are_whole_when_each_threads_action_returns() {
    let sc = Harness::new("local[4]");
    for _ in 0..60 {
        let counted = || {
            let calls = sc.accumulator(0);
            let seen = calls.clone();
            (calls, sc.range_in(0..20, 4).map(move |n| (seen.add(1), n).1).repartition(2))
        };
        let (shared_calls, shared) = counted();
        std::thread::scope(|threads| {
            for _ in 0..16 {
                threads.spawn(|| {
                    let (calls, own) = counted();
                    assert_eq!(own.union(&shared).count().unwrap(), 40);
                    assert_eq!([calls.value(), shared_calls.value()], [20, 20]);
                });
            }
        });
    }
}

#[test]
fn a_pipe_gives_back_the_rows_that_it_was_sent() {
    let sc = Harness::with(THREADS, &[("vonk.text.encoding", "gbk")]);
    let rows = ["\u{feff}marked", "a\rb", "c\r", "", "世界"];
    assert_eq!(sc.parallelize(rows.map(String::from)).pipe(["cat"]).collect().unwrap(), rows);
}
