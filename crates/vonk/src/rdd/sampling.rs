//! Random samples. With the same seed and partitions, each gives the same rows every time.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::Range;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Rdd;
use crate::math::{Sampler, oversample};
use crate::{Captured, Data, Error, Key, Portable, Result, capture};

pub(super) fn generator(seed: u64, partition: usize) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(
        foldhash::quality::FixedState::with_seed(seed).hash_one(partition),
    )
}

fn check_fraction(fraction: f64) -> Result<()> {
    let problem =
        || Error::Invalid(format!("a sample's fraction must be from 0 to 1, not {fraction}"));
    (0.0..=1.0).contains(&fraction).then_some(()).ok_or_else(problem)
}

impl<T: 'static> Rdd<T> {
    /// Keeps each row, or not, as its sampler says.
    fn keep_by_draw(&self, seed: u64, sampler: impl Fn(&T) -> Result<Sampler> + Portable) -> Self {
        let kept = self.map_part((Captured::new(seed), sampler), |rows, given, part| {
            let mut random = generator(*given.0, part.index());
            Ok(rows.try_filter_map(move |row| {
                Ok((given.1(&row)?.copies(random.random()) > 0).then_some(row))
            }))
        });
        kept.preserves_partitioning()
    }

    fn keep_draws(&self, draws: Range<f64>, seed: u64) -> Self {
        self.keep_by_draw(
            seed,
            capture!([draws], move |_: &T| Ok(Sampler::Bernoulli(draws.start..draws.end))),
        )
    }

    /// Keeps each row with the chance `fraction`.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert!((50..150).contains(&sc.range(0..1000).sample(0.1, 7).count()?));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn sample(&self, fraction: f64, seed: u64) -> Self {
        let _scope = self.operation("sample");
        match check_fraction(fraction) {
            Ok(()) => self.keep_draws(0.0..fraction, seed),
            Err(error) => self.context().failing(error),
        }
    }

    /// Gives each row on average `times` times, which may be more than once.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert!((1800..2200).contains(&sc.range(0..1000).sample_with_replacement(2.0, 7).count()?));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn sample_with_replacement(&self, times: f64, seed: u64) -> Self
    where
        T: Clone,
    {
        let _scope = self.operation("sample_with_replacement");
        let drawn = self.map_part(Captured::new((times, seed)), |rows, given, part| {
            let (times, seed) = *given.value();
            let sampler = Sampler::of(true, times)?;
            let mut random = generator(seed, part.index());
            Ok(rows.flat_map(move |row| std::iter::repeat_n(row, sampler.copies(random.random()))))
        });
        drawn.preserves_partitioning()
    }

    /// Deals each row to exactly one of several RDDs, with chances in proportion to `weights`.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let parts = sc.range(0..100).random_split(&[3.0, 1.0], 7);
    /// assert_eq!(parts[0].count()? + parts[1].count()?, 100);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn random_split(&self, weights: &[f64], seed: u64) -> Vec<Self> {
        let _scope = self.operation("random_split");
        match Sampler::split(weights) {
            Ok(ranges) => ranges.into_iter().map(|draws| self.keep_draws(draws, seed)).collect(),
            Err(error) => weights.iter().map(|_| self.context().failing(error.clone())).collect(),
        }
    }

    /// Exactly `count` random rows in random order, on the driver. Without replacement it is all
    /// of them if there are fewer. It runs two jobs.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(0..1000).take_sample(false, 5, 7)?.len(), 5);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn take_sample(&self, with_replacement: bool, count: usize, seed: u64) -> Result<Vec<T>>
    where
        T: Data,
    {
        let _scope = self.operation("take_sample");
        let sample = |fraction, attempt| match with_replacement {
            true => self.sample_with_replacement(fraction, seed.wrapping_add(attempt)).collect(),
            false => self.sample(fraction, seed.wrapping_add(attempt)).collect(),
        };
        let mut rows = oversample(with_replacement, count, || self.count(), sample)?;
        rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        rows.truncate(count);
        Ok(rows)
    }
}

impl<K: Key, V: 'static> Rdd<(K, V)> {
    /// Keeps each row with the chance that `fractions` has for its key. A key without one fails the job.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let sampled = sc.parallelize([('a', 1), ('b', 2)]).sample_by_key([('a', 1.0), ('b', 0.0)].into(), 7);
    /// assert_eq!(sampled.collect()?, [('a', 1)]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn sample_by_key(&self, fractions: HashMap<K, f64>, seed: u64) -> Self {
        let _scope = self.operation("sample_by_key");
        if let Err(error) = fractions.values().copied().try_for_each(check_fraction) {
            return self.context().failing(error);
        }
        let fractions = Captured::new(fractions);
        self.keep_by_draw(seed, move |(key, _)| {
            let fraction =
                fractions.get(key).ok_or_else(|| Error::invalid("a key has no fraction"));
            Ok(Sampler::Bernoulli(0.0..*fraction?))
        })
    }
}
