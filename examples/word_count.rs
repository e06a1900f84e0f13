//! Counts the comma-separated words of INPUT, and saves them in OUTPUT, the most frequent first.

use std::cmp::Reverse;

use vonk::{Conf, Context};

fn main() -> vonk::Result<()> {
    vonk::init();
    let Ok([input, output]) = <[_; 2]>::try_from(Vec::from_iter(std::env::args_os().skip(1)))
    else {
        eprintln!("usage: word_count INPUT OUTPUT");
        std::process::exit(2);
    };

    let sc = Context::new(Conf::new().app_name("WordCount"))?;
    sc.text_file(input)
        .flat_map(|line| line.split(","))
        .map(|word| (word, 1u64))
        .reduce_by_key(|a, b| a + b)
        .sort_by(|(_, count)| Reverse(*count))
        .map(|(word, count)| format!("({word},{count})"))
        .save_as_text_file(output)
}
