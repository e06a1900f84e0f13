//! `Text` against `str`.

use std::collections::HashSet;

use rand::RngExt;
use vonk::Text;

use crate::support::for_seeds;

#[test]
fn text_splits_compares_and_hashes_as_str_does() {
    for_seeds(500, |random| {
        let alphabet =
            ["a", "b", ",", " ", "\n", "\r", "\t", "\0", "界", "\u{a0}", "long-piece-of-text"];
        let mut string = || {
            String::from_iter(
                (0..random.random_range(0..30)).map(|_| alphabet[random.random_range(0..11)]),
            )
        };
        let (plain, other) = (string(), string());
        let text = Text::from(plain.as_str());
        for separator in ["", ",", "界", "ab", ", "] {
            assert!(text.split(separator).eq(plain.split(separator)));
            assert!(text.splitn(3, separator).eq(plain.splitn(3, separator)));
            assert_eq!(text.split(separator).nth(2).as_deref(), plain.split(separator).nth(2));
            assert_eq!(
                text.split_once(separator),
                plain.split_once(separator).map(|(a, b)| (a.into(), b.into()))
            );
        }
        assert!(
            text.split('界').eq(plain.split('界'))
                && text.split([',', ' ']).eq(plain.split([',', ' ']))
        );
        assert!(text.split_whitespace().eq(plain.split_whitespace()));
        assert!(text.split_ascii_whitespace().eq(plain.split_ascii_whitespace()));
        assert!(text.lines().eq(plain.lines()) && text.chars().eq(plain.chars()));
        assert_eq!(text.cmp(&other.as_str().into()), plain.cmp(&other));
        assert!(HashSet::from([text]).contains(plain.as_str()));
    });
}
