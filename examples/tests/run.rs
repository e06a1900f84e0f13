//! Runs each example as a user would, on threads and in processes.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

/// What it prints, which must be the same on both back ends.
fn run(example: &str, arguments: &[&Path], mut settings: Value, mut after: impl FnMut()) -> String {
    // How deep a test lies in its profile's folder is up to Cargo.
    let test = std::env::current_exe().unwrap();
    let mut programs = test.ancestors().map(|folder| folder.join("examples").join(example));
    let program = programs.find(|path| path.is_file()).expect("`cargo test` builds the examples");
    let [threads, processes] = ["local[2]", "local-cluster[2,1,256]"].map(|master| {
        settings["spark.master"] = json!(master);
        let mut command = Command::new(&program);
        command.args(arguments).current_dir("..").env("VONK_CONF", settings.to_string());
        let ended = command.output().unwrap();
        assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
        after();
        String::from_utf8(ended.stdout).unwrap()
    });
    assert_eq!(threads, processes);
    threads
}

fn prints(example: &str) -> String {
    run(example, &[], json!({}), || {})
}

/// The name and call site of each scope in an event log.
fn scopes(log: &str) -> Vec<String> {
    let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut scopes = BTreeMap::new();
    for stage in events.flat_map(|event| event["Stage Infos"].as_array().cloned()).flatten() {
        for rdd in stage["RDD Info"].as_array().unwrap().iter().chain([&stage["Vonk Sink"]]) {
            scopes.insert(rdd["Scope"].to_string(), rdd["Callsite"].as_str().unwrap().to_string());
        }
    }
    scopes.into_values().collect()
}

#[test]
fn word_count_saves_its_counts_and_has_seven_scopes() {
    let folder = tempfile::tempdir().unwrap();
    let (output, logs) = (folder.path().join("counts"), folder.path().join("logs"));
    let first_line = include_str!("../word_count.rs")
        .lines()
        .position(|line| line.contains("text_file"))
        .unwrap()
        + 1;
    let names =
        ["text_file", "flat_map", "map", "reduce_by_key", "sort_by", "map", "save_as_text_file"];
    let expected = names
        .iter()
        .zip(first_line..)
        .map(|(name, line)| format!("{name} at examples/word_count.rs:{line}"));

    // The name that the program sets wins over the submitted one.
    let settings = json!({"spark.eventLog.enabled": "true", "spark.eventLog.dir": logs, "spark.app.name": "other"});
    run("word_count", &["examples/data/words.txt".as_ref(), &output], settings, || {
        let mut parts =
            Vec::from_iter(output.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        parts.sort();
        let counts =
            String::from_iter(parts.iter().map(|part| std::fs::read_to_string(part).unwrap()));
        assert!(
            counts.starts_with("(map,5)\n(shuffle,4)\n(scope,3)\n(火花,2)\n")
                && counts.lines().count() == 6
        );

        let log = std::fs::read_to_string(logs.read_dir().unwrap().next().unwrap().unwrap().path())
            .unwrap();
        assert_eq!(scopes(&log), Vec::from_iter(expected.clone()));
        assert!(log.contains(r#""App Name":"WordCount""#));
        [&output, &logs].into_iter().for_each(|made| std::fs::remove_dir_all(made).unwrap());
    });
}

#[test]
fn page_rank_converges() {
    let ranks = prints("page_rank");
    let (ranks, pages): (Vec<_>, Vec<_>) =
        ranks.lines().map(|line| line.split_once(' ').unwrap()).unzip();
    assert_eq!((pages, ranks[4]), (vec!["home", "guide", "news", "api", "blog"], "0.150"));
    assert!(
        (ranks.iter().map(|rank| rank.parse::<f64>().unwrap()).sum::<f64>() - 5.0).abs() < 0.01
    );
}

#[test]
fn k_means_finds_the_three_squares() {
    assert_eq!(prints("k_means"), "[0.50, 0.50]\n[0.50, 8.50]\n[8.50, 8.50]\n");
}

#[test]
fn log_analysis_reports() {
    assert_eq!(
        prints("log_analysis"),
        "4 clients; 1 lines could not be read\n3 errors at /old\n1 errors at /search\n"
    );
}

#[test]
fn join_sums_sales() {
    assert_eq!(prints("join"), "JP 3.00\nNL 53.49\nunknown 5.00\n");
}

#[test]
fn fasta_gives_each_record_once_however_its_file_is_cut() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("rich");
    // 87 bytes: one partition, then cuts inside records, then one at every byte.
    for (size, partitions) in [(1000, 1), (10, 9), (1, 87)] {
        let settings = json!({
            "spark.hadoop.mapreduce.input.fileinputformat.split.minsize": size.to_string(),
            "spark.hadoop.fs.local.block.size": size.to_string(),
        });
        run("fasta", &["examples/data/genes.fasta".as_ref(), &output], settings, || {
            let part = |number| output.join(format!("part-{number:05}.fasta"));
            let parts =
                (0..partitions).map(|number| std::fs::read_to_string(part(number)).unwrap());
            assert_eq!(
                String::from_iter(parts),
                ">rich\nGGCGCCATGCGCGC\n>short\nGC\n>long\nGCGCGGATCCCCGGGCATGCGGCC\n"
            );
            assert!(!part(partitions).exists() && output.join("_SUCCESS").exists());
            std::fs::remove_dir_all(&output).unwrap();
        });
    }
}
