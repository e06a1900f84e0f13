//! The clock and the count of rows of one step, and its calls of Python code.

use std::cell::Cell;
use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::PyIterator;
use vonk::Error;
use vonk::embed::{BATCH, PartitionContext, coarse_nanos};

use crate::interpreter::chain::{Failed, NextRow, fail};
use crate::interpreter::errors::to_error;
use crate::interpreter::ffi::{Object, next};
use crate::interpreter::fork;

/// One function at work on one partition.
pub struct Caller {
    pub part: PartitionContext,
    pub function: Py<PyAny>,
    rows: Cell<u64>,
    nanos: Cell<u64>,
}

impl Caller {
    pub fn new(part: &PartitionContext, function: Object<'_>) -> Rc<Self> {
        let caller = Rc::new(Self {
            part: part.clone(),
            function: function.unbind(),
            rows: Cell::new(0),
            nanos: Cell::new(0),
        });
        let own = caller.clone();
        part.on_success(move || {
            own.part.report(own.rows.get(), own.nanos());
            Ok(())
        });
        caller
    }

    #[inline(always)]
    pub fn nanos(&self) -> u64 {
        self.nanos.get().cast_signed().max(0) as u64
    }

    #[inline(always)]
    pub fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = coarse_nanos();
        let result = work();
        self.nanos.set(self.nanos.get().wrapping_add(coarse_nanos() - before));
        result
    }

    /// Does `work` for another step, while this one's clock runs.
    #[inline(always)]
    pub fn untimed<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = coarse_nanos();
        let result = work();
        self.nanos.set(self.nanos.get().wrapping_sub(coarse_nanos() - before));
        result
    }

    /// Runs Python code on this step's clock, and with this step to blame.
    #[inline(always)]
    pub fn run<'py, T>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&Object<'py>) -> PyResult<T>,
    ) -> Result<T, Failed> {
        let result = self.timed(
            #[inline(always)]
            || {
                fork::contain(
                    #[inline(always)]
                    || work(self.function.bind(py)),
                )
            },
        );
        result.map_err(|error| self.fail(to_error(error)))
    }

    pub fn fail(&self, error: Error) -> Failed {
        fail(&self.part, error)
    }

    pub fn check_cancelled(&self) -> Result<(), Failed> {
        self.part.check_cancelled().map_err(|_| Failed)
    }

    #[inline(always)]
    pub fn count(&self, rows: usize) {
        self.rows.set(self.rows.get() + rows as u64);
    }

    /// The next of the items that the function gave. An endless generator can still be cancelled.
    #[inline(always)]
    pub fn next_item<'py>(&self, items: &Bound<'py, PyIterator>) -> NextRow<'py> {
        if self.rows.get().is_multiple_of(BATCH as u64) {
            self.check_cancelled()?;
        }
        let item = self.run(items.py(), |_| next(items))?;
        self.count(item.is_some().into());
        Ok(item)
    }
}
