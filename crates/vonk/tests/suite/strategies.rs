//! The primitives under a second strategy: one that fails, collides, and orders only in part.

use std::cmp::Ordering;

use vonk::embed::{Combiner, Hashing, PairPrimitives, Sorting, Unmatched};
use vonk::{Error, Partitioner, Rdd, Result};

use crate::support::*;

const UNHASHABLE: i32 = -1;
const INCOMPARABLE: i32 = -2;
/// Like NaN, it is neither below nor above anything.
const UNORDERED: i32 = -3;

/// Keys are their remainders by 1000, and every 250th has the same hash.
struct Fussy;

impl Hashing<i32> for Fussy {
    fn hash(&key: &i32) -> Result<u64> {
        if key == UNHASHABLE {
            Err(Error::user("unhashable"))
        } else {
            Ok((key.rem_euclid(250) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
        }
    }

    fn equal(a: &i32, b: &i32) -> Result<bool> {
        Ok(Self::compare(a, b)?.is_eq())
    }
}

impl Sorting<i32> for Fussy {
    fn compare(&a: &i32, &b: &i32) -> Result<Ordering> {
        match [a, b] {
            keys if keys.contains(&INCOMPARABLE) => Err(Error::user("incomparable")),
            keys if keys.contains(&UNORDERED) => Ok(Ordering::Equal),
            _ => Ok((a % 1000).cmp(&(b % 1000))),
        }
    }

    fn sort<V>(rows: &mut Vec<(i32, V)>) -> Result<()> {
        for end in 1..rows.len() {
            let mut at = end;
            while at > 0 && Self::compare(&rows[at].0, &rows[at - 1].0)?.is_lt() {
                rows.swap(at, at - 1);
                at -= 1;
            }
        }
        Ok(())
    }
}

#[derive(Clone)]
struct CheckedSum;

impl Combiner<u8, u8> for CheckedSum {
    fn create(&self, value: u8) -> Result<u8> {
        Ok(value)
    }

    fn add(&self, sum: u8, value: u8) -> Result<u8> {
        sum.checked_add(value).ok_or_else(|| Error::user("overflow"))
    }

    fn merge(&self, a: u8, b: u8) -> Result<u8> {
        self.add(a, b)
    }
}

fn ones(sc: &Harness, keys: impl IntoIterator<Item = i32>) -> Rdd<(i32, u8)> {
    sc.parallelize_in(keys.into_iter().map(|key| (key, 1)), 3)
}

/// The primitives have no scope of their own.
fn with_tight_budget(test: impl FnOnce(&Harness)) {
    let sc = Harness::with(THREADS, &[("vonk.memory", "64k")]);
    sc.with_scope("primitive", || test(&sc));
    sc.assert_freed();
}

#[test]
fn the_strategy_decides_which_keys_meet_and_its_errors_fail_the_job() {
    with_tight_budget(|sc| {
        let one = Partitioner::custom(1, |_| 0);
        let sums = |pairs: Rdd<_>| {
            pairs.combine_with::<Fussy, u8, _>(&one, |_| Ok(&CheckedSum)).values().collect()
        };
        assert_eq!(sums(ones(sc, 0..5000)).unwrap(), [5; 1000]);
        assert_fails(sums(ones(sc, (0..5000).chain([UNHASHABLE]))), &["partition 2", "unhashable"]);
        assert_fails(sums(ones(sc, (0..5000).chain([INCOMPARABLE]))), &["incomparable"]);
        assert_fails(sums(ones(sc, [7; 300])), &["overflow"]);

        let (good, bad, inner) =
            (ones(sc, 0..2000), ones(sc, [UNHASHABLE]), Unmatched { left: false, right: false });
        assert_eq!(good.join_with::<Fussy, u8>(&good, &one, inner).count().unwrap(), 4000);
        assert_fails(bad.join_with::<Fussy, u8>(&good, &one, inner).count(), &["unhashable"]);
        assert_fails(bad.group_with::<Fussy>(&one).count(), &["unhashable"]);
    });
}

#[test]
fn the_strategy_decides_the_order_and_its_errors_fail_the_job() {
    with_tight_budget(|sc| {
        let sort =
            |pairs: Rdd<_>| pairs.with_shuffle_partitions(7).sort_with::<Fussy>().keys().collect();
        let expected = Vec::from_iter((0..1000).flat_map(|n| [n, n + 1000, n + 2000]));
        assert_eq!(sort(ones(sc, 0..3000)).unwrap(), expected);
        assert_fails(sort(ones(sc, (0..3000).chain([INCOMPARABLE]))), &["incomparable"]);
        assert_fails(sort(ones(sc, [1, 2, INCOMPARABLE])), &["incomparable"]);

        let keys = || (0..3000).map(|n| if n % 7 == 0 { UNORDERED } else { n * 613 % 3000 });
        assert_eq!(
            sorted(sort(ones(sc, keys())).unwrap()),
            sorted(keys()),
            "no row is lost or repeated"
        );
    });
}

#[test]
fn a_row_that_cannot_be_encoded_fails_the_job() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    enum Row {
        #[serde(skip)]
        Private,
    }
    with_tight_budget(|sc| {
        let rows = sc.range(0..9).map(|n| (n, Row::Private));
        assert_fails(rows.sort_by_key().count(), &["sort_by_key at", "cannot encode"]);
        assert_fails(rows.reduce_by_key(|a, _| a).count(), &["reduce_by_key at", "cannot encode"]);
    });
}
