//! Any bytes decode or fail, and what decodes comes back the same.
#![no_main]

use std::collections::BTreeMap;

use vonk::embed::{from_bytes, to_bytes};
use vonk::{Data, Group, Text};

fn check<T: Data + PartialEq + std::fmt::Debug>(bytes: &[u8]) {
    if let Ok(value) = from_bytes::<T>(bytes.to_vec()) {
        assert_eq!(from_bytes::<T>(to_bytes(&value).unwrap()).unwrap(), value);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check::<serde_json::Value>(bytes);
    check::<Vec<(Text, Option<Result<i128, char>>)>>(bytes);
    check::<BTreeMap<i8, Group<Vec<String>>>>(bytes);
});
