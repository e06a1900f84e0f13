//! Which partition a key belongs in.

use std::sync::Arc;

use super::strategy::{Hashing, Key, Native, scale};
use crate::closure::{AnyHandle, Closure, Destination, Handle, HandleId, Packed, Shippable};
use crate::{Data, Error, Portable, Result, capture, codec};

/// A rule that puts each key in one of a number of partitions.
///
/// RDDs that are partitioned alike are joined without a shuffle. Hash partitioners are alike when
/// their counts are; any other is like its own clones only.
pub struct Partitioner<K: 'static>(Handle<PartitionRule<K>>);

struct PartitionRule<K> {
    partitions: usize,
    place: Closure<K, Result<usize>>,
    is_hash: bool,
}

impl<K: 'static> Partitioner<K> {
    /// Spreads keys evenly by their hash.
    ///
    /// ```
    /// assert!(vonk::Partitioner::hash(4).partition_of(&7)? < 4);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn hash(partitions: usize) -> Self
    where
        K: Key,
    {
        Self::hash_with::<Native>(partitions)
    }

    /// Puts the keys below the first of `bounds` in partition 0, the others below the second in
    /// partition 1, and so on. [`Rdd::range_partitioner`](crate::Rdd::range_partitioner) finds
    /// good bounds.
    ///
    /// ```
    /// assert_eq!(vonk::Partitioner::range(vec![10, 20]).partition_of(&15)?, 1);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn range(mut bounds: Vec<K>) -> Self
    where
        K: Data + Ord,
    {
        bounds.sort();
        let partitions = bounds.len() + 1;
        Self::custom(
            partitions,
            capture!([bounds], move |key| bounds.partition_point(|b| b <= key)),
        )
    }

    /// Lets `place` decide. An answer of `partitions` or more fails the job.
    ///
    /// ```
    /// assert_eq!(vonk::Partitioner::custom(2, |n: &usize| n % 2).partition_of(&7)?, 1);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn custom(partitions: usize, place: impl Fn(&K) -> usize + Portable) -> Self {
        Self::try_custom(partitions, move |key| Ok(place(key)))
    }

    /// Like [`custom`](Self::custom), but an error fails the job.
    pub fn try_custom(partitions: usize, place: impl Fn(&K) -> Result<usize> + Portable) -> Self {
        Self(Handle::new(PartitionRule { partitions, place: Closure::new(place), is_hash: false }))
    }

    pub(crate) fn hash_with<S: Hashing<K>>(partitions: usize) -> Self {
        let place = capture!([partitions], move |key: &K| Ok(scale(S::hash(key)?, *partitions)));
        Self(Handle::new(PartitionRule { partitions, place: Closure::new(place), is_hash: true }))
    }

    /// How many partitions there are.
    pub fn partitions(&self) -> usize {
        self.0.partitions
    }

    /// The partition of `key`.
    #[inline]
    pub fn partition_of(&self, key: &K) -> Result<usize> {
        let partition = self.0.place.call(key)?;
        let count = self.partitions();
        if partition < count {
            return Ok(partition);
        }
        Err(Error::Invalid(format!("a partitioner of {count} partitions chose number {partition}")))
    }

    pub(crate) fn erase(&self) -> Arc<Partitioning> {
        let custom = (!self.0.is_hash).then(|| self.0.id());
        Arc::new(Partitioning { partitions: self.partitions(), custom, rule: self.0.erase() })
    }
}

impl<K: 'static> Clone for Partitioner<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: 'static> PartialEq for Partitioner<K> {
    fn eq(&self, other: &Self) -> bool {
        self.erase() == other.erase()
    }
}

impl<K: 'static> Shippable for PartitionRule<K> {
    fn pack(&self) -> Result<Packed> {
        let bytes = codec::to_bytes(&(self.partitions, self.is_hash))?.into();
        Ok(Packed { bytes, ..self.place.pack()? })
    }

    fn unpack(packed: Packed) -> Result<Self> {
        let (partitions, is_hash) = codec::from_bytes(packed.bytes.clone())?;
        Ok(Self { partitions, is_hash, place: Closure::unpack(packed)? })
    }

    fn check(&self, destination: Destination) -> Result<()> {
        self.place.check(destination)
    }
}

/// A [`Partitioner`] whose key type is hidden, as the lineage keeps it.
pub(crate) struct Partitioning {
    partitions: usize,
    custom: Option<HandleId>,
    rule: AnyHandle,
}

impl Partitioning {
    pub fn typed<K: 'static>(&self) -> Option<Partitioner<K>> {
        self.rule.downcast().map(Partitioner)
    }
}

impl PartialEq for Partitioning {
    fn eq(&self, other: &Self) -> bool {
        (self.partitions, self.custom) == (other.partitions, other.custom)
    }
}
