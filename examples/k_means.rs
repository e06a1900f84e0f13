//! Finds three clusters in POINTS, a file with the coordinates of one point on each line.

use vonk::{Conf, Context, OrderedFloat, capture};

const CLUSTERS: usize = 3;
const MOST_ROUNDS: usize = 50;

type Point = Vec<f64>;

fn squared_distance(a: &Point, b: &Point) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}

fn nearest(centers: &[Point], point: &Point) -> Option<usize> {
    (0..centers.len()).min_by_key(|&index| OrderedFloat(squared_distance(&centers[index], point)))
}

fn main() -> vonk::Result<()> {
    vonk::init();
    let path = std::env::args().nth(1).unwrap_or("examples/data/points.txt".into());
    let sc = Context::new(Conf::new().app_name("KMeans"))?;

    let points = sc
        .text_file(path)
        .try_map(|line| line.split_whitespace().map(|x| x.parse()).collect::<Result<Point, _>>())
        .cache();

    let mut centers = points.take(CLUSTERS)?;
    for _ in 0..MOST_ROUNDS {
        let assign =
            capture!([centers], move |point| Some((nearest(&centers, &point)?, (point, 1.0))));
        let means = points
            .filter_map(assign)
            .reduce_by_key(|(a, m), (b, n)| (a.iter().zip(b).map(|(a, b)| a + b).collect(), m + n))
            .map_values(|(sum, count)| sum.iter().map(|x| x / count).collect::<Point>());

        let mut moved = 0.0;
        for (cluster, mean) in means.collect()? {
            moved += squared_distance(&centers[cluster], &mean);
            centers[cluster] = mean;
        }
        if moved < 1e-9 {
            break;
        }
    }

    for center in centers {
        println!("{center:.2?}");
    }
    Ok(())
}
