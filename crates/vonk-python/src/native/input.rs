//! The rows that a step takes, in whichever form its parent gives them.

use pyo3::prelude::*;
use vonk::Result;
use vonk::embed::{BATCH, PartitionContext, Stream};

use crate::interpreter::chain::{Chain, Failed, NextRow, ParentRows, fail};
use crate::interpreter::convert::thaw;
use crate::interpreter::errors::to_error;
use crate::interpreter::ffi::Object;
use crate::interpreter::unboxed::Row;
use crate::value::Value;

pub enum Input {
    Fused(Chain),
    Frozen(Frozen),
}

pub struct Frozen {
    part: PartitionContext,
    rows: Stream<Value>,
    /// It is kept whole until the next one is needed, as unboxed rows may borrow from it.
    batch: Vec<Value>,
    taken: usize,
}

/// The rows that are at hand. Those of a batch stay until [`Input::skip`] passes them.
pub enum AtHand<'a, 'py> {
    Live(Object<'py>),
    Unboxed(&'a [Row]),
    Frozen(&'a [Value]),
    Ended,
}

impl Frozen {
    #[inline(always)]
    fn rest(&mut self) -> Result<&[Value], Failed> {
        if self.taken == self.batch.len() {
            self.batch.clear();
            self.taken = 0;
            self.rows.fill(&mut self.batch, BATCH).map_err(|error| fail(&self.part, error))?;
        }
        Ok(&self.batch[self.taken..])
    }
}

impl Input {
    pub fn of(part: &PartitionContext) -> Result<Self> {
        Ok(match ParentRows::of(part)? {
            ParentRows::Fused(chain) => Self::Fused(chain),
            ParentRows::Frozen(rows) => {
                Self::Frozen(Frozen { part: part.clone(), rows, batch: Vec::new(), taken: 0 })
            }
        })
    }

    /// The next row, as an object.
    #[inline(always)]
    pub fn pull<'py>(&mut self, py: Python<'py>) -> NextRow<'py> {
        match self {
            Self::Fused(chain) => chain.pull(py),
            Self::Frozen(own) => {
                let Some(row) = own.rest()?.first() else { return Ok(None) };
                let row = thaw(py, row).map_err(|error| fail(&own.part, to_error(error)))?;
                own.taken += 1;
                Ok(Some(row))
            }
        }
    }

    #[inline(always)]
    pub fn at_hand<'py>(&mut self, py: Python<'py>) -> Result<AtHand<'_, 'py>, Failed> {
        Ok(match self {
            Self::Fused(chain) => {
                match if chain.unboxed.is_empty() { chain.advance(py)? } else { None } {
                    Some(row) => AtHand::Live(row),
                    None if chain.unboxed.is_empty() => AtHand::Ended,
                    None => AtHand::Unboxed(chain.unboxed),
                }
            }
            Self::Frozen(own) => match own.rest()? {
                [] => AtHand::Ended,
                rows => AtHand::Frozen(rows),
            },
        })
    }

    #[inline(always)]
    pub fn skip(&mut self, rows: usize) {
        match self {
            Self::Fused(chain) => chain.unboxed = &chain.unboxed[rows..],
            Self::Frozen(own) => own.taken += rows,
        }
    }
}
