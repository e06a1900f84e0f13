//! How many tasks an input is worth, where nothing can tell them from its partitions.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::partitioning::{BLOCK_SIZE, pack};
use super::{Compression, FileSplit, InputFiles};
use crate::Result;
use crate::store::InputFile;

/// The bytes that are worth a task of their own.
const WORTH_A_TASK: u64 = 4 << 20;
/// With a few tasks for each core, a slow one holds up less, and tables fit the processor's cache.
/// On a cluster a task costs milliseconds, which is more than that gains.
const ROUNDS: u64 = 4;
/// About how much text shrinks when it is compressed.
const COMPRESSION_RATIO: u64 = 4;
/// What starting a task is reckoned to cost, as bytes to read.
const TASK_COST: u64 = 512 << 10;

impl InputFiles {
    /// How many tasks suit so many bytes: full rounds of all cores, if there is enough for that.
    fn tasks_for(&self, bytes: u64) -> u64 {
        let rounds = if self.is_cluster { 1 } else { ROUNDS };
        match bytes / WORTH_A_TASK {
            tasks if tasks < self.cores => tasks.max(1),
            tasks => {
                self.cores
                    * (tasks / self.cores).min(rounds).max(bytes.div_ceil(BLOCK_SIZE * self.cores))
            }
        }
    }

    /// What the data calls for after a shuffle, even if the files cannot be split.
    pub(crate) fn reducers(&self) -> usize {
        let is_compressed = |file: &InputFile| matches!(Compression::of(file.path()), Ok(Some(_)));
        let ratio = |file| if is_compressed(file) { COMPRESSION_RATIO } else { 1 };
        self.tasks_for(self.files.iter().map(|file| file.length() * ratio(file)).sum()) as usize
    }

    /// Divides `partitions` into pieces that keep all cores busy, each with its partition's number.
    /// It gives none if that would gain nothing, or if the user has asked for a number of partitions.
    pub(crate) fn pieces(
        &self,
        partitions: &[Vec<FileSplit>],
        unit: Option<u64>,
    ) -> Result<Vec<(usize, Vec<FileSplit>)>> {
        let tasks = self.tasks_for(self.bytes());
        if self.asked.is_some() || tasks == 1 {
            return Ok(Vec::new());
        }
        // No piece crosses a partition's end, so some sizes leave a core idle in the last round.
        let lengths: Vec<_> = partitions.iter().map(|splits| length_of(splits)).collect();
        let sizes = (8..=12).map(|eighths| (self.bytes() * 8).div_ceil(tasks * eighths) / 8 * 9);
        let size =
            sizes.min_by_key(|&size| self.duration(&lengths, size)).expect("there are sizes");

        let mut pieces = Vec::new();
        for (number, splits) in partitions.iter().enumerate() {
            pieces.extend(divide(splits, size, unit)?.into_iter().map(|piece| (number, piece)));
        }
        Ok(if pieces.len() > partitions.len() { pieces } else { Vec::new() })
    }

    /// How many bytes the busiest core reads, if partitions of these `lengths` are cut to `size`.
    fn duration(&self, lengths: &[u64], size: u64) -> u64 {
        let mut loads: BinaryHeap<_> = (0..self.cores).map(|_| Reverse(0)).collect();
        for &length in lengths {
            let count = length.div_ceil(size);
            for _ in 0..count {
                loads.peek_mut().expect("there is a core").0 += length / count + TASK_COST;
            }
        }
        loads.into_iter().map(|Reverse(load)| load).max().unwrap_or(0)
    }
}

fn length_of(splits: &[FileSplit]) -> u64 {
    splits.iter().map(FileSplit::length).sum()
}

/// Pieces of about equal length, and if `splits` can be cut at multiples of `unit`, at most `size`.
fn divide(splits: &[FileSplit], size: u64, unit: Option<u64>) -> Result<Vec<Vec<FileSplit>>> {
    let even = |length: u64| length.div_ceil(length.div_ceil(size).max(1)).max(1);
    if length_of(splits) <= size {
        return Ok(vec![splits.to_vec()]);
    }
    let mut cut = Vec::new();
    for split in splits.iter().cloned() {
        match unit.map(|unit| even(split.length()).next_multiple_of(unit)) {
            Some(length) => cut.extend(split.cut(length, 0)?),
            None => cut.push(split),
        }
    }
    Ok(pack(cut, even(length_of(splits)) / 4 * 3))
}
