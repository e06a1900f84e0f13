//! Every operator against plain iterators, under random data, partition counts and budgets.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use rand::RngExt;
use vonk::{Context, Error, Group, Partitioner, Rdd, StorageLevel, Text};

use crate::support::{Harness, Random, assert_fails, for_seeds, on_both_back_ends, sorted};

on_both_back_ends!(narrow, combining, joining, sorting, reducing, numeric, sampling, storing);

type Row = (Text, i64);

/// Few keys or many, perhaps with a hot one; no rows, or no partitions at all.
fn random_pairs(sc: &Context, random: &mut Random) -> (Vec<Row>, Rdd<Row>) {
    if random.random_bool(0.08) {
        return (Vec::new(), sc.empty());
    }
    let length = [0, 1, 30, 300, 2500][random.random_range(0..5)];
    let (keys, hot) =
        ([3, 100, 5000][random.random_range(0..3)], if length > 300 { 0.0 } else { 0.3 });
    let keys = if length > 300 { keys.max(300) } else { keys };
    let mut row = |_| {
        let key = if random.random_bool(hot) { 0 } else { random.random_range(0..keys) };
        (format!("{key:0width$}", width = key % 40).into(), random.random_range(-50..50))
    };
    let rows = Vec::from_iter((0..length).map(&mut row));
    let rdd = sc.parallelize_in(rows.clone(), random.random_range(1..6));
    let rdd = if random.random_bool(0.2) { rdd.persist(StorageLevel::MemoryAndDisk) } else { rdd };
    (
        rows,
        if random.random_bool(0.5) {
            rdd.with_shuffle_partitions(random.random_range(1..5))
        } else {
            rdd
        },
    )
}

fn check(master: &str, test: impl Fn(&Harness, &mut Random, Vec<Row>, Rdd<Row>)) {
    for (budget, seeds) in [("64k", 12), ("400k", 4), ("64m", 4)] {
        let sc = Harness::with(master, &[("vonk.memory", budget)]);
        for_seeds(seeds, |random| {
            let (rows, rdd) = random_pairs(&sc, random);
            test(&sc, random, rows, rdd);
        });
        sc.assert_freed();
    }
}

fn groups(rows: &[Row]) -> BTreeMap<Text, Vec<i64>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    rows.iter().cloned().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

#[track_caller]
fn assert_rows<T: vonk::Data + PartialEq + std::fmt::Debug>(
    rdd: Rdd<T>,
    expected: impl IntoIterator<Item = T>,
) {
    assert_eq!(rdd.collect().unwrap(), Vec::from_iter(expected));
}

#[track_caller]
fn assert_bag<T: vonk::Data + Ord + std::fmt::Debug>(
    rdd: Rdd<T>,
    expected: impl IntoIterator<Item = T>,
) {
    assert_eq!(sorted(rdd.collect().unwrap()), sorted(expected));
}

fn narrow(master: &str) {
    check(master, |sc, random, rows, pairs| {
        let (rdd, model) = (pairs.values(), || rows.iter().map(|row| row.1));
        assert_rows(pairs.keys(), rows.iter().map(|row| row.0.clone()));
        assert_rows(
            rdd.map(|n| n * 2).filter(|n| n % 3 == 0),
            model().map(|n| n * 2).filter(|n| n % 3 == 0),
        );
        assert_rows(rdd.try_map(i32::try_from), model().map(|n| n as i32));
        assert_rows(rdd.flat_map(|n| 45..n), model().flat_map(|n| 45..n));
        assert_rows(
            rdd.try_flat_map(|n| i8::try_from(n).map(|n| 45..n)),
            model().flat_map(|n| 45..n as i8),
        );
        assert_rows(
            rdd.filter_map(|n| u8::try_from(n).ok()),
            model().filter_map(|n| u8::try_from(n).ok()),
        );
        assert_rows(
            rdd.try_filter_map(|n| Ok::<_, Error>(n.checked_ilog2())),
            model().filter_map(i64::checked_ilog2),
        );
        assert_rows(rdd.key_by(|n| n % 2).map_values(|n| -n), model().map(|n| (n % 2, -n)));
        assert_rows(
            rdd.key_by(|&n| n).flat_map_values(|n| [n, 0]),
            model().flat_map(|n| [(n, n), (n, 0)]),
        );
        assert_rows(rdd.zip(&rdd.map(|n| n + 1)), model().map(|n| (n, n + 1)));
        assert_rows(rdd.zip_with_index(), model().zip(0..));
        assert_rows(rdd.pipe(["cat"]), model().map(|n| n.to_string().into()));

        let parts = rdd.glom().collect().unwrap();
        assert_eq!(
            (parts.concat(), parts.len()),
            (model().collect(), rdd.num_partitions().unwrap())
        );
        assert_rows(rdd.map_partitions(|rows| [rows.count()]), parts.iter().map(Vec::len));
        assert_rows(
            rdd.map_partitions_with_index(|at, rows| [(at, rows.last())]),
            parts.iter().map(|p| p.last().copied()).enumerate(),
        );
        assert_rows(
            rdd.zip_partitions(&rdd, |a, b| a.chain(b)),
            parts.iter().flat_map(|part| part.repeat(2)),
        );
        let ids = parts
            .iter()
            .zip(0..)
            .flat_map(|(part, at)| (at..).step_by(parts.len()).take(part.len()));
        assert_rows(rdd.zip_with_unique_id(), model().zip(ids));

        let (fewer, more) = (rdd.coalesce(2), rdd.repartition(7));
        assert_eq!(fewer.num_partitions().unwrap(), parts.len().min(2));
        assert_rows(fewer, model());
        let sizes = sorted(more.glom().map(|part| part.len()).collect().unwrap());
        assert!(sizes.len() == 7 && sizes[6] - sizes[0] <= parts.len(), "{sizes:?}");
        assert_bag(more, model());

        let (other_rows, other) = random_pairs(sc, random);
        assert_rows(pairs.union(&other), rows.iter().chain(&other_rows).cloned());
        assert_bag(
            sc.range(0..2).cartesian(&pairs),
            (0..2).flat_map(|n| rows.iter().map(move |row| (n, row.clone()))),
        );
    });
}

fn combining(master: &str) {
    check(master, |_, _, rows, rdd| {
        let groups = groups(&rows);
        let sums = || groups.iter().map(|(key, values)| (key.clone(), values.iter().sum::<i64>()));
        // Appending is not commutative, so these show that each key's values keep their order.
        let (add, merge) = (|mut all: Vec<_>, n| (all.push(n), all).1, |a, b| [a, b].concat());
        for rdd in [rdd.clone(), rdd.partition_by(&Partitioner::hash(3))] {
            assert_bag(rdd.reduce_by_key(|a, b| a + b), sums());
            assert_bag(rdd.fold_by_key(0, |a, b| a + b), sums());
            assert_bag(rdd.combine_by_key(|n| vec![n], add, merge), groups.clone());
            assert_bag(rdd.aggregate_by_key(Vec::new(), add, merge), groups.clone());
            assert_bag(rdd.group_by_key().map_values(Group::into_vec), groups.clone());
            for key in groups.keys().take(2).chain([&"absent".into()]) {
                assert_eq!(rdd.lookup(key).unwrap(), groups.get(key).cloned().unwrap_or_default());
            }
        }
        let counts: HashMap<_, _> =
            groups.iter().map(|(key, values)| (key.clone(), values.len() as u64)).collect();
        assert_bag(
            rdd.group_by(|row| row.0.clone()).map_values(|rows| rows.len() as u64),
            counts.clone(),
        );
        assert_eq!(rdd.count_by_key().unwrap(), counts);
        assert_eq!(rdd.keys().count_by_value().unwrap(), counts);
        assert_eq!(rdd.collect_as_map().unwrap(), rows.iter().cloned().collect());
        assert_bag(rdd.distinct(), BTreeSet::from_iter(rows));
    });
}

fn joining(master: &str) {
    check(master, |sc, random, left_rows, left| {
        let (right_rows, right) = random_pairs(sc, random);
        let right = if random.random_bool(0.3) {
            right.partition_by(&Partitioner::custom(2, |key: &Text| key.len() % 2))
        } else {
            right
        };
        let (lefts, rights) = (groups(&left_rows), groups(&right_rows));
        let side =
            |groups: &BTreeMap<_, Vec<i64>>, key| groups.get(key).cloned().unwrap_or_default();
        let keys: BTreeSet<_> = lefts.keys().chain(rights.keys()).collect();
        let cogrouped = Vec::from_iter(
            keys.into_iter().map(|key| (key.clone(), (side(&lefts, key), side(&rights, key)))),
        );
        assert_bag(
            left.cogroup(&right).map_values(|(a, b)| (a.into_vec(), b.into_vec())),
            cogrouped.clone(),
        );

        let or_none = |values: &[i64]| {
            if values.is_empty() { vec![None] } else { values.iter().copied().map(Some).collect() }
        };
        let mut full = Vec::new();
        for (key, (lefts, rights)) in &cogrouped {
            for a in or_none(lefts) {
                full.extend(or_none(rights).into_iter().map(|b| (key.clone(), (a, b))));
            }
        }
        let full = || full.iter().cloned();
        assert_bag(left.full_outer_join(&right), full());
        assert_bag(
            left.left_outer_join(&right),
            full().filter_map(|(key, (a, b))| Some((key, (a?, b)))),
        );
        assert_bag(
            left.right_outer_join(&right),
            full().filter_map(|(key, (a, b))| Some((key, (a, b?)))),
        );
        assert_bag(left.join(&right), full().filter_map(|(key, (a, b))| Some((key, (a?, b?)))));

        let unmatched = || left_rows.iter().filter(|row| !rights.contains_key(&row.0)).cloned();
        assert_bag(left.subtract_by_key(&right), unmatched());
        assert_bag(left.keys().subtract(&right.keys()), unmatched().map(|row| row.0));
        assert_bag(
            left.keys().intersection(&right.keys()),
            lefts.keys().filter(|&key| rights.contains_key(key)).cloned(),
        );
    });
}

fn sorting(master: &str) {
    check(master, |_, _, mut rows, rdd| {
        let mut falling = rows.clone();
        falling.sort_by_key(|row| Reverse(row.1));
        assert_rows(rdd.sort_by(|row| Reverse(row.1)), falling);
        rows.sort_by_key(|row| row.0.clone());
        assert_rows(rdd.sort_by_key(), rows.clone());
        assert_rows(rdd.with_shuffle_partitions(40).sort_by_key(), rows.clone());

        let ranges = rdd.range_partitioner(3).unwrap();
        assert_rows(rdd.repartition_and_sort_within_partitions(&ranges), rows.clone());
        rows.sort();
        assert_eq!(rdd.take_ordered(5).unwrap(), rows[..rows.len().min(5)]);
        assert_eq!(rdd.top(5).unwrap(), Vec::from_iter(rows.into_iter().rev().take(5)));
    });
}

fn reducing(master: &str) {
    check(master, |sc, random, rows, pairs| {
        let (rdd, values) = (pairs.values(), Vec::from_iter(rows.iter().map(|row| row.1)));
        let (count, sum) = (random.random_range(0..400), values.iter().sum::<i64>());
        assert_eq!(
            (rdd.count().unwrap(), rdd.is_empty().unwrap()),
            (values.len() as u64, values.is_empty())
        );
        assert_eq!(rdd.take(count).unwrap(), values[..count.min(values.len())]);
        assert_eq!(rdd.first().ok(), values.first().copied());
        assert_eq!(rdd.to_local_iterator().collect::<vonk::Result<Vec<_>>>().unwrap(), values);
        assert_eq!(
            (rdd.min().ok(), rdd.max().ok()),
            (values.iter().copied().min(), values.iter().copied().max())
        );
        assert_eq!((rdd.sum().unwrap(), rdd.fold(0, |a, b| a + b).unwrap()), (sum, sum));

        let (add, merge) = (|mut all: Vec<_>, n| (all.push(n), all).1, |a, b| [a, b].concat());
        let (lists, if_any) = (rdd.map(|n| vec![n]), (!values.is_empty()).then(|| values.clone()));
        assert_eq!(rdd.aggregate(Vec::new(), add, merge).unwrap(), values);
        assert_eq!(lists.reduce(merge).ok(), if_any);
        let many = sc.parallelize_in(values.clone(), 23);
        assert_eq!(
            many.tree_aggregate(Vec::new(), add, merge, random.random_range(1..5)).unwrap(),
            values
        );
        assert_eq!(many.map(|n| vec![n]).tree_reduce(merge, 3).ok(), if_any);
        let sizes = many.glom().map(|part| part.len()).collect().unwrap();
        assert_eq!(
            many.run_job([9, 2, 9], Iterator::count).unwrap(),
            [sizes[9], sizes[2], sizes[9]]
        );

        let total = sc.accumulator(0);
        let (each, whole) = (total.clone(), total.clone());
        rdd.for_each(move |n| each.add(n)).unwrap();
        rdd.for_each_partition(move |rows| whole.add(rows.sum::<i64>())).unwrap();
        assert_eq!(total.value(), 2 * sum);
    });
}

fn numeric(master: &str) {
    check(master, |_, _, rows, pairs| {
        let (rdd, values) = (
            pairs.map(|row| row.1 as f64 + 1e9),
            Vec::from_iter(rows.iter().map(|row| row.1 as f64)),
        );
        let (stats, count) = (rdd.stats().unwrap(), values.len() as f64);
        let distinct = groups(&rows).len() as f64;
        assert!(
            (pairs.keys().count_approx_distinct(0.01).unwrap() as f64 - distinct).abs()
                <= distinct * 0.04
        );
        let within = |low, high| values.iter().filter(|&&x| low <= x && x < high).count() as u64;
        assert_eq!(
            rdd.histogram_with_edges(&[1e9 - 9.0, 1e9, 1e9 + 9.0]).unwrap(),
            [within(-9.0, 0.0), within(0.0, 9.5)]
        );
        if values.is_empty() {
            assert!(stats.count == 0 && stats.mean.is_nan());
            return assert_fails(rdd.histogram(3), &["histogram at", "empty"]);
        }
        let mean = values.iter().sum::<f64>() / count;
        let variance = values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count;
        assert!(
            (stats.mean - 1e9 - mean).abs() < 1e-3 && (stats.variance() - variance).abs() < 1e-2
        );
        let (edges, counts) = rdd.histogram(3).unwrap();
        assert_eq!(
            (edges[0], edges[counts.len()], counts.iter().sum::<u64>()),
            (stats.min, stats.max, stats.count)
        );
    });
}

fn sampling(master: &str) {
    check(master, |_, random, rows, pairs| {
        let (rdd, count, seed) = (pairs.zip_with_index().values(), rows.len(), random.random());
        let is_near = |found: usize, share: f64| {
            (found as f64 - count as f64 * share).abs() <= 6.0 * (count as f64).sqrt()
        };
        let sample = rdd.sample(0.3, seed).collect().unwrap();
        assert!(is_near(sample.len(), 0.3) && sample.is_sorted_by(|a, b| a < b));
        assert_rows(rdd.sample(0.3, seed), sample);
        assert!(is_near(rdd.sample_with_replacement(2.0, seed).count().unwrap() as usize, 2.0));

        let parts = Vec::from_iter(
            rdd.random_split(&[1.0, 0.0, 3.0], seed).iter().map(|part| part.collect().unwrap()),
        );
        assert!(is_near(parts[0].len(), 0.25) && parts[1].is_empty());
        assert_eq!(sorted(parts.concat()), Vec::from_iter(0..count as u64));

        let taken = BTreeSet::from_iter(rdd.take_sample(false, 40, seed).unwrap());
        assert!(taken.len() == count.min(40) && taken.iter().all(|&n| n < count as u64));
        assert_eq!(rdd.take_sample(true, 40, seed).unwrap().len(), if count == 0 { 0 } else { 40 });
        let odd = rdd.key_by(|n| n % 2).sample_by_key([(0, 0.0), (1, 1.0)].into(), seed);
        assert_rows(odd.values(), (1..count as u64).step_by(2));
    });
}

fn storing(master: &str) {
    check(master, |sc, random, rows, rdd| {
        let folder = sc.path(&random.random::<u64>().to_string());
        rdd.save_as_object_file(folder.join("objects")).unwrap();
        assert_rows(sc.object_file(folder.join("objects")), rows.clone());
        rdd.values().save_as_text_file(folder.join("text")).unwrap();
        assert_rows(
            sc.text_file(folder.join("text")),
            rows.iter().map(|row| row.1.to_string().into()),
        );

        sc.set_checkpoint_dir(&folder).unwrap();
        let copy = || rdd.map(|row| row);
        let levels = [StorageLevel::Memory, StorageLevel::MemoryAndDisk, StorageLevel::Disk];
        let cached = levels.map(|level| copy().persist(level));
        for kept in
            cached.into_iter().chain([copy().checkpoint().unwrap(), copy().local_checkpoint()])
        {
            assert_rows(kept.clone(), rows.clone());
            assert_rows(kept, rows.clone());
        }
    });
}

/// A sort copies encoded values about, apart from the names in them and from those that are huge.
#[test]
fn a_sort_keeps_values_with_names_and_of_any_size() {
    #[derive(
        Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
    )]
    enum Shape {
        Point,
        Circle { radius: u32 },
        Path(Vec<Shape>),
    }
    let shape = |n: u32| match n % 1000 {
        0 => Shape::Path(vec![Shape::Circle { radius: n }; 250_000]),
        1..300 => Shape::Point,
        300..600 => Shape::Circle { radius: n },
        _ => Shape::Path(vec![Shape::Point; n as usize % 40]),
    };
    let key = |n: u32| Shape::Path(vec![Shape::Circle { radius: n * 7 % 500 }; 30]);
    let mut rows: Vec<_> = (1..2500).map(|n| (key(n), shape(n))).collect();
    let sc = Harness::new(crate::support::THREADS);
    let sorted = sc.parallelize_in(rows.clone(), 3).sort_by_key().collect().unwrap();
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    assert!(sorted == rows);
}
