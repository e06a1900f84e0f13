//! Tuples and lists, and the operators that all values share.

use std::cmp::Ordering;

use super::index::{bound, place, stride};
use super::typed::{Items, List};
use crate::runtime::{Datum, Runtime, View, compare, equal, equal_items, sort_order};

type Tuple<'h> = &'h [Datum<'h>];
type Bound = Option<i64>;

helpers! {
    "primitive.room" |rt, count: i64| -> i64 { Some(rt.start_run(count as usize)? as i64) }
    "primitive.poll" |rt| -> () { rt.context.poll().then_some(()) }
    "primitive.begin_drain" |rt| -> () { rt.context.begin_drain(); Some(()) }
    "primitive.seal" |rt, item: Datum<'h>| -> () { rt.seal(item) }
    "copy.deepcopy" |rt, value: Datum<'h>| -> Datum<'h> { rt.deepcopy(value) }

    "primitive.eq" |_, a: Datum<'h>, b: Datum<'h>| -> bool { equal(a, b) }
    "primitive.ne" |_, a: Datum<'h>, b: Datum<'h>| -> bool { Some(!equal(a, b)?) }
    "primitive.lt" |_, a: Datum<'h>, b: Datum<'h>| -> bool {
        Some(compare(a, b)?.is_some_and(Ordering::is_lt))
    }
    "primitive.le" |_, a: Datum<'h>, b: Datum<'h>| -> bool {
        Some(compare(a, b)?.is_some_and(Ordering::is_le))
    }
    "primitive.gt" |_, a: Datum<'h>, b: Datum<'h>| -> bool {
        Some(compare(a, b)?.is_some_and(Ordering::is_gt))
    }
    "primitive.ge" |_, a: Datum<'h>, b: Datum<'h>| -> bool {
        Some(compare(a, b)?.is_some_and(Ordering::is_ge))
    }

    "primitive.tuple" |rt, items: Items<'h>| -> Tuple<'h> { Some(rt.concat(&[items.0])?) }
    "tuple.__add__" |rt, a: Tuple<'h>, b: Tuple<'h>| -> Tuple<'h> { Some(rt.concat(&[a, b])?) }
    "tuple.__mul__" |rt, items: Tuple<'h>, times: i64| -> Tuple<'h> {
        Some(repeat(rt, items, times)?)
    }
    "primitive.slice_tuple" |rt, items: Tuple<'h>, start: Bound, stop: Bound, step: Bound| -> Tuple<'h> {
        Some(slice(rt, items, [start, stop, step])?)
    }

    "primitive.list" |rt| -> List<'h> { list(rt, &mut []) }
    "primitive.list" |rt, items: Items<'h>| -> List<'h> { list(rt, rt.concat(&[items.0])?) }
    "list.copy" |rt, own: Items<'h>| -> List<'h> { list(rt, rt.concat(&[own.0])?) }
    "list.__add__" |rt, a: List<'h>, b: List<'h>| -> List<'h> {
        list(rt, rt.concat(&[a.0.items(), b.0.items()])?)
    }
    "list.__mul__" |rt, own: Items<'h>, times: i64| -> List<'h> {
        list(rt, repeat(rt, own.0, times)?)
    }
    "primitive.slice_list" |rt, own: Items<'h>, start: Bound, stop: Bound, step: Bound| -> List<'h> {
        list(rt, slice(rt, own.0, [start, stop, step])?)
    }
    "list.append" |rt, own: List<'h>, item: Datum<'h>| -> () { rt.push(own.0, item) }
    "primitive.list_extend" |rt, own: List<'h>, items: Items<'h>| -> () {
        items.0.iter().try_for_each(|&item| rt.push(own.0, item))
    }
    "list.__setitem__" |rt, own: List<'h>, index: i64, item: Datum<'h>| -> () {
        rt.set(own.0, place(index, own.0.items().len())?, item)
    }
    "list.__delitem__" |rt, own: List<'h>, index: i64| -> () { pop(rt, own, index).map(drop) }
    "list.insert" |rt, own: List<'h>, index: i64, item: Datum<'h>| -> () {
        let (before, after) = own.0.items().split_at(bound(index, own.0.items().len()));
        rt.splice(own.0, &[before, &[item], after])
    }
    "list.pop" |rt, own: List<'h>| -> Datum<'h> { pop(rt, own, -1) }
    "list.pop" |rt, own: List<'h>, index: i64| -> Datum<'h> { pop(rt, own, index) }
    "list.remove" |rt, own: List<'h>, item: Datum<'h>| -> () {
        pop(rt, own, find(own.0.items(), item)??).map(drop)
    }
    "list.clear" |rt, own: List<'h>| -> () { rt.refill(own.0, &mut []) }
    "list.reverse" |rt, own: List<'h>| -> () {
        rt.refill(own.0, slice(rt, own.0.items(), [None, None, Some(-1)])?)
    }
    "primitive.list_refill" |rt, own: List<'h>, items: Items<'h>| -> () {
        rt.refill(own.0, rt.concat(&[items.0])?)
    }

    "primitive.contains" |_, own: Items<'h>, item: Datum<'h>| -> bool {
        Some(find(own.0, item)?.is_some())
    }
    "list.index" |_, own: Items<'h>, item: Datum<'h>| -> i64 { find(own.0, item)? }
    "tuple.index" |_, own: Items<'h>, item: Datum<'h>| -> i64 { find(own.0, item)? }
    "list.count" |_, own: Items<'h>, item: Datum<'h>| -> i64 { count(own.0, item) }
    "tuple.count" |_, own: Items<'h>, item: Datum<'h>| -> i64 { count(own.0, item) }

    "primitive.sorted" |rt, items: Items<'h>, reverse: bool| -> List<'h> {
        let sorted = rt.concat(&[items.0])?;
        sort(sorted, |&item| item, reverse)?;
        list(rt, sorted)
    }
    "primitive.sorted" |rt, items: Items<'h>, keys: Items<'h>, reverse: bool| -> List<'h> {
        let pairs = rt.slice_with(items.0.len(), |index| Some((*keys.0.get(index)?, items.0[index])))?;
        sort(pairs, |&(key, _)| key, reverse)?;
        list(rt, rt.slice_with(pairs.len(), |index| Some(pairs[index].1))?)
    }
}

#[inline(always)]
fn list<'h>(rt: &Runtime<'h>, items: &'h mut [Datum<'h>]) -> Option<List<'h>> {
    rt.owned(items).map(List)
}

pub fn repeat<'h, T: Copy>(rt: &Runtime<'h>, items: &[T], times: i64) -> Option<&'h mut [T]> {
    let mut again = items.iter().cycle();
    rt.slice_with(items.len().checked_mul(times.max(0) as usize)?, |_| again.next().copied())
}

pub fn slice<'h, T: Copy>(
    rt: &Runtime<'h>,
    items: &[T],
    bounds: [Bound; 3],
) -> Option<&'h mut [T]> {
    let (count, place) = stride(bounds, items.len())?;
    rt.slice_with(count, |number| items.get(place(number)).copied())
}

fn pop<'h>(rt: &Runtime<'h>, List(own): List<'h>, index: i64) -> Option<Datum<'h>> {
    let items = own.items();
    let index = place(index, items.len())?;
    let item = items[index];
    match &items[index + 1..] {
        [] => rt.truncate(own, index)?,
        _ if index == 0 => rt.remove_first(own)?,
        later => rt.splice(own, &[&items[..index], later])?,
    }
    Some(item)
}

fn find<'h>(items: &[Datum<'h>], wanted: Datum<'h>) -> Option<Option<i64>> {
    for (index, &item) in (0..).zip(items) {
        if equal_items(item, wanted)? {
            return Some(Some(index));
        }
    }
    Some(None)
}

fn count<'h>(items: &[Datum<'h>], wanted: Datum<'h>) -> Option<i64> {
    items.iter().map(|&item| equal_items(item, wanted).map(i64::from)).sum()
}

/// A stable sort. If each key can be compared with the next, any sort would give this order.
fn sort<'h, T>(items: &mut [T], key: impl Fn(&T) -> Datum<'h>, reverse: bool) -> Option<()> {
    let whole =
        |item: &T| if let View::Int(number) = key(item).view() { Some(number) } else { None };
    if items.iter().all(|item| whole(item).is_some()) {
        let flip = -i64::from(reverse);
        items.sort_by_key(|item| whole(item).unwrap_or(0) ^ flip);
        return Some(());
    }
    let order = |a: &T, b: &T| sort_order(key(a), key(b), 0);
    items.sort_by(|a, b| if reverse { order(b, a) } else { order(a, b) });
    items.array_windows().try_for_each(|[a, b]| compare(key(a), key(b))?.map(drop))
}
