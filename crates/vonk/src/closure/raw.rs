//! The unsafe part of shipping: code as offsets, and closures as bytes.
//!
//! All of it rests on one fact, which the handshake with an executor establishes: both processes
//! run the same binary, and the bytes that arrive are those that the driver sent.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::mem::{ManuallyDrop, MaybeUninit, needs_drop};

use serde::{Deserialize, Serialize};

use super::{AnyHandle, Handle, Packed, Shippable};
use crate::{Error, Result};

type Unpack<T> = fn(Packed) -> Result<T>;

/// A function, as its distance from another one in the same binary.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Code(usize);

/// The function that distances are measured from. It has one address, as it is never inlined.
#[inline(never)]
fn anchor() -> usize {
    std::hint::black_box(anchor as fn() -> usize as usize)
}

/// Where the executable or library that holds `address` is loaded.
fn image_of(address: usize) -> Option<usize> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` only looks the address up, and fills `info` when it returns non-zero.
    unsafe {
        let found = libc::dladdr(address as *const _, info.as_mut_ptr()) != 0;
        found.then(|| info.assume_init().dli_fbase as usize)
    }
}

impl Code {
    /// `function` must later be run by [`run_last_code`] with the same `T`.
    pub(super) fn of<T>(function: Unpack<T>) -> Result<Self> {
        Self::at(function as usize)
    }

    fn at(address: usize) -> Result<Self> {
        if image_of(address) != image_of(anchor()) {
            return Err(Error::invalid(
                "its code lies in a shared library; link it into the same binary as vonk",
            ));
        }
        Ok(Self(address.wrapping_sub(anchor())))
    }
}

/// Takes the last code from `packed`, and lets it unpack the rest.
pub(super) fn run_last_code<T>(mut packed: Packed) -> Result<T> {
    let Code(distance) = packed.code.pop().expect("packing adds the code that unpacking takes");
    // SAFETY: this binary's `Code::of::<T>` measured the distance to an `Unpack<T>`. Each of the two
    // callers pops the code that its own counterpart pushed, for the same `T`.
    let function: Unpack<T> =
        unsafe { std::mem::transmute(anchor().wrapping_add(distance) as *const ()) };
    function(packed)
}

/// What a closure was found to hold.
#[derive(Default)]
pub(super) struct Captures {
    /// Its handles, in the order in which they lie.
    pub handles: Vec<AnyHandle>,
    /// Whether each of its words is one of them.
    pub only_handles: bool,
    pub has_context: bool,
}

#[derive(Default)]
struct CloneTrace {
    cloned: Vec<(usize, AnyHandle)>,
    has_context: bool,
}

thread_local! {
    /// Set while a closure is being cloned to see what it holds.
    static PROBE: RefCell<Option<CloneTrace>> = const { RefCell::new(None) };
}

#[inline]
fn report(note: impl FnOnce(&mut CloneTrace)) {
    let _ = PROBE.try_with(|probe| probe.borrow_mut().as_mut().map(note));
}

#[inline]
pub(super) fn report_handle<T: Shippable>(handle: &Handle<T>) {
    report(|probe| probe.cloned.push((std::ptr::from_ref(handle).addr(), handle.erase())));
}

/// Called when an RDD or a context is cloned.
pub(crate) fn report_context() {
    report(|probe| probe.has_context = true);
}

pub(super) fn contents_of<F: Clone>(closure: &F) -> Captures {
    if !needs_drop::<F>() {
        return Captures { only_handles: size_of::<F>() == 0, ..Captures::default() };
    }
    PROBE.set(Some(CloneTrace::default()));
    let copy = closure.clone();
    let CloneTrace { mut cloned, has_context } = PROBE.take().unwrap_or_default();
    drop(copy);

    cloned.sort_by_key(|&(address, _)| address);
    let start = std::ptr::from_ref(closure).addr();
    let words = (start..start + size_of::<F>()).step_by(size_of::<Word>());
    let only_handles = !cloned.is_empty() && cloned.iter().map(|&(address, _)| address).eq(words);
    let handles = cloned.into_iter().map(|(_, handle)| handle).collect();
    Captures { handles, only_handles, has_context }
}

/// The bytes of a [`Handle`], which own its share of the value.
pub(super) struct Word(*const ());

impl Word {
    pub fn of<T>(handle: Handle<T>) -> Self {
        // SAFETY: a `Handle` is a transparent `Arc` of a sized type, and so one pointer. It is not
        // dropped, so the pointer keeps its count.
        Self(unsafe { std::mem::transmute_copy(&ManuallyDrop::new(handle)) })
    }
}

/// Puts together a closure whose [`Captures`] were only these handles.
pub(super) fn rebuild<F>(handles: Vec<AnyHandle>) -> F {
    assert_eq!(handles.len() * size_of::<Word>(), size_of::<F>());
    let mut closure = MaybeUninit::<F>::uninit();
    for (index, handle) in handles.into_iter().enumerate() {
        // SAFETY: `closure` has room for exactly these words, and the alignment of a handle.
        unsafe { closure.as_mut_ptr().cast::<*const ()>().add(index).write(handle.into_word().0) };
    }
    // SAFETY: every word of `F` is a handle, and each now holds one of the type that the driver's
    // closure had there: a value unpacks to the type that it was packed from.
    unsafe { closure.assume_init() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_in_another_library_is_refused() {
        // SAFETY: the name is a C string, and the address is only compared.
        let in_libc = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"getpid".as_ptr()) };
        let refusal = Code::at(in_libc as usize).err().expect("libc is another image");
        assert!(refusal.to_string().contains("shared library"));
        assert!(Code::of::<()>(|_| Ok(())).is_ok());
    }
}
