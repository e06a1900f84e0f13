//! Dicts and sets.

use super::typed::{Dict, Items, List, Set};
use crate::runtime::{Access, Container, Datum, Runtime, View};

helpers! {
    "primitive.dict" |rt, items: Items<'h>| -> Dict<'h> {
        let dict = rt.owned(&mut [])?;
        let (entries, _) = items.0.as_chunks();
        entries.iter().try_for_each(|&[key, value]| rt.insert(dict, key, value)).map(|()| Dict(dict))
    }
    "dict.__getitem__" |_, own: Dict<'h>, key: Datum<'h>| -> Datum<'h> { own.0.get(key)? }
    "dict.__setitem__" |rt, own: Dict<'h>, key: Datum<'h>, value: Datum<'h>| -> () {
        rt.insert(own.0, key, value)
    }
    "dict.__delitem__" |rt, own: Dict<'h>, key: Datum<'h>| -> () {
        rt.remove(own.0, key)?.map(drop)
    }
    "dict.__contains__" |_, own: Dict<'h>, key: Datum<'h>| -> bool {
        Some(own.0.get(key)?.is_some())
    }
    "dict.get" |_, own: Dict<'h>, key: Datum<'h>| -> Datum<'h> {
        Some(own.0.get(key)?.unwrap_or(Datum::NONE))
    }
    "dict.get" |_, own: Dict<'h>, key: Datum<'h>, default: Datum<'h>| -> Datum<'h> {
        Some(own.0.get(key)?.unwrap_or(default))
    }
    "dict.setdefault" |rt, own: Dict<'h>, key: Datum<'h>, default: Datum<'h>| -> Datum<'h> {
        own.0.get(key)?.or_else(|| rt.insert(own.0, key, default).map(|()| default))
    }
    "dict.pop" |rt, own: Dict<'h>, key: Datum<'h>| -> Datum<'h> { rt.remove(own.0, key)? }
    "dict.pop" |rt, own: Dict<'h>, key: Datum<'h>, default: Datum<'h>| -> Datum<'h> {
        Some(rt.remove(own.0, key)?.unwrap_or(default))
    }
    "dict.copy" |rt, own: Dict<'h>| -> Dict<'h> {
        rt.table(rt.concat(&[own.0.items()])?, Access::Owned).map(Dict)
    }

    "primitive.set" |rt, items: Items<'h>| -> Set<'h> {
        let set = rt.owned(&mut [])?;
        items.0.iter().try_for_each(|&item| rt.insert(set, item, Datum::NONE)).map(|()| Set(set))
    }
    "set.add" |rt, own: Set<'h>, item: Datum<'h>| -> () { rt.insert(own.0, item, Datum::NONE) }
    "set.discard" |rt, own: Set<'h>, item: Datum<'h>| -> () { rt.remove(own.0, item).map(drop) }
    "set.remove" |rt, own: Set<'h>, item: Datum<'h>| -> () { rt.remove(own.0, item)?.map(drop) }
    "primitive.has_member" |_, own: Set<'h>, item: Datum<'h>| -> bool {
        Some(own.0.get(item)?.is_some())
    }
    "set.copy" |rt, own: Set<'h>| -> Set<'h> {
        add_where(rt, rt.owned(&mut [])?, own, |_| Some(true))
    }
    "set.__ior__" |rt, own: Set<'h>, other: Set<'h>| -> Set<'h> {
        add_where(rt, own.0, other, |_| Some(true))
    }
    "set.__sub__" |rt, a: Set<'h>, b: Set<'h>| -> Set<'h> {
        add_where(rt, rt.owned(&mut [])?, a, |item| Some(b.0.get(item)?.is_none()))
    }
    "set.__and__" |rt, a: Set<'h>, b: Set<'h>| -> Set<'h> {
        let (few, many) = if a.0.items().len() <= b.0.items().len() { (a, b) } else { (b, a) };
        // Which of two equal keys CPython keeps depends on its tables, so they must be alike.
        add_where(rt, rt.owned(&mut [])?, few, |item| match many.0.key(item)? {
            Some(other) => (other.tag() == item.tag() && is_alike_if_equal(item)).then_some(true),
            None => Some(false),
        })
    }
    "primitive.members" |rt, own: Set<'h>| -> List<'h> {
        let entries = own.0.entries();
        rt.owned(rt.slice_with(entries.len(), |number| Some(entries[number][0]))?).map(List)
    }
}

/// Whether no other value of this one's type equals it, as `0.0` does `-0.0`, and
/// `(1,)` does `(True,)`.
fn is_alike_if_equal(value: Datum<'_>) -> bool {
    value.is_scalar() && !matches!(value.view(), View::Float(0.0))
}

/// Adds the members of `source` that `keeps` accepts. CPython sizes such a set in ways of its own.
fn add_where<'h>(
    rt: &Runtime<'h>,
    target: &'h Container<'h>,
    source: Set<'h>,
    keeps: impl Fn(Datum<'h>) -> Option<bool>,
) -> Option<Set<'h>> {
    rt.may_change(target)?;
    rt.lose_order(target)?;
    for number in 0..source.0.entries().len() {
        let [item, _] = source.0.entries()[number];
        if keeps(item)? {
            rt.insert(target, item, Datum::NONE)?;
        }
    }
    Some(Set(target))
}
