//! Blocks to values.

use bytes::Bytes;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, IntoDeserializer, Visitor};

use super::{CodecError, MAX_DEPTH, tag};
use crate::Result;

/// The blocks that an [`Encoder`](super::Encoder) gave its sink, in order.
pub(crate) type Blocks = Box<dyn Iterator<Item = Result<Bytes>>>;

/// Decodes values, and pulls the next block when it needs one.
pub(crate) struct Decoder {
    block: Bytes,
    at: usize,
    rest: Blocks,
    blocks_read: u64,
    names: Vec<Box<str>>,
    depth: u32,
}

impl Decoder {
    pub fn new(rest: Blocks) -> Self {
        Self { block: Bytes::new(), at: 0, rest, blocks_read: 0, names: Vec::new(), depth: 0 }
    }

    #[inline]
    pub fn read<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(T::deserialize(self)?)
    }

    #[inline]
    pub fn at_end(&mut self) -> Result<bool> {
        Ok(self.at == self.block.len() && !self.next_block()?)
    }

    /// Reads up to `want` values, but stops with the block, so large values make short batches.
    pub fn read_batch<T: DeserializeOwned>(&mut self, out: &mut Vec<T>, want: usize) -> Result<()> {
        if self.at_end()? {
            return Ok(());
        }
        let block = self.blocks_read;
        while out.len() < want && self.at < self.block.len() && self.blocks_read == block {
            out.push(T::deserialize(&mut *self)?);
        }
        Ok(())
    }

    #[cold]
    fn next_block(&mut self) -> Result<bool, CodecError> {
        self.names.clear();
        (self.block, self.at) = (Bytes::new(), 0);
        while self.block.is_empty() {
            let Some(block) = self.rest.next() else { return Ok(false) };
            self.block = block?;
            self.blocks_read += 1;
        }
        if self.tag_among(tag::NAMES, tag::NAMES).is_some() {
            for _ in 0..self.count()? {
                let [tag] = self.array()?;
                self.name(tag)?;
            }
            if self.at == self.block.len() {
                return Err(CodecError::damaged("a block has names and no value"));
            }
        }
        Ok(true)
    }

    #[inline]
    fn peek(&mut self) -> Result<u8, CodecError> {
        if self.at == self.block.len() && !self.next_block()? {
            return Err(CodecError::damaged("it ends inside a value"));
        }
        Ok(self.block[self.at])
    }

    #[inline]
    fn tag(&mut self) -> Result<u8, CodecError> {
        let tag = self.peek()?;
        self.at += 1;
        Ok(tag)
    }

    /// Takes the next tag if it lies in `first..=last`, and gives its distance from `first`.
    #[inline]
    fn tag_among(&mut self, first: u8, last: u8) -> Option<u8> {
        let distance = self.block.get(self.at)?.wrapping_sub(first);
        (distance <= last - first).then(|| {
            self.at += 1;
            distance
        })
    }

    #[inline]
    fn take(&mut self, length: usize) -> Result<&[u8], CodecError> {
        let bytes = self.block.get(self.at..self.at.saturating_add(length));
        let bytes = bytes.ok_or_else(|| CodecError::damaged("it ends inside a value"))?;
        self.at += length;
        Ok(bytes)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], CodecError> {
        Ok(self.take(N)?.try_into().expect("`take` gives the length asked for"))
    }

    #[inline]
    fn bits(&mut self, width: u8) -> Result<u64, CodecError> {
        let width = usize::from(width);
        if let Some(word) = self.block[self.at..].first_chunk() {
            self.at += width;
            return Ok(u64::from_le_bytes(*word) & ((1u128 << (8 * width)) - 1) as u64);
        }
        self.last_bits(width)
    }

    #[cold]
    fn last_bits(&mut self, width: usize) -> Result<u64, CodecError> {
        Ok(self.take(width)?.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    fn count(&mut self) -> Result<usize, CodecError> {
        let width = self.tag_among(tag::UNSIGNED, tag::UNSIGNED_LAST);
        Ok(self.bits(width.ok_or_else(|| CodecError::damaged("a length is missing"))?)? as usize)
    }

    #[inline]
    fn text(&mut self, length: usize) -> Result<&str, CodecError> {
        let bytes = self.take(length)?;
        if bytes.is_ascii() {
            #[allow(unsafe_code)]
            // SAFETY: ASCII is UTF-8. For short text, this test is several times as quick.
            return Ok(unsafe { str::from_utf8_unchecked(bytes) });
        }
        simdutf8::basic::from_utf8(bytes).map_err(|_| CodecError::damaged("a string is not UTF-8"))
    }

    fn name(&mut self, tag: u8) -> Result<&str, CodecError> {
        let index = match tag {
            tag::SHORT_NAME..=tag::SHORT_NAME_LAST => usize::from(tag - tag::SHORT_NAME),
            tag::NAME => self.count()?,
            tag::NEW_NAME => {
                let length = self.count()?;
                let name = self.text(length)?.into();
                self.names.push(name);
                self.names.len() - 1
            }
            _ => return Err(CodecError::custom(format_args!("unexpected tag {tag:#04x}"))),
        };
        self.names
            .get(index)
            .map(|name| &**name)
            .ok_or_else(|| CodecError::damaged("an unknown name"))
    }

    #[inline(always)]
    fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, CodecError>,
    ) -> Result<T, CodecError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(CodecError::too_deep());
        }
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// Visits `left` elements, or with `None`, those before the next `END`.
    #[inline]
    fn elements<T>(
        &mut self,
        left: Option<usize>,
        visit: impl FnOnce(&mut Elements<'_>) -> Result<T, CodecError>,
    ) -> Result<T, CodecError> {
        self.nested(|decoder| {
            let mut elements = Elements { decoder, left };
            let value = visit(&mut elements)?;
            match elements.advance()? {
                false => Ok(value),
                true => Err(CodecError::unread()),
            }
        })
    }
}

/// The usual tag for a type is tried inline. Any other goes the general way.
macro_rules! fast_paths {
    ($($($method:ident)+ => $first:ident..=$last:ident, $read:expr;)*) => {$($(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
            let read: fn(&mut Decoder, u8, V) -> Result<V::Value, CodecError> = $read;
            match self.tag_among(tag::$first, tag::$last) {
                Some(distance) => read(self, distance, visitor),
                None => self.any(visitor),
            }
        }
    )+)*};
}

impl Decoder {
    /// Any value, whatever its tag.
    #[inline(never)]
    fn any<'de, V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, CodecError> {
        let tag = self.tag()?;
        let length = match tag {
            tag::STRING | tag::BYTES | tag::SEQUENCE => self.count()?,
            tag::SHORT_SEQUENCE..=tag::SHORT_SEQUENCE_LAST => (tag - tag::SHORT_SEQUENCE).into(),
            _ => tag.saturating_sub(tag::SHORT_STRING).into(),
        };
        match tag {
            tag::UNSIGNED..=tag::UNSIGNED_LAST => visitor.visit_u64(self.bits(tag)?),
            tag::NEGATIVE..=tag::NEGATIVE_LAST => {
                visitor.visit_i64(!self.bits(tag - tag::NEGATIVE)? as i64)
            }
            tag::UNIT => visitor.visit_unit(),
            tag::FALSE | tag::TRUE => visitor.visit_bool(tag == tag::TRUE),
            tag::NONE => visitor.visit_none(),
            tag::SOME => self.nested(|decoder| visitor.visit_some(decoder)),
            tag::F32 => visitor.visit_f32(f32::from_le_bytes(self.array()?)),
            tag::F64 => visitor.visit_f64(f64::from_le_bytes(self.array()?)),
            tag::U128 => visitor.visit_u128(u128::from_le_bytes(self.array()?)),
            tag::I128 => visitor.visit_i128(i128::from_le_bytes(self.array()?)),
            tag::CHAR => {
                let code = u32::try_from(self.count()?).ok().and_then(char::from_u32);
                visitor.visit_char(code.ok_or_else(|| CodecError::damaged("a bad character"))?)
            }
            tag::STRING | tag::SHORT_STRING.. => visitor.visit_str(self.text(length)?),
            tag::BYTES => visitor.visit_bytes(self.take(length)?),
            tag::SEQUENCE | tag::SHORT_SEQUENCE..=tag::SHORT_SEQUENCE_LAST | tag::OPEN_SEQUENCE => {
                let left = (tag != tag::OPEN_SEQUENCE).then_some(length);
                self.elements(left, |elements| visitor.visit_seq(elements))
            }
            // To a reader that does not know the enum, a variant is a map with one entry.
            tag::MAP | tag::VARIANT => {
                let left = (tag == tag::VARIANT).then_some(1);
                self.elements(left, |entries| visitor.visit_map(entries))
            }
            _ => visitor.visit_str(self.name(tag)?),
        }
    }
}

impl<'de> de::Deserializer<'de> for &mut Decoder {
    type Error = CodecError;

    /// Dynamic values, such as Python's, are mostly these.
    #[inline(always)]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
        match self.block.get(self.at) {
            Some(tag::UNSIGNED..=tag::UNSIGNED_LAST) => self.deserialize_u64(visitor),
            Some(&tag::F64) => self.deserialize_f64(visitor),
            Some(tag::SHORT_STRING..=tag::SHORT_STRING_LAST) => self.deserialize_str(visitor),
            _ => self.any(visitor),
        }
    }

    fast_paths! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
            => UNSIGNED..=UNSIGNED_LAST, |d, width, v| v.visit_u64(d.bits(width)?);
        deserialize_f64 => F64..=F64, |d, _, v| v.visit_f64(f64::from_le_bytes(d.array()?));
        deserialize_str deserialize_string
            => SHORT_STRING..=SHORT_STRING_LAST, |d, length, v| v.visit_str(d.text(length.into())?);
    }

    #[inline(always)]
    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, CodecError> {
        let Some(mut left) = self.tag_among(tag::SHORT_SEQUENCE, tag::SHORT_SEQUENCE_LAST) else {
            return self.any(visitor);
        };
        let value = self.nested(|decoder| visitor.visit_seq(TupleRest(decoder, &mut left)))?;
        if left == 0 { Ok(value) } else { Err(CodecError::unread()) }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, CodecError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, CodecError> {
        match self.tag()? {
            tag::VARIANT => self.elements(Some(1), |entry| {
                visitor.visit_enum(de::value::MapAccessDeserializer::new(entry))
            }),
            tag => visitor.visit_enum(self.name(tag)?.into_deserializer()),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i128 u128 f32 char bytes byte_buf option unit unit_struct seq tuple_struct map struct
        identifier ignored_any
    }
}

/// The rest of a short tuple. As a type of its own, it lets the usual row be inlined whole.
struct TupleRest<'a>(&'a mut Decoder, &'a mut u8);

impl<'de> de::SeqAccess<'de> for TupleRest<'_> {
    type Error = CodecError;

    #[inline(always)]
    fn next_element<T: de::Deserialize<'de>>(&mut self) -> Result<Option<T>, CodecError> {
        self.next_element_seed(std::marker::PhantomData)
    }

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CodecError> {
        let Some(left) = self.1.checked_sub(1) else { return Ok(None) };
        *self.1 = left;
        seed.deserialize(&mut *self.0).map(Some)
    }
}

/// The rest of a sequence or map.
struct Elements<'a> {
    decoder: &'a mut Decoder,
    left: Option<usize>,
}

impl Elements<'_> {
    /// Whether another element follows.
    #[inline]
    fn advance(&mut self) -> Result<bool, CodecError> {
        match &mut self.left {
            Some(0) => return Ok(false),
            Some(left) => *left -= 1,
            None if self.decoder.peek()? == tag::END => {
                self.decoder.at += 1;
                self.left = Some(0);
                return Ok(false);
            }
            None => {}
        }
        Ok(true)
    }
}

impl<'de> de::SeqAccess<'de> for Elements<'_> {
    type Error = CodecError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CodecError> {
        if self.advance()? { seed.deserialize(&mut *self.decoder).map(Some) } else { Ok(None) }
    }

    fn size_hint(&self) -> Option<usize> {
        // A damaged count must not become a huge allocation.
        self.left.map(|left| left.min(self.decoder.block.len()))
    }
}

impl<'de> de::MapAccess<'de> for Elements<'_> {
    type Error = CodecError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CodecError> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, CodecError> {
        seed.deserialize(&mut *self.decoder)
    }
}
