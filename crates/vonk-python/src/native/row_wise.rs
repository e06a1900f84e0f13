//! A step that calls its function for each row.

#![allow(unsafe_code)]

use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyIterator, PyRange, PyRangeMethods, PyTuple};
use vonk::embed::NativeMode;
use vonk_compile::Bail;

use super::batch::{Batch, MOST_ROWS, Use};
use super::caller::Caller;
use super::input::{AtHand, Input};
use super::tier::Tier;
use crate::interpreter::chain::{Chain, Failed, Pulled};
use crate::interpreter::ffi::{Object, call, consume, release};

/// How a function is applied.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Operator {
    Map,
    MapValues,
    KeyBy,
    Filter,
    FlatMap,
    FlatMapValues,
}

impl Operator {
    pub const ALL: [Self; 6] =
        [Self::Map, Self::MapValues, Self::KeyBy, Self::Filter, Self::FlatMap, Self::FlatMapValues];

    pub fn name(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::MapValues => "mapValues",
            Self::KeyBy => "keyBy",
            Self::Filter => "filter",
            Self::FlatMap => "flatMap",
            Self::FlatMapValues => "flatMapValues",
        }
    }

    #[inline(always)]
    fn usage(self) -> Use {
        match self {
            Self::Map | Self::MapValues | Self::KeyBy => Use::Row,
            Self::Filter => Use::Test,
            Self::FlatMap | Self::FlatMapValues => Use::Items,
        }
    }
}

/// What is left of the items that a call on CPython has given.
enum Items {
    None,
    /// With the key that each of them gets.
    Live(Option<Py<PyAny>>, Py<PyIterator>),
    /// The next number, the step and the count.
    Range(i64, i64, usize),
}

pub struct RowWise {
    operator: Operator,
    caller: Rc<Caller>,
    input: Input,
    tier: Tier,
    batch: Batch,
    /// Why the next input row must go to CPython, once the batch before it has been consumed.
    bail: Option<Bail>,
    items: Items,
}

/// What native code has come to.
enum Outcome<'py> {
    Batch,
    Replay(Option<Object<'py>>),
}

impl RowWise {
    pub fn new(operator: Operator, caller: Rc<Caller>, input: Input, tier: Tier) -> Self {
        Self {
            operator,
            caller,
            input,
            tier,
            batch: Batch::default(),
            bail: None,
            items: Items::None,
        }
    }

    /// The commonest operators get a loop of their own, as a branch shows in a quick chain's time.
    pub fn into_chain(mut self) -> Chain {
        let part = self.caller.part.clone();
        match self.operator {
            Operator::Map => Chain::new(&part, move |py| self.pull(py, Operator::Map)),
            Operator::Filter => Chain::new(&part, move |py| self.pull(py, Operator::Filter)),
            other => Chain::new(&part, move |py| self.pull(py, other)),
        }
    }

    #[inline(always)]
    fn pull<'py>(&mut self, py: Python<'py>, operator: Operator) -> Result<Pulled<'py>, Failed> {
        loop {
            if operator.usage() == Use::Items
                && let Some(pulled) = self.next_items(py)?
            {
                return Ok(pulled);
            }
            let row = match self.tier.is_native(self.caller.nanos()) {
                Ok(false) => self.input.pull(py)?,
                Ok(true) => match self.run_natively(py)? {
                    Outcome::Batch => return Ok(self.give_batch()),
                    Outcome::Replay(row) => row,
                },
                Err(error) => return Err(self.caller.fail(error)),
            };
            let Some(row) = row else { return Ok(Pulled::Ended) };
            if let Some(result) = self.interpret(operator, row)? {
                self.caller.count(1);
                return Ok(Pulled::Live(result));
            }
        }
    }

    fn give_batch<'py>(&self) -> Pulled<'py> {
        self.caller.count(self.batch.rows.len());
        // SAFETY: a chain consumes the rows before it pulls again, and it owns this step.
        Pulled::Unboxed(unsafe { self.batch.lend() })
    }

    /// Works until there are rows to give, or a row needs CPython. Input is pulled only while the
    /// batch is empty, so nothing that its rows borrow can go.
    #[inline(never)]
    fn run_natively<'py>(&mut self, py: Python<'py>) -> Result<Outcome<'py>, Failed> {
        let Self { caller, tier, batch, input, .. } = self;
        let usage = self.operator.usage();
        let mut live = None;
        loop {
            batch.clear();
            if let Some(bail) = self.bail.take() {
                caller.check_cancelled()?;
                tier.bail(bail).map_err(|error| caller.fail(error))?;
                return Ok(Outcome::Replay(if live.is_some() { live } else { input.pull(py)? }));
            }
            live.take().map(release);
            let at_hand = input.at_hand(py)?;
            // SAFETY: the input keeps its rows, and the tier its kernel, until the batch is cleared.
            let progress = caller.timed(|| unsafe {
                match at_hand {
                    AtHand::Unboxed(rows) => Some(batch.fill(py, tier, usage, rows)),
                    AtHand::Live(row) => {
                        let most = if tier.is_slow(caller.nanos()) { 1 << 20 } else { 32 };
                        Some(batch.fill_from_live(tier, usage, live.insert(row), most))
                    }
                    AtHand::Ended => None,
                }
            });
            let Some(progress) = progress else { return Ok(Outcome::Replay(None)) };
            let done;
            (done, self.bail) = progress.map_err(|error| caller.fail(error))?;
            tier.tally.count_native(done as u64);
            input.skip(if live.is_some() { 0 } else { done });
            if !batch.rows.is_empty() {
                live.map(release);
                return Ok(Outcome::Batch);
            }
            caller.check_cancelled()?;
        }
    }

    /// Calls the function on CPython. A flat map's rows come from `next_items`.
    #[inline(always)]
    fn interpret<'py>(
        &mut self,
        operator: Operator,
        row: Object<'py>,
    ) -> Result<Option<Object<'py>>, Failed> {
        let Self { caller, tier, .. } = self;
        let result = caller.run(
            row.py(),
            #[inline(always)]
            |f| match operator {
                Operator::Map => consume(f, [row]).map(Some),
                Operator::KeyBy => pair(call(f, [&row])?, row).map(Some),
                Operator::MapValues => {
                    pair(item(&row, 0)?, consume(f, [item(&row, 1)?])?).map(Some)
                }
                Operator::Filter if is_true(call(f, [&row])?)? => Ok(Some(row)),
                Operator::Filter => {
                    release(row);
                    Ok(None)
                }
                Operator::FlatMap => {
                    let items = consume(f, [row])?;
                    self.items = match numbers(&items).filter(|_| tier.mode != NativeMode::Off) {
                        Some(numbers) => numbers,
                        None => Items::Live(None, items.try_iter()?.unbind()),
                    };
                    Ok(None)
                }
                Operator::FlatMapValues => {
                    let key = item(&row, 0)?.unbind();
                    self.items =
                        Items::Live(Some(key), consume(f, [item(&row, 1)?])?.try_iter()?.unbind());
                    Ok(None)
                }
            },
        )?;
        // The rows of a range, which are the work, are made natively.
        if operator == Operator::FlatMap && matches!(self.items, Items::Range(..)) {
            tier.tally.count_native(1)
        } else {
            tier.tally.count_interpreted()
        }
        result.iter().for_each(|result| tier.note_result(result));
        Ok(result)
    }

    #[inline(always)]
    fn next_items<'py>(&mut self, py: Python<'py>) -> Result<Option<Pulled<'py>>, Failed> {
        match &mut self.items {
            Items::Live(key, items)
                if let Some(item) = self.caller.next_item(items.bind(py))? =>
            {
                self.tier.note_result(&item);
                let Some(key) = key else { return Ok(Some(Pulled::Live(item))) };
                return self
                    .caller
                    .run(py, |_| pair(key.bind(py).clone(), item))
                    .map(|row| Some(Pulled::Live(row)));
            }
            Items::Range(next, step, left @ 1..) => {
                self.caller.check_cancelled()?;
                let (first, step, count) = (*next, *step, MOST_ROWS.min(*left));
                (*next, *left) =
                    (first.wrapping_add(step.wrapping_mul(count as i64)), *left - count);
                self.batch.clear();
                let numbers =
                    (0..count as i64).map(|index| first.wrapping_add(step.wrapping_mul(index)));
                self.caller
                    .timed(|| self.batch.rows.extend(numbers.map(vonk_compile::Datum::from)));
                return Ok(Some(self.give_batch()));
            }
            Items::None => return Ok(None),
            _ => {}
        }
        if let Items::Live(_, ended) = std::mem::replace(&mut self.items, Items::None) {
            release(ended.into_bound(py).into_any());
        }
        Ok(None)
    }
}

/// The numbers of a range whose bounds fit 64 bits.
#[inline(always)]
fn numbers(items: &Object<'_>) -> Option<Items> {
    let range = items.cast_exact::<PyRange>().ok()?;
    range.stop().ok()?;
    Some(Items::Range(range.start().ok()? as i64, range.step().ok()? as i64, range.len().ok()?))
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
