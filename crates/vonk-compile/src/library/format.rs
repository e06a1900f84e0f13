//! `format`, `str.format` and `%`.

use super::repr::{to_str, write_repr, write_str};
use super::spec::{Spec, take, take_number};
use super::typed::{Argument, Dict, Real};
use crate::runtime::{Datum, Runtime, View};

helpers! {
    "format" |rt, value: Datum<'h>| -> &'h str { to_str(rt, value) }
    "format" |rt, value: Datum<'h>, spec: &'h str| -> &'h str {
        rt.write(|text| write_as(rt, text, value, spec))
    }
    "primitive.format" |rt, template: &'h str, values: &'h [Datum<'h>], named: Dict<'h>| -> &'h str {
        rt.write(|text| fill_braces(rt, text, template, values, named))
    }
    "str.__mod__" |rt, template: &'h str, values: Datum<'h>| -> &'h str {
        match values.view() {
            View::Tuple(values) => rt.write(|text| fill_percents(rt, text, template, values)),
            // An object that compiled code cannot see into may be a tuple.
            View::Opaque(_) => None,
            _ => rt.write(|text| fill_percents(rt, text, template, &[values])),
        }
    }
}

fn write_as(rt: &Runtime<'_>, text: &mut String, value: Datum<'_>, spec: &str) -> Option<()> {
    if spec.is_empty() { write_str(rt, text, value) } else { Spec::parse(spec)?.write(text, value) }
}

/// What `!s` or `!r` makes of `value`.
fn converted(rt: &Runtime<'_>, value: Datum<'_>, conversion: char) -> Option<String> {
    let mut text = String::new();
    match conversion {
        's' => write_str(rt, &mut text, value)?,
        'r' => write_repr(rt, &mut text, value)?,
        _ => return None,
    }
    Some(text)
}

fn fill_braces<'h>(
    rt: &Runtime<'h>,
    text: &mut String,
    mut rest: &'h str,
    values: &[Datum<'h>],
    named: Dict<'h>,
) -> Option<()> {
    let mut unnumbered = 0;
    let mut has_numbered = false;
    while let Some(at) = rest.find(['{', '}']) {
        let (brace, later) = rest[at..].split_at(1);
        text.push_str(&rest[..at]);
        if let Some(later) = later.strip_prefix(brace) {
            text.push_str(brace);
            rest = later;
            continue;
        }
        let field;
        (field, rest) =
            later.split_once('}').filter(|(field, _)| brace == "{" && !field.contains('{'))?;
        let (name, spec) = field.split_once(':').unwrap_or((field, ""));
        let (name, conversion) =
            name.split_once('!').map_or((name, None), |(name, own)| (name, Some(own)));
        let value = match name.bytes().next() {
            _ if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') => {
                return None;
            }
            None => {
                unnumbered += 1;
                *values.get(unnumbered - 1)?
            }
            Some(b'0'..=b'9') => {
                has_numbered = true;
                *values.get(name.parse::<usize>().ok()?)?
            }
            Some(_) => named.0.get(name.into())??,
        };
        match conversion {
            Some(own) => {
                Spec::parse(spec)?.write_text(text, &converted(rt, value, own.parse().ok()?)?)?
            }
            None => write_as(rt, text, value, spec)?,
        }
        rt.affords(text.len())?;
    }
    text.push_str(rest);
    (unnumbered == 0 || !has_numbered).then_some(())
}

fn fill_percents(
    rt: &Runtime<'_>,
    text: &mut String,
    mut rest: &str,
    values: &[Datum<'_>],
) -> Option<()> {
    let mut values = values.iter();
    while let Some((plain, later)) = rest.split_once('%') {
        text.push_str(plain);
        rest = later;
        match take(&mut rest, "%") {
            Some(percent) => text.push(percent),
            None => write_percent(rt, text, take_percent_spec(&mut rest)?, *values.next()?)?,
        }
        rt.affords(text.len())?;
    }
    text.push_str(rest);
    values.next().is_none().then_some(())
}

fn take_percent_spec(rest: &mut &str) -> Option<Spec> {
    let flags: Vec<char> = std::iter::from_fn(|| take(rest, "-+ 0")).collect();
    let has = |flag| flags.contains(&flag);
    Some(Spec {
        align: has('-').then_some('<'),
        sign: ['+', ' '].into_iter().find(|&sign| has(sign)),
        pads_with_zeros: has('0') && !has('-'),
        width: take_number(rest).unwrap_or(0),
        precision: if take(rest, ".").is_some() { Some(take_number(rest)?) } else { None },
        kind: Some(take(rest, "srdixXoeEfFgG")?),
        ..Spec::default()
    })
}

fn write_percent(rt: &Runtime<'_>, text: &mut String, spec: Spec, value: Datum<'_>) -> Option<()> {
    match (spec.kind?, value.view()) {
        ('s', _) if spec.width == 0 && spec.precision.is_none() => write_str(rt, text, value),
        (kind @ ('s' | 'r'), _) => {
            let align = spec.align.or(Some('>'));
            let plain =
                Spec { align, width: spec.width, precision: spec.precision, ..Spec::default() };
            plain.write_text(text, &converted(rt, value, kind)?)
        }
        ('d' | 'i', View::Int(_) | View::Bool(_)) => Spec { kind: None, ..spec }.write(text, value),
        ('d' | 'i', View::Float(number)) if number.abs() < 1e18 => {
            Spec { kind: None, ..spec }.write(text, (number as i64).into())
        }
        ('x' | 'X' | 'o', View::Int(_)) => spec.write(text, value),
        ('d' | 'i' | 'x' | 'X' | 'o', _) => None,
        _ => spec.write(text, Real::of(value)?.0.into()),
    }
}
