//! The iterator that a function of a whole partition gets. It ends with its task.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use super::chain::{Chain, Failed};

#[pyclass(frozen)] // PyO3's own borrow check is atomic, and would be a tenth of a quick row.
pub struct PartitionIterator(Rc<IteratorState>);

struct IteratorState {
    rows: RefCell<Option<Chain>>,
    /// A thread of the user's may be reading `rows` as the task ends, so they cannot always be taken.
    is_closed: Cell<bool>,
}

// SAFETY: the user's threads reach the iterator only through Python, and so with the GIL, which
// `PartitionIterator::new` demands of the task too. One thread at a time thus touches its `Rc`s.
unsafe impl Send for PartitionIterator {}
// SAFETY: as above.
unsafe impl Sync for PartitionIterator {}

thread_local! {
    /// The iterators of the running task.
    static OPEN: RefCell<Vec<Weak<IteratorState>>> = const { RefCell::new(Vec::new()) };
}

impl PartitionIterator {
    /// # Safety
    ///
    /// Until it calls [`close_all`], this thread must run Rust code only with the GIL held: `rows`
    /// shares `Rc`s with the rest of its task. The result must be given to Python on this thread.
    pub unsafe fn new(rows: Chain) -> Self {
        let state =
            Rc::new(IteratorState { rows: RefCell::new(Some(rows)), is_closed: Cell::new(false) });
        OPEN.with_borrow_mut(|open| open.push(Rc::downgrade(&state)));
        Self(state)
    }
}

/// Ends the iterators that the task's functions have kept, and frees what they hold.
pub fn close_all(_: Python<'_>) {
    for state in OPEN.take().iter().filter_map(Weak::upgrade) {
        state.is_closed.set(true);
        let rows = state.rows.try_borrow_mut().map(|mut rows| rows.take());
        drop(rows);
    }
}

#[pymethods]
impl PartitionIterator {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let busy = |_| PyValueError::new_err("another thread is reading the partition's iterator");
        let mut rows = self.0.rows.try_borrow_mut().map_err(busy)?;
        let Some(rows) = rows.as_mut().filter(|_| !self.0.is_closed.get()) else {
            return Err(PyRuntimeError::new_err(
                "this iterator belongs to a task that has ended; keep list(iterator) instead",
            ));
        };
        rows.pull(py)
            .map_err(|Failed| PyRuntimeError::new_err("the task has failed or been cancelled"))
    }
}
