//! The ways in which a program prints a text.

/// `text` as it is, in the quotes of source code, `repr` and JSON, and in a URL.
pub(crate) fn spellings(text: &str) -> Vec<String> {
    let as_bytes = |c: char| c.to_string().as_bytes().escape_ascii().to_string();
    let as_json =
        |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
    let mut all = vec![text.into()];
    for beyond_ascii in [String::from, as_bytes, as_json] {
        all.extend(['\'', '"', '\\'].map(|quote| quoted(text, quote, beyond_ascii)));
    }
    let in_url = percent_encoded(text);
    all.extend([in_url.replace("%2F", "/"), in_url.replace("%20", "+"), in_url]);
    all
}

fn quoted(text: &str, quote: char, beyond_ascii: fn(char) -> String) -> String {
    let spell = |c: char| match c {
        _ if c == quote || "\\\n\r\t".contains(c) => c.escape_default().to_string(),
        _ if c.is_ascii() => c.into(),
        _ => beyond_ascii(c),
    };
    text.chars().map(spell).collect()
}

fn percent_encoded(text: &str) -> String {
    let spell = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
        true => char::from(byte).into(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(spell).collect()
}
