//! This library has a heap of its own, so it can choose its allocator.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

const HUGE_PAGE: usize = 2 << 20;

/// mimalloc suits frozen rows, which are many small allocations. Tables and sort buffers get huge
/// pages too, as page faults and address translation are much of their cost. Nothing smaller does,
/// so an idle worker stays small.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[inline(always)]
fn advised(start: *mut u8, bytes: usize) -> *mut u8 {
    if bytes >= 2 * HUGE_PAGE && !start.is_null() {
        advise_huge_pages(start, bytes);
    }
    start
}

#[cold]
fn advise_huge_pages(start: *mut u8, bytes: usize) {
    let before = start.align_offset(HUGE_PAGE);
    let length = (bytes - before) / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    // SAFETY: the pages lie within the allocation, and the advice changes none of their contents.
    let _ = unsafe {
        rustix::mm::madvise(start.add(before).cast(), length, rustix::mm::Advice::LinuxHugepage)
    };
}

// SAFETY: every call is passed on to mimalloc as it is.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is the same.
        advised(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is the same.
        advised(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, start: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise is the same, and a new block does not overlap the old one.
        unsafe {
            if bytes < 2 * HUGE_PAGE || bytes <= layout.size() {
                return MiMalloc.realloc(start, layout, bytes);
            }
            // The advice must come before the copy, which would fill the block with small pages.
            let new = self.alloc(Layout::from_size_align_unchecked(bytes, layout.align()));
            if !new.is_null() {
                new.copy_from_nonoverlapping(start, layout.size());
                self.dealloc(start, layout);
            }
            new
        }
    }

    #[inline]
    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is the same.
        unsafe { MiMalloc.dealloc(start, layout) }
    }
}
