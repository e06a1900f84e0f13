//! Rows that pass from one Python function to the next without being frozen.
//!
//! A step gives one live row, or a batch of unboxed ones. It is pulled again only when all of that
//! has been consumed, so CPython sees the rows one by one, whichever steps are compiled.

use pyo3::prelude::*;
use vonk::embed::{BatchTimer, PartitionContext, Stream};
use vonk::{Error, Result};

use super::boxing::{to_object, to_value};
use super::convert::freeze;
use super::errors::{OrError, to_error};
use super::ffi::{Object, release};
use super::unboxed::Row;
use crate::value::Value;

/// The task has failed or been cancelled, and knows why. This keeps each row's result in a register.
pub struct Failed;

pub type NextRow<'py> = Result<Option<Object<'py>>, Failed>;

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

/// The rows of a node's parent: fused if that is a Python function, and otherwise frozen.
pub enum ParentRows {
    Fused(Chain),
    Frozen(Stream<Value>),
}

impl ParentRows {
    pub fn of(part: &PartitionContext) -> Result<Self> {
        let parent = part.inputs().remove(0);
        parent
            .fused()
            .map_or_else(|| parent.rows().map(Self::Frozen), |chain| chain.map(Self::Fused))
    }

    /// The rows in batches, through whichever of the functions suits each.
    pub fn map_each<T: 'static>(
        self,
        live: impl FnMut(Object<'_>) -> Result<T> + 'static,
        unboxed: impl FnMut(Row) -> Result<T> + 'static,
        frozen: impl FnMut(Value) -> Result<T> + 'static,
    ) -> Stream<T> {
        match self {
            Self::Fused(chain) => chain.batches(live, unboxed, |_, _| Ok(false)),
            Self::Frozen(rows) => rows.try_map(frozen),
        }
    }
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

    /// The rows in batches, through `live` or `unboxed`. `inspect` says whether a row may still
    /// change. Such a row is the last of its batch, so it is consumed before the next row is made.
    #[inline(always)]
    pub fn batches<T: 'static>(
        mut self,
        mut live: impl FnMut(Object<'_>) -> Result<T> + 'static,
        mut unboxed: impl FnMut(Row) -> Result<T> + 'static,
        mut inspect: impl FnMut(Python<'_>, &T) -> Result<bool> + 'static,
    ) -> Stream<T> {
        let mut has_ended = false;
        Stream::new(move |batch, want| {
            let timer = BatchTimer::start();
            Python::attach(|py| {
                while !has_ended && batch.len() < want {
                    if let Some(&row) = self.unboxed.split_off_first() {
                        inspect(py, batch.push_mut(unboxed(row)?))?;
                    } else if let Some(row) = self
                        .advance(py)
                        .or_else(|Failed| self.part.check_cancelled().map(|()| None))?
                    {
                        if inspect(py, batch.push_mut(live(row)?))? {
                            break;
                        }
                    } else {
                        has_ended = self.unboxed.is_empty();
                        continue;
                    }
                    if timer.is_up() {
                        break;
                    }
                }
                Ok(())
            })
        })
    }
}

impl From<Chain> for Stream<Value> {
    fn from(chain: Chain) -> Self {
        let live = |row: Object<'_>| freeze(&row).inspect(|_| release(row)).or_error();
        chain.batches(live, to_value, |_, _| Ok(false))
    }
}
