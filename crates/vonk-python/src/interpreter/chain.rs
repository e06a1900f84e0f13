//! Live rows, which pass from one Python function to the next without being frozen.

use pyo3::prelude::*;
use vonk::embed::{BATCH, BatchTimer, Cursor, PartitionContext, Stream};
use vonk::{Error, Result};

use super::convert::{freeze, thaw};
use super::errors::{OrError, to_error};
use super::ffi::{Object, release};
use crate::value::Value;

/// The task has failed or been cancelled, and knows why. This keeps each row's result in a register.
pub struct Failed;

pub type NextRow<'py> = Result<Option<Object<'py>>, Failed>;

/// Live rows, pulled one at a time.
pub struct Chain {
    pull: Box<dyn for<'py> FnMut(Python<'py>) -> NextRow<'py>>,
    part: PartitionContext,
}

/// The rows of a node's parent: live if that is a Python function, and otherwise frozen.
pub enum ParentRows {
    Live(Chain),
    Frozen(Stream<Value>),
}

impl ParentRows {
    pub fn of(part: &PartitionContext) -> Result<Self> {
        let parent = part.inputs().remove(0);
        parent
            .fused()
            .map_or_else(|| parent.rows().map(Self::Frozen), |chain| chain.map(Self::Live))
    }

    pub fn into_chain(self, part: &PartitionContext) -> Chain {
        let mut rows = match self {
            Self::Live(chain) => return chain,
            Self::Frozen(rows) => Cursor::new(rows),
        };
        let own = part.clone();
        Chain::new(part, move |py| {
            let row = rows.next_of(BATCH).map_err(|error| fail(&own, error))?;
            row.map(|row| thaw(py, &row).map_err(|error| fail(&own, to_error(error)))).transpose()
        })
    }

    /// The rows in batches, through whichever of the two functions suits them.
    pub fn map<T: 'static>(
        self,
        live: impl FnMut(Object<'_>) -> Result<T> + 'static,
        frozen: impl FnMut(Value) -> Result<T> + 'static,
    ) -> Stream<T> {
        match self {
            Self::Live(chain) => chain.batches(live, |_, _| Ok(false)),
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
        pull: impl for<'py> FnMut(Python<'py>) -> NextRow<'py> + 'static,
    ) -> Self {
        Self { pull: Box::new(pull), part: part.clone() }
    }

    #[inline(always)]
    pub fn pull<'py>(&mut self, py: Python<'py>) -> NextRow<'py> {
        (self.pull)(py)
    }

    /// The rows in batches, through `convert`. `inspect` says whether a row may still change. Such a
    /// row is the last of its batch, so it is consumed before the next row is made.
    #[inline(always)]
    pub fn batches<T: 'static>(
        mut self,
        mut convert: impl FnMut(Object<'_>) -> Result<T> + 'static,
        mut inspect: impl FnMut(Python<'_>, &T) -> Result<bool> + 'static,
    ) -> Stream<T> {
        let mut has_ended = false;
        Stream::new(move |batch, want| {
            let timer = BatchTimer::start();
            Python::attach(|py| {
                while !has_ended && batch.len() < want {
                    let next = self.pull(py);
                    let Some(row) =
                        next.or_else(|Failed| self.part.check_cancelled().map(|()| None))?
                    else {
                        has_ended = true;
                        break;
                    };
                    if inspect(py, batch.push_mut(convert(row)?))? || timer.is_up() {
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
        ParentRows::Live(chain).map(|row| freeze(&row).inspect(|_| release(row)).or_error(), Ok)
    }
}
