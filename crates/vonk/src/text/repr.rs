//! The three words of a [`Text`](super::Text).
//!
//! Words of random length make branches that cannot be predicted, and those are most of what a
//! word count costs. So short text is padded with zeros, and is cut, compared and hashed as whole
//! words of memory. String crates do not offer that.
#![allow(unsafe_code)]

use std::num::NonZeroU64;
use std::ops::Range;

use super::block::{self, PADDING};

/// The longest text that is stored inline. Such text is never stored any other way.
const INLINE: usize = 23;
/// In the last byte of inline text, beside its length.
const INLINE_MARK: u64 = 1 << 63;

const _: () =
    assert!(cfg!(target_endian = "little") && size_of::<usize>() == 8 && PADDING > INLINE);

/// Inline, its bytes are the text, zeros, and the marked length. Otherwise it is a piece of a
/// [`block`]: the text's address, its length, and its distance from the start of the block.
#[repr(C)]
pub(super) struct Repr(*const u8, u64, NonZeroU64);

// SAFETY: text is never changed, and a block counts its owners atomically.
unsafe impl Send for Repr {}
// SAFETY: as above.
unsafe impl Sync for Repr {}

/// For each length, the bits of the three words that hold text.
const MASKS: [[u64; 3]; INLINE + 1] = {
    let mut masks = [[0; 3]; INLINE + 1];
    let mut at = 0;
    while at < INLINE {
        masks[at + 1] = masks[at];
        masks[at + 1][at / 8] |= 0xff << (8 * (at % 8));
        at += 1;
    }
    masks
};

#[inline(always)]
fn word_at<const N: usize>(bytes: &[u8], at: usize) -> u64 {
    let mut word = [0; 8];
    word[..N].copy_from_slice(&bytes[at..at + N]);
    u64::from_le_bytes(word)
}

impl Repr {
    #[inline(always)]
    pub fn new(text: &str) -> Self {
        let bytes = text.as_bytes();
        let length = text.len();
        // The bytes from `from` on, which are fewer than eight, out of the last word of the text.
        let tail = |from: usize| word_at::<8>(bytes, length - 8) >> 8 >> (8 * (7 + from - length));
        let words = match length {
            0 => [0; 3],
            1..4 => [
                [0, length / 2, length - 1]
                    .iter()
                    .fold(0, |w, &at| w | word_at::<1>(bytes, at) << (8 * at)),
                0,
                0,
            ],
            4..8 => [
                word_at::<4>(bytes, 0) | word_at::<4>(bytes, length - 4) << (8 * (length - 4)),
                0,
                0,
            ],
            8..16 => [word_at::<8>(bytes, 0), tail(8), 0],
            16..=INLINE => [word_at::<8>(bytes, 0), word_at::<8>(bytes, 8), tail(16)],
            _ => return Self(block::allocate(bytes), length as u64, block::HEADER),
        };
        Self::inline(words, length)
    }

    /// `words` must hold `length` bytes of UTF-8, and then zeros.
    #[inline(always)]
    fn inline([first, second, third]: [u64; 3], length: usize) -> Self {
        let third =
            const { NonZeroU64::new(INLINE_MARK).unwrap() } | (third | (length as u64) << 56);
        Self(std::ptr::without_provenance(first as usize), second, third)
    }

    #[inline(always)]
    pub fn is_inline(&self) -> bool {
        self.2.get() & INLINE_MARK != 0
    }

    /// Equal words mean equal text. For inline text the reverse holds too.
    #[inline(always)]
    pub fn words(&self) -> [u64; 3] {
        [self.0.addr() as u64, self.1, self.2.get()]
    }

    #[inline(always)]
    pub fn as_str(&self) -> &str {
        let (start, length) = match self.is_inline() {
            true => (std::ptr::from_ref(self).cast(), (self.2.get() ^ INLINE_MARK) >> 56),
            false => (self.0, self.1),
        };
        // SAFETY: those bytes were copied from a `str`, or cut from one between characters, and
        // they live as long as `self`.
        unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(start, length as usize)) }
    }

    /// For text that is not inline, the bytes from `at` on, and whatever follows the text.
    #[inline(always)]
    pub fn window(&self, at: usize) -> Option<&[u8; PADDING]> {
        // SAFETY: the text of a block is followed by that many initialised bytes.
        (!self.is_inline() && at as u64 <= self.1).then(|| unsafe { &*self.0.add(at).cast() })
    }

    #[inline(always)]
    pub fn slice(&self, range: Range<usize>) -> Self {
        let piece = &self.as_str()[range.clone()];
        match (self.window(range.start), MASKS.get(piece.len())) {
            (Some(window), Some(masks)) => {
                let word = |at: usize| word_at::<8>(window, 8 * at) & masks[at];
                Self::inline([word(0), word(1), word(2)], piece.len())
            }
            _ => self.share_or_copy(piece, range.start),
        }
    }

    /// A piece shares the block only if it is most of it, so it never keeps much more than itself.
    fn share_or_copy(&self, piece: &str, start: usize) -> Self {
        if piece.len() <= INLINE || 2 * piece.len() < self.heap_bytes() {
            return Self::new(piece);
        }
        // SAFETY: the piece is too long for `self` to be inline, so `self` owns a share of a block.
        unsafe { block::share(self.block()) };
        Self(self.0.wrapping_add(start), piece.len() as u64, self.2.saturating_add(start as u64))
    }

    fn block(&self) -> *const u8 {
        self.0.wrapping_sub(self.2.get() as usize)
    }

    /// The size of the block that it keeps alive.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        // SAFETY: text that is not inline owns a share of a block.
        if self.is_inline() { 0 } else { unsafe { block::size(self.block()) } }
    }
}

impl Clone for Repr {
    #[inline(always)]
    fn clone(&self) -> Self {
        if !self.is_inline() {
            // SAFETY: text that is not inline owns a share of a block.
            unsafe { block::share(self.block()) };
        }
        Self(self.0, self.1, self.2)
    }
}

impl Drop for Repr {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.is_inline() {
            // SAFETY: text that is not inline owns a share of a block, and gives it up once.
            unsafe { block::release(self.block()) };
        }
    }
}
