//! Values to blocks.

use std::borrow::Cow;
use std::ops::Range;

use serde::ser::{self, Error as _, Serialize};

use super::shared::{SHARED, heading_of};
use super::{CodecError, MAX_DEPTH, tag};
use crate::Result;

type EncodeResult = Result<(), CodecError>;

/// Encodes values, and hands each full block to a sink.
pub(crate) struct Encoder<'sink> {
    block: Vec<u8>,
    block_size: usize,
    sink: Box<dyn FnMut(&[u8]) -> Result<()> + 'sink>,
    names: Vec<Cow<'static, [u8]>>,
    /// Fields come in the same order in every row, so the next name is usually this one.
    likely_name: usize,
    /// Whether the bytes that come next are a shared text.
    shares_next: bool,
    depth: u32,
}

impl<'sink> Encoder<'sink> {
    pub fn new(block_size: usize, sink: impl FnMut(&[u8]) -> Result<()> + 'sink) -> Self {
        let block = Vec::new();
        let sink = Box::new(sink);
        let names = Vec::new();
        Self { block, block_size, sink, names, likely_name: 0, shares_next: false, depth: 0 }
    }

    /// An encoder that keeps everything in one block, for [`Self::into_bytes`].
    pub(super) fn unblocked() -> Self {
        Self::new(usize::MAX, |_| Ok(()))
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.block
    }

    #[inline(always)]
    pub fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        Ok(self.element(value)?)
    }

    /// The bytes that wait for their block to fill.
    pub fn pending(&self) -> usize {
        self.block.len()
    }

    pub(super) fn reserve(&mut self, bytes: usize) {
        self.block.reserve_exact(bytes);
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.block
    }

    /// For an encoder whose sink fails: adds `value` unless it takes over `limit` bytes. Its names
    /// are all indexes, so its bytes can be copied alone.
    #[inline]
    pub(super) fn push_within<T: Serialize>(&mut self, value: &T, limit: usize) -> bool {
        let start = self.block.len();
        self.block_size = start + limit;
        // It lies in a pair, and the first try may spell names that are new.
        for _ in 0..2 {
            let names = self.names.len();
            let fits = self.wrapped(value).is_ok() && self.block.len() <= self.block_size;
            if fits && self.names.len() == names {
                return true;
            }
            self.block.truncate(start);
            self.depth = 0;
            if !fits {
                break;
            }
        }
        false
    }

    /// Adds a pair of `key` and a value in `other`. Each block begins with the names of `other`.
    #[inline]
    pub(super) fn push_pair_from<K: Serialize>(
        &mut self,
        key: &K,
        other: &Encoder<'_>,
        value: Range<usize>,
    ) -> Result<()> {
        if self.block.len() >= self.block_size {
            self.flush()?;
        }
        if self.block.is_empty() && !other.names.is_empty() {
            self.counted(tag::NAMES, other.names.len())?;
            other.names.iter().try_for_each(|name| self.new_name(name.clone()))?;
        }
        self.block.push(tag::SHORT_SEQUENCE + 2);
        // A block that ended within the key would take the names with it.
        let block_size = std::mem::replace(&mut self.block_size, usize::MAX);
        let written = self.wrapped(key);
        self.block_size = block_size;
        self.block.extend_from_slice(&other.block[value]);
        Ok(written?)
    }

    /// Ends the current block, unless it is empty.
    pub fn flush(&mut self) -> Result<()> {
        if !self.block.is_empty() {
            (self.sink)(&self.block)?;
            self.block.clear();
            self.block.shrink_to(self.block_size.saturating_mul(2));
            self.names.clear();
        }
        Ok(())
    }

    #[inline(always)]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> EncodeResult {
        if self.block.len() >= self.block_size {
            self.flush()?;
        }
        value.serialize(self)
    }

    #[inline]
    fn tagged(&mut self, tag: u8, bytes: &[u8]) -> EncodeResult {
        self.block.push(tag);
        self.block.extend_from_slice(bytes);
        Ok(())
    }

    /// Writes all eight bytes and takes back the unused ones, which needs no branch.
    #[inline(always)]
    fn number(&mut self, base: u8, value: u64) -> EncodeResult {
        let unused = value.leading_zeros() as u8 / 8;
        let mut bytes = [base + 8 - unused; 9];
        bytes[1..].copy_from_slice(&value.to_le_bytes());
        self.block.extend_from_slice(&bytes);
        self.block.truncate(self.block.len() - usize::from(unused));
        Ok(())
    }

    #[inline]
    fn counted(&mut self, tag: u8, count: usize) -> EncodeResult {
        self.block.push(tag);
        self.number(tag::UNSIGNED, count as u64)
    }

    /// Puts a small count in the tag itself.
    #[inline]
    fn compact(&mut self, (short, short_last): (u8, u8), long: u8, count: usize) -> EncodeResult {
        if count <= usize::from(short_last - short) {
            self.tagged(short + count as u8, &[])
        } else {
            self.counted(long, count)
        }
    }

    #[inline]
    fn name(&mut self, name: &'static str) -> EncodeResult {
        let name = name.as_bytes();
        let index = match self.names.get(self.likely_name) {
            Some(likely) if std::ptr::eq(&**likely, name) => Some(self.likely_name),
            _ => self.names.iter().position(|known| **known == *name),
        };
        match index {
            Some(index) => self.known_name(index),
            None => self.new_name(name.into()),
        }
    }

    fn shared(&mut self, text: &[u8]) -> EncodeResult {
        match self.names.iter().position(|known| heading_of(known) == heading_of(text)) {
            Some(index) => self.known_name(index),
            None => self.new_name(text.to_vec().into()),
        }
    }

    fn new_name(&mut self, name: Cow<'static, [u8]>) -> EncodeResult {
        self.counted(tag::NEW_NAME, name.len())?;
        self.block.extend_from_slice(&name);
        self.names.push(name);
        Ok(())
    }

    #[inline]
    fn known_name(&mut self, index: usize) -> EncodeResult {
        self.likely_name = if index + 1 == self.names.len() { 0 } else { index + 1 };
        self.compact((tag::SHORT_NAME, tag::SHORT_NAME_LAST), tag::NAME, index)
    }

    #[inline]
    fn descend(&mut self) -> EncodeResult {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(CodecError::too_deep()) } else { Ok(()) }
    }

    #[inline]
    fn variant(&mut self, name: &'static str) -> EncodeResult {
        self.block.push(tag::VARIANT);
        self.name(name)
    }

    #[inline]
    fn wrapped<T: Serialize + ?Sized>(&mut self, value: &T) -> EncodeResult {
        self.descend()?;
        value.serialize(&mut *self)?;
        self.depth -= 1;
        Ok(())
    }

    #[inline]
    fn sequence(
        &mut self,
        count: Option<usize>,
        levels: u32,
    ) -> Result<Compound<'_, 'sink>, CodecError> {
        let short = (tag::SHORT_SEQUENCE, tag::SHORT_SEQUENCE_LAST);
        match count {
            Some(count) => self.compact(short, tag::SEQUENCE, count)?,
            None => self.block.push(tag::OPEN_SEQUENCE),
        }
        self.compound(count, levels)
    }

    #[inline]
    fn map(&mut self, levels: u32) -> Result<Compound<'_, 'sink>, CodecError> {
        self.block.push(tag::MAP);
        self.compound(None, levels)
    }

    /// A variant's contents lie two levels down: the decoder counts the variant too.
    #[inline]
    fn compound(
        &mut self,
        promised: Option<usize>,
        levels: u32,
    ) -> Result<Compound<'_, 'sink>, CodecError> {
        (0..levels).try_for_each(|_| self.descend())?;
        Ok(Compound { encoder: self, promised, written: 0, levels })
    }
}

/// A sequence or map that is being written.
pub(crate) struct Compound<'a, 'sink> {
    encoder: &'a mut Encoder<'sink>,
    promised: Option<usize>,
    written: usize,
    levels: u32,
}

impl Compound<'_, '_> {
    #[inline]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> EncodeResult {
        self.written += 1;
        self.encoder.element(value)
    }

    /// Blocks do not end inside a tuple or struct, so that ordinary rows cost one check.
    #[inline]
    fn member<T: Serialize + ?Sized>(&mut self, value: &T) -> EncodeResult {
        self.written += 1;
        value.serialize(&mut *self.encoder)
    }

    #[inline]
    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> EncodeResult {
        self.encoder.name(name)?;
        self.member(value)
    }

    #[inline]
    fn finish(self) -> EncodeResult {
        self.encoder.depth -= self.levels;
        match self.promised {
            None => self.encoder.tagged(tag::END, &[]),
            Some(promised) if promised == self.written => Ok(()),
            Some(promised) => Err(CodecError::custom(format_args!(
                "a sequence announced {promised} elements but gave {}",
                self.written
            ))),
        }
    }
}

macro_rules! widen {
    ($wide:ident: $($method:ident $narrow:ty),*) => {$(
        #[inline]
        fn $method(self, value: $narrow) -> EncodeResult {
            self.$wide(value.into())
        }
    )*};
}

// `is_human_readable` stays true. Serde's buffering for untagged enums and `flatten` always says
// so, and types such as `IpAddr` would not find the form that they wrote.
impl<'a, 'sink> ser::Serializer for &'a mut Encoder<'sink> {
    type Ok = ();
    type Error = CodecError;
    type SerializeSeq = Compound<'a, 'sink>;
    type SerializeTuple = Compound<'a, 'sink>;
    type SerializeTupleStruct = Compound<'a, 'sink>;
    type SerializeTupleVariant = Compound<'a, 'sink>;
    type SerializeMap = Compound<'a, 'sink>;
    type SerializeStruct = Compound<'a, 'sink>;
    type SerializeStructVariant = Compound<'a, 'sink>;

    widen!(serialize_u64: serialize_u8 u8, serialize_u16 u16, serialize_u32 u32);
    widen!(serialize_i64: serialize_i8 i8, serialize_i16 i16, serialize_i32 i32);

    #[inline]
    fn serialize_u64(self, value: u64) -> EncodeResult {
        self.number(tag::UNSIGNED, value)
    }

    #[inline]
    fn serialize_i64(self, value: i64) -> EncodeResult {
        let (base, bits) = if value < 0 { (tag::NEGATIVE, !value) } else { (tag::UNSIGNED, value) };
        self.number(base, bits as u64)
    }

    fn serialize_u128(self, value: u128) -> EncodeResult {
        self.tagged(tag::U128, &value.to_le_bytes())
    }

    fn serialize_i128(self, value: i128) -> EncodeResult {
        self.tagged(tag::I128, &value.to_le_bytes())
    }

    #[inline]
    fn serialize_f32(self, value: f32) -> EncodeResult {
        self.tagged(tag::F32, &value.to_le_bytes())
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> EncodeResult {
        self.tagged(tag::F64, &value.to_le_bytes())
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> EncodeResult {
        self.tagged(if value { tag::TRUE } else { tag::FALSE }, &[])
    }

    fn serialize_char(self, value: char) -> EncodeResult {
        self.counted(tag::CHAR, value as usize)
    }

    #[inline]
    fn serialize_str(self, value: &str) -> EncodeResult {
        self.compact((tag::SHORT_STRING, tag::SHORT_STRING_LAST), tag::STRING, value.len())?;
        self.block.extend_from_slice(value.as_bytes());
        Ok(())
    }

    fn serialize_bytes(self, value: &[u8]) -> EncodeResult {
        if std::mem::take(&mut self.shares_next) {
            return self.shared(value);
        }
        self.counted(tag::BYTES, value.len())?;
        self.block.extend_from_slice(value);
        Ok(())
    }

    #[inline]
    fn serialize_none(self) -> EncodeResult {
        self.tagged(tag::NONE, &[])
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> EncodeResult {
        self.block.push(tag::SOME);
        self.wrapped(value)
    }

    #[inline]
    fn serialize_unit(self) -> EncodeResult {
        self.tagged(tag::UNIT, &[])
    }

    fn serialize_unit_struct(self, _: &'static str) -> EncodeResult {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, name: &'static str) -> EncodeResult {
        self.name(name)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> EncodeResult {
        if name == SHARED {
            self.shares_next = true;
        }
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        value: &T,
    ) -> EncodeResult {
        self.variant(name)?;
        self.wrapped(value)
    }

    #[inline]
    fn serialize_seq(self, count: Option<usize>) -> Result<Compound<'a, 'sink>, CodecError> {
        self.sequence(count, 1)
    }

    #[inline]
    fn serialize_tuple(self, count: usize) -> Result<Compound<'a, 'sink>, CodecError> {
        self.sequence(Some(count), 1)
    }

    #[inline]
    fn serialize_tuple_struct(
        self,
        _: &'static str,
        count: usize,
    ) -> Result<Compound<'a, 'sink>, CodecError> {
        self.sequence(Some(count), 1)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        count: usize,
    ) -> Result<Compound<'a, 'sink>, CodecError> {
        self.variant(name)?;
        self.sequence(Some(count), 2)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a, 'sink>, CodecError> {
        self.map(1)
    }

    #[inline]
    fn serialize_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<Compound<'a, 'sink>, CodecError> {
        self.map(1)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Compound<'a, 'sink>, CodecError> {
        self.variant(name)?;
        self.map(2)
    }
}

macro_rules! compound {
    ($($trait:ident { $($method:ident($($name:ident)?) => $own:ident),* })*) => {$(
        impl ser::$trait for Compound<'_, '_> {
            type Ok = ();
            type Error = CodecError;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> EncodeResult {
                self.$own($($name,)? value)
            })*

            #[inline]
            fn end(self) -> EncodeResult {
                self.finish()
            }
        }
    )*};
}

compound! {
    SerializeSeq { serialize_element() => element }
    SerializeTuple { serialize_element() => member }
    SerializeTupleStruct { serialize_field() => member }
    SerializeTupleVariant { serialize_field() => member }
    SerializeMap { serialize_key() => element, serialize_value() => member }
    SerializeStruct { serialize_field(name) => field }
    SerializeStructVariant { serialize_field(name) => field }
}
