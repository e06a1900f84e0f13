//! One-word pointers to values that can be sent to executors.

use std::any::Any;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use bytes::Bytes;

use super::raw::{self, Code};
use crate::Result;

/// Names a value in the driver and in every executor that has received it.
pub(crate) type HandleId = u64;

/// A value that can be taken apart in the driver and put together in an executor.
pub(crate) trait Shippable: Send + Sync + Sized + 'static {
    fn pack(&self) -> Result<Packed>;

    fn unpack(packed: Packed) -> Result<Self>;

    /// Refuses a closure that cannot be shipped, without the cost of encoding any data.
    fn check(&self, _: Destination) -> Result<()> {
        Ok(())
    }
}

/// Where tasks run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    Thread,
    Process,
}

/// A value on its way. Code and other handles lie beside its data, never inside it.
#[derive(Clone, Default)]
pub(crate) struct Packed {
    pub bytes: Bytes,
    pub parts: Vec<AnyHandle>,
    pub code: Vec<Code>,
}

/// A shared value that is sent to each executor once.
#[repr(transparent)]
pub(crate) struct Handle<T>(Arc<Identified<T>>);

struct Identified<T> {
    id: HandleId,
    value: T,
}

impl<T: Shippable> Handle<T> {
    pub fn new(value: T) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self(Arc::new(Identified { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), value }))
    }

    pub fn id(&self) -> HandleId {
        self.0.id
    }

    pub fn erase(&self) -> AnyHandle {
        AnyHandle(self.0.clone())
    }
}

impl<T: Shippable> Clone for Handle<T> {
    /// Cloning a closure clones its handles, which is how `clean` finds them.
    #[inline]
    fn clone(&self) -> Self {
        raw::report_handle(self);
        Self(self.0.clone())
    }
}

impl<T> Deref for Handle<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0.value
    }
}

/// A [`Handle`] whose type is hidden.
#[derive(Clone)]
pub(crate) struct AnyHandle(Arc<dyn Erased>);

trait Erased: Any + Send + Sync {
    fn id(&self) -> HandleId;
    fn pack(&self) -> Result<Packed>;
    fn check(&self, destination: Destination) -> Result<()>;
    fn into_word(self: Arc<Self>) -> raw::Word;
}

impl<T: Shippable> Erased for Identified<T> {
    fn id(&self) -> HandleId {
        self.id
    }

    fn pack(&self) -> Result<Packed> {
        let mut packed = self.value.pack()?;
        packed.code.push(Code::of::<Revive>(|packed| {
            let value = T::unpack(packed)?;
            Ok(Box::new(|id| AnyHandle(Arc::new(Identified { id, value }))))
        })?);
        Ok(packed)
    }

    fn check(&self, destination: Destination) -> Result<()> {
        self.value.check(destination)
    }

    fn into_word(self: Arc<Self>) -> raw::Word {
        raw::Word::of(Handle(self))
    }
}

/// Gives an unpacked value the id that it has in the driver.
type Revive = Box<dyn FnOnce(HandleId) -> AnyHandle>;

impl AnyHandle {
    pub fn id(&self) -> HandleId {
        self.0.id()
    }

    pub fn pack(&self) -> Result<Packed> {
        self.0.pack()
    }

    /// Undoes [`Self::pack`], in a process that runs the same binary.
    pub fn unpack(id: HandleId, packed: Packed) -> Result<Self> {
        Ok(raw::run_last_code::<Revive>(packed)?(id))
    }

    pub fn check(&self, destination: Destination) -> Result<()> {
        self.0.check(destination)
    }

    pub fn downcast<T: Shippable>(&self) -> Option<Handle<T>> {
        let any: Arc<dyn Any + Send + Sync> = self.0.clone();
        any.downcast().ok().map(Handle)
    }

    /// A pointer whose strong count is zero once the value is gone.
    pub fn watch(&self) -> Weak<dyn Any + Send + Sync> {
        Arc::downgrade(&self.0) as Weak<dyn Erased>
    }

    pub(super) fn into_word(self) -> raw::Word {
        self.0.into_word()
    }
}
