//! Hadoop's glob syntax.

use std::ffi::OsStr;

use regex_lite::Regex;

use crate::{Error, Result};

/// Braces that span folders multiply, and each result is a walk of the store.
const MOST_ALTERNATIVES: usize = 10_000;

pub(super) fn is_glob(text: &OsStr) -> bool {
    text.as_encoded_bytes().iter().any(|byte| b"*?[{\\".contains(byte))
}

/// Each character that is not escaped, with its position and the number of braces around it.
fn structure(pattern: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let mut characters = pattern.char_indices();
    let mut depth = 0usize;
    std::iter::from_fn(move || {
        let (at, character) = characters.next()?;
        let around = if character == '}' { depth.saturating_sub(1) } else { depth };
        depth = around + usize::from(character == '{');
        if character == '\\' {
            characters.next();
        }
        Some((at, character, around))
    })
}

/// Splits at the commas that are not inside braces.
pub(super) fn split_list(list: &str) -> Vec<&str> {
    let commas = structure(list).filter(|&(_, character, depth)| character == ',' && depth == 0);
    let ends = commas.map(|(at, ..)| at).chain([list.len()]);
    ends.scan(0, |start, end| Some(&list[std::mem::replace(start, end + 1)..end])).collect()
}

/// The patterns that `pattern` stands for, none of which has a `/` inside braces.
pub(super) fn expand_folders(pattern: &str) -> Result<Vec<String>> {
    let mut expanded = Vec::new();
    let mut pending = vec![pattern.to_owned()];
    while let Some(next) = pending.pop() {
        match braces_with_folder(&next) {
            Some((open, close)) => {
                let spelled = |choice| format!("{}{choice}{}", &next[..open], &next[close + 1..]);
                pending.extend(split_list(&next[open + 1..close]).into_iter().rev().map(spelled));
            }
            None => expanded.push(next),
        }
        if expanded.len() + pending.len() > MOST_ALTERNATIVES {
            let problem = format!("its braces stand for over {MOST_ALTERNATIVES} paths");
            return Err(malformed(pattern, &problem));
        }
    }
    Ok(expanded)
}

/// Where the first outer braces that hold a `/` open and close.
fn braces_with_folder(pattern: &str) -> Option<(usize, usize)> {
    let mut open = None;
    structure(pattern).find_map(|(at, character, depth)| {
        match (character, depth) {
            ('{', 0) => open = Some(at),
            ('}', 0) if let Some(open) = open.take() => {
                return pattern[open..at].contains('/').then_some((open, at));
            }
            _ => {}
        }
        None
    })
}

/// The pattern of one name.
pub(super) struct Glob(Regex);

impl Glob {
    pub fn new(pattern: &str) -> Result<Self> {
        let mut regex = String::from("(?s)^");
        let mut characters = pattern.chars();
        let mut open_braces = 0;
        while let Some(character) = characters.next() {
            open_braces += usize::from(character == '{');
            regex += &match character {
                '*' => ".*".into(),
                '?' => ".".into(),
                '{' => "(?:".into(),
                ',' if open_braces > 0 => "|".into(),
                '}' if open_braces > 0 => {
                    open_braces -= 1;
                    ")".into()
                }
                '[' => class(&mut characters).ok_or_else(|| malformed(pattern, "a [ has no ]"))?,
                '\\' => {
                    literal(characters.next().ok_or_else(|| malformed(pattern, "it ends in \\"))?)
                }
                other => literal(other),
            };
        }
        if open_braces > 0 {
            return Err(malformed(pattern, "a { has no }"));
        }
        Regex::new(&(regex + "$")).map(Self).map_err(|error| malformed(pattern, &error.to_string()))
    }

    pub fn matches(&self, name: &OsStr) -> bool {
        self.0.is_match(&name.to_string_lossy())
    }
}

fn literal(character: char) -> String {
    format!("\\x{{{:x}}}", u32::from(character))
}

/// Translates a class whose `[` has been read. A `]` that comes first is a member.
fn class(characters: &mut std::str::Chars<'_>) -> Option<String> {
    let is_negated = characters.as_str().starts_with(['!', '^']);
    let mut rest = characters.skip(is_negated.into());
    let mut members = String::new();
    loop {
        members += &match rest.next()? {
            ']' if !members.is_empty() => break,
            '-' if !members.is_empty() => "-".into(),
            '\\' => literal(rest.next()?),
            other => literal(other),
        };
    }
    Some(format!("[{}{members}]", if is_negated { "^" } else { "" }))
}

fn malformed(pattern: &str, problem: &str) -> Error {
    Error::Invalid(format!("cannot use the pattern {pattern}: {problem}"))
}
