//! Reports, the live page, and logs read back.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rand::RngExt;
use vonk::Report;

use crate::support::*;

fn pause(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

fn logged(folder: &tempfile::TempDir) -> Harness {
    Harness::with(
        THREADS,
        &[
            ("spark.eventLog.enabled", "true"),
            ("spark.eventLog.dir", folder.path().to_str().unwrap()),
        ],
    )
}

fn kinds(report: &Report) -> Vec<(&str, &str)> {
    report.findings.iter().map(|finding| (finding.kind, &*finding.operation)).collect()
}

#[test]
fn the_line_that_does_the_work_is_named_with_its_share_and_text() {
    let sc = Harness::new(THREADS);
    let slow_line = line!() + 3;
    let rows = sc.range(0..40).map(|n| (pause(1), n).1);
    let rows = rows.filter(|n| (pause(0), n % 2 == 0).1);
    let rows = rows.map(|n| (pause(36), n).1);
    let rows = rows.flat_map(|n| (pause(1), [n, n]).1);
    rows.filter(|&n| (pause(0), n < 10).1).count().unwrap();

    let report = sc.report();
    let rows = Vec::from_iter(report.scopes.iter().map(|scope| scope.rows_out.unwrap()));
    assert_eq!(rows, [40, 40, 20, 20, 40, 10, 10]);
    let slowest = report.lines.iter().find(|line| line.share > Some(0.8)).unwrap();
    assert_eq!(
        (slowest.line, slowest.text.as_deref().unwrap().contains("pause(36)")),
        (slow_line, true)
    );
    assert!(report.to_string().contains("pause(36)"));
}

#[test]
fn findings_name_their_operations_and_a_healthy_job_has_none() {
    let of = |settings, job: fn(&Harness) -> vonk::Result<u64>| {
        let sc = Harness::with(THREADS, settings);
        job(&sc).unwrap();
        sc.report()
    };
    let skewed = of(&[], |sc| {
        sc.range_in(0..3000, 4)
            .key_by(|n| n / 2990 * n)
            .group_by_key()
            .map(|(_, all)| pause(all.len() as u64 / 5))
            .count()
    });
    assert_eq!(kinds(&skewed), [("skew", "group_by_key")]);
    assert!(skewed.findings[0].remedy.contains("hot key"));
    let tight = of(&[("vonk.memory", "64k")], |sc| sc.range(0..3000).distinct().count());
    assert_eq!(kinds(&tight), [("spill", "distinct")]);
    let twice = of(&[], |sc| {
        let slow = sc.range(0..2).map(|n| (pause(200), n).1).filter(|_| true);
        slow.count().and(slow.count())
    });
    assert_eq!(kinds(&twice), [("recomputed", "filter")]);
    assert_eq!(
        kinds(&of(&[], |sc| sc.range_in(0..1, 1).map(|_| pause(500)).count())),
        [("idle cores", "range")]
    );
    assert!(
        kinds(&of(&[], |sc| sc.range_in(0..9, 2000).count())).contains(&("tiny tasks", "range"))
    );
    let cached = of(&[], |sc| {
        let slow = sc.range(0..2).map(|n| (pause(200), n).1).cache();
        slow.count().and(slow.count())
    });
    assert_eq!(kinds(&cached), []);
}

#[test]
fn a_log_gives_the_report_that_the_program_saw() {
    let folder = tempfile::tempdir().unwrap();
    let sc = logged(&folder);
    let sorted = sc.with_scope("outer", || sc.range(0..99).distinct().cache().sort_by(|&n| n));
    assert!(sorted.count().is_ok() && sorted.map(|n| 1 / n).count().is_err());
    sc.stop();
    let replayed = vonk_ui::read_log(&folder.path().join(sc.application_id())).unwrap().report();
    assert_eq!(replayed.to_json(), sc.report().to_json());
    assert_eq!(replayed.to_html(), sc.report().to_html());
    assert!(
        ["stage skipped", "box broken", "box cached"]
            .iter()
            .all(|mark| replayed.to_svg().contains(mark))
    );
}

#[test]
fn a_log_is_read_as_far_as_it_goes_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let sc = logged(&folder);
    sc.with_scope("作用域", || sc.range(0..9).distinct().count()).unwrap();
    sc.stop();
    let log = std::fs::read_to_string(folder.path().join(sc.application_id())).unwrap();
    let read =
        |bytes: &[u8]| vonk_ui::read_log(&sc.write("log", bytes)).map(|history| history.report());
    let (whole, packed) =
        (read(log.as_bytes()).unwrap().to_json(), zstd::encode_all(log.as_bytes(), 1).unwrap());
    for same in [
        format!("\u{feff}{}\r\n", log.replace('\n', "\r\n")).as_bytes(),
        log.trim_end().as_bytes(),
        &packed,
    ] {
        assert_eq!(read(same).unwrap().to_json(), whole);
    }

    let lines = Vec::from_iter(log.split_inclusive('\n'));
    (0..lines.len()).for_each(|number| {
        drop(sc.write(&format!("rolling/events_{}_app", number + 1), lines[number]))
    });
    assert_eq!(vonk_ui::read_log(&sc.path("rolling")).unwrap().report().to_json(), whole);

    for cut in (lines[..3].concat().len()..log.len() - 1).step_by(97) {
        let report = read(&log.as_bytes()[..cut]).unwrap();
        assert!(!report.has_ended && report.to_html().contains("not ended"));
    }
    let error = |text: String| read(text.as_bytes()).err().unwrap().to_string();
    assert!(error(log.replacen("SparkListenerJobStart\"", "", 1)).contains("is damaged"));
    assert!(error(log.replace("\"Vonk Format\":1", "\"Vonk Format\":2")).contains("newer vonk"));
    assert!(error("LZ4Block".into()).contains("not lines of JSON"));
}

#[test]
fn a_log_with_wrong_numbers_is_still_shown() {
    let log = std::fs::read(crate::stored_formats::stored("event-log")).unwrap();
    let after_ids = log.windows(4).enumerate().filter(|(_, bytes)| bytes == b"ID\":");
    let ids: Vec<_> =
        after_ids.map(|(at, _)| at + 4).filter(|&at| log[at].is_ascii_digit()).collect();
    let sc = Harness::new(THREADS);
    crate::support::for_seeds(150, |random| {
        let mut damaged = log.clone();
        for _ in 0..20 {
            damaged[ids[random.random_range(0..ids.len())]] = random.random_range(b'1'..=b'9');
        }
        let report = vonk_ui::read_log(&sc.write("log", damaged)).unwrap().report();
        assert!(report.to_html().contains("WordCount") && report.to_svg().contains("text_file"));
    });
}

#[test]
fn the_rounds_of_a_loop_fold() {
    let sc = Harness::new(THREADS);
    let round = |rdd: vonk::Rdd<_>, round| {
        sc.with_scope(format!("round {round}"), || rdd.distinct().map(|n| n))
    };
    (0..100).fold(sc.range(0..9), round).count().unwrap();
    let picture = sc.report().to_svg();
    assert!(
        picture.contains("Stages 1–99 · 99 rounds")
            && picture.matches("class=\"group\"").count() == 3
    );
}

#[test]
fn a_long_lived_context_keeps_a_bounded_history() {
    let sc = Harness::new(THREADS);
    (0..700).for_each(|_| assert_eq!(sc.range(0..2).count().unwrap(), 2));
    let report = sc.report();
    assert_eq!((report.jobs.len(), report.stages.len(), report.forgotten_jobs), (500, 500, 200));
}

#[test]
fn users_text_stays_text_and_secrets_stay_out() {
    const NASTY: &str = "</style><script>&\u{1b}[2J\0";
    let sc = Harness::with(
        THREADS,
        &[("spark.app.name", NASTY), ("spark.note", NASTY), ("spark.db.password", "hunter2")],
    );
    assert!(sc.with_scope(NASTY, || sc.range(0..1).for_each(|_| panic!("{NASTY}"))).is_err());
    let report = sc.report();
    assert_eq!(
        (report.to_html().matches("<script>").count(), report.to_svg().matches("<script>").count()),
        (1, 0)
    );
    assert!(![report.to_string(), report.to_svg()].concat().contains(['\u{1b}', '\0']));
    assert!(
        !report.to_json().contains("hunter2") && report.settings.contains_key("spark.db.password")
    );
}

#[test]
fn the_live_page_answers_only_to_its_own_address_and_host() {
    let sc = Harness::new(THREADS);
    let url = sc.ui_url().unwrap();
    let (address, secret) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let status = |path: &str, host: &str| {
        let (mut connection, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
        write!(connection, "GET /{path} HTTP/1.1\r\nHost: {host}\r\n\r\n").unwrap();
        connection.read_to_string(&mut answer).unwrap();
        answer[9..12].parse::<u16>().unwrap()
    };
    // A viewer that never speaks holds up neither jobs nor other viewers.
    let _silent = TcpStream::connect(address).unwrap();
    assert_eq!(sc.range(0..9).count().unwrap(), 9);
    assert!(address.starts_with("127.0.0.1:") && secret.len() > 32);
    assert_eq!([status(secret, address), status(secret, "localhost:9999")], [200, 200]);
    assert_eq!(
        [
            status("", address),
            status(&format!("{secret}x"), address),
            status(secret, "example.test")
        ],
        [404, 404, 403]
    );
    assert_ne!(Harness::new(THREADS).ui_url().unwrap().split('/').nth(2), Some(address));
    sc.stop();
    assert_eq!(
        (sc.ui_url(), Harness::with(THREADS, &[("spark.ui.enabled", "false")]).ui_url()),
        (None, None)
    );
}
