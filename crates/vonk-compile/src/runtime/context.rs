//! What the calls of one function have in common.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Datum;
use crate::host::Host;

/// A poll comes every few thousand rounds of a loop. A call that works ahead pauses after so many.
const POLLS_AHEAD: u32 = 256;
/// A call that drains an iterator bails after so many, as CPython might have stopped at an item.
const POLLS_IN_DRAIN: u32 = 4096;
/// A captured text of more bytes than this is neither scanned nor copied in each call.
pub const LONG_TEXT: usize = 256;

/// What the calls of one function have in common.
pub struct Context {
    /// The value whose type the code did not expect. Compiled code writes it.
    pub(super) unexpected: Cell<Datum<'static>>,
    /// Tells what this call has made from all that is older.
    pub(super) stamp: Cell<u64>,
    /// The arena may grow until it uses this many bytes.
    pub(super) limit: Cell<usize>,
    /// Words that the call has changed, and what they held.
    pub(super) undo: RefCell<Vec<(*mut usize, usize)>>,
    /// Whether the arena is a combiner's total, which outlasts the call.
    pub(super) keeps_total: bool,
    /// Whether earlier results still wait to be used, so that this call may never be needed.
    pub is_ahead: Cell<bool>,
    /// Whether something may change the containers that the function gives.
    pub is_exposed: Cell<bool>,
    /// The stamp of the latest call that has polled, and its polls.
    polls: Cell<(u64, u32)>,
    /// The stamp of the latest call that has drained an iterator.
    draining: Cell<u64>,
    /// The addresses of the long texts that are captured, in order, and whether each is ASCII.
    pub(crate) long_texts: RefCell<Vec<(Range<usize>, bool)>>,
    pub(crate) host: Rc<dyn Host>,
    is_cancelled: Box<dyn Fn() -> bool>,
    /// Where text is put together, before it is copied to the arena.
    pub(super) text: Cell<String>,
}

impl Context {
    pub(crate) const UNEXPECTED: i32 = std::mem::offset_of!(Self, unexpected) as i32;

    /// A context whose loops end when `is_cancelled` says so.
    pub fn new(host: Rc<dyn Host>, keeps_total: bool, is_cancelled: Box<dyn Fn() -> bool>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self {
            unexpected: Cell::new(Datum::NONE),
            stamp: Cell::new(NEXT.fetch_add(1, Relaxed) << 38),
            limit: Cell::new(usize::MAX),
            undo: RefCell::default(),
            keeps_total,
            is_ahead: Cell::new(false),
            is_exposed: Cell::new(false),
            polls: Cell::default(),
            draining: Cell::new(0),
            long_texts: RefCell::default(),
            host,
            is_cancelled,
            text: Cell::default(),
        }
    }

    /// Whether its calls are a combiner's.
    pub fn keeps_total(&self) -> bool {
        self.keeps_total
    }

    fn polls(&self) -> u32 {
        let (stamp, polls) = self.polls.get();
        if stamp == self.stamp.get() { polls } else { 0 }
    }

    /// Whether the latest call has bailed only as it was long, and ahead. It may be made again later.
    pub fn has_paused(&self) -> bool {
        self.is_ahead.get() && self.polls() > POLLS_AHEAD
    }

    /// Whether a loop may go on.
    pub(crate) fn poll(&self) -> bool {
        self.polls.set((self.stamp.get(), self.polls().saturating_add(1)));
        let is_drained_out =
            self.draining.get() == self.stamp.get() && self.polls() > POLLS_IN_DRAIN;
        !(self.has_paused() || is_drained_out || (self.is_cancelled)())
    }

    pub(crate) fn begin_drain(&self) {
        self.polls.take();
        self.draining.set(self.stamp.get());
    }

    /// If `text` is long and lies in a captured text: the length of that, and whether it is ASCII.
    #[inline(always)]
    pub(crate) fn captured_text(&self, text: &[u8]) -> Option<(usize, bool)> {
        let address = (text.len() > LONG_TEXT).then_some(text.as_ptr().addr())?;
        let texts = self.long_texts.borrow();
        let (span, is_ascii) = texts.get(texts.partition_point(|(span, _)| span.end <= address))?;
        span.contains(&address).then(|| (span.len(), *is_ascii))
    }
}
