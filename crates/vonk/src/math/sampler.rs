//! Which rows a sample has: Spark's `RandomSampler` and `SamplingUtils`.
//!
//! Each row draws one number from `0.0..1.0`. The caller brings the generator, since a seed in Python
//! must give PySpark's rows.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_distr::Poisson;
use rand_xoshiro::SplitMix64;

use crate::{Error, Result};

/// How often a row is in a sample.
#[derive(Clone)]
pub enum Sampler {
    /// A row is given once, if its draw is in this range.
    Bernoulli(Range<f64>),
    /// A row is given any number of times.
    Poisson(Poisson<f64>),
}

impl Sampler {
    /// On average `fraction` times, and without replacement at most once.
    #[inline]
    pub fn of(with_replacement: bool, fraction: f64) -> Result<Self> {
        let sampler = match with_replacement && fraction > 0.0 {
            true => Poisson::new(fraction).ok().map(Self::Poisson),
            false => {
                (0.0..f64::INFINITY).contains(&fraction).then_some(Self::Bernoulli(0.0..fraction))
            }
        };
        sampler.ok_or_else(|| {
            Error::Invalid(format!("a sample cannot give each row {fraction} times"))
        })
    }

    /// Cuts `0.0..1.0` in proportion to `weights`, so that each draw is in exactly one range.
    pub fn split(weights: &[f64]) -> Result<Vec<Range<f64>>> {
        let total: f64 = weights.iter().sum();
        if !(total > 0.0 && total.is_finite() && weights.iter().all(|&weight| weight >= 0.0)) {
            return Err(Error::Invalid(format!(
                "{weights:?} are no weights: none may be negative, nor all zero"
            )));
        }
        let mut sum = 0.0;
        let next = |weight: &f64| {
            let start = sum / total;
            sum += weight;
            start..sum / total
        };
        Ok(weights.iter().map(next).collect())
    }

    /// How often a row with this `draw` is given.
    #[inline]
    pub fn copies(&self, draw: f64) -> usize {
        match self {
            Self::Bernoulli(draws) => draws.contains(&draw).into(),
            Self::Poisson(copies) => {
                SplitMix64::seed_from_u64(draw.to_bits()).sample(copies) as usize
            }
        }
    }
}

/// At least `wanted` random rows, or all if there are fewer. Shuffled and cut, they are a fair sample.
///
/// `sample` gets a fraction and the attempt's number. Each attempt counts again, since a function
/// that draws random numbers gives other rows each time.
pub fn oversample<T, E>(
    with_replacement: bool,
    wanted: usize,
    mut count: impl FnMut() -> Result<u64, E>,
    mut sample: impl FnMut(f64, u64) -> Result<Vec<T>, E>,
) -> Result<Vec<T>, E> {
    let mut attempt = 0;
    loop {
        let total = if wanted == 0 { 0 } else { count()? };
        if total == 0 {
            return Ok(Vec::new());
        }
        let fraction = ample_fraction(with_replacement, wanted as f64, total as f64);
        let rows = sample(fraction, attempt)?;
        if rows.len() >= wanted || (!with_replacement && fraction >= 1.0) {
            return Ok(rows);
        }
        attempt += 1;
    }
}

/// A fraction that falls short less than once in 20,000 times, by the bound in Meng's "Scalable
/// Simple Random Sampling and Stratified Sampling". It holds for Poisson's lower tail too.
fn ample_fraction(with_replacement: bool, wanted: f64, total: f64) -> f64 {
    let exact = wanted / total;
    let slack = -(0.00005f64.ln()) / total;
    let ample = exact + slack + (slack * slack + 2.0 * slack * exact).sqrt();
    if with_replacement { ample } else { ample.min(1.0) }
}
