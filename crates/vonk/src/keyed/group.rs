//! The values of one key, which may be more than fit in memory.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::ser::{Error as _, SerializeSeq};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smallvec::SmallVec;

use super::Workspace;
use crate::codec::{self, Decoder, footprint};
use crate::storage::Run;
use crate::task::{PartitionContext, abort_task};
use crate::{Data, Result};

/// The values that [`group_by_key`](crate::Rdd::group_by_key) or a cogroup found for one key.
///
/// A group knows its length, can be read any number of times, and is cheap to clone. A large one
/// is kept on disk, so prefer [`iter`](Self::iter) to [`into_vec`](Self::into_vec) where a key may
/// be hot.
pub struct Group<V>(Arc<GroupData<V>>);

/// Most keys of a join have one value, which then needs no allocation.
pub(super) type Values<V> = SmallVec<V, 1>;

struct GroupData<V> {
    /// The first values, if the group is large.
    spilled: Option<Box<Spilled>>,
    rest: Values<V>,
}

/// Values on disk, each run holding some in its segment 0.
#[derive(Clone, Default)]
pub(super) struct Spilled {
    runs: Vec<Arc<Run>>,
    len: usize,
}

impl Spilled {
    pub fn append<V: Data>(&mut self, values: Values<V>, workspace: &Workspace) -> Result<()> {
        self.len += values.len();
        self.runs.push(workspace.spill(values)?);
        Ok(())
    }

    pub fn decoder(&self) -> Decoder {
        Decoder::new(Box::new(self.runs.clone().into_iter().flat_map(|run| run.blocks(0))))
    }
}

impl<V> Group<V> {
    pub(super) fn new(spilled: Option<Spilled>, rest: Values<V>) -> Self {
        Self(Arc::new(GroupData { spilled: spilled.map(Box::new), rest }))
    }

    /// How many values there are.
    pub fn len(&self) -> usize {
        self.0.spilled_len() + self.0.rest.len()
    }

    /// Whether the group has no values, as on one side of a cogroup.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values, if all of them are in memory.
    pub fn as_slice(&self) -> Option<&[V]> {
        self.0.spilled.is_none().then_some(&self.0.rest)
    }
}

impl<V> GroupData<V> {
    fn spilled_len(&self) -> usize {
        self.spilled.as_ref().map_or(0, |spilled| spilled.len)
    }
}

impl<V: Data> Group<V> {
    /// Clones of the values, in the order of the rows that they came from.
    pub fn iter(&self) -> GroupIter<V> {
        self.clone().into_iter()
    }

    /// All the values, in memory.
    pub fn into_vec(mut self) -> Vec<V> {
        match Arc::get_mut(&mut self.0) {
            Some(GroupData { spilled: None, rest }) => std::mem::take(rest).into_vec(),
            _ => self.iter().collect(),
        }
    }
}

/// The iterator of a [`Group`]. It owns what it needs, so a closure can return it.
pub struct GroupIter<V> {
    group: Group<V>,
    /// The run being read, and how many values it has left.
    on_disk: Option<Box<(Decoder, usize)>>,
    /// Among the values in memory.
    at: usize,
}

impl<V: Data> GroupIter<V> {
    /// The next value, or why it could not be read from disk.
    #[inline]
    pub fn try_next(&mut self) -> Result<Option<V>> {
        if let Some((decoder, left @ 1..)) = self.on_disk.as_deref_mut() {
            *left -= 1;
            return decoder.read().map(Some);
        }
        Ok(self.next_in_memory())
    }

    #[inline(always)]
    fn next_in_memory(&mut self) -> Option<V> {
        let value = self.group.0.rest.get(self.at)?;
        self.at += 1;
        Some(value.clone())
    }

    #[cold]
    fn next_of_large(&mut self) -> Option<V> {
        self.try_next().unwrap_or_else(|error| abort_task(error))
    }
}

impl<V: Data> Iterator for GroupIter<V> {
    type Item = V;

    #[inline(always)]
    fn next(&mut self) -> Option<V> {
        if self.on_disk.is_some() { self.next_of_large() } else { self.next_in_memory() }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.on_disk.as_ref().map_or(0, |own| own.1) + self.group.0.rest.len() - self.at;
        (left, Some(left))
    }
}

impl<V: Data> ExactSizeIterator for GroupIter<V> {}

impl<V: Data> IntoIterator for Group<V> {
    type Item = V;
    type IntoIter = GroupIter<V>;

    #[inline]
    fn into_iter(self) -> GroupIter<V> {
        let on_disk = self.0.spilled.as_ref().map(|own| Box::new((own.decoder(), own.len)));
        GroupIter { group: self, on_disk, at: 0 }
    }
}

impl<V: Data> IntoIterator for &Group<V> {
    type Item = V;
    type IntoIter = GroupIter<V>;

    fn into_iter(self) -> GroupIter<V> {
        self.iter()
    }
}

impl<V> FromIterator<V> for Group<V> {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        Self::new(None, values.into_iter().collect())
    }
}

impl<V> Default for Group<V> {
    fn default() -> Self {
        Self::new(None, Values::new())
    }
}

impl<V> Clone for Group<V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<V: Data + PartialEq> PartialEq for Group<V> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other)
    }
}

impl<V: Data + fmt::Debug> fmt::Debug for Group<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

impl<V: Data> Serialize for Group<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let GroupData { spilled, rest } = &*self.0;
        if codec::is_sizer::<S>() {
            const POINTER_COUNTS_AND_HEADERS: usize = 56;
            let spare = (rest.capacity() - rest.len()) * size_of::<V>();
            let own = POINTER_COUNTS_AND_HEADERS + size_of::<GroupData<V>>() + spare;
            let values: usize = rest.iter().map(footprint).sum();
            return codec::report_footprint(serializer, own + values);
        }
        let mut sequence = serializer.serialize_seq(Some(self.len()))?;
        if let Some(spilled) = spilled {
            let mut decoder = spilled.decoder();
            for _ in 0..spilled.len {
                sequence.serialize_element(&decoder.read::<V>().map_err(S::Error::custom)?)?;
            }
        }
        rest.iter().try_for_each(|value| sequence.serialize_element(value))?;
        sequence.end()
    }
}

impl<'de, V: Data> Deserialize<'de> for Group<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(GroupVisitor(PhantomData))
    }
}

struct GroupVisitor<V>(PhantomData<V>);

impl<'de, V: Data> de::Visitor<'de> for GroupVisitor<V> {
    type Value = Group<V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a group of values")
    }

    /// Inside a task, a large group goes back to disk as it is read.
    fn visit_seq<A: de::SeqAccess<'de>>(self, mut values: A) -> Result<Group<V>, A::Error> {
        const SURELY_SMALL: usize = 4096;
        let mut rest = Values::with_capacity(values.size_hint().unwrap_or(0).min(SURELY_SMALL));
        let mut spilled = None::<Spilled>;
        let mut bytes = 0;
        let mut limit = SURELY_SMALL;
        let mut workspace = None;
        while let Some(value) = values.next_element()? {
            bytes += footprint(&value);
            rest.push(value);
            if bytes > limit {
                match &workspace {
                    None => {
                        workspace = PartitionContext::current().as_ref().map(Workspace::of);
                        limit = workspace.as_ref().map_or(usize::MAX, |space| space.limit / 4);
                    }
                    Some(workspace) => {
                        let full = std::mem::take(&mut rest);
                        let spilled = spilled.get_or_insert_default();
                        spilled.append(full, workspace).map_err(de::Error::custom)?;
                        bytes = 0;
                    }
                }
            }
        }
        Ok(Group::new(spilled, rest))
    }
}
