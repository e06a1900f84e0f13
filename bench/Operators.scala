import scala.reflect.ClassTag

import org.apache.hadoop.io.compress.GzipCodec
import org.apache.spark.rdd.RDD
import org.apache.spark.storage.StorageLevel
import org.apache.spark.{HashPartitioner, SparkConf, SparkContext}

/** The cases of `src/bin/operators`: DATA OUTPUT ROWS ONLY. */
object Operators {
  case class Wide(id: Long, parent: Long, created: Long, updated: Long, price: Double, tax: Double,
    weight: Double, isOpen: Boolean, isPaid: Boolean, name: String, city: String, note: Option[String])

  var only = ""

  def time(name: String)(work: => Long): Unit = if (name.contains(only)) {
    val rounds = (1 to 2).map { _ =>
      val started = System.nanoTime
      val answer = work
      ((System.nanoTime - started) / 1e9, answer)
    }
    println(s"""["$name", ${rounds.min._1}, ${rounds.min._2}]""")
  }

  def held[T](rdd: RDD[T]): RDD[T] = { rdd.cache().count(); rdd }
  def sum(rdd: RDD[Long]): Long = rdd.fold(0L)(_ + _)
  def total(rdd: RDD[(Long, Long)]): Long = sum(rdd.map(pair => pair._1 + pair._2))
  def twice(rdd: RDD[Long]): Long = { val both = sum(rdd) + sum(rdd); rdd.unpersist(); both }
  def about(count: Long, wanted: Long): Long = if ((count - wanted).abs < wanted / 5) 1 else 0

  def ordered[K: ClassTag](keys: RDD[K])(implicit order: Ordering[K]): Long = {
    val spans = keys.mapPartitions { all =>
      all.nextOption().map { first =>
        var (last, count) = (first, 1L)
        for (key <- all) { require(order.lteq(last, key)); last = key; count += 1 }
        (first, last, count)
      }.iterator
    }.collect()
    if (spans.zip(spans.drop(1)).forall { case (a, b) => order.lteq(a._2, b._1) }) spans.map(_._3).sum else -1
  }

  def primitives[K: ClassTag: Ordering, V: ClassTag](shape: String, pairs: RDD[(K, V)]): Unit =
    if (Seq("combine", "group", "join", "sort").exists(name => s"$name, $shape".contains(only))) {
      val keys = held(held(pairs).keys.distinct().map((_, 1L)))
      time(s"combine, $shape")(pairs.reduceByKey((_, later) => later).count())
      time(s"group, $shape")(sum(pairs.groupByKey().map(row => row._2.size.toLong * row._2.size)))
      time(s"join, $shape")(sum(pairs.join(keys).map(_._2._2)))
      time(s"sort, $shape")(ordered(pairs.sortByKey().keys))
      Seq(pairs, keys).foreach(_.unpersist(blocking = true))
    }

  def main(arguments: Array[String]): Unit = {
    val (data, output, rows) = (arguments(0), arguments(1), arguments(2).toLong)
    only = arguments(3)
    val sc = new SparkContext(new SparkConf().setAppName("operators")
      .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
      .set("spark.hadoop.validateOutputSpecs", "false"))
    val keys = rows / 10
    def shuffled(partitions: Int) = sc.range(0, rows, 1, partitions).map(_ * 7919 % rows)
    val numbers = held(shuffled(2))
    val (evens, floats) = (held(numbers.map(_ * 2)), held(numbers.map(_.toDouble)))
    val pairs = held(numbers.map(n => (n % keys, n)))
    val others = held(sc.range(keys / 2, keys * 3 / 2, 1, 2).map(key => (key, key % 7)))
    val (lines, list) = (held(sc.textFile(s"$data/lines.txt")), Array.tabulate(rows.toInt)(_.toLong))
    def text(name: String) = sum(sc.textFile(s"$data/$name").map(_.length.toLong))
    def saved(name: String) = sc.textFile(s"$output/$name/part-00000*").first().length.toLong
    sc.setCheckpointDir(s"$output/checkpoints")
    pairs.saveAsObjectFile(s"$output/objects")

    time("parallelize")(sum(sc.parallelize(list.toSeq)))
    time("range")(sum(sc.range(0, rows)))
    time("textFile")(text("lines.txt"))
    time("textFile, gzip")(text("lines.txt.gz"))
    time("textFile, many small files")(text("many"))
    time("wholeTextFiles")(sum(sc.wholeTextFiles(s"$data/many").map(_._2.length.toLong)))
    time("binaryFiles")(sum(sc.binaryFiles(s"$data/many").map(_._2.toArray().length.toLong)))
    time("binaryRecords")(sum(sc.binaryRecords(s"$data/lines.txt", 10).map(_(0).toLong)))
    time("objectFile")(total(sc.objectFile[(Long, Long)](s"$output/objects")))

    time("map")(sum(numbers.map(_ + 1)))
    time("filter")(sum(numbers.filter(_ % 3 == 0)))
    time("flatMap")(sum(numbers.flatMap(Iterator(_, 1L))))
    time("flatMap, words")(lines.flatMap(_.split(" ")).count())
    time("mapPartitions")(sum(numbers.mapPartitions(_.map(_ + 1))))
    time("mapPartitionsWithIndex")(sum(numbers.mapPartitionsWithIndex((at, all) => all.map(_ + at))))
    time("glom")(sum(numbers.glom().map(_.length.toLong)))
    time("keyBy")(total(numbers.keyBy(_ % 9)))
    time("union")(sum(numbers.union(evens)))
    time("distinct")(sum(pairs.keys.distinct()))
    time("intersection")(sum(numbers.intersection(evens)))
    time("subtract")(sum(numbers.subtract(evens)))
    time("cartesian")(total(others.keys.cartesian(sc.range(0, 10))))
    time("coalesce")(sum(numbers.coalesce(1)))
    time("repartition")(sum(numbers.repartition(4)))
    time("sample")(about(numbers.sample(false, 0.5, 1).count(), rows / 2))
    time("sample, with replacement")(about(numbers.sample(true, 0.5, 1).count(), rows / 2))
    time("randomSplit")(about(numbers.randomSplit(Array(1.0, 1.0), 1)(0).count(), rows / 2))
    time("zip")(total(numbers.zip(evens)))
    time("zipPartitions")(total(numbers.zipPartitions(evens)(_.zip(_))))
    time("zipWithIndex")(sum(numbers.zipWithIndex().map(row => row._1 ^ row._2)))
    time("zipWithUniqueId")(sum(numbers.zipWithUniqueId().map(row => row._1 ^ row._2)))
    time("groupBy")(sum(numbers.groupBy(_ % 100).map(row => row._1 * row._2.size)))
    time("sortBy")(ordered(numbers.sortBy(-_).map(-_)))
    time("pipe")(lines.pipe("cat").count())

    time("keys and values")(sum(pairs.keys) + sum(pairs.values))
    time("mapValues")(total(pairs.mapValues(_ + 1)))
    time("flatMapValues")(total(pairs.flatMapValues(Iterator(_, 1L))))
    time("partitionBy")(total(pairs.partitionBy(new HashPartitioner(4))))
    time("reduceByKey")(total(pairs.reduceByKey(_ + _)))
    time("foldByKey")(total(pairs.foldByKey(0L)(_ + _)))
    time("aggregateByKey")(total(pairs.aggregateByKey(0L)((count, _) => count + 1, _ + _)))
    time("combineByKey")(total(pairs.combineByKey[List[Long]](
      (n: Long) => List(n), (all: List[Long], n: Long) => n :: all, (a: List[Long], b: List[Long]) => a ::: b
    ).mapValues(_.size.toLong)))
    time("groupByKey")(total(pairs.groupByKey().mapValues(_.sum)))
    time("cogroup")(total(pairs.cogroup(others).mapValues(both => both._1.size.toLong * both._2.size)))
    time("join")(total(pairs.join(others).values))
    time("leftOuterJoin")(pairs.leftOuterJoin(others).count())
    time("rightOuterJoin")(pairs.rightOuterJoin(others).count())
    time("fullOuterJoin")(pairs.fullOuterJoin(others).count())
    time("subtractByKey")(total(pairs.subtractByKey(others)))
    time("sampleByKey")(about(numbers.keyBy(_ % 2).sampleByKey(false, Map(0L -> 0.25, 1L -> 0.75), 1).count(), rows / 2))
    time("sortByKey")(ordered(pairs.sortByKey().keys))
    time("repartitionAndSortWithinPartitions")(total(pairs.repartitionAndSortWithinPartitions(new HashPartitioner(2))))

    time("cache")(twice(numbers.map(_ + 1).cache()))
    time("persist, on disk")(twice(numbers.map(_ + 1).persist(StorageLevel.DISK_ONLY)))
    time("checkpoint") { val next = numbers.map(_ + 1); next.checkpoint(); twice(next) }
    time("localCheckpoint")(twice(numbers.map(_ + 1).localCheckpoint()))
    time("broadcast") { val table = sc.broadcast(list); sum(numbers.map(n => table.value(n.toInt))) }
    time("foreach, with an accumulator") { val all = sc.longAccumulator; numbers.foreach(all.add(_)); all.sum }

    time("collect")(pairs.collect().length)
    time("collectAsMap")(pairs.collectAsMap().size)
    time("toLocalIterator")(numbers.toLocalIterator.sum)
    time("take")(numbers.take(100).sum)
    time("first and isEmpty")(numbers.first() + (if (numbers.isEmpty()) 1 else 0))
    time("count")(numbers.count())
    time("reduce")(numbers.reduce(_ + _))
    time("fold")(numbers.fold(0L)(_ + _))
    time("aggregate")(numbers.aggregate(0L)((count, _) => count + 1, _ + _))
    time("treeReduce")(numbers.treeReduce(_ + _))
    time("treeAggregate")(numbers.treeAggregate(0L)(_ + _, _ + _))
    time("sum")(floats.sum().toLong)
    time("min and max")(numbers.min() + numbers.max())
    time("top")(numbers.top(100).sum)
    time("takeOrdered")(numbers.takeOrdered(100).sum)
    time("takeSample")(numbers.takeSample(false, 100, 1).length)
    time("countByKey")(pairs.countByKey().size)
    time("countByValue")(pairs.keys.countByValue().size)
    time("countApproxDistinct")(about(numbers.countApproxDistinct(0.02), rows))
    time("stats")(floats.stats().stdev.toLong)
    time("histogram")(floats.histogram(20)._2(3))
    time("lookup")(pairs.lookup(7).sum)
    time("foreachPartition") { numbers.foreachPartition(_.size); 0 }
    time("runJob")(sc.runJob(numbers, (all: Iterator[Long]) => all.size, Seq(1)).head)

    time("saveAsTextFile") { lines.saveAsTextFile(s"$output/text"); saved("text") }
    time("saveAsTextFile, gzip") { lines.saveAsTextFile(s"$output/gzip", classOf[GzipCodec]); saved("gzip") }
    time("saveAsObjectFile") {
      pairs.saveAsObjectFile(s"$output/saved")
      sc.objectFile[(Long, Long)](s"$output/saved/part-00000").first()._2
    }

    def inPartitions(count: Int) = shuffled(count).map(n => (n % keys, n))
    val base = inPartitions(2)
    primitives("long keys", base.map { case (key, n) => (s"$key${"-and-so-on" * 20}", n) })
    primitives("shared prefixes", base.map { case (key, n) => (s"https://www.example.org/catalogue/items/by-id/$key", n) })
    primitives("strings", base.map { case (key, n) => (s"user$key", s"v$n") })
    primitives("tuple keys", base.map { case (key, n) => ((key % 100, key / 100), n) })
    primitives("distinct keys", base.map(_.swap))
    primitives("one hot key", base.map { case (key, n) => (if (n % 10 > 0) 0L else key, n) })
    primitives("sorted input", sc.range(0, rows, 1, 2).map(n => (n / 10, n)))
    primitives("wide records", base.mapValues(n => Wide(n, n / 2, n + 1700000000L, n + 1800000000L,
      n / 4.0, n / 20.0, 1.5, n % 2 == 0, true, s"name$n", s"city${n % 99}", None)))
    primitives("JSON values", base.mapValues(n => Map[String, Any]("id" -> n, "tags" -> List("a", "b"), "owner" -> Map("name" -> s"n$n"))))
    primitives("arrays", base.mapValues(n => Array.fill(16)(n.toDouble)))
    primitives("200 partitions", inPartitions(200))
    sc.stop()
  }
}
