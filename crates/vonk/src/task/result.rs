//! A value on its way to the driver.

use std::any::Any;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error as _};

use crate::{Data, Result, codec};

/// Between threads the value is moved. It is encoded only if it leaves the process.
pub(crate) enum TaskResult {
    Value(Box<dyn Any + Send>, fn(&dyn Any) -> Result<Vec<u8>>),
    Encoded(Bytes),
}

const ONE_TYPE: &str = "a result is opened as the type that it was made of";

impl TaskResult {
    pub fn new<T: Data>(value: T) -> Self {
        Self::Value(Box::new(value), |value| {
            codec::to_bytes(value.downcast_ref::<T>().expect(ONE_TYPE))
        })
    }

    pub fn open<T: Data>(self) -> Result<T> {
        match self {
            Self::Value(value, _) => Ok(*value.downcast().expect(ONE_TYPE)),
            Self::Encoded(bytes) => codec::from_bytes(bytes),
        }
    }

    pub fn value_mut<T: Data>(&mut self) -> &mut T {
        let Self::Value(value, _) = self else { panic!("a result is sealed when its task ends") };
        value.downcast_mut().expect(ONE_TYPE)
    }

    /// Encodes the value now, while a failure can still be its task's.
    pub fn seal(&mut self) -> Result<()> {
        if let Self::Value(value, encode) = self {
            *self = Self::Encoded(encode(&**value)?.into());
        }
        Ok(())
    }
}

impl Serialize for TaskResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Encoded(bytes) => bytes.serialize(serializer),
            Self::Value(..) => Err(S::Error::custom("a result was not sealed")),
        }
    }
}

impl<'de> Deserialize<'de> for TaskResult {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Bytes::deserialize(deserializer).map(Self::Encoded)
    }
}
