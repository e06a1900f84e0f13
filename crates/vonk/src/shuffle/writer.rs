//! The ways in which a map task deals its rows out to reducers.

use std::sync::Arc;

use serde::Serialize;

use crate::Result;
use crate::storage::{Run, RunWriter};
use crate::stream::Stream;

/// Writes each row to the segment that `partition_of` gives it.
pub(crate) fn write_partitioned<T: Serialize + 'static>(
    rows: Stream<T>,
    mut writer: RunWriter,
    mut partition_of: impl FnMut(&T) -> Result<usize>,
) -> Result<Arc<Run>> {
    rows.for_each(|row| writer.push(partition_of(&row)?, &row))?;
    writer.finish()
}

/// Writes the rows to so many `reducers` in turn, beginning with number `first`.
pub(crate) fn write_in_turn<T: Serialize + 'static>(
    rows: Stream<T>,
    writer: RunWriter,
    reducers: usize,
    first: usize,
) -> Result<Arc<Run>> {
    let mut turns = (0..reducers).cycle().skip(first % reducers);
    write_partitioned(rows, writer, |_| Ok(turns.next().unwrap_or(0)))
}

/// Writes row `i` to segment `i`. `writer` must be one of a single segment.
pub(crate) fn write_one_each<T: Serialize + 'static>(
    rows: Stream<T>,
    mut writer: RunWriter,
) -> Result<Arc<Run>> {
    let mut next_segment = 0;
    rows.for_each(|row| {
        next_segment += 1;
        writer.push(0, &row).and_then(|()| writer.switch_to(next_segment))
    })?;
    writer.finish()
}
