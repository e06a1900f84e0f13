//! The iterator that users' functions of a whole partition get.

use super::abort_task;
use crate::stream::{BATCH, Cursor, Stream};

/// The rows of one partition, as [`map_partitions`](crate::Rdd::map_partitions) and its kin get them.
///
/// If they cannot be read to the end, the task fails, whatever the closure does next.
pub struct Rows<T>(Cursor<T>);

impl<T: 'static> Rows<T> {
    pub(crate) fn new(stream: Stream<T>) -> Self {
        Self(Cursor::new(stream))
    }

    pub(crate) fn into_stream(self) -> Stream<T> {
        self.0.into_rest()
    }
}

impl<T: 'static> Iterator for Rows<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.next_of(BATCH).unwrap_or_else(|error| abort_task(error))
    }

    fn fold<A, F: FnMut(A, T) -> A>(mut self, mut total: A, mut add: F) -> A {
        // A vector's loop can be vectorised.
        let mut batch = Vec::new();
        while self.0.next_batch(&mut batch).map_or_else(abort_task, Some) == Some(true) {
            total = batch.drain(..).fold(total, &mut add);
        }
        total
    }
}
