//! Files that version 1 of each format wrote. Every later vonk must open them, so they never change.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use vonk::{Bytes, Text};

use crate::support::{Harness, THREADS};

pub fn stored(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../tests/formats/v1", name].iter().collect()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Row {
    Nothing,
    Numbers(u64, i64, u128, i128, f32, f64),
    Texts { short: Text, long: String, letter: char, bytes: Bytes },
    Containers(Vec<Option<Option<bool>>>, BTreeMap<u8, ()>),
}

fn rows() -> Vec<Row> {
    let (short, long, bytes) = ("世界".into(), "long ".repeat(40), Bytes::from_static(b"\0\xff"));
    vec![
        Row::Nothing,
        Row::Numbers(u64::MAX, i64::MIN, 1 << 100, -1 << 100, 0.5, -2.25),
        Row::Texts { short, long, letter: 'é', bytes },
        Row::Containers(
            [None, Some(None), Some(Some(true)), Some(Some(false))].repeat(10),
            [(7, ())].into(),
        ),
        Row::Nothing,
    ]
}

#[test]
fn an_object_file_opens() {
    let sc = Harness::new(THREADS);
    assert_eq!(sc.object_file::<Row>(stored("objects")).collect().unwrap(), rows());
}

#[test]
fn a_checkpoint_opens() {
    let sc = Harness::new(THREADS);
    let groups = sc.object_file::<(i32, vonk::Group<i32>)>(stored("checkpoint"));
    let groups = groups.map_values(vonk::Group::into_vec).collect().unwrap();
    assert_eq!(groups, [(0, vec![0, 2, 4]), (1, vec![1, 3, 5])]);
}

#[test]
fn an_event_log_opens() {
    let report = vonk_ui::read_log(&stored("event-log")).unwrap().report();
    let scopes = report.scopes.iter().map(|scope| (&*scope.name, scope.rows_out));
    let expected = [
        ("text_file", Some(2)),
        ("flat_map", Some(6)),
        ("map", Some(6)),
        ("reduce_by_key", Some(4)),
        ("sort_by", Some(4)),
        ("map", Some(4)),
        ("save_as_text_file", Some(4)),
    ];
    assert_eq!(scopes.collect::<Vec<_>>(), expected);
    assert!(report.has_ended && report.to_string().contains(r#"line.split(",")"#));
}
