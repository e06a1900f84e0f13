//! Running statistics: the state of Spark's `StatCounter`.
//!
//! The formulas stay accurate when the mean is far larger than the spread. They round as Spark's do.

use serde::{Deserialize, Serialize};

use super::Number;

/// What is kept of the numbers seen so far.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moments<N> {
    /// How many there are.
    pub count: u64,
    /// Their mean, which begins at zero.
    pub mean: N,
    /// The sum of their squared distances from the mean.
    pub squares: N,
    /// The least.
    pub min: N,
    /// The greatest.
    pub max: N,
}

impl<N: Number> Moments<N> {
    /// With one more number, by Welford's formula.
    #[inline]
    pub fn add(&self, x: &N) -> Result<Self, N::Error> {
        let count = self.count + 1;
        let distance = x.minus(&self.mean)?;
        let mean = self.mean.plus(&distance.over(&number(count))?)?;
        let squares = self.squares.plus(&distance.times(&x.minus(&mean)?)?)?;
        Ok(Self { count, mean, squares, min: self.min.least(x)?, max: self.max.greatest(x)? })
    }

    /// With all the numbers of `other`, by Chan's formula.
    pub fn merge(&self, other: &Self) -> Result<Self, N::Error> {
        let (fewer, more) = if self.count < other.count { (self, other) } else { (other, self) };
        if fewer.count == 0 {
            return Ok(more.clone());
        }
        let count = self.count + other.count;
        let distance = fewer.mean.minus(&more.mean)?;
        let mean = if fewer.count * 10 < more.count {
            more.mean.plus(&fewer.weigh(&distance)?.over(&number(count))?)?
        } else {
            self.weigh(&self.mean)?.plus(&other.weigh(&other.mean)?)?.over(&number(count))?
        };
        let apart = other.weigh(&self.weigh(&distance.times(&distance)?)?)?.over(&number(count))?;
        let squares = self.squares.plus(&other.squares.plus(&apart)?)?;
        let min = self.min.least(&other.min)?;
        let max = self.max.greatest(&other.max)?;
        Ok(Self { count, mean, squares, min, max })
    }

    fn weigh(&self, x: &N) -> Result<N, N::Error> {
        x.times(&number(self.count))
    }
}

fn number<N: Number>(count: u64) -> N {
    N::from(count as f64)
}
