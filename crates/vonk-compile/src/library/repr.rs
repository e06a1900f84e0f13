//! `str` and `repr`.

use std::fmt::Write;

use super::digits::Digits;
use crate::runtime::{DEEPEST, Datum, Runtime, View};

helpers! {
    "str" |_| -> &'h str { Some("") }
    "str" |rt, value: Datum<'h>| -> &'h str { to_str(rt, value) }
    "repr" |rt, value: Datum<'h>| -> &'h str { rt.write(|text| write_repr(rt, text, value)) }
}

#[inline(always)]
pub fn to_str<'h>(rt: &Runtime<'h>, value: Datum<'h>) -> Option<&'h str> {
    let View::Str(text) = value.view() else { return rt.write(|text| write_repr(rt, text, value)) };
    Some(text)
}

pub fn write_str(rt: &Runtime<'_>, text: &mut String, value: Datum<'_>) -> Option<()> {
    let View::Str(own) = value.view() else { return write_repr(rt, text, value) };
    text.push_str(own);
    Some(())
}

pub fn write_repr(rt: &Runtime<'_>, text: &mut String, value: Datum<'_>) -> Option<()> {
    write_at(rt, text, value, 0)
}

fn write_at(rt: &Runtime<'_>, text: &mut String, value: Datum<'_>, depth: u32) -> Option<()> {
    let mut enclose = |open, items: &[Datum<'_>], separators: [&str; 2], close| {
        text.push_str(open);
        for (index, &item) in items.iter().enumerate() {
            text.push_str(if index == 0 { "" } else { separators[index % 2] });
            write_at(rt, text, item, depth + 1)?;
        }
        text.push_str(close);
        rt.affords(text.len())
    };
    match value.view() {
        _ if depth > DEEPEST => return None,
        View::Tuple(one @ [_]) => enclose("(", one, [", "; 2], ",)")?,
        View::Tuple(items) => enclose("(", items, [", "; 2], ")")?,
        View::List(list) => enclose("[", list.items(), [", "; 2], "]")?,
        View::Dict(dict) => enclose("{", dict.items(), [", ", ": "], "}")?,
        View::None => text.push_str("None"),
        View::Bool(truth) => text.push_str(if truth { "True" } else { "False" }),
        View::Int(number) => text.push_str(itoa::Buffer::new().format(number)),
        View::Float(number) => write_float(text, number)?,
        View::Str(own) => {
            quote(text, own.chars(), |code| Some(rt.context.host.character(code)?.is_printable))?
        }
        View::Bytes(own) => {
            text.push('b');
            quote(text, own.iter().map(|&byte| byte.into()), |_| Some(false))?;
        }
        View::Set(_) | View::Group(_) | View::Opaque(_) => return None,
    }
    Some(())
}

pub fn write_float(text: &mut String, number: f64) -> Option<()> {
    match number.abs() {
        size if size.is_nan() => text.push_str("nan"),
        // Between these sizes, the library writes what Python does.
        1e-4..1e15 => text.push_str(zmij::Buffer::new().format_finite(number)),
        size => {
            text.push_str(if number.is_sign_negative() { "-" } else { "" });
            if size.is_finite() {
                Digits::shortest(size)?.general(text, 16, true)
            } else {
                text.push_str("inf")
            }
        }
    }
    Some(())
}

fn quote(
    text: &mut String,
    codes: impl Iterator<Item = char> + Clone,
    is_printable: impl Fn(char) -> Option<bool>,
) -> Option<()> {
    let has = |wanted| codes.clone().any(|code| code == wanted);
    let mark = if has('\'') && !has('"') { '"' } else { '\'' };
    text.push(mark);
    for code in codes {
        match code {
            '\t' | '\n' | '\r' | '\\' => text.extend(code.escape_default()),
            _ if code == mark => text.extend(['\\', mark]),
            ' '..='~' => text.push(code),
            _ if !code.is_ascii() && is_printable(code)? => text.push(code),
            ..='\u{ff}' => write!(text, "\\x{:02x}", u32::from(code)).ok()?,
            '\u{100}'..='\u{ffff}' => write!(text, "\\u{:04x}", u32::from(code)).ok()?,
            _ => write!(text, "\\U{:08x}", u32::from(code)).ok()?,
        }
    }
    text.push(mark);
    Some(())
}
