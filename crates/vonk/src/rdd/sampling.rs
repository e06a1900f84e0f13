//! Random samples. With the same seed and partitions, each gives the same rows every time.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;

use rand::{RngExt, SeedableRng};
use rand_distr::Poisson;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Rdd;
use crate::context::JobOptions;
use crate::executor::Part;
use crate::stream::Stream;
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
    /// Draws a number from `0.0..1.0` for each row, and lets `keep` decide.
    fn keep_by_lot(&self, seed: u64, keep: impl Fn(&T, f64) -> Result<bool> + Portable) -> Self {
        let kept = self.map_part((Captured::new(seed), keep), |rows, given, part| {
            let mut random = generator(*given.0, part.index());
            Ok(rows.try_filter_map(move |row| Ok(given.1(&row, random.random())?.then_some(row))))
        });
        kept.preserves_partitioning()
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
            Ok(()) => {
                self.keep_by_lot(seed, capture!([fraction], move |_: &T, lot| Ok(lot < *fraction)))
            }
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
        if times == 0.0 {
            return self.filter(|_| false);
        }
        let drawn = self.map_part(Captured::new((times, seed)), |rows, given, part| {
            let (times, seed) = *given.value();
            let bad = |_| Error::Invalid(format!("a sample cannot give each row {times} times"));
            let (copies, mut random) =
                (Poisson::new(times).map_err(bad)?, generator(seed, part.index()));
            Ok(rows.flat_map(move |row| std::iter::repeat_n(row, random.sample(copies) as usize)))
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
        let total: f64 = weights.iter().sum();
        if !(total > 0.0 && total.is_finite() && weights.iter().all(|&weight| weight >= 0.0)) {
            let error = Error::Invalid(format!(
                "{weights:?} are no weights: none may be negative, nor all zero"
            ));
            return weights.iter().map(|_| self.context().failing(error.clone())).collect();
        }
        let mut before = 0.0;
        let split = |weight: &f64| {
            let lots = before / total..(before + weight) / total;
            before += weight;
            self.keep_by_lot(seed, capture!([lots], move |_: &T, lot| Ok(lots.contains(&lot))))
        };
        weights.iter().map(split).collect()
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
        let sizes = self.partition_sizes()?;
        let ends: Vec<u64> = sizes
            .iter()
            .scan(0, |end, size| Some(*end + size).inspect(|&new| *end = new))
            .collect();
        let (total, mut random) =
            (ends.last().map_or(0, |&total| total as usize), generator(seed, 0));
        let positions = match with_replacement && total > 0 {
            true => (0..count).map(|_| random.random_range(0..total)).collect(),
            false => rand::seq::index::sample(&mut random, total, count.min(total)).into_vec(),
        };

        // For each partition, the rows that it is to give, and their places in the sample.
        let mut picks = vec![BTreeMap::<u64, Vec<usize>>::new(); sizes.len()];
        for (place, &position) in positions.iter().enumerate() {
            let partition = ends.partition_point(|&end| end <= position as u64);
            picks[partition]
                .entry(position as u64 + sizes[partition] - ends[partition])
                .or_default()
                .push(place);
        }
        let picks = Captured::new(picks);
        let pick = move |rows: Stream<T>, part: &Part| {
            let (picks, mut picked) = (&picks[part.index()], Vec::new());
            rows.fold(0, |at, row| {
                picked.extend(
                    picks.get(&at).into_iter().flatten().map(|&place| (place, row.clone())),
                );
                at + 1
            })?;
            Ok(picked)
        };
        let sample: BTreeMap<_, _> =
            self.action(pick).run(JobOptions::default())?.into_iter().flatten().collect();
        Ok(sample.into_values().collect())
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
        self.keep_by_lot(seed, move |(key, _), lot| {
            Ok(lot < *fractions.get(key).ok_or_else(|| Error::invalid("a key has no fraction"))?)
        })
    }
}
