//! Python's format specifications, such as `>10,.2f`.

use std::fmt::Write;
use std::iter::repeat_n;

use super::digits::Digits;
use super::repr::write_float;
use crate::runtime::{Datum, View};

#[derive(Clone, Copy, Default)]
pub struct Spec {
    pub fill: Option<char>,
    pub align: Option<char>,
    pub sign: Option<char>,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
    /// Whether the width begins with a zero.
    pub pads_with_zeros: bool,
}

/// Takes the next character of `rest`, if it is one of `these`.
pub fn take(rest: &mut &str, these: &str) -> Option<char> {
    let code = rest.chars().next().filter(|&code| these.contains(code))?;
    *rest = &rest[code.len_utf8()..];
    Some(code)
}

/// Takes the digits that `rest` begins with, if they are a small number.
pub fn take_number(rest: &mut &str) -> Option<usize> {
    let (digits, later) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let number = digits.parse().ok().filter(|&number| number < 10_000)?;
    *rest = later;
    Some(number)
}

impl Spec {
    pub fn parse(mut rest: &str) -> Option<Self> {
        const ALIGNS: &str = "<>^=";
        let rest = &mut rest;
        let mut codes = rest.chars();
        let fill =
            codes.next().filter(|_| codes.as_str().starts_with(|code| ALIGNS.contains(code)));
        *rest = &rest[fill.map_or(0, char::len_utf8)..];
        let spec = Self {
            fill,
            align: take(rest, ALIGNS),
            sign: take(rest, "+- "),
            pads_with_zeros: fill.is_none() && take(rest, "0").is_some(),
            width: take_number(rest).unwrap_or(0),
            grouping: take(rest, ",_"),
            precision: if take(rest, ".").is_some() { Some(take_number(rest)?) } else { None },
            kind: take(rest, "sdxXobeEfFgG%"),
        };
        rest.is_empty().then_some(spec)
    }

    pub fn write(self, text: &mut String, value: Datum<'_>) -> Option<()> {
        match value.view() {
            View::Str(own) => self.write_text(text, own),
            View::Bool(truth) => self.write_int(text, truth.into()),
            View::Int(number) => self.write_int(text, number),
            View::Float(number) => self.write_float(text, number),
            _ => None,
        }
    }

    pub fn write_text(self, text: &mut String, own: &str) -> Option<()> {
        let is_for_text = matches!(self.kind, None | Some('s')) && self.align != Some('=');
        let end = self.precision.and_then(|count| own.char_indices().nth(count));
        let shown = end.map_or(own, |(end, _)| &own[..end]);
        (is_for_text && self.sign.or(self.grouping).is_none())
            .then(|| self.pad(text, "", shown, '<'))
    }

    fn write_int(self, text: &mut String, number: i64) -> Option<()> {
        let size = number.unsigned_abs();
        let digits = match self.kind.unwrap_or('d') {
            'e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%' => {
                return self.write_float(text, number as f64);
            }
            _ if self.precision.is_some() => return None,
            'd' => size.to_string(),
            _ if self.grouping.is_some() => return None,
            'x' => format!("{size:x}"),
            'X' => format!("{size:X}"),
            'o' => format!("{size:o}"),
            'b' => format!("{size:b}"),
            _ => return None,
        };
        self.write_number(text, number < 0, digits)
    }

    fn write_float(self, text: &mut String, number: f64) -> Option<()> {
        let size = number.abs() * if self.kind == Some('%') { 100.0 } else { 1.0 };
        let size = Some(size).filter(|size| size.is_finite())?;
        let precision = self.precision.unwrap_or(6);
        let significant = precision.max(1);
        let mut digits = String::new();
        match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            Some('f') => write!(digits, "{size:.precision$}").ok()?,
            Some('%') => write!(digits, "{size:.precision$}%").ok()?,
            Some('e') => Digits::rounded(size, precision + 1)?.scientific(&mut digits, precision),
            Some('g') => {
                Digits::rounded(size, significant)?.general(&mut digits, significant, false)
            }
            Some(_) => return None,
            None if self.precision.is_none() => write_float(&mut digits, size)?,
            None => Digits::rounded(size, significant)?.general(&mut digits, significant - 1, true),
        }
        if self.kind.is_some_and(|kind| kind.is_ascii_uppercase()) {
            digits.make_ascii_uppercase();
        }
        self.write_number(text, number.is_sign_negative(), digits)
    }

    fn write_number(self, text: &mut String, is_negative: bool, mut digits: String) -> Option<()> {
        if let Some(separator) = self.grouping {
            // CPython groups the zeros that it pads with too.
            if self.pads_with_zeros || self.fill == Some('0') {
                return None;
            }
            let whole = digits.bytes().take_while(u8::is_ascii_digit).count();
            (3..whole).step_by(3).for_each(|count| digits.insert(whole - count, separator));
        }
        let sign = match self.sign {
            _ if is_negative => "-",
            Some('+') => "+",
            Some(' ') => " ",
            _ => "",
        };
        self.pad(text, sign, &digits, if self.pads_with_zeros { '=' } else { '>' });
        Some(())
    }

    fn pad(self, text: &mut String, sign: &str, body: &str, default_align: char) {
        let missing = self.width.saturating_sub(sign.len() + body.chars().count());
        let fill = self.fill.unwrap_or(if self.pads_with_zeros { '0' } else { ' ' });
        let (before, between) = match self.align.unwrap_or(default_align) {
            '>' => (missing, 0),
            '^' => (missing / 2, 0),
            '=' => (0, missing),
            _ => (0, 0),
        };
        text.extend(repeat_n(fill, before).chain(sign.chars()).chain(repeat_n(fill, between)));
        text.push_str(body);
        text.extend(repeat_n(fill, missing - before - between));
    }
}
