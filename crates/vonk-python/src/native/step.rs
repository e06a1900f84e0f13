//! Python functions as the steps of a chain.
//!
//! Each function is a node of its own, with its scope, rows and time. In a task they are fused: on
//! CPython a row goes through all of them before the next starts, as generators and
//! side effects expect.

use pyo3::prelude::*;
use serde::{Deserialize, Serialize};
use vonk::Result;
use vonk::embed::{NativeMode, PartitionContext};
use vonk_compile::Bail;

use super::caller::Caller;
use super::input::Input;
use super::row_wise::{Operator, RowWise};
use super::tally::Tally;
use super::tier::Tier;
use super::{fold, partitions};
use crate::interpreter::chain::Chain;
use crate::interpreter::errors::OrError;
use crate::interpreter::ffi::Object;

/// How a function is applied.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum StepKind {
    RowWise(Operator),
    Partitions,
    /// These give one row for a partition. A fold's function is a pair: for its zero, and to add.
    Fold,
    Reduce,
    /// The function goes on with a sum from a row that is no number: `sum(total, row, rest)`.
    Sum,
}

impl StepKind {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "partitions" => Self::Partitions,
            "fold" => Self::Fold,
            "reduce" => Self::Reduce,
            "sum" => Self::Sum,
            _ => Self::RowWise(Operator::ALL.into_iter().find(|own| own.name() == name)?),
        })
    }
}

/// The rows of the partition's parent, through `function`. Its calls are counted for `scope`.
pub fn open(
    part: &PartitionContext,
    kind: StepKind,
    function: Object<'_>,
    mode: NativeMode,
    scope: u64,
) -> Result<Chain> {
    let py = function.py();
    let input = Input::of(part)?;
    let caller = Caller::new(part, function.clone());
    let tally = Tally::of(part, scope);
    let tier = |kind, function: Object<'_>| Tier::new(part, mode, kind, function, tally.clone());
    Ok(match kind {
        StepKind::RowWise(operator) => {
            RowWise::new(operator, caller, input, tier(operator.name(), function)).into_chain()
        }
        StepKind::Partitions => {
            tally.count_interpreted();
            tally.blame(Bail::for_code("takes a whole partition"));
            partitions::map_partition(py, caller, input)?
        }
        StepKind::Fold => {
            let (zero, add): (Py<PyAny>, Object<'_>) = function.extract().or_error()?;
            fold::fold(caller, input, Some(zero), tier(Tier::COMBINE, add))
        }
        StepKind::Reduce => fold::fold(caller, input, None, tier(Tier::COMBINE, function)),
        StepKind::Sum => fold::sum(caller, input, mode, tally),
    })
}
