//! The string type of lines and words.

mod block;
mod repr;
mod split;

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use split::{Separator, Split};

use self::repr::Repr;
use crate::codec;
use crate::hasher::KeyHasher;

/// An immutable string that is cheap to clone and to split.
///
/// It derefs to `str`. Up to 23 bytes are stored inline. Longer text is shared by its clones, but
/// a small piece of it is a copy, so keeping a word never keeps the line that it came from.
///
/// Unlike `str`'s, its `split` and kin own their text, so a closure can return them:
///
/// ```
/// let words = |line: vonk::Text| line.split(",");
/// assert_eq!(words("to,be".into()).collect::<Vec<_>>(), ["to", "be"]);
/// ```
///
/// To get borrowed pieces, go through [`as_str`](Self::as_str).
#[derive(Clone)]
pub struct Text(Repr);

impl Text {
    /// The text as a plain `str`.
    #[inline]
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// The bytes in `range`. Panics where indexing a `str` would.
    #[inline(always)]
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self(self.0.slice(range))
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
        Self(Repr::new(text))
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

impl Default for Text {
    fn default() -> Self {
        "".into()
    }
}

impl Hash for Text {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        if typeid::of::<H>() == typeid::of::<KeyHasher>() && self.0.is_inline() {
            return self.0.words().into_iter().for_each(|word| state.write_u64(word));
        }
        self.as_str().hash(state);
    }
}

impl PartialEq for Text {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let ([a, b, c], [x, y, z]) = (self.0.words(), other.0.words());
        (a ^ x) | (b ^ y) | (c ^ z) == 0 || (!self.0.is_inline() && self.as_str() == other.as_str())
    }
}

impl Eq for Text {}

impl Ord for Text {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        if !(self.0.is_inline() && other.0.is_inline()) {
            return self.as_str().cmp(other);
        }
        // The length is the last byte, so it decides just when one text is the other plus NULs.
        let in_reading_order = |[a, b, c]: [u64; 3]| [a.to_be(), b.to_be(), c.to_be()];
        let ([a, b, c], [x, y, z]) =
            (in_reading_order(self.0.words()), in_reading_order(other.0.words()));
        if a != x { a.cmp(&x) } else { (b, c).cmp(&(y, z)) }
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
            return codec::report_footprint(serializer, size_of::<Self>() + self.0.heap_bytes());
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
