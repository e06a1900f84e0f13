//! The calls of CPython's C API that PyO3 lacks, or makes too slow for each row's path.
#![allow(unsafe_code)]

use std::ptr::null_mut;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyTuple};

pub type Object<'py> = Bound<'py, PyAny>;

unsafe extern "C" {
    // Exported since 3.11. PyO3 declares it from 3.12, when it joined the stable ABI unchanged.
    fn PyObject_Vectorcall(
        function: *mut ffi::PyObject,
        arguments: *const *mut ffi::PyObject,
        count: usize,
        keywords: *mut ffi::PyObject,
    ) -> *mut ffi::PyObject;
    fn _Py_Dealloc(object: *mut ffi::PyObject);
}

/// Calls `function` without making a tuple of the arguments.
#[inline(always)]
pub fn call<'py, const N: usize>(
    function: &Bound<'py, PyAny>,
    arguments: [&Bound<'py, PyAny>; N],
) -> PyResult<Bound<'py, PyAny>> {
    let arguments = arguments.map(Bound::as_ptr);
    // SAFETY: the arguments are `N` live objects, and the result is a new reference.
    unsafe {
        let result = PyObject_Vectorcall(function.as_ptr(), arguments.as_ptr(), N, null_mut());
        Bound::from_owned_ptr_or_err(function.py(), result)
    }
}

/// Drops `object` as Python's own macro does. PyO3 makes a call for that, which on each row's path
/// came to a fifth of a quick chain's time.
#[inline(always)]
pub fn release(object: Object<'_>) {
    let object = object.into_ptr();
    // SAFETY: the reference is ours. The count is the first word under the stable ABI of 3.11,
    // which later versions keep. They make its low half negative for an immortal object.
    unsafe {
        let count = object.cast::<ffi::Py_ssize_t>();
        if *count as i32 >= 0 {
            *count -= 1;
            if *count == 0 {
                _Py_Dealloc(object);
            }
        }
    }
}

/// Calls `function`, and releases the arguments.
#[inline(always)]
pub fn consume<'py, const N: usize>(
    function: &Object<'py>,
    arguments: [Object<'py>; N],
) -> PyResult<Object<'py>> {
    let result = call(function, arguments.each_ref());
    arguments.into_iter().for_each(release);
    result
}

/// The next of `items`. PyO3 would first take another reference to a shared iterator.
#[inline(always)]
pub fn next<'py>(items: &Bound<'py, PyIterator>) -> PyResult<Option<Object<'py>>> {
    let py = items.py();
    // SAFETY: `items` is a live iterator, and the result is a new reference or null.
    let item = unsafe { Bound::from_owned_ptr_or_opt(py, ffi::PyIter_Next(items.as_ptr())) };
    item.map_or_else(|| PyErr::take(py).map_or(Ok(None), Err), |item| Ok(Some(item)))
}

/// Hides a tuple of numbers and strings from the cyclic collector, as its first visit would.
#[inline]
pub fn untrack_flat_tuple(tuple: &Bound<'_, PyTuple>) {
    // SAFETY: the tuple is live, and untracking can at worst leak a cycle.
    unsafe { ffi::PyObject_GC_UnTrack(tuple.as_ptr().cast()) }
}

/// How many references keep `object` alive, this one included.
#[inline(always)]
pub fn references(object: &Bound<'_, PyAny>) -> isize {
    // SAFETY: the object is live.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) }
}

/// Runs `work`, which makes many objects and no garbage, with the cyclic collector held off.
pub fn without_collector<T>(_: Python<'_>, work: impl FnOnce() -> T) -> T {
    // SAFETY: the token shows that the GIL is held.
    let was_enabled = unsafe { ffi::PyGC_Disable() } != 0;
    let result = work();
    if was_enabled {
        // SAFETY: as above.
        unsafe { ffi::PyGC_Enable() };
    }
    result
}
