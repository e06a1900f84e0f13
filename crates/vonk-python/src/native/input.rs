//! The rows that a step takes, in whichever form its parent gives them.

use pyo3::prelude::*;
use vonk::Result;
use vonk::embed::PartitionContext;
use vonk_compile::{Arena, Context, Runtime};

use super::host::host;
use crate::interpreter::chain::{Chain, Failed, NextRow, ParentRows, fail};
use crate::interpreter::errors::to_error;
use crate::interpreter::ffi::Object;
use crate::interpreter::frozen::FrozenRows;
use crate::interpreter::unboxed::Row;

pub enum Input {
    Fused(Chain),
    Frozen(Box<Frozen>),
}

pub struct Frozen {
    part: PartitionContext,
    /// Its batch is kept whole until the next one is needed, as unboxed rows borrow from it.
    rows: Box<dyn FrozenRows>,
    length: usize,
    taken: usize,
    /// The rows of the batch from `first_lent` on, as far as they have been unboxed.
    lent: Vec<Row>,
    first_lent: usize,
    arena: Arena,
    context: Context,
}

/// The rows that are at hand. Unboxed ones stay until [`Input::skip`] passes them.
pub enum AtHand<'a, 'py> {
    Live(Object<'py>),
    Unboxed(&'a [Row]),
    Ended,
}

impl Frozen {
    #[inline(always)]
    fn has_more(&mut self) -> Result<bool, Failed> {
        if self.taken == self.length {
            self.lent.clear();
            (self.taken, self.first_lent) = (0, 0);
            self.length = self.rows.refill().map_err(|error| fail(&self.part, error))?;
        }
        Ok(self.length > 0)
    }

    #[inline(always)]
    fn pull<'py>(&mut self, py: Python<'py>) -> NextRow<'py> {
        if !self.has_more()? {
            return Ok(None);
        }
        self.taken += 1;
        let row = self.rows.thaw(py, self.taken - 1);
        row.map(Some).map_err(|error| fail(&self.part, to_error(error)))
    }

    /// The next rows, if they can be unboxed.
    fn lend(&mut self) -> &[Row] {
        if self.taken >= self.first_lent + self.lent.len() {
            self.lent.clear();
            self.arena.reset();
            self.first_lent = self.taken;
            let rt = Runtime::new(&self.context, &self.arena);
            #[allow(unsafe_code)]
            // SAFETY: a step asks for more only when it is done with the rows that it has had.
            unsafe {
                self.rows.lend(&rt, self.taken, &mut self.lent);
            }
        }
        &self.lent[self.taken - self.first_lent..]
    }
}

impl Input {
    pub fn of(part: &PartitionContext) -> Result<Self> {
        Ok(match ParentRows::of(part)? {
            ParentRows::Fused(chain) => Self::Fused(chain),
            ParentRows::Frozen(rows) => Self::Frozen(Box::new(Frozen {
                part: part.clone(),
                rows,
                length: 0,
                taken: 0,
                lent: Vec::new(),
                first_lent: 0,
                arena: Arena::default(),
                context: Context::new(host(), false, Box::new(|| false)),
            })),
        })
    }

    /// The next row, as an object.
    #[inline(always)]
    pub fn pull<'py>(&mut self, py: Python<'py>) -> NextRow<'py> {
        match self {
            Self::Fused(chain) => chain.pull(py),
            Self::Frozen(own) => own.pull(py),
        }
    }

    #[inline(always)]
    pub fn at_hand<'py>(&mut self, py: Python<'py>) -> Result<AtHand<'_, 'py>, Failed> {
        let (live, unboxed) = match self {
            Self::Fused(chain) => {
                let live = if chain.unboxed.is_empty() { chain.advance(py)? } else { None };
                (live, chain.unboxed)
            }
            Self::Frozen(own) => match own.has_more()? && !own.lend().is_empty() {
                true => (None, own.lend()),
                false => (own.pull(py)?, &[][..]),
            },
        };
        Ok(match live {
            Some(row) => AtHand::Live(row),
            None if unboxed.is_empty() => AtHand::Ended,
            None => AtHand::Unboxed(unboxed),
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
