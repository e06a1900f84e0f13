//! The hasher of keys. Its seed is fixed, so every process and every run agrees.

use std::hash::{BuildHasher, Hasher};

use foldhash::quality::{FixedState, FoldHasher};

/// A type of its own, so that [`Text`](crate::Text) can tell that no `str` will be looked up with it.
pub struct KeyHasher(FoldHasher<'static>);

impl Default for KeyHasher {
    #[inline(always)]
    fn default() -> Self {
        Self(FixedState::default().build_hasher())
    }
}

macro_rules! forward {
    ($($method:ident $type:ty),*) => {$(
        #[inline(always)]
        fn $method(&mut self, value: $type) {
            self.0.$method(value);
        }
    )*};
}

impl Hasher for KeyHasher {
    forward!(write &[u8], write_u8 u8, write_u16 u16, write_u32 u32, write_u64 u64, write_u128 u128, write_usize usize);

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.0.finish()
    }
}
