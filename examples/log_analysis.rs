//! Reports on LOG, a web server's access log, and then on where the job's own time went.

use regex::Regex;
use serde::{Deserialize, Serialize};
use vonk::{Conf, Context, PerExecutor, Text};

#[derive(Clone, Serialize, Deserialize)]
struct Request {
    client: Text,
    path: Text,
    status: u16,
}

fn parse(format: &Regex, line: &str) -> Option<Request> {
    let (_, [client, path, status]) = format.captures(line)?.extract();
    Some(Request { client: client.into(), path: path.into(), status: status.parse().ok()? })
}

fn main() -> vonk::Result<()> {
    vonk::init();
    let path = std::env::args().nth(1).unwrap_or("examples/data/access.log".into());
    let sc = Context::new(Conf::new().app_name("LogAnalysis"))?;

    let unreadable = sc.accumulator(0);
    let requests = sc.with_scope("parse", || {
        // A regex cannot be encoded, so each executor compiles its own.
        let format =
            PerExecutor::new(|| Regex::new(r#"^(\S+) .*"\w+ (\S+) [^"]*" (\d{3}) "#).unwrap());
        let unreadable = unreadable.clone();
        let lines = sc.text_file(path);
        lines
            .filter_map(move |line| {
                parse(&format, &line).or_else(|| {
                    unreadable.add(1);
                    None
                })
            })
            .cache()
    });

    sc.with_scope("report", || {
        let clients =
            sc.with_scope("clients", || requests.map(|request| request.client).distinct().count())?;
        println!("{clients} clients; {} lines could not be read", unreadable.value());

        let broken = sc.with_scope("broken paths", || {
            let errors = requests.filter(|request| request.status >= 400);
            let counts = errors.map(|request| (request.path, 1)).reduce_by_key(|a, b| a + b);
            counts.map(|(path, count)| (count, path)).top(3)
        })?;
        broken.iter().for_each(|(count, path)| println!("{count} errors at {path}"));
        Ok::<(), vonk::Error>(())
    })?;

    eprintln!("\n{}", sc.report());
    Ok(())
}
