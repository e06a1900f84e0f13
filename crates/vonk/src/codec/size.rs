//! Estimates the memory that a value takes, by walking it as a serializer.
//!
//! Encoded size is no guide: it can be a twentieth of the heap. For plain numbers and tuples of
//! them, the walk compiles to a constant.

use serde::ser::{self, Serialize, Serializer};

use super::{CodecError, MAX_DEPTH};
use crate::Result;

type SizeResult = Result<(), CodecError>;

/// A `String` or `Vec` itself, and what the allocator adds to its buffer.
const COLLECTION: usize = 24 + 16;
/// The first node or table of a map, which has room for several entries.
const FIRST_NODE: usize = 256;
const WORD: usize = size_of::<usize>();

/// About how many bytes `value` takes, itself and what it owns.
#[inline]
pub fn footprint<T: Serialize>(value: &T) -> usize {
    if !std::mem::needs_drop::<T>() {
        return size_of::<T>();
    }
    let mut sizer = Sizer { bytes: 0, depth: 0 };
    // A value that cannot be walked cannot be encoded either, and gets its error there.
    let _ = value.serialize(&mut sizer);
    sizer.bytes.max(size_of::<T>())
}

/// Whether `S` only measures. A type that knows its size then calls [`report_footprint`].
#[inline]
pub fn is_sizer<S: Serializer>() -> bool {
    typeid::of::<S>() == typeid::of::<&mut Sizer>()
}

/// Tells the serializer for which [`is_sizer`] holds that a value takes `bytes`.
#[inline]
pub fn report_footprint<S: Serializer>(sizer: S, bytes: usize) -> Result<S::Ok, S::Error> {
    sizer.serialize_unit_variant(REPORT, u32::try_from(bytes).unwrap_or(u32::MAX), "")
}

/// The name of the enum that a report poses as. No real enum's name is empty.
const REPORT: &str = "";

struct Sizer {
    bytes: usize,
    depth: u32,
}

impl Sizer {
    #[inline]
    fn add(&mut self, bytes: usize) -> SizeResult {
        self.bytes += bytes;
        Ok(())
    }

    #[inline]
    fn walk<T: Serialize + ?Sized>(&mut self, value: &T) -> SizeResult {
        if self.depth >= MAX_DEPTH {
            return Err(CodecError::too_deep());
        }
        self.depth += 1;
        value.serialize(&mut *self)?;
        self.depth -= 1;
        Ok(())
    }

    /// Begins a compound that takes `bytes` itself, and `spare_quarters` / 4 more than its parts.
    #[inline]
    fn parts(
        &mut self,
        bytes: usize,
        spare_quarters: usize,
    ) -> Result<CompoundSizer<'_>, CodecError> {
        self.bytes += bytes;
        Ok(CompoundSizer { start: self.bytes, sizer: self, spare_quarters })
    }
}

struct CompoundSizer<'a> {
    sizer: &'a mut Sizer,
    start: usize,
    spare_quarters: usize,
}

macro_rules! fixed {
    ($($method:ident $type:ty),*) => {$(
        #[inline]
        fn $method(self, _: $type) -> SizeResult {
            self.add(size_of::<$type>())
        }
    )*};
}

macro_rules! inline_compound {
    ($($method:ident($($argument:ty),*) $bytes:expr;)*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Result<CompoundSizer<'a>, CodecError> {
            self.parts($bytes, 0)
        }
    )*};
}

impl<'a> Serializer for &'a mut Sizer {
    type Ok = ();
    type Error = CodecError;
    type SerializeSeq = CompoundSizer<'a>;
    type SerializeTuple = CompoundSizer<'a>;
    type SerializeTupleStruct = CompoundSizer<'a>;
    type SerializeTupleVariant = CompoundSizer<'a>;
    type SerializeMap = CompoundSizer<'a>;
    type SerializeStruct = CompoundSizer<'a>;
    type SerializeStructVariant = CompoundSizer<'a>;

    fixed! {
        serialize_bool bool, serialize_char char, serialize_f32 f32, serialize_f64 f64,
        serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64,
        serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64,
        serialize_u128 u128, serialize_i128 i128
    }

    inline_compound! {
        serialize_tuple(usize) 0;
        serialize_tuple_struct(&'static str, usize) 0;
        serialize_struct(&'static str, usize) 0;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) WORD;
        serialize_struct_variant(&'static str, u32, &'static str, usize) WORD;
    }

    #[inline]
    fn serialize_str(self, value: &str) -> SizeResult {
        self.add(COLLECTION + value.len())
    }

    fn serialize_bytes(self, value: &[u8]) -> SizeResult {
        self.add(COLLECTION + value.len())
    }

    fn serialize_none(self) -> SizeResult {
        self.add(2 * WORD)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> SizeResult {
        self.add(WORD)?;
        self.walk(value)
    }

    fn serialize_unit(self) -> SizeResult {
        self.add(WORD)
    }

    fn serialize_unit_struct(self, _: &'static str) -> SizeResult {
        Ok(())
    }

    #[inline]
    fn serialize_unit_variant(self, name: &'static str, index: u32, _: &'static str) -> SizeResult {
        self.add(if name == REPORT { index as usize } else { WORD })
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> SizeResult {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        value: &T,
    ) -> SizeResult {
        self.serialize_some(value)
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<CompoundSizer<'a>, CodecError> {
        self.parts(COLLECTION, 1)
    }

    fn serialize_map(self, entries: Option<usize>) -> Result<CompoundSizer<'a>, CodecError> {
        self.parts(if entries == Some(0) { COLLECTION } else { COLLECTION + FIRST_NODE }, 3)
    }
}

macro_rules! parts {
    ($($trait:ident { $($method:ident($($name:ty)?)),* })*) => {$(
        impl ser::$trait for CompoundSizer<'_> {
            type Ok = ();
            type Error = CodecError;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> SizeResult {
                self.sizer.walk(value)
            })*

            #[inline]
            fn end(self) -> SizeResult {
                // Only the parts' slots are spare, not what they own, so deep values do not multiply.
                let spare = (self.sizer.bytes - self.start) * self.spare_quarters / 4;
                self.sizer.add(spare >> self.sizer.depth.saturating_sub(1).min(8))
            }
        }
    )*};
}

parts! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(&'static str) }
    SerializeStructVariant { serialize_field(&'static str) }
}
