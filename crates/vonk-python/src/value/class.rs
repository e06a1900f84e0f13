//! The class of a row, as `vonk._classes` defines it.
//!
//! A definition is far larger than an instance, so rows share it in memory, and the codec spells it
//! once in each block.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use vonk::embed::{heading_of, serialize_shared};

/// Definitions that no row has are kept for the next, until they take this much.
const IDLE_BYTES: usize = 8 << 20;

pub struct Class(Arc<Definition>);

struct Definition {
    text: Box<str>,
    /// What an interpreter has made of the text, and need not make again for each row.
    cache: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Class {
    pub fn of(text: &str) -> Self {
        type Known = HashMap<Box<[u8]>, Arc<Definition>>;
        static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
        let mut known = KNOWN.lock();
        if let Some(definition) = known.get(heading_of(text)) {
            return Self(definition.clone());
        }
        let is_idle = |definition: &Arc<Definition>| Arc::strong_count(definition) == 1;
        let idle: usize = known.values().filter(|own| is_idle(own)).map(|own| own.text.len()).sum();
        // Dropping a cache may run Python, so the drop waits until the lock is free.
        let dropped: Vec<_> =
            known.extract_if(|_, own| idle > IDLE_BYTES && is_idle(own)).collect();
        let definition = Arc::new(Definition { text: text.into(), cache: OnceLock::new() });
        known.insert(heading_of(text).into(), definition.clone());
        drop((known, dropped));
        Self(definition)
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The cache that all rows of this class share. Every call must ask for the same type.
    #[inline]
    pub fn cache<T: Any + Send + Sync>(&self, create: impl FnOnce() -> T) -> &T {
        let cache = self.0.cache.get_or_init(|| Box::new(create()));
        cache.downcast_ref().expect("a class has one type of cache")
    }
}

impl Serialize for Class {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_shared(serializer, &self.0.text)
    }
}

impl<'de> Deserialize<'de> for Class {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ClassVisitor;

        impl de::Visitor<'_> for ClassVisitor {
            type Value = Class;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("the definition of a class")
            }

            fn visit_str<E>(self, definition: &str) -> Result<Class, E> {
                Ok(Class::of(definition))
            }
        }

        deserializer.deserialize_identifier(ClassVisitor)
    }
}
