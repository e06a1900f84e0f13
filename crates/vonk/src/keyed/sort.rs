//! Sorting in bounded memory: sort what fits, then merge.

use super::Workspace;
use super::strategy::Sorting;
use crate::codec::footprint;
use crate::storage::BLOCK;
use crate::stream::{BATCH, Cursor, Stream};
use crate::{Data, Result};

/// Rows decoded at a time from each of the streams being merged.
const READ_AHEAD: usize = 128;

/// Sorts one partition by key. Rows with equal keys keep their order.
pub(crate) fn sort<S: Sorting<K>, K: Data, V: Data>(
    rows: Stream<(K, V)>,
    workspace: Workspace,
) -> Result<Stream<(K, V)>> {
    let mut input = Cursor::new(rows);
    let mut runs = Vec::new();
    let mut largest_row = 0;
    loop {
        let mut chunk = Vec::new();
        let mut bytes = 0;
        while bytes <= workspace.limit
            && let Some(row) = input.next_of(BATCH)?
        {
            let size = footprint(&row);
            largest_row = largest_row.max(size);
            // A stable sort needs a second place for rows.
            bytes += size + size_of_val(&row);
            chunk.push(row);
        }
        workspace.note_use(bytes);
        S::sort(&mut chunk)?;
        let is_last = bytes <= workspace.limit;
        if is_last && runs.is_empty() {
            return Ok(Stream::of(chunk));
        }
        runs.push(workspace.spill(chunk)?.rows(0));
        if is_last {
            return merge::<S, K, V>(runs, largest_row, &workspace);
        }
    }
}

/// Merges sorted streams, the earlier first among equal keys. If there are too many to read at
/// once, neighbours are merged to disk first.
pub(super) fn merge<S: Sorting<K>, K: Data, V: Data>(
    mut streams: Vec<Stream<(K, V)>>,
    largest_row: usize,
    workspace: &Workspace,
) -> Result<Stream<(K, V)>> {
    let at_once = (workspace.limit / (BLOCK + 2 * largest_row)).max(4);
    while streams.len() > at_once {
        let mut unmerged = std::mem::take(&mut streams).into_iter().peekable();
        while unmerged.peek().is_some() {
            let mut writer = workspace.spill_writer(1);
            let neighbours = merge_at_once::<S, K, V>(unmerged.by_ref().take(at_once).collect())?;
            neighbours.for_each(|row| writer.push(0, &row))?;
            streams.push(workspace.finish_spill(writer)?.rows(0));
        }
    }
    merge_at_once::<S, K, V>(streams)
}

fn merge_at_once<S: Sorting<K>, K: Data, V: Data>(
    mut streams: Vec<Stream<(K, V)>>,
) -> Result<Stream<(K, V)>> {
    if streams.len() <= 1 {
        return Ok(streams.pop().unwrap_or_else(|| Stream::of([])));
    }
    let mut cursors: Vec<_> = streams.into_iter().map(Cursor::new).collect();
    let heads =
        cursors.iter_mut().map(|cursor| cursor.next_of(READ_AHEAD)).collect::<Result<_>>()?;
    let mut tree = Tournament::new::<S>(heads)?;
    Ok(Stream::generate(move || {
        let next = cursors[tree.winner].next_of(READ_AHEAD)?;
        tree.replace_winner::<S>(next)
    }))
}

/// A tree of losers over the first row of each stream: a new row takes one comparison per level.
struct Tournament<K, V> {
    heads: Vec<Option<(K, V)>>,
    /// Node `n` has the children `2n` and `2n + 1`, and stream `s` is the leaf `heads.len() + s`.
    losers: Vec<usize>,
    winner: usize,
}

impl<K, V> Tournament<K, V> {
    fn new<S: Sorting<K>>(heads: Vec<Option<(K, V)>>) -> Result<Self> {
        let streams = heads.len();
        let mut tree = Self { heads, losers: vec![0; streams], winner: 0 };
        let mut winners: Vec<_> = (0..streams).chain(0..streams).collect();
        for node in (1..streams).rev() {
            (winners[node], tree.losers[node]) =
                tree.play::<S>(winners[2 * node], winners[2 * node + 1])?;
        }
        tree.winner = winners[1];
        Ok(tree)
    }

    /// The winner and the loser of two streams. A stream that has ended loses.
    #[inline]
    fn play<S: Sorting<K>>(&self, a: usize, b: usize) -> Result<(usize, usize)> {
        let a_wins = match (&self.heads[a], &self.heads[b]) {
            (Some((key_a, _)), Some((key_b, _))) => {
                S::compare(key_a, key_b)?.then(a.cmp(&b)).is_lt()
            }
            (head_a, _) => head_a.is_some(),
        };
        Ok(std::hint::select_unpredictable(a_wins, (a, b), (b, a)))
    }

    #[inline]
    fn replace_winner<S: Sorting<K>>(&mut self, next: Option<(K, V)>) -> Result<Option<(K, V)>> {
        let least = std::mem::replace(&mut self.heads[self.winner], next);
        let mut node = (self.heads.len() + self.winner) / 2;
        while node > 0 {
            (self.winner, self.losers[node]) = self.play::<S>(self.winner, self.losers[node])?;
            node /= 2;
        }
        Ok(least)
    }
}
