//! Steps that make one row of a partition.

use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use vonk::embed::NativeMode;
use vonk_compile::{Bail, Datum, Sum, Tag};

use super::caller::Caller;
use super::combiner::Combining;
use super::host::host;
use super::input::{AtHand, Input};
use super::partitions;
use super::tally::Tally;
use super::tier::{OFF, Tier};
use crate::interpreter::boxing::to_object;
use crate::interpreter::chain::{Chain, NextRow};
use crate::interpreter::ffi::Object;
use crate::interpreter::live::{Lent, Live};
use crate::interpreter::unboxed::Row;

/// A chain of the row, if any, that `make` gives when it is first pulled.
fn once(
    caller: Rc<Caller>,
    make: impl for<'py> FnOnce(Python<'py>, &Rc<Caller>) -> NextRow<'py> + 'static,
) -> Chain {
    let mut make = Some(make);
    Chain::live(&caller.part.clone(), move |py| {
        let row = make.take().map_or(Ok(None), |make| make(py, &caller))?;
        caller.count(row.is_some().into());
        Ok(row)
    })
}

/// Adds the rows to what `zero` gives, or else to the first of them.
pub fn fold(caller: Rc<Caller>, mut input: Input, zero: Option<Py<PyAny>>, tier: Tier) -> Chain {
    once(caller, move |py, caller| {
        let first = match zero {
            Some(zero) => Some(caller.run(py, |_| zero.bind(py).call0())?),
            None => input.pull(py)?,
        };
        let Some(mut total) = first.map(Live::of) else { return Ok(None) };
        let mut combining = Combining::new(tier);
        loop {
            caller.check_cancelled()?;
            let at_hand = input.at_hand(py)?;
            let mut add = |total, row| combining.combine(total, row);
            let (count, added) = match at_hand {
                AtHand::Live(row) => (0, caller.timed(|| add(total, Live::of(row)))),
                AtHand::Unboxed(rows) => {
                    (rows.len(), caller.timed(|| rows.iter().map(lend).try_fold(total, add)))
                }
                AtHand::Ended => return caller.run(py, |_| total.into_object(py)).map(Some),
            };
            total = added.map_err(|error| caller.fail(error))?;
            input.skip(count);
        }
    })
}

#[inline(always)]
#[allow(unsafe_code)]
fn lend(row: &Row) -> Live {
    // SAFETY: the row is combined at once.
    Live::of_number(*row).unwrap_or_else(|| Live::Lent(Lent(unsafe { &*std::ptr::from_ref(row) })))
}

/// The builtin `sum` of the rows, if there are any.
pub fn sum(caller: Rc<Caller>, mut input: Input, mode: NativeMode, tally: Rc<Tally>) -> Chain {
    once(caller, move |py, caller| {
        let mut sum = Sum::new(Datum::from(0), host().version()).expect("zero is a number");
        let mut count = 0;
        let other = match mode {
            NativeMode::Off => input.pull(py)?,
            _ => add_numbers(py, caller, &mut input, &mut sum, &mut count)?,
        };
        tally.count_native(count);
        let total = caller.run(py, |_| to_object(py, sum.total()))?;
        let Some(other) = other else { return Ok((count > 0).then_some(total)) };
        tally.count_interpreted();
        tally.blame(Bail::for_row(if mode == NativeMode::Off {
            OFF
        } else {
            "adds more than floats and integers of 64 bits"
        }));
        let rest = partitions::iterator(caller, input);
        caller.run(py, |go_on| go_on.call1((total, other, rest))).map(Some)
    })
}

/// Adds rows to `sum`, and gives the first that it cannot take.
fn add_numbers<'py>(
    py: Python<'py>,
    caller: &Caller,
    input: &mut Input,
    sum: &mut Sum,
    count: &mut u64,
) -> NextRow<'py> {
    loop {
        caller.check_cancelled()?;
        let (at_hand, added) = match input.at_hand(py)? {
            AtHand::Unboxed(rows) => {
                (rows.len(), caller.timed(|| rows.iter().map_while(|&row| sum.add(row)).count()))
            }
            AtHand::Live(row)
                if live_number(&row, *sum).and_then(|number| sum.add(number)).is_some() =>
            {
                *count += 1;
                continue;
            }
            AtHand::Live(row) => return Ok(Some(row)),
            AtHand::Ended => return Ok(None),
        };
        input.skip(added);
        *count += added as u64;
        if added < at_hand {
            let row = input.pull(py)?;
            match row.as_ref().and_then(|row| sum.add(live_number(row, *sum)?)) {
                Some(()) => *count += 1,
                None => return Ok(row),
            }
        }
    }
}

/// Once its sum is a float, CPython stays on its own fast path for any integer that it can convert.
fn live_number<'h>(row: &Object<'_>, sum: Sum) -> Option<Datum<'h>> {
    let is_float = sum.total().tag() == Tag::Float;
    if let Ok(number) = row.cast_exact::<PyFloat>() {
        Some(number.value().into())
    } else if row.is_exact_instance_of::<PyInt>() || is_float && row.is_instance_of::<PyInt>() {
        let large = || row.extract::<f64>().ok().filter(|_| is_float && sum.compensates_integers());
        row.extract::<i64>().ok().map(Datum::from).or_else(|| large().map(Datum::from))
    } else {
        None
    }
}
