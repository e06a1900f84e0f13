//! A call is a transaction: it allocates within a budget, and its changes can be undone.

#![allow(unsafe_code)]

use std::alloc::Layout;
use std::cell::Cell;

use bumpalo::Bump;

use super::{Context, Datum};

/// A call that needs more memory than this is left to CPython, which frees as it goes.
const CALL_BYTES: usize = 32 << 20;

/// Memory for values. It is freed all at once.
#[derive(Default)]
pub struct Arena {
    bump: Bump,
    used: Cell<usize>,
    /// The bounds of a run from which compiled code takes its tuples, without a call.
    run: Cell<[usize; 2]>,
}

impl Arena {
    pub(crate) const RUN: i32 = std::mem::offset_of!(Self, run) as i32;

    pub(crate) fn with_capacity(bytes: usize) -> Self {
        Self { bump: Bump::with_capacity(bytes), ..Self::default() }
    }

    /// The bytes that values take.
    #[inline(always)]
    pub fn used(&self) -> usize {
        self.used.get()
    }

    pub(crate) fn reserved(&self) -> usize {
        self.bump.allocated_bytes_including_metadata()
    }

    /// Frees every value.
    pub fn reset(&mut self) {
        self.bump.reset();
        self.used.set(0);
        self.run.take();
    }
}

/// An arena, and the context of the calls that allocate in it. `None` from any method is a bail.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Runtime<'h> {
    pub(crate) context: &'h Context,
    arena: &'h Arena,
}

impl<'h> Runtime<'h> {
    pub(crate) const ARENA: i32 = std::mem::offset_of!(Self, arena) as i32;

    /// Until a call begins, values may be made without limit.
    #[inline(always)]
    pub fn new(context: &'h Context, arena: &'h Arena) -> Self {
        context.limit.set(usize::MAX);
        context.undo.borrow_mut().clear();
        Self { context, arena }
    }

    /// For [`crate::Kernel::as_pure`] alone, which makes and changes nothing.
    #[inline(always)]
    pub fn pure(context: &'h Context, arena: &'h Arena) -> Self {
        Self { context, arena }
    }

    #[inline(always)]
    pub(crate) fn begin(&self) {
        let context = self.context;
        let used = self.arena.used();
        context.stamp.set(context.stamp.get() + 1);
        // A large total must be able to double its buffers.
        context.limit.set(3 * used + CALL_BYTES);
        context.undo.borrow_mut().clear();
    }

    /// Lets values take at most so many more bytes, outside any call.
    pub(crate) fn allow(&self, bytes: usize) {
        self.context.limit.set(self.arena.used() + bytes + CALL_BYTES);
    }

    /// Whether the latest call has changed anything that it did not make.
    #[inline(always)]
    pub fn has_changed(&self) -> bool {
        !self.context.undo.borrow().is_empty()
    }

    /// Takes back the changes of the latest call.
    pub fn undo(&self) {
        for (place, word) in self.context.undo.borrow_mut().drain(..).rev() {
            // SAFETY: the place was noted since this runtime was made, so it is still borrowed.
            unsafe { place.write(word) };
        }
    }

    /// Notes what `place` holds, before the call changes it.
    ///
    /// # Safety
    /// `place` must be initialised whole words, which may be written to for `'h`.
    #[inline]
    pub(super) unsafe fn note<T>(&self, place: *mut T) -> Option<()> {
        let mut undo = self.context.undo.borrow_mut();
        for index in 0..size_of::<T>() / size_of::<usize>() {
            // SAFETY: the word lies within the place.
            undo.push(unsafe {
                (place.cast::<usize>().add(index), *place.cast::<usize>().add(index))
            });
        }
        (size_of_val(&**undo) <= self.context.limit.get()).then_some(())
    }

    /// The value that made compiled code leave to learn a type.
    ///
    /// # Safety
    /// The latest call must have left for that reason.
    pub(crate) unsafe fn unexpected(&self) -> Datum<'h> {
        // SAFETY: that call has stored one of its own values.
        unsafe { std::mem::transmute(self.context.unexpected.get()) }
    }

    /// Whether the call may allocate `bytes` more.
    #[inline(always)]
    pub(crate) fn affords(&self, bytes: usize) -> Option<()> {
        (bytes <= self.context.limit.get().saturating_sub(self.arena.used())).then_some(())
    }

    /// Counts work that CPython need not do against the budget, so that it cannot add up unseen.
    #[inline(always)]
    pub(crate) fn spend(&self, bytes: usize) -> Option<()> {
        self.context.limit.set(self.context.limit.get().checked_sub(bytes)?);
        Some(())
    }

    /// Room for `count` values of `T`, uninitialised.
    #[inline(always)]
    pub(crate) fn room<T>(&self, count: usize) -> Option<*mut T> {
        let layout = Layout::array::<T>(count).ok()?;
        self.affords(layout.size())?;
        self.arena.used.set(self.arena.used() + layout.size());
        Some(self.arena.bump.try_alloc_layout(layout).ok()?.as_ptr().cast())
    }

    /// The address of room for a tuple. Later ones come from the run behind it, except in a total.
    pub(crate) fn start_run(&self, count: usize) -> Option<usize> {
        let spare = if self.context.keeps_total { 0 } else { 128 };
        let start = self.room::<Datum<'h>>(count + spare)?;
        self.arena.run.set([count, count + spare].map(|items| start.wrapping_add(items).addr()));
        Some(start.expose_provenance())
    }

    /// `count` values, each as `item` gives it.
    #[inline(always)]
    pub fn slice_with<T: Copy>(
        &self,
        count: usize,
        mut item: impl FnMut(usize) -> Option<T>,
    ) -> Option<&'h mut [T]> {
        let start = self.room::<T>(count)?;
        for index in 0..count {
            let item = item(index)?;
            // SAFETY: there is room for `count` items.
            unsafe { start.add(index).write(item) };
        }
        // SAFETY: every item is written, and the arena is borrowed for `'h`.
        Some(unsafe { std::slice::from_raw_parts_mut(start, count) })
    }

    /// The items of `parts`, one after another.
    #[inline(always)]
    pub fn concat<T: Copy>(&self, parts: &[&[T]]) -> Option<&'h mut [T]> {
        let count = parts.iter().map(|part| part.len()).sum();
        let start = self.room::<T>(count)?;
        let mut filled = 0;
        for part in parts {
            // SAFETY: the room is new, and as long as the parts together.
            unsafe { start.add(filled).copy_from_nonoverlapping(part.as_ptr(), part.len()) };
            filled += part.len();
        }
        // SAFETY: every item is written, and the arena is borrowed for `'h`.
        Some(unsafe { std::slice::from_raw_parts_mut(start, count) })
    }

    /// A tuple of two.
    #[inline(always)]
    pub fn pair(&self, first: Datum<'h>, second: Datum<'h>) -> Option<Datum<'h>> {
        Some(Datum::from(
            &*self.slice_with(2, |index| Some(if index == 0 { first } else { second }))?,
        ))
    }

    /// The bytes that the arena uses.
    #[inline(always)]
    pub fn used(&self) -> usize {
        self.arena.used()
    }

    /// A copy of `text` in the arena.
    #[inline(always)]
    pub fn text(&self, text: &str) -> Option<&'h str> {
        self.join_texts(text, "")
    }

    #[inline(always)]
    pub(crate) fn join_texts(&self, first: &str, second: &str) -> Option<&'h str> {
        let bytes = self.concat(&[first.as_bytes(), second.as_bytes()])?;
        // SAFETY: these are the bytes of two strings.
        Some(unsafe { str::from_utf8_unchecked(bytes) })
    }

    /// The text that `write` puts together.
    #[inline(always)]
    pub(crate) fn write(&self, write: impl FnOnce(&mut String) -> Option<()>) -> Option<&'h str> {
        let mut text = self.context.text.take();
        text.clear();
        let written = write(&mut text).and_then(|()| self.text(&text));
        self.context.text.set(text);
        written
    }
}
