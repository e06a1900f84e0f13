//! However a file is split, its lines are those of the whole.
#![no_main]

use std::sync::LazyLock;

use vonk::{Conf, Context, Input};

static SC: LazyLock<Context> = LazyLock::new(|| {
    Context::new(Conf::new().master("local").set("spark.ui.enabled", false)).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [splits, choice, contents @ ..] = bytes else { return };
    let encoding = ["utf-8", "gbk", "shift_jis", "windows-1252", "utf-16le"][*choice as usize % 5];
    let errors = if *choice < 128 { "strict" } else { "replace" };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    let input = Input::new(&file).encoding(encoding).errors(errors);

    let whole = SC.whole_text_files(input.clone()).values().first().ok();
    let expected = whole.map(|text| text.replace("\r\n", "\n").replace('\r', "\n"));
    let expected = expected.map(|text| text.lines().map(vonk::Text::from).collect::<Vec<_>>());
    let lines = SC.text_file(input.min_partitions(*splits as usize % 16 + 1)).collect();
    assert_eq!(lines.ok(), expected);
});
