//! Splitting that owns its text.

use std::ops::Range;

use super::Text;

impl Text {
    /// The pieces between separators, empty ones included, like [`str::split`].
    #[inline]
    pub fn split<S: Separator>(&self, separator: S) -> Split<S> {
        self.splitn(usize::MAX, separator)
    }

    /// At most `pieces` pieces, of which the last is the rest of the text, like [`str::splitn`].
    #[inline]
    pub fn splitn<S: Separator>(&self, pieces: usize, separator: S) -> Split<S> {
        Split { text: self.clone(), separator, piece_start: 0, search_start: 0, left: pieces }
    }

    /// The text before and after the first separator, like [`str::split_once`].
    #[inline]
    pub fn split_once(&self, mut separator: impl Separator) -> Option<(Self, Self)> {
        let found = separator.find_in(self, 0)?;
        Some((self.slice(0..found.start), self.slice(found.end..self.len())))
    }

    /// The words between runs of white space, like [`str::split_whitespace`].
    #[inline]
    pub fn split_whitespace(&self) -> impl Iterator<Item = Self> + use<> {
        self.split(Whitespace(char::is_whitespace)).filter(|word| !word.is_empty())
    }

    /// The words between runs of ASCII white space, like [`str::split_ascii_whitespace`].
    #[inline]
    pub fn split_ascii_whitespace(&self) -> impl Iterator<Item = Self> + use<> {
        self.split(Whitespace(|c: char| c.is_ascii_whitespace())).filter(|word| !word.is_empty())
    }

    /// The lines without their endings, like [`str::lines`].
    pub fn lines(&self) -> impl Iterator<Item = Self> + use<> {
        let text = self.clone();
        let mut at = 0;
        std::iter::from_fn(move || {
            let with_ending = text[at..].split_inclusive('\n').next()?;
            at += with_ending.len();
            with_ending.lines().next().map(Self::from)
        })
    }

    /// The characters, like [`str::chars`].
    pub fn chars(&self) -> std::vec::IntoIter<char> {
        self.as_str().chars().collect::<Vec<_>>().into_iter()
    }
}

/// What [`Text::split`] looks for: a `char`, a string, any of an array of `char`s, or a test.
pub trait Separator {
    /// The first separator in `text` at or after byte `from`.
    fn find_in(&mut self, text: &Text, from: usize) -> Option<Range<usize>>;
}

impl Separator for &str {
    #[inline(always)]
    fn find_in(&mut self, text: &Text, from: usize) -> Option<Range<usize>> {
        let at = match self.as_bytes() {
            &[byte] => find_byte(byte, text, from)?,
            _ => from + text.get(from..)?.find(*self)?,
        };
        Some(at..at + self.len())
    }
}

impl Separator for String {
    fn find_in(&mut self, text: &Text, from: usize) -> Option<Range<usize>> {
        self.as_str().find_in(text, from)
    }
}

impl Separator for char {
    #[inline(always)]
    fn find_in(&mut self, text: &Text, from: usize) -> Option<Range<usize>> {
        if self.is_ascii() {
            return find_byte(*self as u8, text, from).map(|at| at..at + 1);
        }
        (&*self.encode_utf8(&mut [0; 4])).find_in(text, from)
    }
}

impl<const N: usize> Separator for [char; N] {
    #[inline]
    fn find_in(&mut self, text: &Text, from: usize) -> Option<Range<usize>> {
        (|c| self.contains(&c)).find_in(text, from)
    }
}

impl<F: FnMut(char) -> bool> Separator for F {
    #[inline]
    fn find_in(&mut self, text: &Text, from: usize) -> Option<Range<usize>> {
        let (at, found) = text.get(from..)?.char_indices().find(|&(_, c)| self(c))?;
        Some(from + at..from + at + found.len_utf8())
    }
}

/// A test that no printable ASCII passes, so such characters can be skipped a word at a time.
struct Whitespace<F>(F);

impl<F: FnMut(char) -> bool> Separator for Whitespace<F> {
    #[inline(always)]
    fn find_in(&mut self, text: &Text, mut from: usize) -> Option<Range<usize>> {
        while let Some(&first) = text.0.window(from).and_then(|window| window.first_chunk()) {
            let bytes = u128::from_le_bytes(first);
            let unprintable = (bytes.wrapping_sub(ONES * u128::from(b'!')) | bytes) & (ONES << 7);
            from += unprintable.trailing_zeros() as usize / 8;
            match text.as_bytes().get(from)? {
                b' ' => return Some(from..from + 1),
                _ if unprintable != 0 => break,
                _ => {}
            }
        }
        self.0.find_in(text, from)
    }
}

const ONES: u128 = u128::MAX / 0xff;

/// Most pieces are short, and one look at two words of memory beats the call to `memchr`.
#[inline(always)]
fn find_byte(byte: u8, text: &Text, from: usize) -> Option<usize> {
    if let Some(&first) = text.0.window(from).and_then(|window| window.first_chunk()) {
        let zero_at_match = u128::from_le_bytes(first) ^ (ONES * u128::from(byte));
        let matches = zero_at_match.wrapping_sub(ONES) & !zero_at_match & (ONES << 7);
        let at = from + matches.trailing_zeros() as usize / 8;
        if at >= text.len() || matches != 0 {
            return (at < text.len()).then_some(at);
        }
    }
    Some(from + memchr::memchr(byte, text.as_bytes().get(from..)?)?)
}

/// The iterator of [`Text::split`].
#[derive(Clone, Debug)]
pub struct Split<S> {
    text: Text,
    separator: S,
    piece_start: usize,
    search_start: usize,
    left: usize,
}

impl<S: Separator> Split<S> {
    #[inline(always)]
    fn next_range(&mut self) -> Option<Range<usize>> {
        self.left = self.left.checked_sub(1)?;
        let text = &self.text;
        let start = self.piece_start;
        let found =
            if self.left > 0 { self.separator.find_in(text, self.search_start) } else { None };
        let Some(found) = found else {
            self.left = 0;
            return Some(start..text.len());
        };
        (self.piece_start, self.search_start) = (found.end, found.end);
        if found.is_empty() {
            // An empty separator matches once between every two characters.
            self.search_start += text[found.end..].chars().next().map_or(1, char::len_utf8);
        }
        Some(start..found.start)
    }
}

impl<S: Separator> Iterator for Split<S> {
    type Item = Text;

    #[inline(always)]
    fn next(&mut self) -> Option<Text> {
        let range = self.next_range()?;
        Some(self.text.slice(range))
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<Text> {
        for _ in 0..skipped {
            self.next_range()?;
        }
        self.next()
    }
}
