//! The memory that one table or sort buffer may use, and its way to disk.

use std::sync::Arc;

use serde::Serialize;

use crate::Result;
use crate::storage::{Medium, Run, RunWriter};
use crate::task::PartitionContext;

/// However many tables a pipeline has, each gets enough to make progress.
const SMALLEST_WORKSPACE: usize = 16 << 10;

#[derive(Clone)]
pub(crate) struct Workspace {
    pub part: PartitionContext,
    /// In bytes, as [`footprint`](crate::codec::footprint) counts them.
    pub limit: usize,
}

impl Workspace {
    pub fn of(part: &PartitionContext) -> Self {
        Self { part: part.clone(), limit: part.working_memory().max(SMALLEST_WORKSPACE) }
    }

    pub fn note_use(&self, bytes: usize) {
        self.part.record(|m| m.peak_memory_bytes = m.peak_memory_bytes.max(bytes as u64));
    }

    pub fn spill_writer(&self, segments: usize) -> RunWriter {
        RunWriter::new(self.part.store(), Medium::Disk, segments, self.limit / 4)
    }

    pub fn finish_spill(&self, writer: RunWriter) -> Result<Arc<Run>> {
        let run = writer.finish()?;
        self.part.record(|metrics| metrics.spilled_bytes += run.bytes());
        self.part.check_cancelled()?;
        Ok(run)
    }

    /// Writes `rows` to disk as segment 0 of a run.
    pub fn spill<T: Serialize>(&self, rows: impl IntoIterator<Item = T>) -> Result<Arc<Run>> {
        let mut writer = self.spill_writer(1);
        rows.into_iter().try_for_each(|row| writer.push(0, &row))?;
        self.finish_spill(writer)
    }
}
