//! What happens when a table does not fit: its input is cut by hash into buckets on disk, and each
//! bucket gets a table of its own. Keys need no order, and each key's rows keep their order.

use std::hash::BuildHasher;

use super::Workspace;
use super::strategy::{Hashing, scale};
use crate::stream::Stream;
use crate::{Data, Result};

const BUCKETS: usize = 32;

/// How often the rows at hand have been cut into buckets.
#[derive(Clone, Copy, Default)]
pub(super) struct Depth(u64);

impl Depth {
    pub fn deeper(self) -> Self {
        Self(self.0 + 1)
    }

    /// Keys that are still together after this many cuts share their hash, and will never part.
    pub fn can_cut(self, keys: usize) -> bool {
        keys > 1 && self.0 < 6
    }
}

/// Writes all `rows` to disk, and gives a stream for each bucket.
pub(super) fn cut<S: Hashing<K>, K: Data, V: Data>(
    rows: [Stream<(K, V)>; 2],
    depth: Depth,
    workspace: &Workspace,
) -> Result<impl Iterator<Item = Stream<(K, V)>> + use<S, K, V>> {
    let remix = foldhash::quality::FixedState::with_seed(depth.0);
    let mut writer = workspace.spill_writer(BUCKETS);
    Stream::concat(rows.map(Ok))
        .for_each(|row| writer.push(scale(remix.hash_one(S::hash(&row.0)?), BUCKETS), &row))?;
    let run = workspace.finish_spill(writer)?;
    Ok((0..BUCKETS).map(move |bucket| run.clone().rows(bucket)))
}
