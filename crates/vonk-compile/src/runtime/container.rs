//! The storage of lists, dicts, sets and groups.

#![allow(unsafe_code)]

use std::cell::Cell;

use super::{Datum, Runtime};

/// What compiled code may do with a container, beyond reading it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Nothing else refers to it, so it may be changed and given out.
    Owned,
    /// It stands for a value of the host's. It may be given out as it is.
    Fixed,
    /// CPython has it too, so a copy must not take its place in any output.
    Captured,
}

/// A growing array of values. Compiled code reads it too.
pub struct Container<'h> {
    start: Cell<*mut Datum<'h>>,
    length: Cell<usize>,
    capacity: Cell<usize>,
    /// Not zero once a dict or a set has lost its order of insertion. Nothing then iterates over it.
    pub(super) is_unordered: Cell<usize>,
    /// The index of a dict that is too large to search. Each slot is zero, or one more than the
    /// number of an entry.
    slots: Cell<*mut usize>,
    slot_count: Cell<usize>,
    /// The stamp of the call that made it.
    born: u64,
    /// The stamp of the latest call that gave it out.
    pub(super) given: Cell<u64>,
    /// For a group or an opaque object, how the host knows it.
    pub origin: usize,
    /// What may be done with it.
    pub access: Access,
}

impl<'h> Container<'h> {
    pub(crate) const START: i32 = std::mem::offset_of!(Self, start) as i32;
    pub(crate) const LENGTH: i32 = std::mem::offset_of!(Self, length) as i32;
    pub(crate) const CAPACITY: i32 = std::mem::offset_of!(Self, capacity) as i32;
    pub(crate) const IS_UNORDERED: i32 = std::mem::offset_of!(Self, is_unordered) as i32;

    /// The items as they are now. They must not be held while one of them is replaced.
    #[inline(always)]
    pub fn items(&self) -> &'h [Datum<'h>] {
        // SAFETY: so many items are written, and a buffer lasts as long as its arena.
        unsafe { std::slice::from_raw_parts(self.start.get(), self.length.get()) }
    }

    /// The keys and values of a dict, or of a set.
    #[inline(always)]
    pub fn entries(&self) -> &'h [[Datum<'h>; 2]] {
        self.items().as_chunks().0
    }

    /// Whether CPython would make the same set by adding the entries in their order.
    pub fn is_ordered(&self) -> bool {
        self.is_unordered.get() == 0
    }

    #[inline(always)]
    pub(super) fn slots(&self) -> &'h [usize] {
        // SAFETY: the slots were made as a slice in the arena.
        unsafe { std::slice::from_raw_parts(self.slots.get(), self.slot_count.get()) }
    }
}

impl<'h> Runtime<'h> {
    /// A container that takes over `items`.
    #[inline(always)]
    pub fn container(
        &self,
        items: &'h mut [Datum<'h>],
        access: Access,
        origin: usize,
    ) -> Option<&'h Container<'h>> {
        if access == Access::Owned {
            self.admit_all(items)?;
        }
        let place = self.room::<Container<'h>>(1)?;
        let container = Container {
            length: Cell::new(items.len()),
            capacity: Cell::new(items.len()),
            start: Cell::new(items.as_mut_ptr()),
            is_unordered: Cell::new(0),
            slots: Cell::new(std::ptr::dangling_mut()),
            slot_count: Cell::new(0),
            born: self.context.stamp.get(),
            given: Cell::new(0),
            origin,
            access,
        };
        // SAFETY: the room is new, and the arena is borrowed for `'h`.
        unsafe {
            place.write(container);
            Some(&*place)
        }
    }

    #[inline(always)]
    pub(crate) fn owned(&self, items: &'h mut [Datum<'h>]) -> Option<&'h Container<'h>> {
        self.container(items, Access::Owned, 0)
    }

    /// Writes to a place of `container`'s, such that the change can be undone.
    ///
    /// # Safety
    /// `place` must be an initialised part of the container, made of whole words.
    #[inline(always)]
    unsafe fn change<T>(&self, container: &Container<'h>, place: *mut T, value: T) -> Option<()> {
        // SAFETY: the container lasts for `'h`.
        unsafe {
            if container.born != self.context.stamp.get() {
                self.note(place)?;
            }
            place.write(value);
        }
        Some(())
    }

    #[inline(always)]
    fn set_field<T>(
        &self,
        container: &'h Container<'h>,
        field: &'h Cell<T>,
        value: T,
    ) -> Option<()> {
        // SAFETY: each field that is given here is one word.
        unsafe { self.change(container, field.as_ptr(), value) }
    }

    #[inline(always)]
    pub(crate) fn push(&self, list: &'h Container<'h>, item: Datum<'h>) -> Option<()> {
        self.may_change(list)?;
        self.admit(item)?;
        let length = list.length.get();
        if length == list.capacity.get() {
            self.grow(list)?;
        }
        // SAFETY: the place is within the capacity. `truncate` has noted what it held, if anything.
        unsafe { list.start.get().add(length).write(item) };
        self.set_field(list, &list.length, length + 1)
    }

    fn grow(&self, list: &'h Container<'h>) -> Option<()> {
        let items = list.items();
        let capacity = (items.len() * 2).max(8);
        let start = self.room::<Datum<'h>>(capacity)?;
        // SAFETY: the room is new, and longer than the items.
        unsafe { start.copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        self.set_field(list, &list.start, start)?;
        self.set_field(list, &list.capacity, capacity)
    }

    #[inline(always)]
    pub(crate) fn set(&self, list: &'h Container<'h>, index: usize, item: Datum<'h>) -> Option<()> {
        self.may_change(list)?;
        self.admit(item)?;
        let place = (index < list.length.get()).then(|| list.start.get().wrapping_add(index))?;
        // SAFETY: the place is one of the items.
        unsafe { self.change(list, place, item) }
    }

    pub(crate) fn truncate(&self, list: &'h Container<'h>, length: usize) -> Option<()> {
        self.may_change(list)?;
        // A later push overwrites these places, so they must be in the undo log.
        (length..list.length.get()).try_for_each(|index| self.set(list, index, Datum::NONE))?;
        self.set_field(list, &list.length, length.min(list.length.get()))
    }

    pub(crate) fn remove_first(&self, list: &'h Container<'h>) -> Option<()> {
        self.may_change(list)?;
        self.set_field(list, &list.length, list.length.get().checked_sub(1)?)?;
        self.set_field(list, &list.capacity, list.capacity.get() - 1)?;
        self.set_field(list, &list.start, list.start.get().wrapping_add(1))
    }

    /// Gives `list` the items of `parts`. CPython would do that in place, so it gets any long total.
    pub(crate) fn splice(&self, list: &'h Container<'h>, parts: &[&[Datum<'h>]]) -> Option<()> {
        let is_cheap = list.length.get() <= 128 || !self.context.keeps_total;
        self.refill(list, is_cheap.then(|| self.concat(parts))??)
    }

    /// Gives `list` other items.
    pub(crate) fn refill(&self, list: &'h Container<'h>, items: &'h mut [Datum<'h>]) -> Option<()> {
        self.may_change(list)?;
        self.admit_all(items)?;
        self.set_field(list, &list.length, items.len())?;
        self.set_field(list, &list.capacity, items.len())?;
        self.set_field(list, &list.start, items.as_mut_ptr())
    }

    pub(super) fn set_slots(&self, dict: &'h Container<'h>, slots: &'h mut [usize]) -> Option<()> {
        self.set_field(dict, &dict.slot_count, slots.len())?;
        self.set_field(dict, &dict.slots, slots.as_mut_ptr())
    }

    pub(super) fn set_slot(
        &self,
        dict: &'h Container<'h>,
        slot: usize,
        entry: usize,
    ) -> Option<()> {
        let place = (slot < dict.slot_count.get()).then(|| dict.slots.get().wrapping_add(slot))?;
        // SAFETY: the place is one of the slots.
        unsafe { self.change(dict, place, entry) }
    }

    /// Marks a dict or a set as one whose order only CPython knows.
    /// A total must always be able to go to CPython, so it holds no such thing.
    pub fn lose_order(&self, table: &'h Container<'h>) -> Option<()> {
        let is_in_total = self.context.keeps_total && table.access == Access::Owned;
        (!is_in_total).then(|| self.set_field(table, &table.is_unordered, 1))?
    }
}
