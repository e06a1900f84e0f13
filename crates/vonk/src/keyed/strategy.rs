//! How keys are hashed and ordered. In Python either can raise, so every method can fail.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use crate::hasher::KeyHasher;
use crate::{Data, Result};

/// A type that rows can be grouped and joined by.
pub trait Key: Data + Hash + Eq {}

impl<K: Data + Hash + Eq> Key for K {}

/// Decides which keys meet.
pub trait Hashing<K>: 'static {
    /// The same for equal keys, in every process, with all 64 bits well mixed.
    fn hash(key: &K) -> Result<u64>;

    /// A hash for combining before a shuffle. Equal keys that miss each other there still meet
    /// after it, so this may be quicker at the cost of that.
    #[inline(always)]
    fn quick_hash(key: &K) -> Result<u64> {
        Self::hash(key)
    }

    /// Whether two keys with the same hash are the same key.
    fn equal(a: &K, b: &K) -> Result<bool>;
}

/// Decides the order of keys.
pub trait Sorting<K>: 'static {
    /// How `a` stands to `b`.
    fn compare(a: &K, b: &K) -> Result<Ordering>;

    /// Sorts by key, and keeps the order of rows with equal keys.
    fn sort<V>(rows: &mut Vec<(K, V)>) -> Result<()>;
}

/// The strategy of the typed API: Rust's own traits.
pub struct Native;

impl<K: Hash + Eq> Hashing<K> for Native {
    #[inline(always)]
    fn hash(key: &K) -> Result<u64> {
        let mut hasher = KeyHasher::default();
        key.hash(&mut hasher);
        Ok(hasher.finish())
    }

    #[inline]
    fn equal(a: &K, b: &K) -> Result<bool> {
        Ok(a == b)
    }
}

impl<K: Ord> Sorting<K> for Native {
    #[inline]
    fn compare(a: &K, b: &K) -> Result<Ordering> {
        Ok(a.cmp(b))
    }

    fn sort<V>(rows: &mut Vec<(K, V)>) -> Result<()> {
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(())
    }
}

/// Maps a hash evenly onto `0..count`. It uses the high bits, and tables use the low ones.
#[inline]
pub(crate) fn scale(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> 64) as usize
}
