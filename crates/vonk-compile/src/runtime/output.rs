//! Checks on what outlasts a call. CPython could tell a copy from the object that it stands for.

use super::{Access, Container, DEEPEST, Datum, Runtime, View};

/// Values may share their parts, so the copy of a small result could be huge.
const MOST_BYTES: usize = 64 << 20;
/// A total's tuples are walked in each call, so they must be short.
const MOST_IN_TUPLES: usize = 1024;
/// Beside a stamp, this marks a container that a generator has yielded.
const SEALED: u64 = 1 << 63;

impl<'h> Runtime<'h> {
    /// Accepts the result of the latest call if it is a tree, and holds nothing that was captured.
    /// Nor may it hold a NaN, which Python's containers find by its identity.
    #[inline(always)]
    pub fn give(&self, result: Datum<'h>) -> Option<()> {
        match result.view() {
            _ if result.is_light() => Some(()),
            View::Tuple([first, second]) if first.is_light() && second.is_light() => Some(()),
            _ => self.give_at(result, self.context.stamp.get(), 0, &mut { MOST_BYTES }),
        }
    }

    /// Like [`Self::give`], for results that are rows of their own.
    #[inline(always)]
    pub fn give_each(&self, results: &[Datum<'h>]) -> Option<()> {
        for &result in results {
            self.give(result)?;
        }
        Some(())
    }

    /// Like [`Self::give`], for an item whose generator runs on. No part of it may change any more.
    #[inline(always)]
    pub(crate) fn seal(&self, item: Datum<'h>) -> Option<()> {
        if item.is_scalar() {
            Some(())
        } else {
            self.give_at(item, self.context.stamp.get() | SEALED, 0, &mut { MOST_BYTES })
        }
    }

    #[inline(always)]
    pub(crate) fn may_change(&self, container: &Container<'h>) -> Option<()> {
        let is_sealed = container.given.get() == self.context.stamp.get() | SEALED;
        (container.access == Access::Owned && !is_sealed).then_some(())
    }

    fn give_at(&self, value: Datum<'h>, mark: u64, depth: u32, left: &mut usize) -> Option<()> {
        let items = match value.view() {
            _ if depth > DEEPEST => return None,
            View::Str(text) => return self.give_text(text.as_bytes(), left),
            View::Bytes(bytes) => return self.give_text(bytes, left),
            View::Tuple(items) => items,
            View::Set(set) if !set.is_ordered() => return None,
            View::Group(group) if group.access == Access::Fixed => return Some(()),
            // On CPython, the generator could see what a later step does to its item.
            _ if mark & SEALED != 0 && self.context.is_exposed.get() => return None,
            _ => {
                let own = value.container()?;
                let is_first = own.access != Access::Captured && own.given.replace(mark) != mark;
                is_first.then(|| own.items())?
            }
        };
        *left = left.checked_sub(size_of_val(items))?;
        let mut inner = items.iter().filter(|item| !item.is_light());
        inner.try_for_each(|&item| self.give_at(item, mark, depth + 1, left))
    }

    /// CPython would pass on a long captured text for nothing, where each row here gets a copy.
    fn give_text(&self, text: &[u8], left: &mut usize) -> Option<()> {
        *left = left.checked_sub(text.len())?;
        self.context.captured_text(text).is_none_or(|(whole, _)| whole > text.len()).then_some(())
    }

    /// Accepts a value into a combiner's total.
    /// The containers in it were checked as they were filled.
    #[inline(always)]
    pub fn admit(&self, value: Datum<'h>) -> Option<()> {
        if !self.context.keeps_total || value.is_light() {
            return Some(());
        }
        self.admit_at(value, 0, &mut { MOST_IN_TUPLES })
    }

    #[inline(always)]
    pub(super) fn admit_all(&self, values: &[Datum<'h>]) -> Option<()> {
        if !self.context.keeps_total {
            return Some(());
        }
        values.iter().try_for_each(|&value| self.admit(value))
    }

    fn admit_at(&self, value: Datum<'h>, depth: u32, left: &mut usize) -> Option<()> {
        match value.view() {
            View::Str(text) => self.give_text(text.as_bytes(), &mut { usize::MAX }),
            View::Bytes(bytes) => self.give_text(bytes, &mut { usize::MAX }),
            View::Tuple(items) => {
                *left = left.checked_sub(items.len()).filter(|_| depth < DEEPEST)?;
                items.iter().try_for_each(|&item| self.admit_at(item, depth + 1, left))
            }
            _ => value.container().is_none_or(|own| own.access == Access::Owned).then_some(()),
        }
    }
}
