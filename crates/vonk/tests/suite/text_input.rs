use std::io::Write;
use std::path::PathBuf;

use rand::RngExt;
use vonk::{Compression, Error, Input, Output};

use crate::support::*;

on_both_back_ends!(
    whole_files_and_records,
    partitions_are_sparks_and_are_divided_only_where_nothing_can_tell
);

fn read(sc: &Harness, input: impl Into<Input>) -> Vec<String> {
    sc.text_file(input).map(String::from).collect().unwrap()
}

fn utf_16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn splits_never_lose_or_repeat_a_line() {
    let sc = Harness::new(THREADS);
    for_seeds(200, |random| {
        let long = "x".repeat(if random.random_bool(0.1) { 65_535 } else { 9 });
        let pieces = ["\n", "\r", "\r\n", "a", "世界", "\u{b}\u{c}\0", &long];
        let text = String::from_iter(
            (0..random.random_range(0..30)).map(|_| pieces[random.random_range(0..7)]),
        );
        let expected = Vec::from_iter(
            text.replace("\r\n", "\n").replace('\r', "\n").lines().map(String::from),
        );
        let (bytes, encoding) = match random.random_range(0..6) {
            0 => (format!("\u{feff}{text}").into_bytes(), "gbk"),
            1 => (utf_16(&text, u16::to_le_bytes), "utf-8"),
            2 => (utf_16(&text, u16::to_be_bytes), "utf-8"),
            3 => (encoding_rs::GBK.encode(&text).0.into_owned(), "gbk"),
            _ => (text.into_bytes(), "utf-8"),
        };
        let input = Input::new(sc.write("text", bytes)).encoding(encoding);
        assert_eq!(read(&sc, input.min_partitions(random.random_range(1..50))), expected);
    });
}

#[test]
fn small_files_are_split_as_in_spark() {
    let sc = Harness::new(THREADS);
    let partitions =
        |bytes| sc.text_file(sc.write("file", vec![b'x'; bytes])).num_partitions().unwrap();
    assert_eq!([0, 11, 100].map(partitions), [0, 3, 2]);
    let sizes =
        sc.text_file(sc.write("file", "abcd\n".repeat(4))).map_partitions(|rows| [rows.count()]);
    assert_eq!(sizes.collect().unwrap(), [3, 1]);
}

#[test]
fn a_compressed_input_keeps_every_core_busy_after_the_shuffle() {
    let sc = Harness::new("local[16]");
    std::fs::File::create(sc.path("packed.gz")).unwrap().set_len(20 << 20).unwrap();
    let packed = sc.text_file(sc.path("packed.gz"));
    assert_eq!(
        (packed.num_partitions().unwrap(), packed.distinct().num_partitions().unwrap()),
        (1, 16)
    );
}

/// Two files of 9 MB, whose lines begin with their numbers.
fn two_large_files(sc: &Harness) -> vonk::Rdd<u32> {
    for (name, numbers) in [("in/a", 0..900), ("in/b", 900..1800)] {
        sc.write(name, String::from_iter(numbers.map(|n| format!("{n:<9999}\n"))));
    }
    sc.text_file(sc.path("in")).map(|line| line[..4].trim().parse().unwrap())
}

fn partitions_are_sparks_and_are_divided_only_where_nothing_can_tell(master: &str) {
    let sc = Harness::new(master);
    let numbers = two_large_files(&sc);
    assert_eq!(numbers.map_partitions(|rows| rows.skip(1)).count().unwrap(), 1798);
    assert_eq!(
        numbers.zip_with_index().filter(|&(n, at)| u64::from(n) == at).count().unwrap(),
        1800
    );
    assert_eq!((numbers.num_partitions().unwrap(), sc.take_tasks().len()), (2, 2 + 5));

    let placed = numbers.map(|n| (n, vonk::TaskContext::get().unwrap().partition_id() as u32));
    assert_eq!(placed.collect().unwrap(), Vec::from_iter((0..1800).map(|n| (n, n / 900))));
    assert_eq!(sc.take_tasks().len(), 4);
    assert_fails(numbers.map(|n| 1 / (1799 - n)).count(), &["in partition 1"]);
}

#[test]
fn a_divided_shuffle_is_recomputed_alike_after_its_input_is_cached() {
    vonk::init();
    let sc = Harness::new(PROCESSES);
    let numbers = two_large_files(&sc);
    let shuffled = numbers.repartition(2);
    let before = shuffled.collect().unwrap();
    assert_eq!(numbers.cache().count().unwrap(), 1800);
    let is_output = |path: &PathBuf| path.to_string_lossy().contains("/map-");
    let outputs = Vec::from_iter(files_under(sc.scratch.path()).into_iter().filter(is_output));
    assert_eq!(outputs.len(), 4);
    std::fs::remove_file(&outputs[1]).unwrap();
    assert_eq!(shuffled.collect().unwrap(), before);
}

#[test]
fn globs_match_as_hadoops_do_but_never_a_staging_folder() {
    let sc = Harness::new(THREADS);
    for name in
        ["log", "log.1", "é.txt", "_x/a", "a/x", "b/y", ".vonk-staging-1/a", "_vonk-staging/a"]
    {
        sc.write(name, name);
    }
    assert_eq!(read(&sc, sc.path("log{,.1}")), ["log", "log.1"]);
    assert_eq!(read(&sc, sc.path("?.txt")), ["é.txt"]);
    assert_eq!(read(&sc, sc.path("*/a")), ["_x/a"]);
    assert_eq!(read(&sc, sc.path("{b/y,a/{x,z}}")), ["a/x", "b/y"]);
    assert_fails(sc.text_file(sc.path("{log")).count(), &["a { has no }"]);
    assert_fails(sc.text_file(sc.path(&"{a/,b/}".repeat(40))).count(), &["over 10000 paths"]);
}

#[test]
fn folders_globs_lists_and_uris_name_files_in_order() {
    let sc = Harness::new(THREADS);
    for name in
        ["d/c2", "d/c10", "d/Z", "d/_SUCCESS", "d/.crc", "d/_temp/x", "e/数据 1%20", "f,g[1]"]
    {
        sc.write(name, name);
    }
    let root = sc.files.path().display();
    assert_eq!(read(&sc, sc.path("d")), ["d/Z", "d/c10", "d/c2"]);
    assert_eq!(read(&sc, sc.path("{e,d}")), ["d/Z", "d/c10", "d/c2", "e/数据 1%20"]);
    assert_eq!(read(&sc, sc.path("*/c?")), ["d/c2"]);
    assert_eq!(read(&sc, sc.path("d/[^c]*")), ["d/Z"]);
    assert_eq!(
        read(&sc, format!("{root}/d/c2,file:{root}/d/{{Z,c10}},file://{root}/d/c2")),
        ["d/c2", "d/Z", "d/c10", "d/c2"]
    );
    assert_eq!(read(&sc, format!("file:{root}/e/数据 1%20")), ["e/数据 1%20"]);
    assert_eq!(read(&sc, sc.path("f,g[1]")), ["f,g[1]"]);
    assert_fails(sc.text_file(sc.files.path()).count(), &["folder inside the input folder"]);

    let recursive = Harness::with(
        THREADS,
        &[("spark.hadoop.mapreduce.input.fileinputformat.input.dir.recursive", "true")],
    );
    assert_eq!(read(&recursive, sc.files.path()).len(), 5);
}

#[test]
fn bad_paths_are_named_by_the_action() {
    let sc = Harness::new(THREADS);
    let (there, later) = (sc.write("there", "a"), sc.text_file(sc.path("later")).distinct());
    assert!(matches!(later.count(), Err(Error::InputMissing(path)) if path == sc.path("later")));
    sc.write("later", "a");
    assert_eq!(later.count().unwrap(), 1);
    assert_fails(
        sc.text_file(format!("{},/no/such", there.display())).count(),
        &["does not exist: /no/such"],
    );
    assert!(matches!(sc.text_file(sc.path("*.csv")).count(), Err(Error::NoMatch(_))));
    assert_fails(sc.text_file("hdfs://cluster/data").count(), &["hdfs:// is not supported"]);
    assert_fails(sc.text_file("/dev/null").count(), &["not a regular file"]);
    assert_fails(sc.text_file("").count(), &["empty"]);
}

#[test]
fn compressed_files_come_back_and_cut_ones_fail() {
    let sc = Harness::new(THREADS);
    let expected = Vec::from_iter((0..3000).map(|n| n.to_string()));
    let endings = [
        (Compression::Gzip, "gz"),
        (Compression::Bzip2, "bz2"),
        (Compression::Zstd, "zst"),
        (Compression::Deflate, "deflate"),
    ];
    for (compression, ending) in endings {
        sc.range_in(0..3000, 1)
            .save_as_text_file(Output::new(sc.path(ending)).compression(compression))
            .unwrap();
        assert_eq!(read(&sc, sc.path(ending)), expected);
        let bytes = std::fs::read(sc.path(&format!("{ending}/part-00000.{ending}"))).unwrap();
        let twice = sc.write(&format!("twice.{}", ending.to_uppercase()), bytes.repeat(2));
        assert_eq!(read(&sc, twice).len(), 6000);
        let archive = sc.write(&format!("archive.tar.{ending}"), &bytes);
        assert_fails(sc.text_file(&archive).count(), &[&format!(".tar.{ending} is not supported")]);
        assert_fails(sc.whole_text_files(&archive).count(), &["is not supported"]);
        for cut in [3, bytes.len() / 2, bytes.len() - 1] {
            assert_fails(
                sc.text_file(sc.write(&format!("cut.{ending}"), &bytes[..cut])).count(),
                &["cannot read", "cut."],
            );
        }
    }
    assert_eq!(read(&sc, sc.write("marked.gz", gzip("\u{feff}a\r\nb".as_bytes()))), ["a", "b"]);
    assert_fails(sc.text_file(sc.write("false.gz", "this is plain text")).count(), &["false.gz"]);
    assert_fails(sc.text_file(sc.write("other.xz", "x")).count(), &[".xz is not supported"]);
}

#[test]
fn bad_bytes_are_an_error_unless_replacing_is_chosen() {
    let sc = Harness::new(THREADS);
    let path = sc.write("latin", [&b"fine\n".repeat(40_000)[..], b"caf\xe9\n"].concat());
    let parts =
        ["latin is not valid UTF-8 at byte 200003", "vonk.text.encoding", "vonk.text.errors"];
    assert_fails(sc.text_file(&path).count(), &parts);
    assert_eq!(read(&sc, Input::new(&path).errors("replace")).pop().unwrap(), "caf\u{fffd}");
    assert_eq!(read(&sc, Input::new(&path).encoding("latin-1")).pop().unwrap(), "café");
    assert_eq!(
        read(&Harness::with(THREADS, &[("vonk.text.encoding", "cp1252")]), &path).pop().unwrap(),
        "café"
    );
    assert_fails(sc.text_file(Input::new(&path).encoding("klingon")).count(), &["klingon"]);
    assert_fails(sc.text_file(sc.write("cut", b"\xe4\xbd")).count(), &["at byte 0"]);
    assert_fails(sc.text_file(sc.write("wide", b"\xff\xfe\0\0a\0\0\0")).count(), &["UTF-32"]);
}

fn whole_files_and_records(master: &str) {
    let sc = Harness::new(master);
    let packed = gzip(b"packed");
    for (name, bytes) in [
        ("d/a", "\u{feff}x\r\n".as_bytes()),
        ("d/b", b""),
        ("d/c.gz", &packed),
        ("d/sub/skipped", b"x"),
    ] {
        sc.write(name, bytes);
    }
    let files = sc.whole_text_files(sc.path("d"));
    assert_eq!(files.values().collect().unwrap(), ["x\r\n", "", "packed"]);
    assert_eq!(files.keys().first().unwrap(), format!("file:{}", sc.path("d/a").display()));
    assert_eq!(sc.binary_files(sc.path("d/c*")).values().collect().unwrap(), [packed]);

    let bytes = Vec::from_iter(0..=254);
    let records = |length| {
        sc.binary_records(Input::new(sc.write("records", &bytes)).min_partitions(7), length)
    };
    assert_eq!(records(5).collect().unwrap(), Vec::from_iter(bytes.chunks(5)));
    assert_fails(records(4).count(), &["last record has 3 of 4 bytes"]);
}

#[test]
fn a_file_that_has_changed_is_an_error_however_it_is_split() {
    let sc = Harness::new(THREADS);
    let write_old = || {
        let path = sc.write("log", "a\nb\nc\n");
        std::fs::File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        path
    };
    for (partitions, later) in
        [(1, "a\n"), (2, "a\n"), (1, "one\ntwo\n"), (2, "one\ntwo\n"), (2, "d\ne\nf\n")]
    {
        let input = Input::new(write_old()).min_partitions(partitions);
        let (lines, files) = (sc.text_file(input.clone()), sc.binary_files(input));
        assert_eq!((lines.count().unwrap(), files.count().unwrap()), (3, 1));
        sc.write("log", later);
        assert_fails(lines.count(), &["log", "has changed since it was listed"]);
        assert_fails(files.count(), &["log", "has changed since it was listed"]);
    }

    let path = sc.write("long", "line\n".repeat(100_000));
    let lines = sc.text_file(Input::new(&path).min_partitions(1));
    let rewriting = lines.map(move |_| std::fs::write(&path, "other\n").unwrap());
    assert_fails(rewriting.count(), &["long", "has changed since it was listed"]);
}
