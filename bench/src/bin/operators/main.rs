//! Every source, transformation, action and sink. `Operators.scala` has the same cases.
//!
//! `operators DATA OUTPUT ROWS ONLY` times each case that has ONLY in its name.

mod shapes;

use std::path::Path;
use std::time::Instant;

use vonk::{
    BoxError, Compression, Conf, Context, Data, Output, Partitioner, Rdd, Result, StorageLevel,
    capture,
};

const ROUNDS: usize = 2;

struct Bench {
    sc: Context,
    rows: i64,
    only: String,
}

impl Bench {
    /// Prints the best time of `work`, and its answer.
    fn case(&self, name: &str, work: impl Fn() -> Result<i64>) -> Result<()> {
        if name.contains(&self.only) {
            let (mut seconds, mut answer) = (f64::INFINITY, 0);
            for _ in 0..ROUNDS {
                let started = Instant::now();
                answer = work()?;
                seconds = seconds.min(started.elapsed().as_secs_f64());
            }
            println!("{}", serde_json::json!([name, seconds, answer]));
        }
        Ok(())
    }

    /// The numbers below `rows`, shuffled.
    fn numbers(&self, partitions: usize) -> Rdd<i64> {
        let rows = self.rows;
        self.sc.range_in(0..rows, partitions).map(capture!([rows], move |n| n * 7919 % *rows))
    }
}

fn held<T: Data>(rdd: Rdd<T>) -> Result<Rdd<T>> {
    rdd.cache().count().map(|_| rdd)
}

/// The number of rows, if all are in order.
fn ordered<K: Data + Ord>(keys: Rdd<K>) -> Result<i64> {
    let spans = keys.map_partitions(|mut keys| {
        let first = keys.next()?;
        let step = |(last, count): (K, i64), key: K| (last <= key).then_some((key, count + 1));
        let (last, count) = keys.try_fold((first.clone(), 1), step)?;
        Some((first, last, count))
    });
    let spans = spans.collect()?;
    let is_sorted = spans.is_sorted_by(|a, b| a.1 <= b.0);
    Ok(if is_sorted { spans.iter().map(|span| span.2).sum() } else { -1 })
}

fn main() -> Result<(), BoxError> {
    let [_, data, output, rows, only] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("run this through bench/run.py".into());
    };
    let bench = Bench { sc: Context::new(Conf::new())?, rows: rows.parse()?, only: only.clone() };
    run(&bench, data.as_ref(), output.as_ref())?;
    shapes::run(&bench)
}

fn run(bench: &Bench, data: &Path, output: &Path) -> Result<(), BoxError> {
    let Bench { sc, rows, .. } = bench;
    let (rows, keys) = (*rows, *rows / 10);
    let numbers = held(bench.numbers(2))?;
    let evens = held(numbers.map(|n| n * 2))?;
    let floats = held(numbers.map(|n| n as f64))?;
    let pairs = held(numbers.map(capture!([keys], move |n| (n % *keys, n))))?;
    let others = held(sc.range_in(keys / 2..keys * 3 / 2, 2).map(|key| (key, key % 7)))?;
    let lines = held(sc.text_file(data.join("lines.txt")))?;
    let (list, add): (Vec<_>, _) = ((0..rows).collect(), |a: i64, b: i64| a + b);

    let total = |pairs: Rdd<(i64, i64)>| pairs.map(|(key, value)| key + value).sum();
    let text = |name| sc.text_file(data.join(name)).map(|line| line.len() as i64).sum();
    let about = |count: u64, wanted: i64| i64::from((count as i64 - wanted).abs() < wanted / 5);
    let to = |name| Output::new(output.join(name)).overwrite();
    let saved = |name| sc.text_file(output.join(name)).first().map(|line| line.len() as i64);
    let twice = |rdd: Rdd<i64>| Result::<_>::Ok(rdd.sum()? + rdd.sum()?);
    sc.set_checkpoint_dir(output.join("checkpoints"))?;
    pairs.save_as_object_file(to("objects"))?;

    macro_rules! cases {
        ($($name:literal => $answer:expr,)*) => {$(bench.case($name, || Ok($answer as i64))?;)*};
    }
    cases! {
        "parallelize" => sc.parallelize(list.clone()).sum()?,
        "range" => sc.range(0..rows).sum()?,
        "textFile" => text("lines.txt")?,
        "textFile, gzip" => text("lines.txt.gz")?,
        "textFile, many small files" => text("many")?,
        "wholeTextFiles" => sc.whole_text_files(data.join("many")).map(|file| file.1.len()).sum()?,
        "binaryFiles" => sc.binary_files(data.join("many")).map(|file| file.1.len()).sum()?,
        "binaryRecords" => sc.binary_records(data.join("lines.txt"), 10).map(|r| r[0] as i64).sum()?,
        "objectFile" => total(sc.object_file(output.join("objects")))?,

        "map" => numbers.map(|n| n + 1).sum()?,
        "filter" => numbers.filter(|n| n % 3 == 0).sum()?,
        "flatMap" => numbers.flat_map(|n| [n, 1]).sum()?,
        "flatMap, words" => lines.flat_map(|line| line.split_whitespace()).count()?,
        "mapPartitions" => numbers.map_partitions(|rows| rows.map(|n| n + 1)).sum()?,
        "mapPartitionsWithIndex" =>
            numbers.map_partitions_with_index(|at, rows| rows.map(move |n| n + at as i64)).sum()?,
        "glom" => numbers.glom().map(|all| all.len()).sum()?,
        "keyBy" => total(numbers.key_by(|n| n % 9))?,
        "union" => numbers.union(&evens).sum()?,
        "distinct" => pairs.keys().distinct().sum()?,
        "intersection" => numbers.intersection(&evens).sum()?,
        "subtract" => numbers.subtract(&evens).sum()?,
        "cartesian" => total(others.keys().cartesian(&sc.range(0..10)))?,
        "coalesce" => numbers.coalesce(1).sum()?,
        "repartition" => numbers.repartition(4).sum()?,
        "sample" => about(numbers.sample(0.5, 1).count()?, rows / 2),
        "sample, with replacement" => about(numbers.sample_with_replacement(0.5, 1).count()?, rows / 2),
        "randomSplit" => about(numbers.random_split(&[1.0, 1.0], 1)[0].count()?, rows / 2),
        "zip" => total(numbers.zip(&evens))?,
        "zipPartitions" => total(numbers.zip_partitions(&evens, |a, b| a.zip(b)))?,
        "zipWithIndex" => numbers.zip_with_index().map(|(n, at)| n ^ at as i64).sum()?,
        "zipWithUniqueId" => numbers.zip_with_unique_id().map(|(n, id)| n ^ id as i64).sum()?,
        "groupBy" => numbers.group_by(|n| n % 100).map(|(key, all)| key * all.len() as i64).sum()?,
        "sortBy" => ordered(numbers.sort_by(|n| -n).map(|n| -n))?,
        "pipe" => lines.pipe(["cat"]).count()?,

        "keys and values" => pairs.keys().sum()? + pairs.values().sum()?,
        "mapValues" => total(pairs.map_values(|n| n + 1))?,
        "flatMapValues" => total(pairs.flat_map_values(|n| [n, 1]))?,
        "partitionBy" => total(pairs.partition_by(&Partitioner::hash(4)))?,
        "reduceByKey" => total(pairs.reduce_by_key(add))?,
        "foldByKey" => total(pairs.fold_by_key(0, add))?,
        "aggregateByKey" => total(pairs.aggregate_by_key(0, |count, _| count + 1, add))?,
        "combineByKey" => {
            let lists = pairs.combine_by_key(
                |n| vec![n],
                |mut all, n| { all.push(n); all },
                |mut all, more| { all.extend(more); all },
            );
            total(lists.map_values(|all| all.len() as i64))?
        },
        "groupByKey" => total(pairs.group_by_key().map_values(|all| all.iter().sum()))?,
        "cogroup" => total(pairs.cogroup(&others).map_values(|(a, b)| (a.len() * b.len()) as i64))?,
        "join" => total(pairs.join(&others).values())?,
        "leftOuterJoin" => pairs.left_outer_join(&others).count()?,
        "rightOuterJoin" => pairs.right_outer_join(&others).count()?,
        "fullOuterJoin" => pairs.full_outer_join(&others).count()?,
        "subtractByKey" => total(pairs.subtract_by_key(&others))?,
        "sampleByKey" => {
            let fractions = [(0, 0.25), (1, 0.75)].into();
            about(numbers.key_by(|n| n % 2).sample_by_key(fractions, 1).count()?, rows / 2)
        },
        "sortByKey" => ordered(pairs.sort_by_key().keys())?,
        "repartitionAndSortWithinPartitions" =>
            total(pairs.repartition_and_sort_within_partitions(&Partitioner::hash(2)))?,

        "cache" => twice(numbers.map(|n| n + 1).cache())?,
        "persist, on disk" => twice(numbers.map(|n| n + 1).persist(StorageLevel::Disk))?,
        "checkpoint" => twice(numbers.map(|n| n + 1).checkpoint()?)?,
        "localCheckpoint" => twice(numbers.map(|n| n + 1).local_checkpoint())?,
        "broadcast" => {
            let table = sc.broadcast(list.clone());
            numbers.map(move |n| table[n as usize]).sum()?
        },
        "foreach, with an accumulator" => {
            let sum = sc.accumulator(0i64);
            let own = sum.clone();
            numbers.for_each(move |n| own.add(n))?;
            sum.value()
        },

        "collect" => pairs.collect()?.len(),
        "collectAsMap" => pairs.collect_as_map()?.len(),
        "toLocalIterator" => numbers.to_local_iterator().sum::<Result<i64>>()?,
        "take" => numbers.take(100)?.iter().sum::<i64>(),
        "first and isEmpty" => numbers.first()? + i64::from(numbers.is_empty()?),
        "count" => numbers.count()?,
        "reduce" => numbers.reduce(add)?,
        "fold" => numbers.fold(0, add)?,
        "aggregate" => numbers.aggregate(0, |count, _| count + 1, add)?,
        "treeReduce" => numbers.tree_reduce(add, 2)?,
        "treeAggregate" => numbers.tree_aggregate(0, add, add, 2)?,
        "sum" => floats.sum()?,
        "min and max" => numbers.min()? + numbers.max()?,
        "top" => numbers.top(100)?.iter().sum::<i64>(),
        "takeOrdered" => numbers.take_ordered(100)?.iter().sum::<i64>(),
        "takeSample" => numbers.take_sample(false, 100, 1)?.len(),
        "countByKey" => pairs.count_by_key()?.len(),
        "countByValue" => pairs.keys().count_by_value()?.len(),
        "countApproxDistinct" => about(numbers.count_approx_distinct(0.02)?, rows),
        "stats" => floats.stats()?.stdev(),
        "histogram" => floats.histogram(20)?.1[3],
        "lookup" => pairs.lookup(&7)?.iter().sum::<i64>(),
        "foreachPartition" => numbers.for_each_partition(|rows| _ = rows.count()).map(|()| 0)?,
        "runJob" => numbers.run_job([1], Iterator::count)?[0],

        "saveAsTextFile" => lines.save_as_text_file(to("text")).and(saved("text"))?,
        "saveAsTextFile, gzip" =>
            lines.save_as_text_file(to("gzip").compression(Compression::Gzip)).and(saved("gzip"))?,
        "saveAsObjectFile" => {
            pairs.save_as_object_file(to("saved"))?;
            sc.object_file::<(i64, i64)>(output.join("saved")).first()?.1
        },
    }
    Ok(())
}
