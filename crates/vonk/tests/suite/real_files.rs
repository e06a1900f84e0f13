//! Text as people save it, and the limits on a record.

use std::io::Write;

use vonk::Input;

use crate::support::{Harness, THREADS, assert_fails};

#[test]
fn each_way_of_saving_gives_the_clean_lines_or_names_the_cause() {
    let sc = Harness::new(THREADS);
    let (western, chinese) = ("café\n\n  naïve – “so”\n", "你好\n\n世界 ,\n");
    let read = |name: &str, bytes: &[u8], encoding: &str, clean: &str| {
        let path = sc.write(&format!("My Documents/文档 (1)/{name}"), bytes);
        for partitions in 1..6 {
            let input = Input::new(&path).encoding(encoding).min_partitions(partitions);
            assert_eq!(
                sc.text_file(input).collect().unwrap(),
                Vec::from_iter(clean.lines()),
                "{name}"
            );
        }
        path
    };
    for clean in [western, chinese] {
        let windows = clean.replace('\n', "\r\n");
        let marked = format!("\u{feff}{windows}");
        let utf_16 =
            |unit: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(unit));
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(&utf_16(u16::to_le_bytes)).unwrap();

        read("windows.TXT", windows.as_bytes(), "utf-8", clean);
        read("old mac", clean.replace('\n', "\r").as_bytes(), "utf-8", clean);
        read("no last newline", clean.trim_end().as_bytes(), "utf-8", clean);
        read("marked [copy]", marked.as_bytes(), "gbk", clean);
        read("notepad", &utf_16(u16::to_le_bytes), "utf-8", clean);
        read("big endian", &utf_16(u16::to_be_bytes), "utf-8", clean);
        read("NOTEPAD.TXT.GZ", &gzip.finish().unwrap(), "utf-8", clean);
    }
    read("python", &encoding_rs::GBK.encode(chinese).0, "CP936", chinese);
    read("python", western.as_bytes(), "utf_8_sig", western);
    let folders = sc.whole_text_files(sc.path("My Documents")).count();
    assert_fails(folders, &["文档 (1)", "end the path in /*"]);
    for (encoding, clean) in [(encoding_rs::WINDOWS_1252, western), (encoding_rs::GBK, chinese)] {
        let path = read("legacy", &encoding.encode(clean).0, encoding.name(), clean);
        assert_fails(
            sc.text_file(path).count(),
            &["legacy is not valid UTF-8", "vonk.text.encoding"],
        );
    }
}

#[test]
fn a_line_of_100_mb_is_read_and_records_past_the_limits_are_refused() {
    let sc = Harness::new(THREADS);
    let of_zeros = |name: &str, length: u64| {
        std::fs::File::create(sc.path(name)).unwrap().set_len(length).unwrap();
        sc.path(name)
    };
    let lengths = sc.text_file(of_zeros("long", 100_000_000)).map(|line| line.len());
    assert_eq!(lengths.collect().unwrap(), [100_000_000]);

    // Reading all of it would take minutes.
    let endless = of_zeros("endless", 200 << 30);
    assert_fails(sc.text_file(&endless).first(), &["endless", "longer than 256 MiB"]);
    assert_fails(sc.whole_text_files(&endless).count(), &["endless", "larger than 2 GiB"]);
    assert_fails(sc.binary_files(&endless).count(), &["endless", "larger than 2 GiB"]);
    assert_fails(sc.binary_records(&endless, 3 << 30).count(), &["2 GiB"]);
    let Err(refusal) = vonk_ui::read_log(&endless) else { panic!("it is no log") };
    assert!(refusal.to_string().contains("longer than 256 MiB"));
}
