//! Chains of Python functions.
//!
//! Each function is a node of its own, with its scope, rows and time. In a task they are fused: a
//! row goes through all of them before the next starts, as users' generators and side effects expect.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyIterator, PyTuple};
use serde::{Deserialize, Serialize};
use vonk::engine::{BATCH, BatchTimer, Cursor, Part, Stream, coarse_nanos};
use vonk::{Error, Result};

use crate::convert::{freeze, thaw};
use crate::errors::{OrError, to_error};
use crate::fork;
use crate::gil::{InTask, Object, call, consume, py, release};
use crate::value::Value;

/// The task has failed or been cancelled, and knows why. This keeps each row's result in a register.
struct Failed;

type Next = Result<Option<Object>, Failed>;

/// Live rows, pulled one at a time.
pub struct Chain {
    pull: Box<dyn FnMut() -> Next>,
    part: Part,
}

/// The input of a node: live if its parent is a Python function, and otherwise frozen.
pub enum Input {
    Live(Chain),
    Frozen(Stream<Value>),
}

impl Input {
    pub fn of(part: &Part) -> Result<Self> {
        let parent = part.inputs().remove(0);
        parent
            .fused()
            .map_or_else(|| parent.rows().map(Self::Frozen), |chain| chain.map(Self::Live))
    }

    pub fn into_chain(self, part: &Part) -> Chain {
        let mut rows = match self {
            Self::Live(chain) => return chain,
            Self::Frozen(rows) => Cursor::new(rows),
        };
        let own = part.clone();
        Chain::new(part, move || {
            let row = rows.next_of(BATCH).map_err(|error| fail(&own, error))?;
            row.map(|row| thaw(py(), &row).map_err(|error| fail(&own, to_error(error)))).transpose()
        })
    }

    /// The rows in batches, through whichever of the two functions suits them.
    pub fn map<T: 'static>(
        self,
        live: impl FnMut(Object) -> Result<T> + 'static,
        frozen: impl FnMut(Value) -> Result<T> + 'static,
    ) -> Stream<T> {
        match self {
            Self::Live(chain) => chain.batches(live, |_| false),
            Self::Frozen(rows) => rows.try_map(frozen),
        }
    }
}

#[cold]
fn fail(part: &Part, error: Error) -> Failed {
    part.fail(&error);
    Failed
}

impl Chain {
    fn new(part: &Part, pull: impl FnMut() -> Next + 'static) -> Self {
        Self { pull: Box::new(pull), part: part.clone() }
    }

    #[inline(always)]
    fn next(&mut self) -> Result<Option<Object>> {
        (self.pull)().or_else(|Failed| self.part.check_cancelled().map(|()| None))
    }

    /// The rows in batches, through `convert`. One that `may_change` is the last of its batch, so
    /// it is consumed before the next row is made.
    #[inline(always)]
    pub fn batches<T: 'static>(
        mut self,
        mut convert: impl FnMut(Object) -> Result<T> + 'static,
        may_change: impl Fn(&T) -> bool + 'static,
    ) -> Stream<T> {
        let mut has_ended = false;
        Stream::new(move |batch, want| {
            let timer = BatchTimer::start();
            while !has_ended && batch.len() < want {
                let Some(row) = self.next()? else {
                    has_ended = true;
                    break;
                };
                if may_change(batch.push_mut(convert(row)?)) || timer.is_up() {
                    break;
                }
            }
            Ok(())
        })
    }
}

impl From<Chain> for Stream<Value> {
    fn from(chain: Chain) -> Self {
        Input::Live(chain).map(|row| freeze(&row).inspect(|_| release(row)).or_error(), Ok)
    }
}

/// How a function is applied.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Kind {
    Map,
    MapValues,
    KeyBy,
    Filter,
    FlatMap,
    FlatMapValues,
    /// To the partition's index and an iterator over its rows.
    Partitions,
}

/// One function at work on one partition.
struct Step {
    part: Part,
    function: Object,
    rows: Cell<u64>,
    nanos: Cell<u64>,
}

impl Step {
    /// Runs Python code on this step's clock, and with this step to blame.
    #[inline(always)]
    fn run<T>(&self, work: impl FnOnce(&Object) -> PyResult<T>) -> Result<T, Failed> {
        let before = coarse_nanos();
        let result = fork::contain(|| work(&self.function));
        self.nanos.set(self.nanos.get().wrapping_add(coarse_nanos() - before));
        result.map_err(|error| fail(&self.part, to_error(error)))
    }

    #[inline(always)]
    fn give(&self, row: Object) -> Next {
        self.rows.set(self.rows.get() + 1);
        Ok(Some(row))
    }

    /// The next of the items that the function gave. An endless generator can still be cancelled.
    #[inline(always)]
    fn next_item(&self, items: &mut Bound<'static, PyIterator>) -> Next {
        if self.rows.get().is_multiple_of(BATCH as u64) && self.part.check_cancelled().is_err() {
            return Err(Failed);
        }
        self.run(|_| items.next().transpose())?.map_or(Ok(None), |item| self.give(item))
    }

    #[inline(always)]
    fn map(
        self: Rc<Self>,
        mut input: Chain,
        apply: impl Fn(&Object, Object) -> PyResult<Object> + 'static,
    ) -> Chain {
        Chain::new(&self.part.clone(), move || {
            let Some(row) = (input.pull)()? else { return Ok(None) };
            self.give(self.run(|function| apply(function, row))?)
        })
    }

    /// `apply` gives a row's items, and something that `dress` needs for each of them.
    #[inline(always)]
    fn flat_map<T: 'static>(
        self: Rc<Self>,
        mut input: Chain,
        apply: impl Fn(&Object, Object) -> PyResult<(T, Object)> + 'static,
        dress: impl Fn(&T, Object) -> PyResult<Object> + 'static,
    ) -> Chain {
        let mut current = None;
        Chain::new(&self.part.clone(), move || {
            loop {
                if let Some((extra, items)) = &mut current
                    && let Some(item) = self.next_item(items)?
                {
                    return dress(extra, item).map(Some).map_err(|e| fail(&self.part, to_error(e)));
                }
                current = None;
                let Some(row) = (input.pull)()? else { return Ok(None) };
                let start = |f: &Object| {
                    apply(f, row).and_then(|(extra, all)| Ok((extra, all.try_iter()?)))
                };
                current = Some(self.run(start)?);
            }
        })
    }
}

/// `row[index]`.
#[inline(always)]
fn item(row: &Object, index: usize) -> PyResult<Object> {
    match row.cast_exact::<PyTuple>() {
        Ok(tuple) => tuple.get_item(index),
        Err(_) => row.as_any().get_item(index),
    }
}

#[inline(always)]
fn is_true(answer: Object) -> PyResult<bool> {
    let is_true = answer
        .cast_exact::<PyBool>()
        .map_or_else(|_| answer.is_truthy(), |truth| Ok(truth.is_true()));
    release(answer);
    is_true
}

pub fn open(part: &Part, kind: Kind, function: Object) -> Result<Chain> {
    let mut input = Input::of(part)?.into_chain(part);
    let step =
        Rc::new(Step { part: part.clone(), function, rows: Cell::new(0), nanos: Cell::new(0) });
    let measured = step.clone();
    part.on_success(move || {
        measured.part.report(measured.rows.get(), measured.nanos.get().cast_signed().max(0) as u64);
        Ok(())
    });

    let pair = |first, second| Ok(PyTuple::new(py(), [first, second])?.into_any());
    Ok(match kind {
        Kind::Map => step.map(input, |f, row| consume(f, [row])),
        Kind::KeyBy => step.map(input, move |f, row| pair(call(f, [&row])?, row)),
        Kind::MapValues => {
            step.map(input, move |f, row| pair(item(&row, 0)?, consume(f, [item(&row, 1)?])?))
        }
        Kind::Filter => Chain::new(part, move || {
            while let Some(row) = (input.pull)()? {
                if step.run(|keep| is_true(call(keep, [&row])?))? {
                    return step.give(row);
                }
                release(row);
            }
            Ok(None)
        }),
        Kind::FlatMap => {
            step.flat_map(input, |f, row| Ok(((), consume(f, [row])?)), |(), item| Ok(item))
        }
        Kind::FlatMapValues => step.flat_map(
            input,
            |f, row| Ok((item(&row, 0)?, consume(f, [item(&row, 1)?])?)),
            move |key, item| pair(key.clone(), item),
        ),
        Kind::Partitions => {
            let rows = Rows(InTask((RefCell::new(input), step.clone())));
            // PySpark takes a function that returns nothing as giving no rows.
            let apply = |f: &Object| {
                Some(f.call1((part.index(), rows))?)
                    .filter(|items| !items.is_none())
                    .map(|items| items.try_iter())
                    .transpose()
            };
            let items = step.run(apply).or_else(|Failed| part.check_cancelled().map(|()| None));
            let mut items = items?;
            Chain::new(part, move || items.as_mut().map_or(Ok(None), |items| step.next_item(items)))
        }
    })
}

/// The iterator that a function of a whole partition gets.
#[pyclass(frozen)] // PyO3's own borrow check is atomic, and would be a tenth of a quick row.
struct Rows(InTask<(RefCell<Chain>, Rc<Step>)>);

#[pymethods]
impl Rows {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    /// The time spent in the steps before is taken off this step's clock.
    fn __next__(&self) -> PyResult<Option<Py<PyAny>>> {
        let ((input, step), before) = (&self.0.0, coarse_nanos());
        let busy = |_| PyValueError::new_err("another thread is reading the partition's iterator");
        let mut input = input.try_borrow_mut().map_err(busy)?;
        let row = (input.pull)();
        step.nanos.set(step.nanos.get().wrapping_sub(coarse_nanos() - before));
        row.map(|row| row.map(Bound::unbind))
            .map_err(|Failed| PyRuntimeError::new_err("the task has failed or been cancelled"))
    }
}
