//! What a secret looks like: by the name that it has, or by its place in a URL or a command.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::REDACTED;

/// A name that has one of these anywhere in it may be that of a secret.
const HINTS: [&str; 6] = ["secret", "password", "passwd", "token", "credential", "key"];
/// A name that ends in one of these is that of a secret, as `PGPASSWORD` is.
const ENDINGS: [&str; 9] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "credentials",
    "signature",
    "authorization",
];
/// These count only as whole words, unlike in `bypass`.
const LAST_WORDS: [&str; 4] = ["pass", "pwd", "pw", "sig"];
/// Most keys are those of rows. One of these before the word makes it a secret.
const KINDS_OF_KEY: [&str; 7] =
    ["api", "access", "secret", "private", "account", "signing", "encryption"];

/// The words that stand between `Authorization` and its secret.
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];
const QUOTES: [char; 2] = ['"', '\''];
const BLANKS: [char; 2] = [' ', '\t'];

/// Whether `name`, as in `DB_PASS`, `apiKey` or `fs.s3a.secret.key`, surely is that of a secret.
pub(crate) fn names_secret(name: &str) -> bool {
    // Java's flag for a property.
    let name = name.strip_prefix("-D").unwrap_or(name);
    let letters: String =
        name.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_lowercase();
    let is_word = |word: &&str| {
        let lower = name.to_ascii_lowercase();
        lower.strip_suffix(word).is_some_and(|before| {
            let is_camel = name[before.len()..].starts_with(char::is_uppercase)
                && name[..before.len()].ends_with(char::is_lowercase);
            is_camel || !before.ends_with(char::is_alphabetic)
        })
    };
    let kind_of_key = letters.strip_suffix("key").unwrap_or_default();
    ENDINGS.iter().any(|ending| letters.ends_with(ending))
        || LAST_WORDS.iter().any(is_word)
        || KINDS_OF_KEY.iter().any(|kind| kind_of_key.ends_with(kind))
}

/// Whether a setting called `name` is better not shown.
pub(crate) fn may_name_secret(name: &str) -> bool {
    let lower = name.to_lowercase();
    HINTS.iter().any(|hint| lower.contains(hint))
        || name.split(['.', '_', '-']).any(names_secret)
        || names_secret(name)
}

pub(crate) fn is_boolean(value: &str) -> bool {
    ["true", "false", "none"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// Where `text` has secrets that their surroundings give away.
pub(crate) fn find_secrets(text: &str) -> Vec<Range<usize>> {
    static LOGINS: LazyLock<Regex> = LazyLock::new(|| {
        let in_url = r#"://([^\s/@:"']*:[^\s@"']*(?:@[^\s/@"']*)*|[^\s/@"']{20,})@"#;
        // Oracle's `user/password@host`, which is not in a path, nor an image's `logo@2x.png`.
        let for_oracle = r#"(?:^|[\s"'=:(])\w[\w.-]*/([^\s/@"']+)@(?:[A-Za-z_/(]|\d+\.\d)"#;
        let for_curl = r#"\s(?:-u|--user)\s+[\w.@-]+:([^\s"']+)"#;
        Regex::new(&[in_url, for_oracle, for_curl].join("|")).expect("the pattern is valid")
    });
    let mut found = Vec::new();
    if text.contains('@') || text.contains("-u") {
        let logins = LOGINS.captures_iter(text);
        found.extend(logins.filter_map(|groups| Some(groups.iter().flatten().nth(1)?.range())));
    }
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    for name in text.split(|c| !is_in_name(c)).filter(|name| name.len() >= 2) {
        let start = name.as_ptr().addr() - text.as_ptr().addr();
        let rest = &text[start + name.len()..];
        if let Some(value) = value_after(&text[..start], name, rest).and_then(value_at) {
            let start = value.as_ptr().addr() - text.as_ptr().addr();
            found.push(start..start + value.len());
        }
    }
    found.retain(|span| {
        !text[span.start..].starts_with(REDACTED) && !is_boolean(&text[span.clone()])
    });
    found
}

/// The text from the start of a secret, if `name` and what lies around it announce one.
fn value_after<'a>(before: &str, name: &str, rest: &'a str) -> Option<&'a str> {
    let is_scheme = |word: &str| SCHEMES.iter().any(|scheme| word.eq_ignore_ascii_case(scheme));
    let header = before.trim_end_matches([' ', ':', '=', '"', '\'', '\\']);
    if name.eq_ignore_ascii_case("bearer") || is_scheme(name) && header.ends_with("uthorization") {
        return rest.starts_with(BLANKS).then(|| rest.trim_start_matches(BLANKS));
    }
    // JSON inside a string has a backslash before each quote, and Python may have an annotation.
    let rest = rest.strip_prefix('\\').or(rest.strip_prefix(": str ")).unwrap_or(rest);
    if !rest.starts_with(['=', ':', ' ', '\t', '"', '\'']) {
        return None;
    }
    let is_in_query = name == "key" && before.ends_with(['?', '&']);
    if !is_in_query && !names_secret(name) {
        return None;
    }
    // Programs that cut text into tokens have that word in their code.
    let is_code = name == "token"
        && (before.ends_with('(') || before.ends_with(", ") || !rest.starts_with('='))
        || before.ends_with("lambda ");
    let after_name = rest.strip_prefix(QUOTES).map(|rest| rest.trim_start_matches(']'));
    let sign = after_name.unwrap_or(rest).trim_start_matches(BLANKS);
    let value = sign.strip_prefix(['=', ':', ',']).map(|value| value.trim_start_matches(BLANKS));
    let quoted = value.map(|value| value.trim_start_matches(['b', 'f', 'r', 'u', '\\']));
    let quoted = quoted.filter(|value| value.starts_with(QUOTES));
    let has_scheme =
        |value: &str| value.split_once(BLANKS).is_some_and(|(word, _)| is_scheme(word));
    match (sign.chars().next()?, value) {
        (_, Some(value)) if value.starts_with('=') || has_scheme(value) => None,
        ('=', _) if quoted.is_some() => quoted,
        (':' | ',', _) if quoted.is_some() && after_name.is_some() => quoted,
        ('=', Some(_)) if !is_code => rest.strip_prefix('='),
        (':', Some(value)) if !is_code => Some(value),
        (_, None)
            if name.starts_with("--") && rest.starts_with(BLANKS) && !sign.starts_with('-') =>
        {
            Some(sign)
        }
        _ => None,
    }
}

/// The value that `text` begins with: what is in quotes or braces, or else up to a separator.
fn value_at(text: &str) -> Option<&str> {
    let value = match text.chars().next()? {
        '"' | '\'' if let Some(triple @ (r#"""""# | "'''")) = text.get(..3) => {
            text[3..].split(triple).next()
        }
        quote @ ('"' | '\'') => text[1..].split(quote).next(),
        '{' => text.split_inclusive('}').next(),
        _ => text.split(|c: char| c.is_whitespace() || "\"'&;,)".contains(c)).next(),
    };
    value.filter(|value| !value.is_empty())
}
