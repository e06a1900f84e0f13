//! Bytes, and UTF-8.

use memchr::memmem;

use super::index::place;
use super::sequences::{repeat, slice};
use super::typed::List;
use crate::runtime::{Datum, Runtime, View};

type Bytes<'h> = &'h [u8];
type Bound = Option<i64>;

helpers! {
    "str.encode" |_, own: &'h str| -> Bytes<'h> { Some(own.as_bytes()) }
    "str.encode" |_, own: &'h str, encoding: &'h str| -> Bytes<'h> {
        is_as_utf8(own, encoding).then_some(own.as_bytes())
    }
    "bytes.decode" |_, own: Bytes<'h>| -> &'h str { str::from_utf8(own).ok() }
    "bytes.decode" |_, own: Bytes<'h>, encoding: &'h str| -> &'h str {
        str::from_utf8(own).ok().filter(|text| is_as_utf8(text, encoding))
    }
    "bytes.__add__" |rt, a: Bytes<'h>, b: Bytes<'h>| -> Bytes<'h> { Some(rt.concat(&[a, b])?) }
    "bytes.__mul__" |rt, own: Bytes<'h>, times: i64| -> Bytes<'h> { Some(repeat(rt, own, times)?) }
    "bytes.__getitem__" |_, own: Bytes<'h>, index: i64| -> i64 {
        Some(own[place(index, own.len())?].into())
    }
    "bytes.__contains__" |_, own: Bytes<'h>, part: Datum<'h>| -> bool {
        match part.view() {
            View::Bytes(part) => Some(memmem::find(own, part).is_some()),
            View::Int(byte) => Some(own.contains(&byte.try_into().ok()?)),
            _ => None,
        }
    }
    "primitive.slice_bytes" |rt, own: Bytes<'h>, start: Bound, stop: Bound, step: Bound| -> Bytes<'h> {
        Some(slice(rt, own, [start, stop, step])?)
    }
    "bytes.startswith" |_, own: Bytes<'h>, part: Bytes<'h>| -> bool { Some(own.starts_with(part)) }
    "bytes.endswith" |_, own: Bytes<'h>, part: Bytes<'h>| -> bool { Some(own.ends_with(part)) }
    "bytes.find" |_, own: Bytes<'h>, part: Bytes<'h>| -> i64 {
        Some(memmem::find(own, part).map_or(-1, |at| at as i64))
    }
    "bytes.lower" |rt, own: Bytes<'h>| -> Bytes<'h> {
        Some(rt.slice_with(own.len(), |at| Some(own[at].to_ascii_lowercase()))?)
    }
    "bytes.upper" |rt, own: Bytes<'h>| -> Bytes<'h> {
        Some(rt.slice_with(own.len(), |at| Some(own[at].to_ascii_uppercase()))?)
    }
    "bytes.strip" |_, own: Bytes<'h>| -> Bytes<'h> { Some(trim_ascii_space(own)) }
    "bytes.split" |rt, own: Bytes<'h>| -> List<'h> {
        pieces(rt, own.split(is_ascii_space).filter(|word| !word.is_empty()))
    }
    "bytes.split" |rt, own: Bytes<'h>, separator: Bytes<'h>| -> List<'h> {
        let mut start = 0;
        let separator = Some(separator).filter(|own| !own.is_empty())?;
        let ends = memmem::find_iter(own, separator).chain([own.len()]);
        pieces(rt, ends.map(|end| &own[std::mem::replace(&mut start, end + separator.len())..end]))
    }
}

/// Whether `encoding` gives `text` the bytes that UTF-8 does.
fn is_as_utf8(text: &str, encoding: &str) -> bool {
    let is = |name: &str| encoding.eq_ignore_ascii_case(name);
    is("utf-8") || is("utf8") || (is("ascii") || is("latin-1")) && text.is_ascii()
}

/// Unlike Rust, Python counts the vertical tab.
fn is_ascii_space(byte: &u8) -> bool {
    matches!(byte, b'\t'..=b'\r' | b' ')
}

pub fn trim_ascii_space(bytes: &[u8]) -> &[u8] {
    let start = bytes.iter().position(|byte| !is_ascii_space(byte)).unwrap_or(0);
    &bytes[start..bytes.iter().rposition(|byte| !is_ascii_space(byte)).map_or(0, |last| last + 1)]
}

fn pieces<'h>(rt: &Runtime<'h>, mut all: impl Iterator<Item = Bytes<'h>>) -> Option<List<'h>> {
    let list = rt.owned(&mut [])?;
    all.try_for_each(|piece| rt.push(list, piece.into())).map(|()| List(list))
}
