//! Closures whose contents are known.

use std::ops::Deref;
use std::sync::Arc;

use super::raw::{self, Captures, Code};
use super::{Destination, Handle, Packed, Shippable};
use crate::{Error, Result};

/// A closure that operators accept. It runs on many threads at once, and may be sent elsewhere.
pub trait Portable: Clone + Send + Sync + 'static {}

impl<F: Clone + Send + Sync + 'static> Portable for F {}

/// Looks at what `closure` holds, and puts it behind a handle that tasks share.
pub(crate) fn clean<F: Portable>(closure: F) -> Cleaned<F> {
    Cleaned(Handle::new(Inspected::new(closure)))
}

/// A user's closure, or a tuple of them. It derefs to the closure, so calls are direct.
#[derive(Clone)]
pub struct Cleaned<F: Portable>(Handle<Inspected<F>>);

impl<F: Portable> Deref for Cleaned<F> {
    type Target = F;

    #[inline]
    fn deref(&self) -> &F {
        &self.0.closure
    }
}

struct Inspected<F> {
    closure: F,
    contents: Captures,
}

impl<F: Portable> Inspected<F> {
    fn new(closure: F) -> Self {
        Self { contents: raw::contents_of(&closure), closure }
    }
}

impl<F: Portable> Shippable for Inspected<F> {
    fn pack(&self) -> Result<Packed> {
        self.check(Destination::Process)?;
        Ok(Packed { parts: self.contents.handles.clone(), ..Packed::default() })
    }

    fn unpack(packed: Packed) -> Result<Self> {
        Ok(Self::new(raw::rebuild(packed.parts)))
    }

    fn check(&self, destination: Destination) -> Result<()> {
        if self.contents.has_context {
            return Err(Error::invalid(
                "its closure holds an RDD or a context, which only the driver can use. Use a join, \
                 or collect the RDD and broadcast it",
            ));
        }
        if destination == Destination::Process && !self.contents.only_handles {
            return Err(Error::invalid(
                "its closure holds variables that cannot be sent to executor processes. Declare \
                 them, as in `capture!([a, b], move |row| ...)`, or use a broadcast or `PerExecutor`",
            ));
        }
        self.contents.handles.iter().try_for_each(|handle| handle.check(destination))
    }
}

/// A closure from `&A` to `R` whose own type is hidden.
pub(crate) struct Closure<A, R>(Arc<dyn Callable<A, R>>);

trait Callable<A, R>: Send + Sync {
    fn call(&self, argument: &A) -> R;
    fn pack(&self) -> Result<Packed>;
    fn check(&self, destination: Destination) -> Result<()>;
}

impl<A: 'static, R: 'static, F: Fn(&A) -> R + Portable> Callable<A, R> for Inspected<F> {
    fn call(&self, argument: &A) -> R {
        (self.closure)(argument)
    }

    fn pack(&self) -> Result<Packed> {
        let mut packed = Shippable::pack(self)?;
        packed.code.push(Code::of(|packed| Ok(Closure::<A, R>(Arc::new(Self::unpack(packed)?))))?);
        Ok(packed)
    }

    fn check(&self, destination: Destination) -> Result<()> {
        Shippable::check(self, destination)
    }
}

impl<A: 'static, R: 'static> Closure<A, R> {
    pub fn new(closure: impl Fn(&A) -> R + Portable) -> Self {
        Self(Arc::new(Inspected::new(closure)))
    }

    #[inline]
    pub fn call(&self, argument: &A) -> R {
        self.0.call(argument)
    }
}

impl<A: 'static, R: 'static> Shippable for Closure<A, R> {
    fn pack(&self) -> Result<Packed> {
        self.0.pack()
    }

    fn unpack(packed: Packed) -> Result<Self> {
        raw::run_last_code(packed)
    }

    fn check(&self, destination: Destination) -> Result<()> {
        self.0.check(destination)
    }
}
