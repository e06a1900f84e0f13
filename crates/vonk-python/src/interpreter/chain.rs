//! Rows that pass from one Python function to the next without being frozen.
//!
//! A step gives one live row, or a batch of unboxed ones. It is pulled again only when all of that
//! has been consumed, so CPython sees the rows one by one, whichever steps are compiled.

use std::cell::Cell;
use std::rc::Rc;

use pyo3::prelude::*;
use vonk::embed::{BatchTimer, PartitionContext, RddExt, Stream};
use vonk::{Error, Portable, Rdd, Result};

use super::boxing::{to_object, to_value};
use super::convert::freeze;
use super::errors::{OrError, to_error};
use super::ffi::{Object, release};
use super::frozen::{self, Frozen, FrozenRows};
use super::unboxed::Row;
use crate::value::Value;

/// The task has failed or been cancelled, and knows why. This keeps each row's result in a register.
pub struct Failed;

pub type NextRow<'py> = Result<Option<Object<'py>>, Failed>;

/// Whether rows that were made from unboxed ones still point to them.
pub type Borrows = bool;

/// What a step gives.
pub enum Pulled<'py> {
    Live(Object<'py>),
    /// At least one row. They last until the step is pulled again.
    Unboxed(&'static Vec<Row>),
    Ended,
}

/// The rows of a step.
pub struct Chain {
    pull: Box<dyn for<'py> FnMut(Python<'py>) -> Result<Pulled<'py>, Failed>>,
    /// The rows of the latest batch that are still to be consumed.
    pub unboxed: &'static [Row],
    part: PartitionContext,
}

/// The rows of a node's parent, as its child may take them when the two are fused.
pub enum ParentRows {
    Fused(Chain),
    Frozen(Box<dyn FrozenRows>),
}

impl ParentRows {
    pub fn of(part: &PartitionContext) -> Result<Self> {
        let parent = part.inputs().remove(0);
        parent.fused().unwrap_or_else(|| parent.rows().map(frozen::of_values).map(Self::Frozen))
    }

    /// The rows in batches, through whichever of the functions suits each.
    pub fn map_each<T: 'static>(
        self,
        live: impl FnMut(Object<'_>) -> Result<T> + 'static,
        mut unboxed: impl FnMut(Row) -> Result<T> + 'static,
        frozen: impl FnMut(Value) -> Result<T> + 'static,
    ) -> Stream<T> {
        let unboxed = move |rows: &[Row], batch: &mut Vec<T>| push_each(rows, batch, &mut unboxed);
        match self {
            Self::Fused(chain) => chain.batches(live, unboxed, |_, _| Ok(false)),
            Self::Frozen(rows) => rows.into_values().try_map(frozen),
        }
    }
}

impl From<ParentRows> for Stream<Value> {
    fn from(rows: ParentRows) -> Self {
        let live = |row: Object<'_>| freeze(&row).inspect(|_| release(row)).or_error();
        match rows {
            ParentRows::Frozen(rows) => rows.into_values(),
            fused => fused.map_each(live, to_value, Ok),
        }
    }
}

/// An RDD of Python's rows, which `convert` makes from these.
/// A function that follows takes them as they are.
pub fn thawable<T: 'static, F: Frozen>(
    rows: &Rdd<T>,
    convert: impl Fn(Stream<T>) -> Stream<F> + Portable,
) -> Rdd<Value> {
    let open = move |part: &PartitionContext| {
        let mut rows = convert(part.parent(0)?);
        let count = Rc::new(Cell::new(0));
        let (own, counted) = (part.clone(), count.clone());
        part.on_success(move || {
            own.report(counted.get(), 0);
            Ok(())
        });
        Ok(ParentRows::Frozen(frozen::of(Stream::new(move |batch, want| {
            rows.fill(batch, want).inspect(|()| count.set(count.get() + batch.len() as u64))
        }))))
    };
    rows.derive_fusible("MapPartitionsRDD", open).row_wise(true)
}

#[inline(always)]
pub fn push_each<T>(
    rows: &[Row],
    batch: &mut Vec<T>,
    mut convert: impl FnMut(Row) -> Result<T>,
) -> Result<Borrows> {
    for &row in rows {
        batch.push(convert(row)?);
    }
    Ok(false)
}

#[cold]
pub fn fail(part: &PartitionContext, error: Error) -> Failed {
    part.fail(&error);
    Failed
}

impl Chain {
    pub fn new(
        part: &PartitionContext,
        pull: impl for<'py> FnMut(Python<'py>) -> Result<Pulled<'py>, Failed> + 'static,
    ) -> Self {
        Self { pull: Box::new(pull), unboxed: &[], part: part.clone() }
    }

    /// A chain whose rows are all live.
    pub fn live(
        part: &PartitionContext,
        mut pull: impl for<'py> FnMut(Python<'py>) -> NextRow<'py> + 'static,
    ) -> Self {
        Self::new(part, move |py| Ok(pull(py)?.map_or(Pulled::Ended, Pulled::Live)))
    }

    /// Pulls the step, once `unboxed` is empty. If it is empty after this too, gives the next row.
    #[inline(always)]
    pub fn advance<'py>(&mut self, py: Python<'py>) -> NextRow<'py> {
        Ok(match (self.pull)(py)? {
            Pulled::Live(row) => Some(row),
            Pulled::Unboxed(rows) => {
                self.unboxed = rows;
                None
            }
            Pulled::Ended => None,
        })
    }

    /// The next row, as an object.
    #[inline(always)]
    pub fn pull<'py>(&mut self, py: Python<'py>) -> NextRow<'py> {
        if self.unboxed.is_empty()
            && let Some(row) = self.advance(py)?
        {
            return Ok(Some(row));
        }
        let row = self.unboxed.split_off_first().map(|&row| to_object(py, row));
        row.transpose().map_err(|error| fail(&self.part, to_error(error)))
    }

    /// The rows in batches, through `live` or `unboxed`. `inspect` says whether a live row may still
    /// change. Such a row is the last of its batch, so it is consumed before the next row is made.
    #[inline(always)]
    pub fn batches<T: 'static>(
        mut self,
        mut live: impl FnMut(Object<'_>) -> Result<T> + 'static,
        mut unboxed: impl FnMut(&[Row], &mut Vec<T>) -> Result<Borrows> + 'static,
        mut inspect: impl FnMut(Python<'_>, &T) -> Result<bool> + 'static,
    ) -> Stream<T> {
        let mut has_ended = false;
        Stream::new(move |batch, want| {
            let timer = BatchTimer::start();
            let mut borrows = false;
            Python::attach(|py| {
                while !has_ended && batch.len() < want {
                    if self.unboxed.is_empty() {
                        let next = self.advance(py);
                        match next.or_else(|Failed| self.part.check_cancelled().map(|()| None))? {
                            Some(row) => {
                                if inspect(py, batch.push_mut(live(row)?))? || timer.is_up() {
                                    break;
                                }
                            }
                            None => has_ended = self.unboxed.is_empty(),
                        }
                        continue;
                    }
                    // Rows may share a long text, of which each gets a copy, so time
                    // bounds the batch.
                    let count = self.unboxed.len().min(want - batch.len()).min(64);
                    borrows |= unboxed(self.unboxed.split_off(..count).unwrap_or_default(), batch)?;
                    if timer.is_up() || borrows && self.unboxed.is_empty() {
                        break;
                    }
                }
                Ok(())
            })
        })
    }
}
