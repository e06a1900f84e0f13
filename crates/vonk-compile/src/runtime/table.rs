//! Dicts and sets: entries in the order of insertion, and an index over them.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

use super::{Access, Container, Datum, Runtime, View, equal_items};

/// Up to so many entries are searched without an index.
const FEW: usize = 8;
/// Tuples may share their parts, so a deeper key could take very long to walk.
const DEEPEST_KEY: u32 = 6;

/// Equal keys hash alike, whatever their types. `None` is for a key that CPython must judge.
fn feed(key: Datum<'_>, hasher: &mut impl Hasher, depth: u32) -> Option<()> {
    match key.view() {
        View::None => hasher.write_u8(0),
        View::Bool(truth) => hasher.write_i64(truth.into()),
        View::Int(number) => hasher.write_i64(number),
        // CPython finds a NaN by its identity.
        View::Float(number) if number.is_nan() => return None,
        View::Float(number) if number as i64 as f64 == number => hasher.write_i64(number as i64),
        View::Float(number) => hasher.write_u64(number.to_bits()),
        View::Str(text) => hasher.write(text.as_bytes()),
        View::Bytes(bytes) => hasher.write(bytes),
        View::Tuple(items) if depth < DEEPEST_KEY => {
            items.iter().try_for_each(|&item| feed(item, hasher, depth + 1))?;
        }
        _ => return None,
    }
    Some(())
}

#[inline(always)]
fn hash(key: Datum<'_>) -> Option<usize> {
    let mut hasher = FixedState::default().build_hasher();
    feed(key, &mut hasher, 0)?;
    Some(hasher.finish() as usize)
}

/// The slots in which a key of this hash may lie, in order.
#[inline(always)]
fn probe(hash: usize, slot_count: usize) -> impl Iterator<Item = usize> {
    (0..slot_count).map(move |step| hash.wrapping_add(step) & (slot_count - 1))
}

impl<'h> Container<'h> {
    /// The number of the entry for `key`, or else the slot that it would take.
    #[inline]
    fn search(&self, key: Datum<'h>) -> Option<Result<usize, usize>> {
        let entries = self.entries();
        let slots = self.slots();
        let hash = hash(key)?;
        if slots.is_empty() {
            for (number, &[own, _]) in entries.iter().enumerate() {
                if equal_items(own, key)? {
                    return Some(Ok(number));
                }
            }
            return Some(Err(0));
        }
        for slot in probe(hash, slots.len()) {
            let Some(number) = slots[slot].checked_sub(1) else { return Some(Err(slot)) };
            if equal_items(entries[number][0], key)? {
                return Some(Ok(number));
            }
        }
        None
    }

    /// The entry's own key that equals `key`, if there is one.
    pub(crate) fn key(&self, key: Datum<'h>) -> Option<Option<Datum<'h>>> {
        Some(self.search(key)?.ok().map(|number| self.entries()[number][0]))
    }

    /// The value for `key`, if there is one.
    #[inline]
    pub(crate) fn get(&self, key: Datum<'h>) -> Option<Option<Datum<'h>>> {
        Some(self.search(key)?.ok().map(|number| self.entries()[number][1]))
    }
}

impl<'h> Runtime<'h> {
    /// A dict or a set of `items`, which are distinct keys and their values in turn.
    pub fn table(&self, items: &'h mut [Datum<'h>], access: Access) -> Option<&'h Container<'h>> {
        let table = self.container(items, access, 0)?;
        self.index(table).map(|()| table)
    }

    pub(super) fn index(&self, table: &'h Container<'h>) -> Option<()> {
        let entries = table.entries();
        let count =
            if entries.len() <= FEW { 0 } else { (entries.len() * 2 + 1).next_power_of_two() };
        let slots = self.slice_with(count, |_| Some(0))?;
        for (&[key, _], number) in entries.iter().zip(1..) {
            if let Some(slot) = probe(hash(key)?, count).find(|&slot| slots[slot] == 0) {
                slots[slot] = number;
            }
        }
        self.set_slots(table, slots)
    }

    /// As in Python, an entry keeps its first key, though a later one is of another type.
    pub(crate) fn insert(
        &self,
        table: &'h Container<'h>,
        key: Datum<'h>,
        value: Datum<'h>,
    ) -> Option<()> {
        let slot = match table.search(key)? {
            Ok(number) => return self.set(table, number * 2 + 1, value),
            Err(slot) => slot,
        };
        self.push(table, key)?;
        self.push(table, value)?;
        let count = table.entries().len();
        match table.slots().len() {
            0 if count <= FEW => Some(()),
            slot_count if count * 2 > slot_count => self.index(table),
            _ => self.set_slot(table, slot, count),
        }
    }

    /// Removes the entry for `key` and gives its value, if there is one.
    /// This takes time for each entry, so a large table is left to CPython.
    pub(crate) fn remove(
        &self,
        table: &'h Container<'h>,
        key: Datum<'h>,
    ) -> Option<Option<Datum<'h>>> {
        let Ok(number) = table.search(key)? else { return Some(None) };
        let items = Some(table.items()).filter(|items| items.len() <= 256)?;
        self.refill(table, self.concat(&[&items[..number * 2], &items[number * 2 + 2..]])?)?;
        self.index(table)?;
        self.lose_order(table)?;
        Some(Some(items[number * 2 + 1]))
    }
}
