//! The methods of `str` that need no Unicode tables.

use memchr::memmem;

use super::index::{place, span};
use super::sequences::{repeat, slice};
use super::typed::{Argument, Items, List, Texts};
use crate::runtime::{Datum, Runtime, View};

type Bound = Option<i64>;
type Pieces<'h> = Texts<List<'h>>;
type Three<'h> = Texts<&'h [Datum<'h>]>;

helpers! {
    "str.__len__" |rt, own: &'h str| -> i64 { Some(length(rt, own)? as i64) }
    "str.__add__" |rt, a: &'h str, b: &'h str| -> &'h str { rt.join_texts(a, b) }
    "str.__mul__" |rt, own: &'h str, times: i64| -> &'h str {
        str::from_utf8(repeat(rt, own.as_bytes(), times)?).ok()
    }
    "str.__contains__" |_, own: &'h str, part: &'h str| -> bool { Some(own.contains(part)) }
    "str.__getitem__" |rt, own: &'h str, index: i64| -> &'h str {
        let index = usize::try_from(index).ok().or_else(|| place(index, length(rt, own)?))?;
        first(&own[offset(rt, own, index)?..])
    }
    "primitive.first" |_, own: &'h str| -> &'h str { first(own) }
    "primitive.slice_str" |rt, own: &'h str, start: Bound, stop: Bound, step: Bound| -> &'h str {
        if step.is_none_or(|step| step == 1) {
            return substring(rt, own, start, stop);
        }
        let all: Vec<char> = rt.spend(own.len()).map(|()| own.chars().collect())?;
        let picked = slice(rt, &all, [start, stop, step])?;
        rt.write(|text| { text.extend(&*picked); Some(()) })
    }
    "ord" |_, own: &'h str| -> i64 { own.parse::<char>().ok().map(|code| u32::from(code).into()) }
    "chr" |rt, code: i64| -> &'h str {
        rt.text(char::from_u32(code.try_into().ok()?)?.encode_utf8(&mut [0; 4]))
    }

    "str.strip" |_, own: &'h str| -> &'h str { Some(own.trim_matches(is_space)) }
    "str.lstrip" |_, own: &'h str| -> &'h str { Some(own.trim_start_matches(is_space)) }
    "str.rstrip" |_, own: &'h str| -> &'h str { Some(own.trim_end_matches(is_space)) }
    "str.strip" |_, own: &'h str, these: Option<&'h str>| -> &'h str {
        Some(own.trim_matches(one_of(these)))
    }
    "str.lstrip" |_, own: &'h str, these: Option<&'h str>| -> &'h str {
        Some(own.trim_start_matches(one_of(these)))
    }
    "str.rstrip" |_, own: &'h str, these: Option<&'h str>| -> &'h str {
        Some(own.trim_end_matches(one_of(these)))
    }
    "str.removeprefix" |_, own: &'h str, part: &'h str| -> &'h str {
        Some(own.strip_prefix(part).unwrap_or(own))
    }
    "str.removesuffix" |_, own: &'h str, part: &'h str| -> &'h str {
        Some(own.strip_suffix(part).unwrap_or(own))
    }
    "str.startswith" |_, own: &'h str, parts: Datum<'h>| -> bool {
        any(parts, |part| own.starts_with(part))
    }
    "str.endswith" |_, own: &'h str, parts: Datum<'h>| -> bool {
        any(parts, |part| own.ends_with(part))
    }
    "str.isspace" |_, own: &'h str| -> bool { Some(!own.is_empty() && own.chars().all(is_space)) }
    "str.isascii" |_, own: &'h str| -> bool { Some(own.is_ascii()) }

    "str.find" |rt, own: &'h str, part: &'h str| -> i64 { index(rt, own, own.find(part)) }
    "str.find" |rt, own: &'h str, part: &'h str, start: i64| -> i64 {
        let rest = substring(rt, own, Some(start), None).filter(|_| !part.is_empty())?;
        index(rt, own, rest.find(part).map(|at| own.len() - rest.len() + at))
    }
    "str.rfind" |rt, own: &'h str, part: &'h str| -> i64 { index(rt, own, own.rfind(part)) }
    "str.index" |rt, own: &'h str, part: &'h str| -> i64 { index(rt, own, Some(own.find(part)?)) }
    "str.rindex" |rt, own: &'h str, part: &'h str| -> i64 { index(rt, own, Some(own.rfind(part)?)) }
    "str.count" |_, own: &'h str, part: &'h str| -> i64 { Some(own.matches(part).count() as i64) }
    "str.replace" |rt, own: &'h str, old: &'h str, new: &'h str| -> &'h str {
        replace(rt, own, old, new, -1)
    }
    "str.replace" |rt, own: &'h str, old: &'h str, new: &'h str, most: i64| -> &'h str {
        replace(rt, own, old, new, most)
    }

    "primitive.split" |rt, own: &'h str, separator: Option<&'h str>, most: i64| -> Pieces<'h> {
        match separator.map(str::as_bytes) {
            Some([]) => None,
            Some(&[byte]) if most < 0 => split_at_byte(rt, own, byte),
            Some(_) => pieces(rt, own.splitn(parts(most), separator?)),
            None => {
                let first = |rest: &'h str| rest.split_once(is_space);
                pieces(rt, words(own, most, |rest| rest.trim_start_matches(is_space), first))
            }
        }
    }
    "primitive.rsplit" |rt, own: &'h str, separator: Option<&'h str>, most: i64| -> Pieces<'h> {
        let backward: Vec<_> = match separator {
            Some("") => return None,
            Some(separator) => own.rsplitn(parts(most), separator).collect(),
            None => {
                let last = |rest: &'h str| rest.rsplit_once(is_space).map(|(rest, word)| (word, rest));
                words(own, most, |rest| rest.trim_end_matches(is_space), last).collect()
            }
        };
        pieces(rt, backward.into_iter().rev())
    }
    "str.splitlines" |rt, own: &'h str| -> Pieces<'h> { pieces(rt, lines(own)) }
    "str.partition" |rt, own: &'h str, part: &'h str| -> Three<'h> {
        three(rt, part, own.split_once(part).map_or([own, "", ""], |(head, tail)| [head, part, tail]))
    }
    "str.rpartition" |rt, own: &'h str, part: &'h str| -> Three<'h> {
        three(rt, part, own.rsplit_once(part).map_or(["", "", own], |(head, tail)| [head, part, tail]))
    }
    "primitive.join" |rt, separator: &'h str, items: Items<'h>| -> &'h str {
        join(rt, separator, items.0)
    }
    "primitive.concat" |rt, items: Items<'h>| -> &'h str { join(rt, "", items.0) }
}

/// Python also takes the four separators from `\x1c` for white space.
#[inline(always)]
fn is_space(code: char) -> bool {
    code.is_whitespace() || ('\x1c'..='\x1f').contains(&code)
}

fn one_of(these: Option<&str>) -> impl Fn(char) -> bool {
    move |code| these.map_or_else(|| is_space(code), |these| these.chars().any(|own| own == code))
}

#[inline(always)]
fn first(text: &str) -> Option<&str> {
    text.get(..text.chars().next()?.len_utf8())
}

/// The number of code points. Each call would scan a captured text again, so that must be ASCII.
#[inline(always)]
fn length(rt: &Runtime<'_>, text: &str) -> Option<usize> {
    if let Some((_, is_ascii)) = rt.context.captured_text(text.as_bytes()) {
        return is_ascii.then_some(text.len());
    }
    rt.spend(text.len())?;
    Some(if text.is_ascii() { text.len() } else { text.chars().count() })
}

/// Where code point number `index` begins, or else the end.
#[inline(always)]
fn offset(rt: &Runtime<'_>, text: &str, index: usize) -> Option<usize> {
    let index = index.min(text.len());
    if let Some((_, is_ascii)) = rt.context.captured_text(text.as_bytes()) {
        return is_ascii.then_some(index);
    }
    rt.spend(index)?;
    if text.as_bytes()[..index].is_ascii() {
        return Some(index);
    }
    Some(text.char_indices().nth(index).map_or(text.len(), |(offset, _)| offset))
}

#[inline(always)]
fn substring<'h>(rt: &Runtime<'h>, text: &'h str, start: Bound, stop: Bound) -> Option<&'h str> {
    let counts_back = [start, stop].iter().flatten().any(|&bound| bound < 0);
    // The length in bytes is as good a limit, for bounds that count from the start.
    let span = span(start, stop, if counts_back { length(rt, text)? } else { text.len() });
    let rest = text.get(offset(rt, text, span.start)?..)?;
    if stop.is_none() { Some(rest) } else { rest.get(..offset(rt, rest, span.len())?) }
}

/// The index of the code point at `offset`, or -1.
fn index(rt: &Runtime<'_>, text: &str, offset: Option<usize>) -> Option<i64> {
    offset.map_or(Some(-1), |offset| Some(length(rt, text.get(..offset)?)? as i64))
}

/// Whether `test` holds for a string, or for one in a tuple.
fn any(parts: Datum<'_>, test: impl Fn(&str) -> bool) -> Option<bool> {
    match parts.view() {
        View::Str(part) => Some(test(part)),
        View::Tuple(parts) => {
            parts.iter().try_fold(false, |found, &part| Some(found | test(Argument::of(part)?)))
        }
        _ => None,
    }
}

/// The most parts that so many splits make.
fn parts(splits: i64) -> usize {
    usize::try_from(splits).map_or(usize::MAX, |splits| splits + 1)
}

fn replace<'h>(
    rt: &Runtime<'h>,
    text: &'h str,
    old: &str,
    new: &str,
    most: i64,
) -> Option<&'h str> {
    if text.len() > 64 && memmem::find(text.as_bytes(), old.as_bytes()).is_none() {
        return Some(text);
    }
    rt.write(|result| {
        let mut done = 0;
        let mut add = |(at, _)| {
            result.extend([&text[done..at], new]);
            done = at + old.len();
            rt.affords(result.len())
        };
        match old.parse::<char>() {
            Ok(code) => text.match_indices(code).take(parts(most) - 1).try_for_each(&mut add)?,
            Err(_) => text.match_indices(old).take(parts(most) - 1).try_for_each(&mut add)?,
        }
        result.push_str(&text[done..]);
        Some(())
    })
}

#[inline(always)]
fn pieces<'h>(rt: &Runtime<'h>, mut all: impl Iterator<Item = &'h str>) -> Option<Pieces<'h>> {
    let list = rt.owned(&mut [])?;
    all.try_for_each(|piece| rt.push(list, piece.into())).map(|()| Texts(List(list)))
}

/// Pieces are short, so a search for each would cost more than looking at eight bytes at a time.
#[inline(always)]
fn split_at_byte<'h>(rt: &Runtime<'h>, text: &'h str, byte: u8) -> Option<Pieces<'h>> {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let bytes = text.as_bytes();
    let count = bytes
        .chunks(255)
        .map(|some| some.iter().fold(0, |count, &own| count + u8::from(own == byte)) as usize)
        .sum::<usize>();
    // The high bit of each byte from `at` on that is the separator.
    let marks_at = |at: usize| {
        let word = match (bytes[at..].first_chunk(), bytes.last_chunk()) {
            (Some(&word), _) => u64::from_le_bytes(word),
            (None, Some(&last)) => {
                u64::from_le_bytes(last).unbounded_shr(8 * (at + 8 - bytes.len()) as u32)
            }
            (None, None) => bytes.iter().rfold(0, |word, &own| word << 8 | u64::from(own)),
        };
        let others = word ^ u64::from_ne_bytes([byte; 8]);
        !(((others & LOW_BITS) + LOW_BITS) | others | LOW_BITS)
    };
    let mut start = 0;
    let mut at = 0;
    let mut marks = marks_at(0);
    let pieces = rt.slice_with(count + 1, |number| {
        if number == count {
            return text.get(start..).map(Datum::from);
        }
        while marks == 0 {
            at += 8;
            marks = marks_at(at);
        }
        let end = at + marks.trailing_zeros() as usize / 8;
        marks &= marks - 1;
        text.get(std::mem::replace(&mut start, end + 1)..end).map(Datum::from)
    })?;
    rt.owned(pieces).map(List).map(Texts)
}

/// The words between runs of white space. `cut` gives the next word and the rest.
#[inline(always)]
fn words<'h>(
    mut rest: &'h str,
    mut splits: i64,
    trim: impl Fn(&'h str) -> &'h str,
    cut: impl Fn(&'h str) -> Option<(&'h str, &'h str)>,
) -> impl Iterator<Item = &'h str> {
    std::iter::from_fn(move || {
        let all = Some(trim(rest)).filter(|all| !all.is_empty())?;
        let word;
        (word, rest) = if splits == 0 { None } else { cut(all) }.unwrap_or((all, ""));
        splits = splits.saturating_sub(1);
        Some(word)
    })
}

fn lines(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_break =
        |code| matches!(code, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        let all = Some(rest).filter(|all| !all.is_empty())?;
        let (line, later) = all.split_once(is_break).unwrap_or((all, ""));
        rest = all[line.len()..].strip_prefix("\r\n").unwrap_or(later);
        Some(line)
    })
}

fn three<'h>(rt: &Runtime<'h>, separator: &str, parts: [&'h str; 3]) -> Option<Three<'h>> {
    let parts = rt.concat(&[&parts.map(Datum::from)]).filter(|_| !separator.is_empty())?;
    Some(Texts(parts))
}

#[inline(always)]
fn join<'h>(rt: &Runtime<'h>, separator: &str, items: &[Datum<'h>]) -> Option<&'h str> {
    rt.write(|text| {
        items.iter().enumerate().try_for_each(|(index, &item)| {
            text.push_str(if index == 0 { "" } else { separator });
            text.push_str(Argument::of(item)?);
            rt.affords(text.len())
        })
    })
}
