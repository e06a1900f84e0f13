//! Python functions as the steps of a chain.
//!
//! Each function is a node of its own, with its scope, rows and time. In a task they are fused: a
//! row goes through all of them before the next starts, as users' generators and side effects expect.

use std::cell::Cell;
use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyIterator, PyTuple};
use serde::{Deserialize, Serialize};
use vonk::Result;
use vonk::embed::{BATCH, PartitionContext, coarse_nanos};

use super::chain::{Chain, Failed, NextRow, ParentRows, fail};
use super::errors::to_error;
use super::ffi::{Object, call, consume, next, release};
use super::fork;
use super::partition_iterator::PartitionIterator;

/// How a function is applied.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum StepKind {
    Map,
    MapValues,
    KeyBy,
    Filter,
    FlatMap,
    FlatMapValues,
    /// The function gets the partition's index and an iterator over its rows.
    Partitions,
}

/// One function at work on one partition.
struct Step {
    part: PartitionContext,
    function: Py<PyAny>,
    rows: Cell<u64>,
    nanos: Cell<u64>,
}

impl Step {
    /// Runs Python code on this step's clock, and with this step to blame.
    #[inline(always)]
    fn run<'py, T>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&Object<'py>) -> PyResult<T>,
    ) -> Result<T, Failed> {
        let before = coarse_nanos();
        let result = fork::contain(|| work(self.function.bind(py)));
        self.nanos.set(self.nanos.get().wrapping_add(coarse_nanos() - before));
        result.map_err(|error| fail(&self.part, to_error(error)))
    }

    #[inline(always)]
    fn give<'py>(&self, row: Object<'py>) -> NextRow<'py> {
        self.rows.set(self.rows.get() + 1);
        Ok(Some(row))
    }

    /// The next of the items that the function gave. An endless generator can still be cancelled.
    #[inline(always)]
    fn next_item<'py>(&self, items: &Bound<'py, PyIterator>) -> NextRow<'py> {
        if self.rows.get().is_multiple_of(BATCH as u64) && self.part.check_cancelled().is_err() {
            return Err(Failed);
        }
        let item = self.run(items.py(), |_| next(items))?;
        item.map_or(Ok(None), |item| self.give(item))
    }

    #[inline(always)]
    fn map(
        self: Rc<Self>,
        mut input: Chain,
        apply: impl for<'py> Fn(&Object<'py>, Object<'py>) -> PyResult<Object<'py>> + 'static,
    ) -> Chain {
        Chain::new(&self.part.clone(), move |py| {
            let Some(row) = input.pull(py)? else { return Ok(None) };
            self.give(self.run(py, |function| apply(function, row))?)
        })
    }

    fn filter(self: Rc<Self>, mut input: Chain) -> Chain {
        Chain::new(&self.part.clone(), move |py| {
            while let Some(row) = input.pull(py)? {
                if self.run(py, |keep| is_true(call(keep, [&row])?))? {
                    return self.give(row);
                }
                release(row);
            }
            Ok(None)
        })
    }

    /// `apply` gives a row's items, and something that `dress` needs for each of them.
    #[inline(always)]
    fn flat_map<T: 'static>(
        self: Rc<Self>,
        mut input: Chain,
        apply: impl for<'py> Fn(&Object<'py>, Object<'py>) -> PyResult<(T, Object<'py>)> + 'static,
        dress: impl for<'py> Fn(&T, Object<'py>) -> PyResult<Object<'py>> + 'static,
    ) -> Chain {
        let mut current: Option<(T, Py<PyIterator>)> = None;
        Chain::new(&self.part.clone(), move |py| {
            loop {
                if let Some((extra, items)) = &current
                    && let Some(item) = self.next_item(items.bind(py))?
                {
                    return dress(extra, item).map(Some).map_err(|e| fail(&self.part, to_error(e)));
                }
                if let Some((_, ended)) = current.take() {
                    release(ended.into_bound(py).into_any());
                }
                let Some(row) = input.pull(py)? else { return Ok(None) };
                current = Some(self.run(py, |function| {
                    let (extra, items) = apply(function, row)?;
                    Ok((extra, items.try_iter()?.unbind()))
                })?);
            }
        })
    }

    fn map_partition(self: Rc<Self>, py: Python<'_>, mut input: Chain) -> Result<Chain> {
        let part = self.part.clone();
        let step = self.clone();
        // The time spent in the steps before is taken off this step's clock.
        let rows = Chain::new(&part, move |py| {
            let before = coarse_nanos();
            let row = input.pull(py);
            step.nanos.set(step.nanos.get().wrapping_sub(coarse_nanos() - before));
            row
        });
        #[allow(unsafe_code)]
        // SAFETY: a step is opened only by a task, on the worker's thread for tasks.
        let rows = unsafe { PartitionIterator::new(rows) };
        let items = self.run(py, |function| {
            // PySpark takes a function that returns nothing as giving no rows.
            let items = Some(function.call1((part.index(), rows))?).filter(|own| !own.is_none());
            items.map(|items| Ok(items.try_iter()?.unbind())).transpose()
        });
        let items = items.or_else(|Failed| part.check_cancelled().map(|()| None))?;
        Ok(Chain::new(&part, move |py| {
            items.as_ref().map_or(Ok(None), |items| self.next_item(items.bind(py)))
        }))
    }
}

/// `row[index]`.
#[inline(always)]
fn item<'py>(row: &Object<'py>, index: usize) -> PyResult<Object<'py>> {
    match row.cast_exact::<PyTuple>() {
        Ok(tuple) => tuple.get_item(index),
        Err(_) => row.as_any().get_item(index),
    }
}

#[inline(always)]
fn pair<'py>(first: Object<'py>, second: Object<'py>) -> PyResult<Object<'py>> {
    Ok(PyTuple::new(first.py(), [first, second])?.into_any())
}

#[inline(always)]
fn is_true(answer: Object<'_>) -> PyResult<bool> {
    let is_true = answer
        .cast_exact::<PyBool>()
        .map_or_else(|_| answer.is_truthy(), |truth| Ok(truth.is_true()));
    release(answer);
    is_true
}

/// The rows of the partition's parent, through `function`.
pub fn open(part: &PartitionContext, kind: StepKind, function: Object<'_>) -> Result<Chain> {
    let py = function.py();
    let input = ParentRows::of(part)?.into_chain(part);
    let step = Rc::new(Step {
        part: part.clone(),
        function: function.unbind(),
        rows: Cell::new(0),
        nanos: Cell::new(0),
    });
    let measured = step.clone();
    part.on_success(move || {
        measured.part.report(measured.rows.get(), measured.nanos.get().cast_signed().max(0) as u64);
        Ok(())
    });

    Ok(match kind {
        StepKind::Map => step.map(input, |f, row| consume(f, [row])),
        StepKind::KeyBy => step.map(input, |f, row| pair(call(f, [&row])?, row)),
        StepKind::MapValues => {
            step.map(input, |f, row| pair(item(&row, 0)?, consume(f, [item(&row, 1)?])?))
        }
        StepKind::Filter => step.filter(input),
        StepKind::FlatMap => {
            step.flat_map(input, |f, row| Ok(((), consume(f, [row])?)), |(), item| Ok(item))
        }
        StepKind::FlatMapValues => step.flat_map(
            input,
            |f, row| Ok((item(&row, 0)?.unbind(), consume(f, [item(&row, 1)?])?)),
            |key, item| pair(key.bind(item.py()).clone(), item),
        ),
        StepKind::Partitions => step.map_partition(py, input)?,
    })
}
