//! Keeps secrets out of logs and pages.

use crate::Properties;

const SECRET_WORDS: [&str; 6] = ["secret", "password", "passwd", "token", "credential", "key"];

/// Settings or local properties as they may be shown.
pub fn redacted<'a>(all: impl IntoIterator<Item = (&'a str, &'a str)>) -> Properties {
    let shown = |(key, value): (&str, &str)| {
        let (name, text) = (key.to_lowercase(), value.to_lowercase());
        let is_named = |word: &&str| name.contains(word) || text.contains(&format!("{word}="));
        let is_secret =
            SECRET_WORDS.iter().any(is_named) || (text.contains("://") && text.contains('@'));
        (key.into(), if is_secret { "*********(redacted)" } else { value }.into())
    };
    all.into_iter().map(shown).collect()
}
