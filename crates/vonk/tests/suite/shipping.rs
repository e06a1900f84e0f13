//! What reaches executors, and what is refused.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use vonk::embed::ContextExt;
use vonk::{Conf, Context, Error, PerExecutor, capture};

use crate::support::*;

on_both_back_ends!(every_kind_of_handle_travels, an_rdd_or_context_inside_a_task_is_refused);

fn every_kind_of_handle_travels(master: &str) {
    let sc = Harness::new(master);
    let (least, stop) = (2, vec!["bb".to_string()]);
    let (weights, seen) = (sc.broadcast([0, 10, 20, 30]), sc.accumulator(Vec::new()));
    let pattern =
        PerExecutor::new(capture!([least], move || std::sync::Mutex::new("c".repeat(*least))));
    let log = seen.clone();
    let score = capture!([least, stop], move |word: String| {
        log.add(word.clone());
        let is_kept = word.len() >= *least && !stop.contains(&word);
        is_kept.then(|| weights[word.len()] + usize::from(word.contains(&*pattern.lock().unwrap())))
    });
    let words = ["a", "bb", "ccc", "dd"].map(String::from);
    assert_eq!(sc.parallelize_in(words.clone(), 4).filter_map(score).collect().unwrap(), [31, 20]);
    assert_eq!(seen.value(), words, "updates are merged in the order of partitions");
}

#[test]
fn broadcasts_arrive_and_values_are_built_once_in_each_executor() {
    static DECODED: AtomicUsize = AtomicUsize::new(0);
    static BUILT: AtomicUsize = AtomicUsize::new(0);
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(from = "()")]
    struct Counted;
    impl From<()> for Counted {
        fn from((): ()) -> Self {
            DECODED.fetch_add(1, Relaxed);
            Self
        }
    }
    vonk::init();
    let sc = Harness::new(PROCESSES);
    let (table, client) = (sc.broadcast(Counted), PerExecutor::new(|| BUILT.fetch_add(1, Relaxed)));
    let mut seen = BTreeSet::new();
    for _ in 0..3 {
        let (table, client) = (table.clone(), client.clone());
        let counts = move |_| {
            (
                (table.value(), *client),
                (std::process::id(), DECODED.load(Relaxed), BUILT.load(Relaxed)),
            )
                .1
        };
        seen.extend(sc.range_in(0..8, 8).map(counts).collect().unwrap());
    }
    assert!(
        seen.len() == 2
            && seen
                .iter()
                .all(|&(pid, decoded, built)| pid != std::process::id()
                    && (decoded, built) == (1, 1))
    );
}

#[test]
fn a_closure_that_cannot_travel_is_refused_before_any_task_runs() {
    vonk::init();
    for master in [THREADS, PROCESSES] {
        let sc = Harness::new(master);
        let (plain, shared, handle, pointer) =
            (5, Arc::new(5), sc.broadcast(5), i32::abs as fn(i32) -> i32);
        let (boxed, mixed, earlier) =
            (Box::new(handle.clone()), handle.clone(), sc.range(0..9).distinct());
        let first_line = line!() + 2;
        let closures = [
            earlier.map(move |n| n + plain),
            earlier.map(move |n| n + *shared),
            earlier.map(move |n| n + **boxed),
            earlier.map(move |n| n + *mixed + plain),
            earlier.map(pointer),
        ];
        for (rdd, line) in closures.into_iter().zip(first_line..) {
            if master == THREADS {
                assert_eq!(rdd.count().unwrap(), 9);
            } else {
                assert_fails(
                    rdd.count(),
                    &[&format!("map at {}:{line} cannot run", file!()), "capture!"],
                );
                assert!(sc.take_events().is_empty());
            }
        }
    }
}

fn an_rdd_or_context_inside_a_task_is_refused(master: &str) {
    let sc = Harness::new(master);
    let (numbers, context) = (sc.range(0..9), Context::clone(&sc));
    let inner = numbers.clone();
    assert!(matches!(
        numbers.map(move |_| inner.count().is_ok()).count(),
        Err(Error::NotShippable { .. })
    ));
    assert_fails(
        numbers.for_each(move |_| context.stop()),
        &["for_each at", "holds an RDD or a context"],
    );
    assert!(sc.take_events().is_empty());

    let hidden = Arc::new(numbers.clone());
    let refusal = if master == THREADS { "not inside a task" } else { "capture!" };
    assert_fails(numbers.try_map(move |_| hidden.count()).count(), &[refusal]);
    assert_fails(
        numbers.try_map(|_| Context::new(Conf::new()).map(drop)).count(),
        &["not inside a task"],
    );
    let total = sc.accumulator(0);
    assert_fails(numbers.map(move |_| total.value()).count(), &["cannot be read inside a task"]);
}

#[test]
fn a_capture_that_cannot_be_encoded_or_decoded_fails_the_job() {
    #[derive(Clone, Serialize, Deserialize)]
    enum OneWay {
        #[serde(skip_serializing)]
        Stays,
        #[serde(skip_deserializing)]
        Leaves,
    }
    vonk::init();
    let sc = Harness::new(PROCESSES);
    for (value, problem) in [(OneWay::Stays, "cannot encode"), (OneWay::Leaves, "cannot decode")] {
        assert_fails(
            sc.range(0..9).map(capture!([value], move |_| value.value().clone())).count(),
            &[problem],
        );
    }
    assert_fails(sc.range(0..9).map(|_| OneWay::Stays).collect(), &["collect at", "cannot encode"]);
    assert_eq!(sc.range(0..9).count().unwrap(), 9);
}

#[test]
fn processes_are_refused_without_init() {
    if driver_folder().is_some() {
        return assert_fails(Context::new(Conf::new().master(PROCESSES)), &["vonk::init()"]);
    }
    assert!(driver_command("/".as_ref()).output().unwrap().status.success());
}

#[test]
fn an_executor_of_another_build_is_refused() {
    vonk::init();
    let folder = tempfile::tempdir().unwrap();
    let (own, other) = (std::env::current_exe().unwrap(), folder.path().join("other"));
    // Another process makes the copy: a file that this one had open could not be run at once.
    let copy = std::process::Command::new("sh")
        .args(["-c", r#"cp "$0" "$1" && echo >> "$1""#])
        .args([&own, &other])
        .status();
    assert!(copy.unwrap().success());
    let arguments = ["--exact", std::thread::current().name().unwrap()].map(Into::into).into();
    let image = vonk::embed::Image::open(&own).unwrap();
    let launcher =
        vonk::embed::Launcher { program: other, arguments, environment: Vec::new(), image };
    let host =
        vonk::embed::Frontend { launcher, check_interrupt: || Ok(()), source_line: |_| None };
    assert_fails(
        Context::hosted(Conf::new().master("local"), host).unwrap().range(0..9).count(),
        &["another build"],
    );
}

#[test]
fn what_tasks_print_reaches_the_terminal_and_not_the_protocol() {
    vonk::init();
    if driver_folder().is_some() {
        let chatty = Harness::new(PROCESSES).range(0..2).map(|n| {
            print!("out {n}\0\u{1}");
            // In one write, or the two executors' pieces could mix.
            eprint!("{}", ["err 0\n", "err 1\n"][n]);
            (std::io::stdin().lines().count(), std::env::var_os("VONK_EXECUTOR").is_some())
        });
        return assert_eq!(chatty.collect().unwrap(), [(0, false); 2]);
    }
    let ended = driver_command("/".as_ref()).output().unwrap();
    let [out, errors] = [ended.stdout, ended.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        ended.status.success()
            && out.contains("out 0")
            && out.contains("out 1")
            && errors.contains("err 1"),
        "{errors}"
    );
}
