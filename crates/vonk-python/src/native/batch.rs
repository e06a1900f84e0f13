//! A row-wise function's native code, at work on a batch of rows.

#![allow(unsafe_code)]

use pyo3::prelude::*;
use vonk::Result;
use vonk::embed::{BatchTimer, NativeMode};
use vonk_compile::{Arena, Bail, Datum, Kernel, Runtime};

use super::tier::Tier;
use crate::interpreter::boxing::to_object;
use crate::interpreter::errors::OrError;
use crate::interpreter::ffi::Object;
use crate::interpreter::unboxed::{Importer, Row, unbind};

/// A batch ends once it has so many rows or bytes, so that it stays in the processor's cache.
pub const MOST_ROWS: usize = 1024;
const MOST_BYTES: usize = 128 << 10;

/// What a step makes of its function's result.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Row,
    Test,
    Items,
}

/// The rows that a step has made, and the arena that they lie in.
#[derive(Default)]
pub struct Batch {
    arena: Arena,
    pub rows: Vec<Row>,
}

/// How many input rows were done, and why the next one cannot be.
pub type Progress = (usize, Option<Bail>);

impl Batch {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.rows.clear();
        if self.arena.used() > 0 {
            self.arena.reset();
        }
    }

    /// The rows, for the next step.
    ///
    /// # Safety
    /// They must not be used after this batch, or what its rows borrow, has changed or gone.
    #[inline(always)]
    pub unsafe fn lend(&self) -> &'static Vec<Row> {
        // SAFETY: as the caller promises.
        unsafe { &*std::ptr::from_ref(&self.rows) }
    }

    /// Calls the kernel for a copy of `row`, if that has no more than `most_values`.
    ///
    /// # Safety
    /// The kernel must be kept until the batch is cleared.
    #[inline(always)]
    pub unsafe fn fill_from_live(
        &mut self,
        tier: &Tier,
        usage: Use,
        row: &Object<'_>,
        most_values: usize,
    ) -> Result<Progress> {
        match Importer::of_rows(Runtime::new(&tier.context, &self.arena), most_values).import(row) {
            // SAFETY: the copy lies in this batch's arena.
            Some(copy) => unsafe { self.fill(row.py(), tier, usage, &[unbind(copy)]) },
            None => {
                Ok((0, Some(Bail::for_row("gets a row that is shared, large or not plain data"))))
            }
        }
    }

    /// Calls the kernel for each of `inputs`, until one bails or the batch is full.
    ///
    /// # Safety
    /// The kernel, and what `inputs` point to, must be kept until the batch is cleared.
    #[inline(never)]
    pub unsafe fn fill(
        &mut self,
        py: Python<'_>,
        tier: &Tier,
        usage: Use,
        inputs: &[Row],
    ) -> Result<Progress> {
        // SAFETY: as the caller promises. Each loop is compiled for its own case.
        unsafe {
            match usage {
                _ if tier.mode == NativeMode::Verify => self.fill_as(py, tier, usage, true, inputs),
                Use::Row => self.fill_as(py, tier, Use::Row, false, inputs),
                Use::Test => self.fill_as(py, tier, Use::Test, false, inputs),
                Use::Items => self.fill_as(py, tier, Use::Items, false, inputs),
            }
        }
    }

    #[inline(always)]
    unsafe fn fill_as(
        &mut self,
        py: Python<'_>,
        tier: &Tier,
        usage: Use,
        verifies: bool,
        inputs: &[Row],
    ) -> Result<Progress> {
        let kernel = tier.kernel.as_ref().expect("the tier is native");
        let timer = BatchTimer::start();
        let rt = Runtime::new(&tier.context, &self.arena);
        let skipped = match kernel.as_pure(&rt).filter(|_| !verifies && usage != Use::Items) {
            // SAFETY: a pure kernel keeps nothing, and the caller keeps what the rows point to.
            Some(pure) => fill_purely(
                |row| unsafe { unbind(pure([unbind(row), Datum::NONE])) },
                usage,
                inputs,
                &mut self.rows,
            ),
            None => 0,
        };
        for (done, &row) in inputs.iter().enumerate().skip(skipped) {
            // SAFETY: the caller keeps what the row points to.
            let row = unsafe { unbind(row) };
            let original = if verifies { Some(to_object(py, row).or_error()?) } else { None };
            tier.context.is_ahead.set(!self.rows.is_empty());
            let give = |rows: &[Datum<'_>]| {
                // SAFETY: the rows are dropped before the arena, and the caller keeps the rest.
                self.rows.extend(rows.iter().map(|&row| unsafe { unbind(row) }))
            };
            match call(kernel, &rt, usage, row, give) {
                Ok(result) if let Some(original) = original => {
                    tier.verify(&[original], &to_object(py, result).or_error()?)?
                }
                Ok(_) => {}
                Err(bail) => return Ok((done, (!tier.context.has_paused()).then_some(bail))),
            }
            if self.rows.len() >= MOST_ROWS || self.arena.used() > MOST_BYTES || timer.is_up() {
                return Ok((done + 1, None));
            }
        }
        Ok((inputs.len(), None))
    }
}

/// The short loop for a pure kernel. Gives how many of `inputs` had a scalar for their result.
#[inline(always)]
fn fill_purely(
    function: impl Fn(Row) -> Row,
    usage: Use,
    inputs: &[Row],
    rows: &mut Vec<Row>,
) -> usize {
    rows.reserve(inputs.len());
    let places = rows.spare_capacity_mut();
    let mut done = 0;
    let mut kept = 0;
    for &row in inputs {
        let result = function(row);
        if !result.is_light() {
            break;
        }
        // A filter's answer moves the end, so that the processor has no branch to guess.
        places[kept].write(if usage == Use::Test { row } else { result });
        kept += if usage == Use::Test { usize::from(result.is_true()) } else { 1 };
        done += 1;
    }
    // SAFETY: so many places are written.
    unsafe { rows.set_len(rows.len() + kept) };
    done
}

/// Gives the rows that the function makes of `row`, and then its result.
#[inline(always)]
fn call<'h>(
    kernel: &'h Kernel,
    rt: &Runtime<'h>,
    usage: Use,
    row: Datum<'h>,
    mut give: impl FnMut(&[Datum<'h>]),
) -> Result<Datum<'h>, Bail> {
    let result = kernel.call(rt, [row, Datum::NONE])?;
    match usage {
        Use::Row if rt.give(result).is_some() => give(&[result]),
        Use::Test if !rt.has_changed() || rt.give(row).is_some() => {
            if result.is_true() {
                give(&[row]);
            }
        }
        Use::Items
            if let Some(items) = result.items()
                && rt.give_each(items).is_some() =>
        {
            give(items);
            return Ok(items.into());
        }
        _ => {
            rt.undo();
            return Err(Bail::for_row(UNFIT));
        }
    }
    Ok(result)
}

const UNFIT: &str = "gives something that it has captured, one container twice, a NaN, \
    or a set in CPython's own order";
