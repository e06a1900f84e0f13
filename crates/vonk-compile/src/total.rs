//! A combiner's total, which its function changes in place.

#![allow(unsafe_code)]

use std::sync::Arc;

use crate::bail::Bail;
use crate::captures::Captures;
use crate::kernel::Kernel;
use crate::runtime::{Arena, Context, Datum, Runtime, View};

/// A total is copied to a new arena once that has grown so many times over, and by its slack.
/// The copy's buffers are full, and doubling them makes it three times its size at once.
const GROWTH: usize = 4;
const LEAST_SLACK: usize = 384;
const MOST_SLACK: usize = 8 << 10;

/// A value in an arena of its own. A container may occur in it twice.
pub struct Total {
    value: Datum<'static>,
    arena: Arena,
    /// The bytes that the arena used after the latest copy.
    live: usize,
    /// The garbage that it may have beyond its size. This grows for a total that is often changed.
    slack: usize,
    /// The value may point into these.
    captures: Vec<Arc<Captures>>,
}

// SAFETY: a total owns all that it points to, or shares what never changes.
unsafe impl Send for Total {}
// SAFETY: `&Total` only reads. Changing a container takes a `Runtime`, which only `&mut Total` lends.
unsafe impl Sync for Total {}

/// Puts a value in a total's arena, with containers that are all [`crate::Access::Owned`].
pub trait Operand: for<'h> FnOnce(Runtime<'h>) -> Option<Datum<'h>> {}
impl<F: for<'h> FnOnce(Runtime<'h>) -> Option<Datum<'h>>> Operand for F {}

/// # Safety
/// The result must be used only while what `value` points to is kept.
unsafe fn unbind<'t>(value: Datum<'_>) -> Datum<'t> {
    // SAFETY: only the lifetime changes.
    unsafe { std::mem::transmute(value) }
}

fn is_immutable(value: Datum<'_>, depth: u32) -> bool {
    match value.view() {
        View::Tuple(items) => depth < 4 && items.iter().all(|&item| is_immutable(item, depth + 1)),
        _ => value.is_scalar(),
    }
}

impl Total {
    /// The total that `make` gives. The context must be one that keeps totals.
    pub fn new(context: &Context, make: impl Operand) -> Option<Self> {
        Self::sized(context, LEAST_SLACK, 0, make)
    }

    fn sized(context: &Context, slack: usize, room: usize, make: impl Operand) -> Option<Self> {
        let arena = Arena::with_capacity(slack);
        let rt = Runtime::new(context, &arena);
        // A copy shares no text and no tuple, so it could be far larger than its original.
        rt.allow(room);
        // SAFETY: the arena is kept beside the value, and its chunks never move.
        let value = unsafe { unbind(make(rt)?) };
        Some(Self { value, live: arena.used(), arena, slack, captures: Vec::new() })
    }

    /// The total as it is now.
    pub fn value(&self) -> Datum<'_> {
        // SAFETY: the value is borrowed for no longer than its arena.
        unsafe { unbind(self.value) }
    }

    /// Whether the value is flat enough to be sure that no container occurs in it twice.
    pub fn is_tree(&self) -> bool {
        let value = [self.value()];
        value[0]
            .container()
            .map_or(&value[..], |own| own.items())
            .iter()
            .all(|&item| is_immutable(item, 0))
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.arena.reserved()
    }

    /// Replaces the value with what `kernel` gives for it and `operand`.
    /// After a bail, it is as before.
    pub fn update(
        &mut self,
        context: &Context,
        kernel: &Kernel,
        operand: impl Operand,
    ) -> Result<(), Bail> {
        if !kernel.captures.is_empty()
            && !self.captures.iter().any(|own| Arc::ptr_eq(own, &kernel.captures))
        {
            self.captures.push(kernel.captures.clone());
        }
        let rt = Runtime::new(context, &self.arena);
        let operand = operand(rt)
            .ok_or_else(|| Bail::for_row("gets a value that only CPython can combine"))?;
        let result = kernel.call_unbound(&rt, [self.value(), operand])?;
        if rt.admit(result).is_none() {
            rt.undo();
            return Err(Bail::for_row("keeps something that it has captured"));
        }
        // SAFETY: the result lies in the arena, in the captures that are kept, or in lasting text.
        self.value = unsafe { unbind(result) };
        if self.arena.used() > GROWTH * self.live + self.slack {
            self.compact(context);
        }
        Ok(())
    }

    fn compact(&mut self, context: &Context) {
        let slack = MOST_SLACK.min(self.slack + self.slack / 2);
        match Self::sized(context, slack, self.arena.used(), |rt| rt.copy(self.value())) {
            Some(copy) => *self = copy,
            None => self.live = self.arena.used(),
        }
    }
}
