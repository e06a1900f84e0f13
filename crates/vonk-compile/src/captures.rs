//! A task's copy of what a function has captured.

#![allow(unsafe_code)]

use std::ops::Range;

use crate::runtime::{Arena, Context, Datum, LONG_TEXT, Runtime, View};

/// The values that a function has captured, in one task.
pub struct Captures {
    pub(crate) values: &'static [Datum<'static>],
    _arena: Box<Arena>,
}

// SAFETY: nothing changes once it is made, as its containers are all `Access::Captured`.
unsafe impl Send for Captures {}
// SAFETY: as above.
unsafe impl Sync for Captures {}

impl Captures {
    /// The values that `make` puts in the arena.
    /// Their containers must be [`crate::Access::Captured`].
    pub fn new(
        context: &Context,
        make: impl for<'h> FnOnce(Runtime<'h>) -> Option<&'h [Datum<'h>]>,
    ) -> Option<Self> {
        let arena = Box::<Arena>::default();
        let values = make(Runtime::new(context, &arena))?;
        let mut long_texts = Vec::new();
        values.iter().for_each(|&value| find_long_texts(value, &mut long_texts));
        long_texts.sort_by_key(|(span, _)| span.start);
        context.long_texts.replace(long_texts);
        // SAFETY: the values lie in the arena, which is kept, and they are lent for no longer.
        let values = unsafe { std::mem::transmute::<&[Datum<'_>], &[Datum<'static>]>(values) };
        Some(Self { values, _arena: arena })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }
}

fn find_long_texts(value: Datum<'_>, found: &mut Vec<(Range<usize>, bool)>) {
    let text = match value.view() {
        View::Str(text) => text.as_bytes(),
        View::Bytes(bytes) => bytes,
        _ => {
            let items =
                value.items().or_else(|| Some(value.container()?.items())).unwrap_or_default();
            return items.iter().for_each(|&item| find_long_texts(item, found));
        }
    };
    if text.len() > LONG_TEXT {
        let start = text.as_ptr().addr();
        found.push((start..start + text.len(), text.is_ascii()));
    }
}
