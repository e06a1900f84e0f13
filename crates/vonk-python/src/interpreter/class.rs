//! Puts the definition of a row's class in force in this interpreter.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;

use crate::value::Class;

/// Counts the times that a class may have got another state.
static CHANGES: AtomicU64 = AtomicU64::new(1);

/// Has each class defined again before its next row is thawed.
pub fn expect_changes() {
    CHANGES.fetch_add(1, Relaxed);
}

struct ClassCache {
    /// What [`CHANGES`] was when the definition was last put in force.
    in_force_at: AtomicU64,
    text: PyOnceLock<Py<PyString>>,
    builder: PyOnceLock<Py<PyAny>>,
}

#[inline]
fn cache(class: &Class) -> &ClassCache {
    class.cache(|| ClassCache {
        in_force_at: 0.into(),
        text: PyOnceLock::new(),
        builder: PyOnceLock::new(),
    })
}

#[inline]
pub fn define(py: Python<'_>, class: &Class) -> PyResult<()> {
    static DEFINE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let in_force_at = &cache(class).in_force_at;
    if in_force_at.load(Relaxed) != CHANGES.load(Relaxed) {
        let define = DEFINE.import(py, "vonk._classes", "define")?;
        if define.call1((text(py, class),))?.is_truthy()? {
            expect_changes();
        }
        in_force_at.store(CHANGES.load(Relaxed), Relaxed);
    }
    Ok(())
}

/// The function that makes an instance of `class` of its parts.
#[inline]
pub fn builder<'a, 'py>(py: Python<'py>, class: &'a Class) -> PyResult<&'a Bound<'py, PyAny>> {
    define(py, class)?;
    let find = || py.import("vonk._records")?.call_method1("builder", (text(py, class),));
    let builder = &cache(class).builder;
    Ok(builder.get_or_try_init(py, || find().map(Bound::unbind))?.bind(py))
}

fn text<'a>(py: Python<'_>, class: &'a Class) -> &'a Py<PyString> {
    cache(class).text.get_or_init(py, || PyString::new(py, class.text()).unbind())
}
