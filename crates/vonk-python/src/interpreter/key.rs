//! Keys that meet when Python calls them equal, in whichever process they are.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyTuple};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use vonk::embed::{Hashing, KeyHasher, is_sizer, report_footprint};
use vonk::{Result, Text};

use super::convert::{freeze, scalar, thaw};
use super::errors::{OrError, attached};
use super::ffi::Object;
use super::mutability::may_change;
use super::size::size_of_object;
use crate::value::{Value, compare_plain, hash_bytes, hash_integer, hash_text};

#[derive(Clone)]
pub enum Key {
    /// A scalar, or a tuple of plain keys. The engine hashes and compares these without Python.
    Plain(Value),
    Object(Arc<ObjectKey>),
}

pub struct ObjectKey {
    object: Py<PyAny>,
    /// What `vonk._keys.stand_in` gives: a value that hashes as every key equal to this one does.
    stand_in: OnceLock<Value>,
}

impl Key {
    #[inline(always)]
    pub fn of(object: &Object<'_>) -> Self {
        match scalar(object).or_else(|| plain_tuple(object, 0)) {
            Some(plain) => Self::Plain(plain),
            None => Self::Object(Arc::new(ObjectKey {
                object: object.clone().unbind(),
                stand_in: OnceLock::new(),
            })),
        }
    }

    #[inline(always)]
    pub fn thawed_from(value: Value) -> Result<Self> {
        if value.is_plain() {
            Ok(Self::Plain(value))
        } else {
            attached(|py| Ok(Self::of(&thaw(py, &value)?)))
        }
    }

    pub fn to_object<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        match self {
            Self::Plain(value) => thaw(py, value),
            Self::Object(key) => Ok(key.object.bind(py).clone()),
        }
    }

    #[inline(always)]
    pub fn into_value(self) -> Result<Value> {
        match self {
            Self::Plain(value) => Ok(value),
            Self::Object(key) => attached(|py| freeze(key.object.bind(py))),
        }
    }

    /// Whether someone else, such as a generator, could still change the key.
    #[inline(always)]
    pub fn may_change(&self, py: Python<'_>) -> bool {
        self.object(py).is_some_and(may_change)
    }

    #[inline(always)]
    pub fn object<'py>(&self, py: Python<'py>) -> Option<&Object<'py>> {
        match self {
            Self::Plain(_) => None,
            Self::Object(key) => Some(key.object.bind(py)),
        }
    }

    #[inline(always)]
    fn hashed_as(&self) -> Result<&Value> {
        match self {
            Self::Plain(value) => Ok(value),
            Self::Object(key) => key.stand_in(),
        }
    }

    /// What PySpark's default partitioner takes the remainder of.
    #[inline(always)]
    pub fn portable_hash(&self) -> Result<i64> {
        match self {
            Self::Plain(Value::Int(number)) => Ok(hash_integer(*number)),
            Self::Plain(Value::Str(text)) => Ok(hash_text(text)),
            _ => hash_as_python(self.hashed_as()?).or_error(),
        }
    }
}

impl ObjectKey {
    fn stand_in(&self) -> Result<&Value> {
        if let Some(known) = self.stand_in.get() {
            return Ok(known);
        }
        let found = attached(|py| stand_in(self.object.bind(py)))?;
        Ok(self.stand_in.get_or_init(|| found))
    }
}

fn stand_in(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    static STAND_IN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    freeze(&STAND_IN.import(object.py(), "vonk._keys", "stand_in")?.call1((object,))?)
}

fn plain_tuple(object: &Bound<'_, PyAny>, depth: u32) -> Option<Value> {
    let tuple = object.cast_exact::<PyTuple>().ok().filter(|_| depth < 64)?;
    let mut is_plain = true;
    let item = |at| {
        let item = tuple.get_borrowed_item(at).ok();
        let item = item.and_then(|item| scalar(&item).or_else(|| plain_tuple(&item, depth + 1)));
        is_plain &= item.is_some();
        item.into()
    };
    let items = (0..tuple.len()).map(item).collect();
    is_plain.then_some(Value::Tuple(items))
}

/// Python hashes each NaN by its address. Here they are one key.
fn hash_float(number: f64) -> PyResult<i64> {
    if number.is_nan() {
        return Ok(0);
    }
    Python::attach(|py| Ok(PyFloat::new(py, number).hash()? as i64))
}

fn hash_as_python(key: &Value) -> PyResult<i64> {
    Ok(match key {
        Value::Bool(truth) => (*truth).into(),
        Value::Int(number) => hash_integer(*number),
        Value::Float(number) => hash_float(*number)?,
        Value::Str(text) => hash_text(text),
        Value::Bytes(bytes) => hash_bytes(bytes),
        Value::List(own) if let [Value::Int(hash)] = **own => hash,
        // The rule of Python 2, which PySpark has kept.
        Value::Tuple(items) => {
            let mix = |hash: i64, item| {
                Ok::<_, PyErr>((hash ^ hash_as_python(item)?).wrapping_mul(1_000_003) & i64::MAX)
            };
            items.iter().try_fold(0x34_5678, mix)? ^ items.len() as i64
        }
        _ => 0,
    })
}

/// A hash of `x` that is the same in every worker, and for every key that is equal to `x`.
#[pyfunction]
pub fn portable_hash(x: &Bound<'_, PyAny>) -> PyResult<i64> {
    hash_as_python(&stand_in(x)?)
}

/// An object of any class may equal a string, if it has Python's hash of that string. So strings
/// are hashed as Python hashes them, unless the hash may be `QUICK`.
#[inline(always)]
fn hash_key<const QUICK: bool>(key: &Key) -> Result<u64> {
    let mut hasher = KeyHasher::default();
    match key.hashed_as()? {
        Value::Str(text) if QUICK => Text::hash(text, &mut hasher),
        Value::Int(number) => hasher.write_i64(hash_integer(*number)),
        other => feed::<QUICK>(other, &mut hasher)?,
    }
    Ok(hasher.finish())
}

fn feed<const QUICK: bool>(key: &Value, hasher: &mut KeyHasher) -> Result<()> {
    match key {
        Value::Str(text) if QUICK => text.hash(hasher),
        Value::Tuple(items) => items.iter().try_for_each(|item| feed::<QUICK>(item, hasher))?,
        Value::None => hasher.write_u8(1),
        other => hasher.write_i64(hash_as_python(other).or_error()?),
    }
    Ok(())
}

/// Python's rules for which keys are the same.
pub struct Equality;

impl Hashing<Key> for Equality {
    #[inline(always)]
    fn hash(key: &Key) -> Result<u64> {
        hash_key::<false>(key)
    }

    #[inline(always)]
    fn quick_hash(key: &Key) -> Result<u64> {
        hash_key::<true>(key)
    }

    #[inline(always)]
    fn equal(a: &Key, b: &Key) -> Result<bool> {
        match (a, b) {
            (Key::Plain(Value::Str(a)), Key::Plain(Value::Str(b))) => Ok(a == b),
            (Key::Plain(Value::Int(a)), Key::Plain(Value::Int(b))) => Ok(a == b),
            _ => equal_in_general(a, b),
        }
    }
}

fn equal_in_general(a: &Key, b: &Key) -> Result<bool> {
    if let (Key::Plain(a), Key::Plain(b)) = (a, b)
        && let Some(order) = compare_plain(a, b)
    {
        return Ok(order.is_eq());
    }
    // A table compares half of each hash.
    // An `__eq__` of the user's expects keys whose whole hash agrees.
    if Equality::hash(a)? != Equality::hash(b)? {
        return Ok(false);
    }
    static ARE_EQUAL: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    attached(|py| {
        let are_equal = ARE_EQUAL.import(py, "vonk._keys", "are_equal")?;
        are_equal.call1((a.to_object(py)?, b.to_object(py)?))?.is_truthy()
    })
}

// A plain key is its value. Any other is a list, which no plain key is: of the object and, if it has
// been hashed, that hash, so that the process that reads it can see whether it agrees.
impl Serialize for Key {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Self::Plain(value) = self {
            value.serialize(serializer)
        } else {
            self.write(serializer)
        }
    }
}

impl Key {
    #[inline(never)]
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Plain(value) => value.serialize(serializer),
            Self::Object(key) if is_sizer::<S>() => {
                let size = Python::attach(|py| size_of_object(key.object.bind(py)));
                report_footprint(serializer, 192 + size)
            }
            Self::Object(key) => {
                let hash = key
                    .stand_in
                    .get()
                    .map(|_| Equality::hash(self).map(|hash| Value::Int(hash as i64)));
                let parts: Result<_> =
                    [self.clone().into_value()].into_iter().chain(hash).collect();
                Value::List(parts.map_err(ser::Error::custom)?).serialize(serializer)
            }
        }
    }
}

impl<'de> Deserialize<'de> for Key {
    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::List(parts) => revive(&parts).map_err(de::Error::custom),
            plain => Ok(Self::Plain(plain)),
        }
    }
}

fn revive(parts: &[Value]) -> Result<Key> {
    let key = Key::thawed_from(parts[0].clone())?;
    if let Some(&Value::Int(hash)) = parts.get(1)
        && Equality::hash(&key)? != hash as u64
    {
        attached(|py| {
            let keys = py.import("vonk._keys")?;
            keys.call_method1("refuse_unstable", (key.to_object(py)?,)).map(drop)
        })?;
    }
    Ok(key)
}
