//! The heap blocks of long text: a header, the bytes, and padding.
//!
//! Lines are made and dropped a thousand at a time, which is more than the system allocator keeps
//! at hand. A library cannot choose another, so each thread keeps its small free blocks itself.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::num::NonZeroU64;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering, fence};

/// The initialised bytes after the text, so that whole words can be read from anywhere in it.
pub(super) const PADDING: usize = 24;
/// The distance from the start of a block to its text.
pub(super) const HEADER: NonZeroU64 = NonZeroU64::new(size_of::<Header>() as u64).unwrap();

/// Sizes are multiples of this, and the smallest `CLASSES` of them are kept for reuse.
const STEP: usize = 16;
const CLASSES: usize = 64;
const MOST_KEPT_BYTES: usize = 1 << 20;

#[repr(C)]
struct Header {
    owners: AtomicUsize,
    size: usize,
}

/// For each size, a list of free blocks, each of which begins with the address of the next.
struct FreeBlocks {
    first: [Cell<*mut u8>; CLASSES],
    bytes: Cell<usize>,
}

thread_local! {
    static FREE: FreeBlocks =
        const { FreeBlocks { first: [const { Cell::new(null_mut()) }; CLASSES], bytes: Cell::new(0) } };
}

fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, align_of::<Header>()).expect("text is far smaller than memory")
}

impl FreeBlocks {
    #[inline]
    fn take(&self, size: usize) -> Option<*mut u8> {
        let first = self.first.get(size / STEP).filter(|first| !first.get().is_null())?;
        self.bytes.set(self.bytes.get() - size);
        // SAFETY: `keep` wrote the next address at the start of this block.
        Some(first.replace(unsafe { first.get().cast::<*mut u8>().read() }))
    }

    /// # Safety
    /// `block` must have `size` bytes, and no owner.
    #[inline]
    unsafe fn keep(&self, block: *mut u8, size: usize) -> bool {
        let first = self.first.get(size / STEP).filter(|_| self.bytes.get() < MOST_KEPT_BYTES);
        let Some(first) = first else { return false };
        self.bytes.set(self.bytes.get() + size);
        // SAFETY: the block is free, and aligned for its header.
        unsafe { block.cast::<*mut u8>().write(first.replace(block)) };
        true
    }
}

impl Drop for FreeBlocks {
    fn drop(&mut self) {
        for size in (0..CLASSES).map(|class| class * STEP) {
            while let Some(block) = self.take(size) {
                // SAFETY: it was allocated with this layout, and has no owner.
                unsafe { alloc::dealloc(block, layout(size)) };
            }
        }
    }
}

/// Copies `text` into a block with one owner, and gives the address of the copy.
#[inline]
pub(super) fn allocate(text: &[u8]) -> *const u8 {
    let size = (size_of::<Header>() + text.len() + PADDING).next_multiple_of(STEP);
    let reused = FREE.try_with(|free| free.take(size)).ok().flatten();
    // SAFETY: the size is not zero, and the block has room for the header, the text and the padding.
    unsafe {
        let block = reused.unwrap_or_else(|| alloc::alloc(layout(size)));
        if block.is_null() {
            alloc::handle_alloc_error(layout(size));
        }
        block.cast::<Header>().write(Header { owners: AtomicUsize::new(1), size });
        let copy = block.add(size_of::<Header>());
        copy.copy_from_nonoverlapping(text.as_ptr(), text.len());
        copy.add(text.len()).write_bytes(0, PADDING);
        copy
    }
}

/// # Safety
/// The caller must own a share of `block`.
#[inline]
pub(super) unsafe fn size(block: *const u8) -> usize {
    // SAFETY: a block with an owner is alive.
    unsafe { (*block.cast::<Header>()).size }
}

/// Adds an owner. A 64-bit count cannot overflow.
///
/// # Safety
/// The caller must own a share of `block`.
#[inline]
pub(super) unsafe fn share(block: *const u8) {
    // SAFETY: a block with an owner is alive.
    unsafe { (*block.cast::<Header>()).owners.fetch_add(1, Ordering::Relaxed) };
}

/// # Safety
/// The caller must own a share of `block`, and not use it again.
#[inline(never)]
pub(super) unsafe fn release(block: *const u8) {
    // SAFETY: a block with an owner is alive. It is freed by its last owner, with the orderings
    // that `Arc` has; an only owner cannot race with anyone, and skips the costly subtraction.
    unsafe {
        let owners = &(*block.cast::<Header>()).owners;
        let size = size(block);
        if owners.load(Ordering::Relaxed) == 1 || owners.fetch_sub(1, Ordering::Release) == 1 {
            fence(Ordering::Acquire);
            if FREE.try_with(|free| free.keep(block.cast_mut(), size)) != Ok(true) {
                alloc::dealloc(block.cast_mut(), layout(size));
            }
        }
    }
}
