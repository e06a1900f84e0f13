//! Numbers as people read them. What is not known shows as a dash, never as zero.

const ABSENT: &str = "–";

pub fn seconds(seconds: impl Into<Option<f64>>) -> String {
    match seconds.into() {
        None => ABSENT.into(),
        Some(0.0) => "0 ms".into(),
        Some(s) if s < 0.000_995 => format!("{:.0} µs", s * 1e6),
        Some(s) if s < 0.9995 => format!("{:.0} ms", s * 1e3),
        Some(s) if s < 100.0 => format!("{s:.1} s"),
        Some(s) => format!("{:.1} min", s / 60.0),
    }
}

pub fn bytes(bytes: impl Into<Option<u64>>) -> String {
    let Some(bytes) = bytes.into() else { return ABSENT.into() };
    match bytes.max(1).ilog10().min(14) / 3 {
        0 => format!("{bytes} B"),
        power => format!(
            "{:.1} {}B",
            bytes as f64 / 1e3f64.powi(power as i32),
            ["k", "M", "G", "T"][power as usize - 1]
        ),
    }
}

pub fn count(count: impl Into<Option<u64>>) -> String {
    let Some(count) = count.into() else { return ABSENT.into() };
    let digits = count.to_string().into_bytes();
    digits.rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

pub fn several(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", count(number), if number == 1 { "" } else { "s" })
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or(ABSENT.into(), |share| format!("{:.0}%", share * 100.0))
}

/// Users' text on one line, without anything that a terminal or XML would act on.
pub fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// A call site without its folders.
pub fn short(call_site: &str) -> &str {
    call_site.rsplit('/').next().unwrap_or_default()
}

/// Cuts text to about so many columns. Wide characters take two.
pub fn clipped(text: &str, columns: usize) -> String {
    let mut used = 0;
    let fits = |c: &char| {
        used += if *c >= '\u{1100}' { 2 } else { 1 };
        used < columns
    };
    let kept = plain(text).chars().take_while(fits).collect::<String>();
    let text = plain(text);
    if kept.len() < text.len() { kept + "…" } else { text }
}
