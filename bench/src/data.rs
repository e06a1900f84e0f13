//! Seeded data sets. At scale 1 they have the sizes that the performance page gives.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_distr::Zipf;
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use vonk::BoxError;

const USERS: f64 = 500_000.0;
const PAGES: f64 = 200_000.0;

pub fn generate(path: &Path, scale: f64) -> Result<(), BoxError> {
    let out = &mut BufWriter::new(File::create(path)?);
    let random = &mut Random::seed_from_u64(1);
    let scaled = |count: f64| (count * scale).ceil() as usize;
    match path.file_stem().and_then(|name| name.to_str()).unwrap_or_default() {
        "words" => words(out, random, scaled(200e6), scaled(1e6), 3..11)?,
        "few-words" => words(out, random, scaled(200e6), 1000, 3..11)?,
        "long-words" => words(out, random, scaled(200e6), scaled(200e3), 24..60)?,
        "records" => records(out, random, scaled(2e6), scaled(2e6), 0.0)?,
        "large" => records(out, random, scaled(20e6), scaled(5e6), 0.0)?,
        "large-hot" => records(out, random, scaled(20e6), scaled(5e6), 0.5)?,
        "users" => {
            for user in 0..scaled(USERS) {
                writeln!(
                    out,
                    "{user},{},country{}",
                    letters(random, 10),
                    random.random_range(0..50)
                )?;
            }
        }
        "orders" => {
            for order in 0..scaled(4e6) {
                let user = random.random_range(0..scaled(USERS));
                let cents = random.random_range(1..50_000);
                writeln!(out, "{order},{user},{cents}")?;
            }
        }
        "edges" => {
            let popularity = Zipf::new(scaled(PAGES) as f64, 0.9)?;
            for _ in 0..scaled(2e6) {
                writeln!(
                    out,
                    "{} {}",
                    random.random_range(0..scaled(PAGES)),
                    random.sample(popularity) - 1.0
                )?;
            }
        }
        "points" | "few-points" => {
            for point in 0..scaled(if path.ends_with("points.txt") { 1e6 } else { 1e5 }) {
                let near_center = |axis: usize| {
                    ((point % 16) >> (axis % 4) & 1) as f64 * 3.0 + random.random::<f64>()
                };
                writeln!(
                    out,
                    "{}",
                    (0..8)
                        .map(near_center)
                        .map(|x| format!("{x:.4}"))
                        .collect::<Vec<_>>()
                        .join(" ")
                )?;
            }
        }
        other => return Err(format!("there is no data set {other}").into()),
    }
    Ok(out.flush()?)
}

fn letters(random: &mut Random, length: usize) -> String {
    (0..length).map(|_| random.random_range('a'..='z')).collect()
}

/// Lines of ten words, whose frequencies follow Zipf's law.
fn words(
    out: &mut impl Write,
    random: &mut Random,
    bytes: usize,
    vocabulary: usize,
    lengths: std::ops::Range<usize>,
) -> Result<(), BoxError> {
    let word = |_| {
        let length = random.random_range(lengths.clone());
        letters(random, length)
    };
    let words = Vec::from_iter((0..vocabulary).map(word));
    let ranks = Zipf::new(vocabulary as f64, 1.0)?;
    let mut written = 0;
    while written < bytes {
        let line = [(); 10].map(|()| words[random.sample(ranks) as usize - 1].as_str()).join(",");
        writeln!(out, "{line}")?;
        written += line.len() + 1;
    }
    Ok(())
}

/// Lines of 100 bytes: a key of ten, a tab, and a payload. A share of `hot` has one and the same key.
fn records(
    out: &mut impl Write,
    random: &mut Random,
    rows: usize,
    keys: usize,
    hot: f64,
) -> io::Result<()> {
    let padding = letters(random, 1000);
    for row in 0..rows {
        let key = if random.random_bool(hot) { 0 } else { random.random_range(0..keys) };
        let key = letters(&mut Random::seed_from_u64(key as u64), 10);
        // Every fourth payload is the same, so that there are rows for `distinct` to drop.
        let payload = if row % 4 == 0 { 0 } else { row };
        writeln!(out, "{key}\t{payload:010}{}", &padding[payload % 900..][..78])?;
    }
    Ok(())
}
