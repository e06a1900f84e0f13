//! Keeps secrets out of logs and pages.

use crate::Properties;

/// What stands in place of a secret.
pub const REDACTED: &str = "*********(redacted)";

const SECRET_WORDS: [&str; 6] = ["secret", "password", "passwd", "token", "credential", "key"];
/// A shorter value, such as `true`, would be found in text that has nothing to do with it.
const SHORTEST_SECRET: usize = 6;

fn is_secret(key: &str, value: &str) -> bool {
    let (name, text) = (key.to_lowercase(), value.to_lowercase());
    let is_named = |word: &&str| name.contains(word) || text.contains(&format!("{word}="));
    SECRET_WORDS.iter().any(is_named) || (text.contains("://") && text.contains('@'))
}

/// Settings or local properties as they may be shown.
pub fn redacted<'a>(all: impl IntoIterator<Item = (&'a str, &'a str)>) -> Properties {
    let shown = |(key, value): (&str, &str)| {
        (key.into(), if is_secret(key, value) { REDACTED } else { value }.into())
    };
    all.into_iter().map(shown).collect()
}

/// A path or a line of source, without the secrets among `settings` and the passwords of URLs.
pub fn without_secrets<'a>(
    text: &str,
    settings: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let without_password = |rest: &str| match rest.split_once('@') {
        Some((user, host)) if user.split('/').next().is_some_and(|user| user.contains(':')) => {
            format!("{REDACTED}@{host}")
        }
        _ => rest.into(),
    };
    let mut pieces = text.split("://");
    let first = pieces.next().unwrap_or_default().to_owned();
    let text = pieces.fold(first, |text, rest| text + "://" + &without_password(rest));
    let secrets = settings.into_iter().filter(|(key, value)| is_secret(key, value));
    let secrets = secrets.filter(|(_, value)| value.len() >= SHORTEST_SECRET);
    secrets.fold(text, |text, (_, secret)| text.replace(secret, REDACTED))
}
