//! The methods of `str` that need Unicode tables. Each Python has its own, so the host is asked.

use crate::host::Character;
use crate::runtime::{Datum, Runtime};

impl Character {
    fn is_cased(&self) -> bool {
        self.is_lower || self.is_title
    }
}

helpers! {
    "str.lower" |rt, own: &'h str| -> &'h str {
        convert(rt, own, str::make_ascii_lowercase, |own, _| &own.lower)
    }
    "str.upper" |rt, own: &'h str| -> &'h str {
        convert(rt, own, str::make_ascii_uppercase, |own, _| &own.upper)
    }
    "str.casefold" |rt, own: &'h str| -> &'h str {
        convert(rt, own, str::make_ascii_lowercase, |own, _| &own.casefold)
    }
    "str.title" |rt, own: &'h str| -> &'h str {
        convert_each(rt, own, |own, before| {
            if before.is_some_and(Character::is_cased) { &own.lower } else { &own.title }
        })
    }
    "str.capitalize" |rt, own: &'h str| -> &'h str {
        convert_each(rt, own, |own, before| if before.is_some() { &own.lower } else { &own.title })
    }
    "str.isalpha" |rt, own: &'h str| -> bool {
        all(rt, own, char::is_ascii_alphabetic, |own| own.is_alpha)
    }
    "str.isdecimal" |rt, own: &'h str| -> bool {
        all(rt, own, char::is_ascii_digit, |own| own.is_decimal)
    }
    "str.isdigit" |rt, own: &'h str| -> bool {
        all(rt, own, char::is_ascii_digit, |own| own.is_digit)
    }
    "str.isnumeric" |rt, own: &'h str| -> bool {
        all(rt, own, char::is_ascii_digit, |own| own.is_numeric)
    }
    "str.isalnum" |rt, own: &'h str| -> bool {
        all(rt, own, char::is_ascii_alphanumeric, |own| own.is_alpha || own.is_numeric)
    }
    "str.islower" |rt, own: &'h str| -> bool {
        all_cased(rt, own, |own| own.is_lower && !own.is_title)
    }
    "str.isupper" |rt, own: &'h str| -> bool {
        all_cased(rt, own, |own| own.is_upper && !own.is_lower)
    }
}

/// Picks a character's new form, given the character before it.
trait Form: Fn(&'static Character, Option<&'static Character>) -> &'static String {}
impl<F: Fn(&'static Character, Option<&'static Character>) -> &'static String> Form for F {}

#[inline(always)]
fn convert<'h>(
    rt: &Runtime<'h>,
    text: &str,
    in_ascii: fn(&mut str),
    form: impl Form,
) -> Option<&'h str> {
    if !text.is_ascii() {
        return convert_each(rt, text, form);
    }
    rt.write(|result| {
        result.push_str(text);
        in_ascii(result);
        Some(())
    })
}

fn convert_each<'h>(rt: &Runtime<'h>, text: &str, form: impl Form) -> Option<&'h str> {
    let mut before = None;
    rt.write(|result| {
        text.chars().try_for_each(|code| {
            let own = rt.context.host.character(code)?;
            let new = form(own, before.replace(own));
            result.push_str(new);
            // The lower case of a sigma depends on its place in the word.
            (code != 'Σ' || !std::ptr::eq(new, &own.lower)).then_some(())
        })
    })
}

#[inline(always)]
fn all(
    rt: &Runtime<'_>,
    text: &str,
    in_ascii: fn(&char) -> bool,
    test: fn(&Character) -> bool,
) -> Option<bool> {
    for code in text.chars() {
        if !(if code.is_ascii() { in_ascii(&code) } else { test(rt.context.host.character(code)?) })
        {
            return Some(false);
        }
    }
    Some(!text.is_empty())
}

/// Whether there are cased characters, and `test` holds for each.
fn all_cased(rt: &Runtime<'_>, text: &str, test: fn(&Character) -> bool) -> Option<bool> {
    let mut has_cased = false;
    for code in text.chars() {
        let own = rt.context.host.character(code)?;
        if own.is_cased() && !test(own) {
            return Some(false);
        }
        has_cased |= own.is_cased();
    }
    Some(has_cased)
}
