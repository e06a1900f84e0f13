//! Counting rows into buckets.

use super::Number;

/// The counts between rising edges. Each bucket has its lower edge, and the last has both.
pub struct Histogram<N> {
    edges: Vec<N>,
    /// One for each bucket.
    pub counts: Vec<u64>,
}

impl<N: Number> Histogram<N> {
    /// Empty buckets between two or more `edges`.
    pub fn new(edges: Vec<N>) -> Self {
        Self { counts: vec![0; edges.len() - 1], edges }
    }

    /// Counts `x`, unless it is outside the edges or NaN.
    #[inline]
    pub fn add(&mut self, x: &N) -> Result<(), N::Error> {
        let last = self.counts.len();
        if !(self.edges[0].is_at_most(x)? && x.is_at_most(&self.edges[last])?) {
            return Ok(());
        }
        let mut failure = None;
        let is_passed = |edge: &N| edge.is_at_most(x).map_err(|e| failure = Some(e)) == Ok(true);
        self.counts[self.edges[1..last].partition_point(is_passed)] += 1;
        failure.map_or(Ok(()), Err)
    }
}
