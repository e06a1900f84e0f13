//! Any log is refused or shown, in every form.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    if let Ok(history) = vonk_ui::read_log(file.path()) {
        let report = history.report();
        drop((report.to_string(), report.to_json(), report.to_html(), report.to_svg()));
    }
});
