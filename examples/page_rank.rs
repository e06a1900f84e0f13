//! Ranks the pages of LINKS, a file with one `from to` pair on each line, and prints the top ten.

use std::cmp::Reverse;

use vonk::{Conf, Context, OrderedFloat};

const ROUNDS: usize = 20;
const DAMPING: f64 = 0.85;

fn main() -> vonk::Result<()> {
    vonk::init();
    let path = std::env::args().nth(1).unwrap_or("examples/data/links.txt".into());
    let sc = Context::new(Conf::new().app_name("PageRank"))?;

    let links = sc
        .text_file(path)
        .try_map(|line| line.split_once(' ').ok_or(format!("not a link: {line:?}")))
        .distinct()
        .group_by_key()
        .cache();

    // `ranks` keeps the partitioner of `links`, so the join in each round needs no shuffle.
    let mut ranks = links.map_values(|_| 1.0);
    for round in 1..=ROUNDS {
        ranks = sc.with_scope(format!("round {round}"), || {
            links
                .join(&ranks)
                .flat_map(|(page, (targets, rank))| {
                    let share = rank / targets.len() as f64;
                    // A page that nothing links to must stay in the ranking too.
                    targets.into_iter().map(move |target| (target, share)).chain([(page, 0.0)])
                })
                .reduce_by_key(|a, b| a + b)
                .map_values(|received| 1.0 - DAMPING + DAMPING * received)
        });
    }

    let best_first = ranks.map(|(page, rank)| (Reverse(OrderedFloat(rank)), page));
    for (Reverse(rank), page) in best_first.take_ordered(10)? {
        println!("{rank:.3} {page}");
    }
    Ok(())
}
