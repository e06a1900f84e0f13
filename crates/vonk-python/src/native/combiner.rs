//! Functions that combine a total with a value.

use std::cell::RefCell;
use std::rc::Rc;

use pyo3::prelude::*;
use vonk::Result;
use vonk::embed::{Combiner, NativeMode, PartitionContext, coarse_nanos};
use vonk_compile::{Arena, Bail, Datum, Runtime, Total};

use super::tally::Tally;
use super::tier::Tier;
use crate::interpreter::boxing::to_plain_value;
use crate::interpreter::errors::attached;
use crate::interpreter::ffi::consume;
use crate::interpreter::fork;
use crate::interpreter::functions::Functions;
use crate::interpreter::live::{Lent, Live};
use crate::interpreter::unboxed::{Importer, adopt, lend};

/// A total that takes more than this to unbox and combine gets an arena of its own, where it stays.
const SMALL_BYTES: usize = 512;
const UNFIT: &str = "gets a value that is shared, large or not plain data";

/// One function that combines, in one task.
pub struct Combining {
    tier: Tier,
    scratch: Arena,
    nanos: u64,
    /// How many more values of live objects may be copied. Each native call earns some.
    allowance: usize,
}

impl Combining {
    pub fn new(tier: Tier) -> Self {
        Self { tier, scratch: Arena::default(), nanos: 0, allowance: 1 << 16 }
    }

    /// The short way for two numbers. Gives whether it has combined them.
    #[inline(always)]
    fn combine_numbers(&self, total: &mut Live, value: &Live) -> bool {
        let combine = || {
            let kernel =
                self.tier.kernel.as_ref().filter(|_| self.tier.mode != NativeMode::Verify)?;
            let rt = Runtime::pure(&self.tier.context, &self.scratch);
            Live::of_number(kernel.as_pure(&rt)?([total.as_number()?, value.as_number()?]))
        };
        let Some(result) = combine() else { return false };
        // A number needs no dropping, which the compiler cannot see.
        std::mem::forget(std::mem::replace(total, result));
        self.tier.tally.count_native(1);
        true
    }

    #[inline(always)]
    pub fn combine(&mut self, mut total: Live, value: Live) -> Result<Live> {
        if self.combine_numbers(&mut total, &value) {
            Ok(total)
        } else {
            self.combine_in_general(total, value)
        }
    }

    #[inline(never)]
    fn combine_in_general(&mut self, mut total: Live, value: Live) -> Result<Live> {
        if self.tier.is_native(self.nanos)? {
            let outcome = match self.tier.mode {
                NativeMode::Verify => self.verify(&mut total, &value)?,
                _ => self.combine_natively(&mut total, &value).map(drop),
            };
            match outcome {
                Ok(()) => {
                    self.tier.tally.count_native(1);
                    return Ok(total);
                }
                Err(bail) => self.tier.bail(bail)?,
            }
        }
        self.interpret(total, value)
    }

    #[inline(always)]
    fn interpret(&mut self, total: Live, value: Live) -> Result<Live> {
        self.tier.tally.count_interpreted();
        let before = coarse_nanos();
        let combined = attached(|py| {
            let function = self.tier.function.bind(py);
            let result = fork::contain(|| match self.tier.kind {
                Tier::CREATE => consume(function, [value.into_object(py)?]),
                _ => consume(function, [total.into_object(py)?, value.into_object(py)?]),
            })?;
            self.tier.note_result(&result);
            Ok(Live::of(result))
        });
        self.nanos += coarse_nanos() - before;
        combined
    }

    #[cold]
    fn verify(&mut self, total: &mut Live, value: &Live) -> Result<Result<(), Bail>> {
        let before = matches!(total, Live::Total(_)).then(|| total.clone());
        let replaced = match self.combine_natively(total, value) {
            Ok(replaced) => replaced,
            Err(bail) => return Ok(Err(bail)),
        };
        let before = before.or(replaced).expect("a total is changed in place, or replaced");
        let [before, value, after] = attached(|py| {
            Ok([before.to_object(py)?, value.to_object(py)?, total.to_object(py)?]
                .map(Bound::unbind))
        })?;
        Python::attach(|py| {
            self.tier.verify(&[before.into_bound(py), value.into_bound(py)], after.bind(py))
        })
        .map(Ok)
    }

    /// Gives the old total, unless that was changed in place.
    #[inline(always)]
    fn combine_natively(&mut self, total: &mut Live, value: &Live) -> Result<Option<Live>, Bail> {
        let Self { tier, scratch, allowance, .. } = self;
        let kernel = tier.kernel.as_ref().expect("the tier is native");
        *allowance += 16;
        if let Live::Total(total) = total {
            return total
                .update(&tier.context, kernel, |rt| unbox_for_good(&rt, value, allowance))
                .map(|()| None);
        }
        if scratch.used() > 0 {
            scratch.reset();
        }
        let rt = Runtime::new(&tier.context, scratch);
        let operands = unbox(&rt, total, allowance).zip(unbox(&rt, value, allowance));
        let result = kernel.call(&rt, operands.ok_or_else(|| Bail::for_row(UNFIT))?.into())?;
        let combined = Live::of_number(result)
            .or_else(|| keep(tier, &rt, result, scratch.used() <= SMALL_BYTES));
        let combined = combined.ok_or_else(|| {
            Bail::for_row("keeps something that it has captured, or that is not plain data")
        })?;
        Ok(Some(std::mem::replace(total, combined)))
    }
}

#[inline(always)]
fn unbox<'h>(rt: &Runtime<'h>, value: &'h Live, allowance: &mut usize) -> Option<Datum<'h>> {
    if let Live::Frozen(value) = value {
        lend(rt, value)
    } else {
        unbox_for_good(rt, value, allowance)
    }
}

/// Like [`unbox`], but the result borrows nothing from `value`.
#[inline(always)]
fn unbox_for_good<'h>(rt: &Runtime<'h>, value: &Live, allowance: &mut usize) -> Option<Datum<'h>> {
    match value {
        Live::Int(number) => Some((*number).into()),
        Live::Float(number) => Some((*number).into()),
        Live::Frozen(value) => adopt(rt, value),
        Live::Total(total) => rt.copy(total.value()),
        Live::Lent(Lent(row)) => rt.copy_tree(**row),
        Live::Object(object) => {
            let mut importer = Importer::of_rows(*rt, *allowance);
            let copy = Python::attach(|py| importer.import(object.bind(py)));
            *allowance = importer.values_left;
            copy
        }
    }
}

/// `result` in a form that outlasts the call.
fn keep<'h>(tier: &Tier, rt: &Runtime<'h>, result: Datum<'h>, is_small: bool) -> Option<Live> {
    rt.admit(result)?;
    match is_small.then(|| rt.give(result).and_then(|()| to_plain_value(result))).flatten() {
        Some(value) => Some(value.into()),
        None => Some(Live::Total(Box::new(Total::new(&tier.context, |own| own.copy(result))?))),
    }
}

/// The three functions of `combineByKey`, in one task.
/// Without the first, a key's first value is kept.
pub struct Combiners([Option<RefCell<Combining>>; 3]);

impl Combiners {
    pub fn start(part: &PartitionContext, functions: &Functions) -> Result<Rc<Self>> {
        let pickle = &functions.pickle;
        let tally = Tally::of(part, pickle.scope);
        let start = |py: Python<'_>, index, kind| {
            let function = Some(functions.get(py, index)?).filter(|function| !function.is_none());
            let tier = |function| Tier::new(part, pickle.mode, kind, function, tally.clone());
            PyResult::Ok(function.map(tier).map(Combining::new).map(RefCell::new))
        };
        let all = attached(|py| {
            Ok([
                start(py, 0, Tier::CREATE)?,
                start(py, 1, Tier::COMBINE)?,
                start(py, 2, Tier::COMBINE)?,
            ])
        })?;
        Ok(Rc::new(Self(all)))
    }

    #[inline(always)]
    fn apply(&self, index: usize, total: Live, value: Live) -> Result<Live> {
        match &self.0[index] {
            Some(combining) => combining.borrow_mut().combine_in_general(total, value),
            None if let Live::Lent(Lent(row)) = value => Live::boxed(*row),
            None => Ok(value),
        }
    }
}

impl Combiner<Live, Live> for Combiners {
    #[inline(always)]
    fn create(&self, value: Live) -> Result<Live> {
        self.apply(0, Live::Int(0), value)
    }

    #[inline(always)]
    fn add(&self, combined: Live, value: Live) -> Result<Live> {
        self.apply(1, combined, value)
    }

    #[inline(always)]
    fn merge(&self, earlier: Live, later: Live) -> Result<Live> {
        self.apply(2, earlier, later)
    }

    #[inline(always)]
    fn add_in_place(&self, combined: &mut Live, value: &Live) -> bool {
        self.0[1].as_ref().is_some_and(|own| own.borrow().combine_numbers(combined, value))
    }

    #[inline(always)]
    fn merge_in_place(&self, earlier: &mut Live, later: &Live) -> bool {
        self.0[2].as_ref().is_some_and(|own| own.borrow().combine_numbers(earlier, later))
    }
}
