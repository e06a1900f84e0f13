use std::sync::Arc;

use vonk::embed::events::{Event, Scope};
use vonk::{Context, Rdd, ScopeOptions, TaskContext};

use crate::support::{Harness, THREADS, on_both_back_ends};

on_both_back_ends!(each_scope_has_its_rows_and_own_time, tasks_see_the_properties_of_their_thread);

const NESTING: ScopeOptions = ScopeOptions { allow_nesting: true, ignore_parent: false };
const BARRED: ScopeOptions = ScopeOptions { allow_nesting: false, ignore_parent: false };
const FRESH: ScopeOptions = ScopeOptions { allow_nesting: true, ignore_parent: true };

fn path(scope: &Arc<Scope>) -> String {
    let mut names = Vec::from_iter(scope.ancestry().map(|scope| &*scope.name));
    names.reverse();
    names.join(" > ")
}

fn map_inside(sc: &Context, rdd: &Rdd<i32>, scopes: &[(&'static str, ScopeOptions)]) -> Arc<Scope> {
    match scopes {
        [] => rdd.map(|n| n).scope(),
        [(name, options), inner @ ..] => {
            sc.with_scope_options(*name, *options, || map_inside(sc, rdd, inner))
        }
    }
}

#[test]
fn scopes_nest_as_in_spark() {
    let sc = Harness::new(THREADS);
    let rdd = sc.range(0..3);
    let nested = |scopes| path(&map_inside(&sc, &rdd, scopes));
    assert_eq!(nested(&[("outer", NESTING)]), "outer > map");
    assert_eq!(nested(&[("outer", NESTING), ("inner", NESTING)]), "outer > inner > map");
    assert_eq!(nested(&[("outer", BARRED), ("inner", NESTING)]), "outer");
    assert_eq!(nested(&[("outer", NESTING), ("fresh", FRESH)]), "fresh > map");
    assert_eq!(nested(&[("outer", BARRED), ("fresh", FRESH)]), "fresh");
    assert_eq!(nested(&[]), "map");
}

#[test]
fn a_thread_has_the_scope_that_it_is_handed() {
    let sc = Harness::new(THREADS);
    let rdd = sc.range(0..3);
    sc.with_scope("outer", || {
        let properties = sc.local_properties();
        std::thread::scope(|threads| {
            threads.spawn(|| {
                assert_eq!(path(&rdd.map(|n| n).scope()), "map");
                sc.set_local_properties(properties);
                assert_eq!(path(&rdd.map(|n| n).scope()), "outer > map");
            });
        });
    });
}

#[test]
fn the_state_is_in_sparks_properties_and_json() {
    let sc = Harness::new(THREADS);
    let state =
        || ["spark.rdd.scope", "spark.rdd.scope.noOverride"].map(|key| sc.local_property(key));
    let [scope, barred] =
        sc.with_scope("out\"er", || sc.with_scope_options("作用域", BARRED, state));
    assert_eq!(
        scope.unwrap(),
        r#"{"id":"1","name":"作用域","parent":{"id":"0","name":"out\"er"}}"#
    );
    assert_eq!(barred.unwrap(), "true");
    assert_eq!(state(), [None, None]);
}

#[test]
fn a_panic_restores_the_scope_before() {
    let sc = Harness::new(THREADS);
    sc.with_scope("outer", || {
        let doomed = std::panic::AssertUnwindSafe(|| {
            sc.with_scope_options("inner", BARRED, || panic!("on purpose"))
        });
        assert!(std::panic::catch_unwind(doomed).is_err());
        assert_eq!(path(&sc.range(0..3).scope()), "outer > range");
    });
}

#[test]
fn a_composed_operator_is_one_scope_with_the_users_line() {
    let sc = Harness::new(THREADS);
    let (sorted, line) = (sc.range_in(0..9, 2).sort_by(|&n| n), line!());
    let at = format!("at {}:{line} []", file!());
    let expected = [
        format!("(2) MapPartitionsRDD[6] at sort_by {at}"),
        format!(" |  ShuffledRDD[5] at sort_by {at}"),
        format!(" +-(2) MapPartitionsRDD[1] at sort_by {at}"),
        format!("    |  ParallelCollectionRDD[0] at range {at}"),
        format!(" +-(1) RangeBoundsRDD[3] at sort_by {at}"),
        format!("    +-(2) MapPartitionsRDD[1] at sort_by {at} (as above)"),
    ];
    assert_eq!(sorted.to_debug_string().unwrap(), expected.join("\n"));
}

fn each_scope_has_its_rows_and_own_time(master: &str) {
    let (sc, pause) =
        (Harness::new(master), || std::thread::sleep(std::time::Duration::from_millis(20)));
    let evens = sc.with_scope("prepare", || sc.range(0..10).filter(|n| n % 2 == 0));
    let slow = evens.map(move |n| (pause(), n).1);
    slow.flat_map(|n| [(n, 1), (0, 1)]).reduce_by_key(|a, b| a + b).count().unwrap();

    let report = sc.report();
    let rows =
        Vec::from_iter(report.scopes.iter().map(|scope| (&*scope.name, scope.rows_out.unwrap())));
    let expected = [
        ("prepare", 5),
        ("range", 10),
        ("filter", 5),
        ("map", 5),
        ("flat_map", 10),
        ("reduce_by_key", 5),
        ("count", 5),
    ];
    assert_eq!(rows, expected);
    let slowest = report
        .scopes
        .iter()
        .max_by_key(|scope| vonk::OrderedFloat(scope.self_seconds.unwrap()))
        .unwrap();
    assert!(slowest.name == "map" && slowest.self_seconds >= Some(0.1));
}

fn tasks_see_the_properties_of_their_thread(master: &str) {
    let sc = Harness::new(master);
    sc.set_local_property("team", Some("search"));
    let seen = sc
        .range(0..1)
        .map(|_| TaskContext::get().unwrap().local_property("team").map(String::from));
    assert_eq!(seen.collect().unwrap(), [Some("search".into())]);
    let start = sc.take_events().into_iter().find(|event| matches!(event, Event::JobStart { .. }));
    let Some(Event::JobStart { properties, .. }) = start else { panic!("a job ran") };
    assert!(properties["spark.rdd.scope"].contains("collect"));
    std::thread::scope(|threads| {
        drop(threads.spawn(|| assert_eq!(seen.collect().unwrap(), [None])))
    });
}
