//! Statistics, histograms and approximate counts.

use std::convert::Infallible;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use super::Rdd;
use crate::keyed::strategy::{Hashing, Native};
use crate::math::{Histogram, Moments};
use crate::stream::Stream;
use crate::{Error, Result, capture};

/// The count, mean, spread and extremes of some numbers. Without any, all but the count and the
/// sum are NaN.
#[doc(alias = "StatCounter")]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    /// How many there are.
    pub count: u64,
    /// Their mean.
    pub mean: f64,
    /// The least, leaving out NaN.
    pub min: f64,
    /// The greatest, leaving out NaN.
    pub max: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
}

impl Stats {
    fn of(Moments { count, mean, squares, min, max }: Moments<f64>) -> Self {
        let (mean, squares) = if count == 0 { (f64::NAN, f64::NAN) } else { (mean, squares) };
        Self { count, mean, min, max, squares }
    }

    /// Their sum.
    pub fn sum(&self) -> f64 {
        if self.count == 0 { 0.0 } else { self.mean * self.count as f64 }
    }

    /// The variance of a whole population.
    pub fn variance(&self) -> f64 {
        self.squares / self.count as f64
    }

    /// The variance as estimated from a sample.
    pub fn sample_variance(&self) -> f64 {
        self.squares / (self.count as f64 - 1.0)
    }

    /// The standard deviation of a whole population.
    pub fn stdev(&self) -> f64 {
        self.variance().sqrt()
    }

    /// The standard deviation as estimated from a sample.
    pub fn sample_stdev(&self) -> f64 {
        self.sample_variance().sqrt()
    }
}

impl Rdd<f64> {
    /// The count, mean, spread and extremes, in one pass.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let stats = sc.parallelize([1.0, 3.0]).stats()?;
    /// assert_eq!((stats.mean, stats.stdev()), (2.0, 1.0));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn stats(&self) -> Result<Stats> {
        let _scope = self.operation("stats");
        let none = Moments { count: 0, mean: 0.0, squares: 0.0, min: f64::NAN, max: f64::NAN };
        let add = |seen: Moments<f64>, x| surely(seen.add(&x));
        self.aggregate(none, add, |a, b| surely(a.merge(&b))).map(Stats::of)
    }

    /// The edges and counts of so many equal buckets between the least and the greatest row. If
    /// those are the same there is one bucket. It runs two jobs.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let (edges, counts) = sc.parallelize([0.0, 1.0, 4.0]).histogram(2)?;
    /// assert_eq!((edges, counts), (vec![0.0, 2.0, 4.0], vec![2, 1]));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn histogram(&self, buckets: usize) -> Result<(Vec<f64>, Vec<u64>)> {
        let _scope = self.operation("histogram");
        let Stats { min, max, .. } = self.stats()?;
        if min.is_nan() {
            return Err(self.no_rows());
        }
        if buckets == 0 || !(max - min).is_finite() {
            return Err(Error::Invalid(format!(
                "{min} to {max} cannot be cut into {buckets} equal buckets"
            )));
        }
        let buckets = if min == max { 1 } else { buckets };
        let edge = |at: usize| (min + (max - min) * (at as f64 / buckets as f64)).min(max);
        let edges: Vec<_> = (0..buckets).map(edge).chain([max]).collect();
        let counts = self.histogram_with_edges(&edges)?;
        Ok((edges, counts))
    }

    /// The counts between rising `edges`. Each bucket has its lower edge, and the last has both.
    /// Rows outside them, and NaN, are not counted.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([0.0, 1.0, 5.0, 9.0]).histogram_with_edges(&[0.0, 1.0, 5.0])?, [1, 2]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn histogram_with_edges(&self, edges: &[f64]) -> Result<Vec<u64>> {
        let _scope = self.operation("histogram_with_edges");
        if edges.len() < 2 || !edges.is_sorted() {
            return Err(Error::Invalid(format!(
                "a histogram needs two or more rising edges, not {edges:?}"
            )));
        }
        let partials = self.each_partition(capture!([edges], move |rows: Stream<f64>| {
            let mut histogram = Histogram::new(edges.to_vec());
            rows.fold((), |(), x| surely(histogram.add(&x)))?;
            Ok(histogram.counts)
        }))?;
        Ok((0..edges.len() - 1).map(|at| partials.iter().map(|counts| counts[at]).sum()).collect())
    }
}

fn surely<T>(Ok(result): Result<T, Infallible>) -> T {
    result
}

impl<T: 'static> Rdd<T> {
    /// About how many different rows there are, without a shuffle, by HyperLogLog. The standard
    /// error is `relative_error`, from 0.0005 up.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let about = sc.range(0..20_000).map(|n| n % 10_000).count_approx_distinct(0.01)?;
    /// assert!((9_500..10_500).contains(&about));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn count_approx_distinct(&self, relative_error: f64) -> Result<u64>
    where
        T: Hash + Eq,
    {
        let _scope = self.operation("count_approx_distinct");
        self.count_approx_distinct_with::<Native>(relative_error)
    }

    pub(crate) fn count_approx_distinct_with<S: Hashing<T>>(
        &self,
        relative_error: f64,
    ) -> Result<u64> {
        if !(0.0005..).contains(&relative_error) {
            return Err(Error::Invalid(format!(
                "a relative error must be 0.0005 or more, not {relative_error}"
            )));
        }
        let bits = (2.0 * (1.04 / relative_error).log2()).ceil().max(7.0) as u32;
        let sketches = self.map_part(crate::Captured::new(bits), |rows, bits, _| {
            let bits = **bits;
            let mut ranks = vec![0; 1 << bits];
            rows.for_each(|row| {
                let hash = S::hash(&row)?;
                let rank = &mut ranks[(hash >> (64 - bits)) as usize];
                *rank = ((hash << bits).leading_zeros() as u8 + 1).max(*rank);
                Ok(())
            })?;
            Ok(Stream::of([serde_bytes::ByteBuf::from(ranks)]))
        });
        let merge = |a: serde_bytes::ByteBuf, b| {
            a.into_iter().zip(b).map(|(a, b)| u8::max(a, b)).collect::<Vec<_>>().into()
        };
        Ok(sketches.merge_in_tree(merge, 2)?.map_or(0, |ranks| estimate(&ranks)))
    }
}

/// Ertl's estimator, which needs no switch between small and large counts.
fn estimate(ranks: &[u8]) -> u64 {
    let registers = ranks.len() as f64;
    let empty = ranks.iter().filter(|&&rank| rank == 0).count() as f64 / registers;
    if empty == 1.0 {
        return 0;
    }
    let sigma: f64 =
        empty + (1..64).map(|k| empty.powf(2f64.powi(k)) * 2f64.powi(k - 1)).sum::<f64>();
    let filled: f64 =
        ranks.iter().filter(|&&rank| rank > 0).map(|&rank| 0.5f64.powi(rank.into())).sum();
    (registers * registers / (2.0 * std::f64::consts::LN_2) / (registers * sigma + filled)).round()
        as u64
}
