//! Keys that meet when Python calls them equal, in whichever process they are.

use std::cell::OnceCell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyTuple};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use vonk::engine::{Hashing, KeyHasher, is_sizer, report_footprint};
use vonk::{Result, Text};

use crate::convert::{freeze, scalar, thaw};
use crate::errors::OrError;
use crate::gil::{InTask, Object, py};
use crate::hash::{hash_bytes, hash_integer, hash_text};
use crate::mutability::may_change;
use crate::order::compare_plain;
use crate::size::size_of_object;
use crate::value::Value;

#[derive(Clone)]
pub enum Key {
    /// A scalar, or a tuple of plain keys. The engine hashes and compares these without Python.
    Plain(Value),
    Object(InTask<Rc<ObjectKey>>),
}

pub struct ObjectKey {
    object: Object,
    /// What `vonk._keys.stand_in` gives: a value that hashes as every key equal to this one does.
    stand_in: OnceCell<Value>,
}

impl Key {
    #[inline(always)]
    pub fn of(object: &Object) -> Self {
        match scalar(object).or_else(|| plain_tuple(object, 0)) {
            Some(plain) => Self::Plain(plain),
            None => Self::Object(InTask(Rc::new(ObjectKey {
                object: object.clone(),
                stand_in: OnceCell::new(),
            }))),
        }
    }

    #[inline]
    pub fn thawed_from(value: Value) -> Result<Self> {
        if is_plain(&value) {
            Ok(Self::Plain(value))
        } else {
            thaw(py(), &value).map(|object| Self::of(&object)).or_error()
        }
    }

    pub fn to_object(&self) -> Result<Object> {
        match self {
            Self::Plain(value) => thaw(py(), value).or_error(),
            Self::Object(key) => Ok(key.0.object.clone()),
        }
    }

    #[inline]
    pub fn into_value(self) -> Result<Value> {
        match self {
            Self::Plain(value) => Ok(value),
            Self::Object(key) => freeze(&key.0.object).or_error(),
        }
    }

    /// Whether someone else, such as a generator, could still change it.
    #[inline(always)]
    pub fn may_change(&self) -> bool {
        self.object().is_some_and(may_change)
    }

    #[inline(always)]
    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Plain(_) => None,
            Self::Object(key) => Some(&key.0.object),
        }
    }

    #[inline(always)]
    fn hashed_as(&self) -> Result<&Value> {
        match self {
            Self::Plain(value) => Ok(value),
            Self::Object(key) => key.0.stand_in(),
        }
    }

    /// What PySpark's default partitioner takes the remainder of.
    #[inline]
    pub fn portable_hash(&self) -> Result<i64> {
        hash_as_python(py(), self.hashed_as()?).or_error()
    }
}

impl ObjectKey {
    fn stand_in(&self) -> Result<&Value> {
        if let Some(known) = self.stand_in.get() {
            return Ok(known);
        }
        let found = stand_in(&self.object).or_error()?;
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

fn is_plain(value: &Value) -> bool {
    match value {
        Value::Tuple(items) => items.iter().all(is_plain),
        other => other.is_scalar(),
    }
}

/// Python hashes each NaN by its address. Here they are one key.
fn hash_float(py: Python<'_>, number: f64) -> PyResult<i64> {
    if number.is_nan() { Ok(0) } else { Ok(PyFloat::new(py, number).hash()? as i64) }
}

fn hash_as_python(py: Python<'_>, key: &Value) -> PyResult<i64> {
    Ok(match key {
        Value::Bool(truth) => (*truth).into(),
        Value::Int(number) => hash_integer(*number),
        Value::Float(number) => hash_float(py, *number)?,
        Value::Str(text) => hash_text(text),
        Value::Bytes(bytes) => hash_bytes(bytes),
        Value::List(own) if let [Value::Int(hash)] = **own => hash,
        // The rule of Python 2, which PySpark has kept.
        Value::Tuple(items) => {
            let mix = |hash: i64, item| {
                Ok::<_, PyErr>(
                    (hash ^ hash_as_python(py, item)?).wrapping_mul(1_000_003) & i64::MAX,
                )
            };
            items.iter().try_fold(0x34_5678, mix)? ^ items.len() as i64
        }
        _ => 0,
    })
}

/// A hash of `x` that is the same in every worker, and for every key that is equal to `x`.
#[pyfunction]
pub fn portable_hash(x: &Bound<'_, PyAny>) -> PyResult<i64> {
    hash_as_python(x.py(), &stand_in(x)?)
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
        other => hasher.write_i64(hash_as_python(py(), other).or_error()?),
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
    // A table compares half of each hash. An `__eq__` of the user's expects keys whose whole hash agrees.
    if Equality::hash(a)? != Equality::hash(b)? {
        return Ok(false);
    }
    static ARE_EQUAL: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let (a, b) = (a.to_object()?, b.to_object()?);
    ARE_EQUAL
        .import(py(), "vonk._keys", "are_equal")
        .and_then(|equal| equal.call1((a, b))?.is_truthy())
        .or_error()
}

// A plain key is its value. Any other is a list, which no plain key is: of the object and, if it has
// been hashed, that hash, so that the process that reads it can see whether it agrees.
impl Serialize for Key {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Plain(value) => value.serialize(serializer),
            Self::Object(key) if is_sizer::<S>() => {
                report_footprint(serializer, 192 + size_of_object(&key.0.object))
            }
            Self::Object(key) => {
                let hash = key
                    .0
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
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::List(parts) => revive(&parts).map_err(de::Error::custom),
            plain => Ok(Self::Plain(plain)),
        }
    }
}

fn revive(parts: &[Value]) -> Result<Key> {
    let key = Key::of(&thaw(py(), &parts[0]).or_error()?);
    if let Some(&Value::Int(hash)) = parts.get(1)
        && Equality::hash(&key)? != hash as u64
    {
        let (keys, object) = (py().import("vonk._keys").or_error()?, key.to_object()?);
        keys.call_method1("refuse_unstable", (object,)).or_error()?;
    }
    Ok(key)
}
