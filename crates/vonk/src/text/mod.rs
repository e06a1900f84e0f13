//! The string type of lines and words.

mod split;

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smol_str::SmolStr;

pub use split::{Separator, Split};

use crate::codec;

/// An immutable string that is cheap to clone and to split.
///
/// It derefs to `str`. Up to 23 bytes are stored inline. Longer text is shared by its clones, and
/// a piece of it is a copy, so keeping a word never keeps the line that it came from.
///
/// Unlike `str`'s, its `split` and kin own their text, so a closure can return them:
///
/// ```
/// let words = |line: vonk::Text| line.split(",");
/// assert_eq!(words("to,be".into()).collect::<Vec<_>>(), ["to", "be"]);
/// ```
///
/// To get borrowed pieces, go through [`as_str`](Self::as_str).
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Text(SmolStr);

impl Text {
    /// The text as a plain `str`.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The bytes in `range`. Panics where indexing a `str` would.
    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Self {
        self.as_str()[range].into()
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl From<&str> for Text {
    #[inline]
    fn from(text: &str) -> Self {
        Self(SmolStr::new(text))
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Text> for String {
    fn from(text: Text) -> Self {
        text.as_str().into()
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl Hash for Text {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl Ord for Text {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other)
    }
}

impl PartialOrd for Text {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

macro_rules! equal_to {
    ($($other:ty),*) => {$(
        impl PartialEq<$other> for Text {
            fn eq(&self, other: &$other) -> bool {
                self[..] == other[..]
            }
        }

        impl PartialEq<Text> for $other {
            fn eq(&self, other: &Text) -> bool {
                other == self
            }
        }
    )*};
}

equal_to!(str, &str, String);

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl Serialize for Text {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if codec::is_sizer::<S>() {
            const COUNTS_AND_HEADER: usize = 32;
            let heap = if self.0.is_heap_allocated() { self.len() + COUNTS_AND_HEADER } else { 0 };
            return codec::report_footprint(serializer, size_of::<Self>() + heap);
        }
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            #[inline]
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Text, E> {
                Ok(text.into())
            }
        }

        deserializer.deserialize_str(Visitor)
    }
}
