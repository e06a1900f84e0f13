//! The handles that users put in closures.

use std::fmt;
use std::ops::Deref;
use std::sync::OnceLock;

use super::{Closure, Destination, Handle, Packed, Portable, Shippable};
use crate::{Data, Result, codec};

/// Declares the variables that a closure captures, so that it can run in executor processes.
///
/// Each listed variable is copied into a [`Captured`], which derefs to it. The
/// original stays usable. Broadcasts, accumulators and `PerExecutor` values need no listing.
///
/// ```
/// # let sc = vonk::Context::new(vonk::Conf::new())?;
/// let (low, high) = (2, 4);
/// let between = sc.range(0..9).filter(vonk::capture!([low, high], move |n| (*low..*high).contains(n)));
/// assert_eq!(between.collect()?, [2, 3]);
/// # Ok::<(), vonk::Error>(())
/// ```
#[macro_export]
macro_rules! capture {
    ([$($variable:ident),* $(,)?], $closure:expr $(,)?) => {{
        $(let $variable = $crate::Captured::new($variable.to_owned());)*
        $closure
    }};
}

/// A read-only value that a closure takes along to executors. See [`capture!`].
#[derive(Clone)]
pub struct Captured<T: Data>(pub(crate) Handle<Encoded<T>>);

/// Is shipped through the codec.
pub(crate) struct Encoded<T>(pub T);

impl<T: Data> Shippable for Encoded<T> {
    fn pack(&self) -> Result<Packed> {
        Ok(Packed { bytes: codec::to_bytes(&self.0)?.into(), ..Packed::default() })
    }

    fn unpack(packed: Packed) -> Result<Self> {
        codec::from_bytes(packed.bytes).map(Self)
    }
}

impl<T: Data> Captured<T> {
    /// Wraps `value` without copying it.
    pub fn new(value: T) -> Self {
        Self(Handle::new(Encoded(value)))
    }

    /// The value. Dereferencing does the same.
    #[inline]
    pub fn value(&self) -> &T {
        &self.0.0
    }
}

impl<T: Data> Deref for Captured<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value()
    }
}

impl<T: Data + fmt::Display> fmt::Display for Captured<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(f)
    }
}

impl<T: Data + fmt::Debug> fmt::Debug for Captured<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(f)
    }
}

/// A value that cannot be encoded, such as a regex or a client, and that each executor builds for
/// itself when it first needs it.
///
/// ```
/// # let sc = vonk::Context::new(vonk::Conf::new())?;
/// let started = vonk::PerExecutor::new(std::time::Instant::now);
/// let ages = sc.range(0..4).map(move |_| started.elapsed());
/// assert_eq!(ages.count()?, 4);
/// # Ok::<(), vonk::Error>(())
/// ```
pub struct PerExecutor<T: Send + Sync + 'static>(Handle<Lazy<T>>);

struct Lazy<T> {
    build: Closure<(), T>,
    value: OnceLock<T>,
}

impl<T: Send + Sync + 'static> PerExecutor<T> {
    /// `build` is called at most once in each process.
    pub fn new(build: impl Fn() -> T + Portable) -> Self {
        Self(Handle::new(Lazy { build: Closure::new(move |()| build()), value: OnceLock::new() }))
    }
}

impl<T: Send + Sync + 'static> Clone for PerExecutor<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Send + Sync + 'static> Deref for PerExecutor<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.value.get_or_init(|| self.0.build.call(&()))
    }
}

impl<T: Send + Sync + 'static> Shippable for Lazy<T> {
    fn pack(&self) -> Result<Packed> {
        self.build.pack()
    }

    fn unpack(packed: Packed) -> Result<Self> {
        Ok(Self { build: Closure::unpack(packed)?, value: OnceLock::new() })
    }

    fn check(&self, destination: Destination) -> Result<()> {
        self.build.check(destination)
    }
}
