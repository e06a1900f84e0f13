//! A Python value, frozen. Nothing in this room needs an interpreter.

mod class;
mod hash;
mod order;
mod packets;

use std::fmt;
use std::sync::Arc;

use serde::de::{self, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use vonk::embed::{footprint, is_sizer, report_footprint};
use vonk::{Bytes, Group, Text};

pub use class::Class;
pub use hash::{hash_bytes, hash_integer, hash_text};
pub use order::{compare_plain, prefix, same_shape};
pub use packets::Packets;

/// Only exact built-in types have a form of their own, so every value thaws to the type it had.
/// A tag of a whole word lets the processor forward each store to the load that follows it.
#[derive(Clone)]
#[repr(u64)]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Text),
    Bytes(Arc<[u8]>),
    Tuple(Arc<[Value]>),
    List(Arc<[Value]>),
    /// Keys and values in turn.
    Dict(Arc<[Value]>),
    Group(Group<Value>),
    Record(Arc<Record>),
    Pickled(Arc<Pickled>),
}

/// An object of a class that `vonk._records` can take apart, which is far quicker than pickling it.
/// The value is a tuple of the object's parts.
#[derive(Serialize, Deserialize)]
pub struct Record(pub Class, pub Value);

/// The pickle of any other object, and the classes that the pickle refers to.
#[derive(Serialize, Deserialize)]
pub struct Pickled(pub Bytes, pub Vec<Class>);

impl Value {
    #[inline]
    pub fn pair<A: Into<Self>, B: Into<Self>>(first: A, second: B) -> Self {
        Self::Tuple(Arc::new([first.into(), second.into()]))
    }

    #[inline]
    pub fn is_scalar(&self) -> bool {
        use Value::{Bool, Bytes, Float, Int, None, Str};
        matches!(self, None | Bool(_) | Int(_) | Float(_) | Str(_) | Bytes(_))
    }

    /// Whether this is a scalar, or a tuple of plain values.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        fn are_plain(items: &[Value]) -> bool {
            items.iter().all(Value::is_plain)
        }
        match self {
            Self::Tuple(items) => are_plain(items),
            other => other.is_scalar(),
        }
    }

    #[inline(always)]
    fn heap_bytes(&self) -> usize {
        if matches!(self, Self::Int(_) | Self::Float(_)) { 0 } else { self.heap_bytes_in_general() }
    }

    fn heap_bytes_in_general(&self) -> usize {
        const COUNTS_AND_HEADER: usize = 32;
        match self {
            Self::None | Self::Bool(_) | Self::Int(_) | Self::Float(_) => 0,
            Self::Str(text) => footprint(text) - size_of::<Text>(),
            Self::Bytes(bytes) => COUNTS_AND_HEADER + bytes.len(),
            Self::Tuple(items) | Self::List(items) | Self::Dict(items) => {
                COUNTS_AND_HEADER
                    + size_of_val(&**items)
                    + items.iter().map(Self::heap_bytes).sum::<usize>()
            }
            Self::Group(group) => footprint(group),
            Self::Record(record) => COUNTS_AND_HEADER + size_of::<Record>() + record.1.heap_bytes(),
            Self::Pickled(pickled) => COUNTS_AND_HEADER + footprint(&**pickled),
        }
    }
}

impl From<Option<Self>> for Value {
    fn from(value: Option<Self>) -> Self {
        value.unwrap_or(Self::None)
    }
}

// Pickle files hold this form, so the variants' names must stay.
impl Serialize for Value {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            _ if is_sizer::<S>() => {
                report_footprint(serializer, size_of::<Self>() + self.heap_bytes())
            }
            Self::Int(value) => serializer.serialize_i64(*value),
            Self::Str(text) => serializer.serialize_str(text),
            _ => self.write(serializer),
        }
    }
}

impl Value {
    #[inline(never)]
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::None => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Int(value) => serializer.serialize_i64(*value),
            Self::Float(value) => serializer.serialize_f64(*value),
            Self::Str(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Self::Tuple(items) => items.serialize(serializer),
            Self::List(items) => serializer.serialize_newtype_variant("Value", 0, "List", items),
            Self::Dict(items) => serializer.serialize_newtype_variant("Value", 1, "Dict", items),
            Self::Group(group) => serializer.serialize_newtype_variant("Value", 2, "Group", group),
            Self::Record(record) => {
                serializer.serialize_newtype_variant("Value", 4, "Record", record)
            }
            Self::Pickled(pickled) => {
                serializer.serialize_newtype_variant("Value", 3, "Pickled", pickled)
            }
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> de::Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Python value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::None)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Bool(value))
    }

    #[inline(always)]
    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Int(value))
    }

    #[inline(always)]
    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        i64::try_from(value).map(Value::Int).map_err(E::custom)
    }

    #[inline(always)]
    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Float(value))
    }

    #[inline(always)]
    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Str(text.into()))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Value, E> {
        Ok(Value::Bytes(bytes.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        if items.size_hint() == Some(2)
            && let (Some(first), Some(second)) = (items.next_element()?, items.next_element()?)
        {
            return Ok(Value::pair::<Value, Value>(first, second));
        }
        let mut all = Vec::with_capacity(items.size_hint().unwrap_or(0));
        while let Some(item) = items.next_element()? {
            all.push(item);
        }
        Ok(Value::Tuple(all.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut variant: A) -> Result<Value, A::Error> {
        #[derive(Deserialize)]
        #[serde(variant_identifier)]
        enum Name {
            List,
            Dict,
            Group,
            Record,
            Pickled,
        }
        Ok(
            match variant
                .next_key()?
                .ok_or_else(|| de::Error::custom("an empty map is no Python value"))?
            {
                Name::List => Value::List(variant.next_value()?),
                Name::Dict => Value::Dict(variant.next_value()?),
                Name::Group => Value::Group(variant.next_value()?),
                Name::Record => Value::Record(variant.next_value()?),
                Name::Pickled => Value::Pickled(variant.next_value()?),
            },
        )
    }
}
