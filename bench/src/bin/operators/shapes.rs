//! The engine's primitives, on keys and values of awkward shapes.

use serde::{Deserialize, Serialize};
use serde_json::json;
use vonk::{BoxError, Data, Key, Rdd, Result, Text, capture};

use crate::{Bench, held, ordered};

#[derive(Clone, Serialize, Deserialize)]
struct Wide {
    id: i64,
    parent: i64,
    created: i64,
    updated: i64,
    price: f64,
    tax: f64,
    weight: f64,
    is_open: bool,
    is_paid: bool,
    name: String,
    city: String,
    note: Option<String>,
}

fn wide(id: i64) -> Wide {
    let (price, name, city) = (id as f64 / 4.0, format!("name{id}"), format!("city{}", id % 99));
    let (parent, created, updated) = (id / 2, id + 1_700_000_000, id + 1_800_000_000);
    let (tax, weight, is_open, is_paid) = (price / 5.0, 1.5, id % 2 == 0, true);
    Wide {
        id,
        parent,
        created,
        updated,
        price,
        tax,
        weight,
        is_open,
        is_paid,
        name,
        city,
        note: None,
    }
}

fn primitives<K: Key + Ord, V: Data>(bench: &Bench, shape: &str, pairs: Rdd<(K, V)>) -> Result<()> {
    let name = |primitive| format!("{primitive}, {shape}");
    if !["combine", "group", "join", "sort"].iter().any(|p| name(*p).contains(&bench.only)) {
        return Ok(());
    }
    let pairs = held(pairs)?;
    let keys = held(pairs.keys().distinct().map(|key| (key, 1)))?;
    bench.case(&name("combine"), || Ok(pairs.reduce_by_key(|_, later| later).count()? as i64))?;
    bench.case(&name("group"), || {
        pairs.group_by_key().map(|(_, all)| (all.len() as i64).pow(2)).sum()
    })?;
    bench.case(&name("join"), || pairs.join(&keys).map(|(_, (_, one))| one).sum())?;
    bench.case(&name("sort"), || ordered(pairs.sort_by_key().keys()))
}

pub fn run(bench: &Bench) -> Result<(), BoxError> {
    let keys = bench.rows / 10;
    let in_partitions = |count| bench.numbers(count).map(capture!([keys], move |n| (n % *keys, n)));
    let pairs = in_partitions(2);
    let long = |key: i64| Text::from(format!("{key}{}", "-and-so-on".repeat(20)));
    let prefixed = |key| Text::from(format!("https://www.example.org/catalogue/items/by-id/{key}"));

    primitives(bench, "long keys", pairs.map(move |(key, n)| (long(key), n)))?;
    primitives(bench, "shared prefixes", pairs.map(move |(key, n)| (prefixed(key), n)))?;
    primitives(bench, "strings", pairs.map(|(key, n)| (format!("user{key}"), format!("v{n}"))))?;
    primitives(bench, "tuple keys", pairs.map(|(key, n)| ((key % 100, key / 100), n)))?;
    primitives(bench, "distinct keys", pairs.map(|(key, n)| (n, key)))?;
    primitives(bench, "one hot key", pairs.map(|(key, n)| (if n % 10 > 0 { 0 } else { key }, n)))?;
    primitives(bench, "sorted input", bench.sc.range_in(0..bench.rows, 2).map(|n| (n / 10, n)))?;
    primitives(bench, "wide records", pairs.map_values(wide))?;
    let document = |n| json!({"id": n, "tags": ["a", "b"], "owner": {"name": format!("n{n}")}});
    primitives(bench, "JSON values", pairs.map_values(document))?;
    primitives(bench, "arrays", pairs.map_values(|n| vec![n as f64; 16]))?;
    Ok(primitives(bench, "200 partitions", in_partitions(200))?)
}
