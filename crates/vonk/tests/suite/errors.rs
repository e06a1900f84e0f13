use vonk::{Conf, Context, Error, Partitioner};

use crate::support::*;

on_both_back_ends!(
    a_failure_names_the_operation_its_line_and_the_partition,
    a_read_error_cannot_be_ignored,
    misuse_gets_an_error
);

fn a_failure_names_the_operation_its_line_and_the_partition(master: &str) {
    let sc = Harness::new(master);
    let numbers = sc.range_in(0..9, 3);
    let (panics, line) = (numbers.map(|n| assert_ne!(n, 4, "four is too many")), line!());
    let place = format!("map at {}:{line} failed in partition 1", file!());
    assert_fails(panics.filter(|()| true).count(), &[&place, "four is too many"]);

    let (errs, line) = (numbers.try_map(|n| u8::try_from(n * 32)), line!());
    assert_fails(
        errs.distinct().count(),
        &[&format!("try_map at {}:{line} failed in partition 2", file!()), "too large"],
    );
    let merging = numbers.map(|n| ((), n)).reduce_by_key(|_, _| panic!("cannot merge"));
    assert_fails(merging.count(), &["reduce_by_key at", "cannot merge"]);
    assert_fails(
        sc.range_in(0..2, 2).reduce(|_, _| panic!("on the driver")),
        &["reduce at", "on the driver"],
    );
    assert_eq!(numbers.count().unwrap(), 9, "the context stays usable");
}

#[test]
fn on_threads_the_users_own_error_comes_back() {
    let error =
        Harness::new(THREADS).range(0..1).try_map(|_| "x".parse::<u8>()).count().unwrap_err();
    let Error::User(user) = error.cause() else { panic!("{error}") };
    assert!(user.original().unwrap().is::<std::num::ParseIntError>());
}

fn a_read_error_cannot_be_ignored(master: &str) {
    let sc = Harness::new(master);
    let lines = sc.text_file(sc.write("bad", b"fine\n\xff\n")).coalesce(1);
    let swallowing = lines.map_partitions(|rows| {
        [std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| rows.count())).is_ok()]
    });
    assert_fails(swallowing.collect(), &["text_file at", "not valid UTF-8"]);

    let marker = sc.path("committed");
    let commit = vonk::capture!([marker], move |rows: vonk::Rows<_>| std::fs::write(
        &*marker,
        rows.count().to_string()
    ));
    assert_fails(lines.try_for_each_partition(commit), &["not valid UTF-8"]);
    assert!(!marker.exists(), "part of the rows was not taken for all of them");
}

fn misuse_gets_an_error(master: &str) {
    let (sc, other) = (Harness::new(master), Harness::new(THREADS));
    let (numbers, foreign) = (sc.range_in(0..9, 3), other.range_in(0..9, 3));
    assert_fails(sc.range_in(0..9, 0).count(), &["range at", "at least 1 partition"]);
    assert_fails(numbers.repartition(0).count(), &["repartition at", "at least 1 partition"]);
    assert_fails(numbers.coalesce(0).count(), &["at least 1 partition"]);
    assert_fails(
        numbers.with_shuffle_partitions(0).sort_by(|&n| n).count(),
        &["at least 1 partition"],
    );
    assert_fails(numbers.zip(&sc.range_in(0..9, 2)).count(), &["zip at", "[3, 2]"]);
    assert_fails(numbers.zip(&sc.range_in(0..8, 3)).count(), &["different numbers of rows"]);
    assert_fails(
        numbers.key_by(|&n| n).partition_by(&Partitioner::custom(2, |_| 2)).count(),
        &["chose number 2"],
    );
    assert_fails(numbers.run_job([3], Iterator::count), &["no partition 3"]);
    assert_fails(numbers.filter(|_| false).reduce(i32::max), &["reduce at", "empty"]);
    assert_fails(numbers.sample(1.5, 0).count(), &["from 0 to 1"]);
    assert_fails(numbers.random_split(&[1.0, -1.0], 0)[0].count(), &["negative"]);
    assert_fails(numbers.checkpoint(), &["set_checkpoint_dir"]);
    assert_fails(numbers.pipe(["sh", "-c", "exit 3"]).count(), &["pipe at", "exit status: 3"]);
    assert_fails(numbers.pipe(["no-such-program"]).count(), &["cannot run no-such-program"]);
    for mixed in [numbers.union(&foreign), numbers.subtract(&foreign), numbers.zip(&foreign).keys()]
    {
        assert_fails(mixed.count(), &["two different contexts"]);
    }
    sc.stop();
    assert!(matches!(numbers.count(), Err(Error::Stopped)));
}

#[test]
fn bad_settings_are_named() {
    let with = |key, value| Context::new(Conf::new().set(key, value));
    for master in [
        "yarn",
        "local[0]",
        "local[two]",
        "local[2,0]",
        "local[2",
        "local-cluster[2,1]",
        "spark://host:7077",
    ] {
        assert_fails(with("spark.master", master), &["spark.master", master, "local[N]"]);
    }
    assert_fails(with("vonk.memroy", "1g"), &["vonk.memroy", "vonk.memory"]);
    assert_fails(with("vonk.memory", "512"), &["vonk.memory", "512m"]);
    assert_fails(with("vonk.text.errors", "ignore"), &["strict or replace"]);
    assert_fails(with("spark.eventLog.enabled", "yes"), &["true or false"]);
    assert_eq!(
        with("spark.executor.memory", "4g").unwrap().conf().get("spark.executor.memory"),
        Some("4g")
    );
    let cores = |master| with("spark.master", master).unwrap().default_parallelism();
    assert_eq!(["local", "local[3]", "local[ 3, 2 ]"].map(cores), [1, 3, 3]);
    assert_eq!(cores("local[*]"), std::thread::available_parallelism().unwrap().get());
}

#[test]
fn a_panic_fails_the_task_even_if_a_later_step_catches_it() {
    fn doggedly<T: 'static>(mut rows: vonk::Rows<T>) -> Vec<T> {
        let mut next = || std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| rows.next()));
        (0..200).filter_map(|_| next().ok().flatten()).collect()
    }
    let sc = Harness::new(THREADS);
    let keep = |n: u32| if n == 70 { panic!("seventy") } else { n.is_multiple_of(2) };
    let numbers = sc.range_in(0..100, 1);
    let unique = numbers.map(|n| &mut Box::leak(Box::new([n]))[0]).filter(move |n| keep(**n));
    assert_fails(unique.map_partitions(doggedly).count(), &["filter at", "seventy"]);
    let owning = numbers.map(Box::new).filter(move |n| keep(**n));
    assert_fails(owning.map_partitions(doggedly).count(), &["filter at", "seventy"]);
    assert_fails(numbers.map(keep).map_partitions(doggedly).count(), &["map at", "seventy"]);
}
