use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::net::IpAddr;
use std::rc::Rc;

use bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::*;

fn assert_comes_back<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    assert_eq!(from_bytes::<T>(to_bytes(&value).unwrap()).unwrap(), value);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    Leaf,
    #[serde(skip)]
    #[allow(dead_code)]
    Skipped,
    Signed(i64),
    Wide(u128, i128),
    Real(f32, f64),
    Words(String, char),
    Blob(Bytes),
    Maybe(Option<Option<Box<Tree>>>),
    List(Vec<Tree>),
    Map(BTreeMap<(u8, bool), Tree>),
    Record {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<u64>,
        unit: (),
        inner: Box<Tree>,
    },
}

fn tree(random: &mut Random, depth: u32) -> Tree {
    let most = if random.random_bool(0.1) { 40 } else { 4 };
    let size = random.random_range(0..most);
    let any_width = random.random::<i64>() >> random.random_range(0..64);
    match random.random_range(0..if depth == 0 { 6 } else { 10 }) {
        0 => Tree::Leaf,
        1 => Tree::Signed(any_width),
        2 => Tree::Wide(random.random(), random.random()),
        3 => Tree::Real(random.random(), any_width as f64 / 3.0),
        4 => Tree::Words((0..size * 3).map(|_| random.random::<char>()).collect(), random.random()),
        5 => Tree::Blob((0..size).map(|_| random.random::<u8>()).collect()),
        6 => Tree::Maybe((size > 0).then(|| (size > 1).then(|| Box::new(tree(random, depth - 1))))),
        7 => Tree::List((0..size).map(|_| tree(random, depth - 1)).collect()),
        8 => Tree::Map((0..size).map(|_| (random.random(), tree(random, depth - 1))).collect()),
        _ => {
            let note = (size > 1).then_some(any_width as u64);
            Tree::Record { note, unit: (), inner: Box::new(tree(random, depth - 1)) }
        }
    }
}

#[test]
fn random_values_come_back_whatever_the_block_size() {
    for seed in 0..300 {
        let random = &mut Random::seed_from_u64(seed);
        let values: Vec<_> = (0..8).map(|_| tree(random, 3)).collect();
        let blocks = Rc::new(RefCell::new(Vec::new()));
        let sink = blocks.clone();
        let mut encoder = Encoder::new(random.random_range(1..200), move |block| {
            sink.borrow_mut().push(Ok(Bytes::copy_from_slice(block)));
            Ok(())
        });
        values.iter().for_each(|value| encoder.push(value).unwrap());
        encoder.flush().unwrap();
        let decoded = crate::stream::Stream::<Tree>::decode(Box::new(blocks.take().into_iter()));
        assert_eq!(decoded.collect().unwrap(), values, "seed {seed}");
    }
}

#[test]
fn what_other_formats_corrupt_comes_back() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Number(i8),
        Address(IpAddr),
        Tree(Tree),
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Tagged {
        Click { x: u8, maybe: Option<Option<u8>> },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Flat {
        id: u32,
        #[serde(flatten)]
        rest: HashMap<String, Untagged>,
    }
    assert_comes_back((Some(None::<u8>), Some(()), None::<()>, [0u8; 0]));
    assert_comes_back((i64::MIN, i64::MAX, u64::MAX, -1i8, 0u8));
    assert_comes_back(json!({"a": [1, -2, 0.5, null, {"b": "c"}], "": true}));
    assert_comes_back(Tagged::Click { x: 1, maybe: Some(None) });
    let rest = [
        Untagged::Number(-3),
        Untagged::Address([10, 0, 0, 1].into()),
        Untagged::Tree(Tree::Signed(4)),
    ];
    assert_comes_back(Flat {
        id: 7,
        rest: ["a", "b", "c"].map(String::from).into_iter().zip(rest).collect(),
    });
    assert!(from_bytes::<f64>(to_bytes(&f64::NAN).unwrap()).unwrap().is_nan());
    assert!(from_bytes::<f64>(to_bytes(&-0.0).unwrap()).unwrap().is_sign_negative());
}

#[test]
fn what_cannot_come_back_fails_loudly() {
    struct Miscounted;
    impl Serialize for Miscounted {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_seq(Some(2))?.end()
        }
    }
    assert!(to_bytes(&Miscounted).unwrap_err().to_string().contains("announced 2"));
    assert!(to_bytes(&Tree::Skipped).is_err());
    assert!(from_bytes::<u8>(to_bytes(&300).unwrap()).is_err());
    assert!(from_bytes::<(u8, u8)>(to_bytes(&(1, 2, 3)).unwrap()).is_err());
}

#[test]
fn both_directions_have_the_same_limit_on_nesting() {
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| Value::Array(vec![inner]));
    assert_comes_back(nested(MAX_DEPTH));
    assert!(to_bytes(&nested(MAX_DEPTH + 1)).unwrap_err().to_string().contains("nested"));
    assert!(
        from_bytes::<Value>(vec![tag::SOME; 100_000]).unwrap_err().to_string().contains("nested")
    );
}

#[test]
fn damaged_bytes_never_panic_and_cut_bytes_never_pass() {
    for seed in 0..3000 {
        let random = &mut Random::seed_from_u64(seed);
        let mut bytes = to_bytes(&tree(random, 3)).unwrap();
        let at = random.random_range(0..bytes.len());
        assert!(from_bytes::<Tree>(bytes[..at].to_vec()).is_err(), "seed {seed}");
        bytes[at] = random.random();
        let _ = (from_bytes::<Tree>(bytes.clone()), from_bytes::<Value>(bytes));
    }
}

#[test]
fn footprints_follow_the_heap() {
    assert_eq!(footprint(&(1u64, 2u32)), 16);
    assert_eq!(footprint(&crate::Text::from("short")), 24);
    let within = |bytes: usize, real: usize| (real..real * 3 / 2).contains(&bytes);
    assert!(within(footprint(&"x".repeat(1000)), 1024));
    assert!(within(footprint(&vec![0u64; 1000]), 8024));
    assert!(within(footprint(&vec!["x".repeat(100); 100]), 12_424));
}
