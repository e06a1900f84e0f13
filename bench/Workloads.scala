import org.apache.spark.{SparkConf, SparkContext}

/** The Scala side of the benchmark: WORKLOAD DATA OUTPUT SCALE ROUNDS. It prints the best round. */
object Workloads {
  def main(arguments: Array[String]): Unit = {
    val Array(workload, data, output, scale, rounds) = arguments: @unchecked
    val conf = new SparkConf().setAppName(workload)
      .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
      .set("spark.hadoop.validateOutputSpecs", "false")
    val sc = new SparkContext(conf)
    val results = (1 to rounds.toInt).map { _ =>
      val started = System.nanoTime
      val answer = run(sc, workload, data, output, scale.toDouble)
      val seconds = (System.nanoTime - started) / 1e9
      sc.getPersistentRDDs.values.foreach(_.unpersist(blocking = true))
      (seconds, answer)
    }
    val (seconds, answer) = results.minBy(_._1)
    println(s"""{"seconds": $seconds, "answer": ${answer.mkString("[", ",", "]")}}""")
    sc.stop()
  }

  def run(sc: SparkContext, workload: String, data: String, output: String, scale: Double): Seq[Double] = {
    def lines(name: String) = sc.textFile(s"$data/$name")
    def orders = lines("orders.txt").map(_.split(",")).map(fields => (fields(1).toLong, fields(2).toLong))
    workload match {
      case "wordcount" =>
        sc.textFile(data).flatMap(_.split(",")).map((_, 1L)).reduceByKey(_ + _)
          .sortBy(_._2, ascending = false).saveAsTextFile(output)
        Nil
      case "chain" =>
        Seq(sc.range(0, (200e6 * scale).toLong).map(_ * 3).filter(_ % 7 < 3).map(_ % 1000).reduce(_ + _).toDouble)
      case "sort" =>
        lines("records.txt").sortBy(_.substring(0, 10)).saveAsTextFile(output)
        Nil
      case "join" =>
        val countries = lines("users.txt").map(_.split(",")).map(fields => (fields(0).toLong, fields(2)))
        val totals = orders.join(countries).values.map(_.swap).reduceByKey(_ + _)
        totals.collect().sorted.map(_._2.toDouble).toSeq
      case "group" =>
        val medians = orders.groupByKey().map { case (_, cents) => val all = cents.toArray.sorted; all(all.length / 2) }
        Seq(medians.reduce(_ + _).toDouble)
      case "pagerank" =>
        val links = lines("edges.txt").map(_.split(" ")).map(pages => (pages(0).toLong, pages(1).toLong)).groupByKey().cache()
        var ranks = links.mapValues(_ => 1.0)
        for (_ <- 1 to 10) {
          val shares = links.join(ranks).values.flatMap { case (targets, rank) =>
            val share = rank / targets.size
            targets.iterator.map((_, share))
          }
          ranks = shares.reduceByKey(_ + _).mapValues(0.15 + 0.85 * _)
        }
        Seq(ranks.values.map(rank => rank * rank).sum())
      case "kmeans" =>
        val points = lines("points.txt").map(_.split(" ").map(_.toDouble)).cache()
        val centers = points.take(16)
        for (_ <- 1 to 10) {
          val sums = points.map(point => (nearest(centers, point), (point, 1.0)))
            .reduceByKey((a, b) => (plus(a._1, b._1), a._2 + b._2))
          for ((center, (sum, count)) <- sums.collect()) centers(center) = sum.map(_ / count)
        }
        centers.flatten.toSeq
      case "tiny" =>
        val jobs = (1 to 20).map(_ => sc.parallelize(0 until 1000, 4).map(n => (n % 10, n)).reduceByKey(_ + _).collect())
        jobs.last.sorted.map(_._2.toDouble).toSeq
      case "hello" => Seq(sc.parallelize(0 until 100).count().toDouble)
    }
  }

  def plus(a: Array[Double], b: Array[Double]): Array[Double] = {
    val sum = a.clone()
    var axis = 0
    while (axis < sum.length) { sum(axis) += b(axis); axis += 1 }
    sum
  }

  def nearest(centers: Array[Array[Double]], point: Array[Double]): Int = {
    var (best, least, index) = (0, Double.PositiveInfinity, 0)
    while (index < centers.length) {
      val center = centers(index)
      var distance = 0.0
      var axis = 0
      while (axis < point.length) { val gap = center(axis) - point(axis); distance += gap * gap; axis += 1 }
      if (distance < least) { best = index; least = distance }
      index += 1
    }
    best
  }
}
