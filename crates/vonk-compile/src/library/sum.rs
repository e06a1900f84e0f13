//! The builtin `sum` of numbers, which each Python does in its own way.

use super::typed::Items;
use crate::runtime::{Datum, Runtime, View};

helpers! {
    "primitive.sum" |rt, items: Items<'h>, start: Datum<'h>| -> Datum<'h> {
        let mut sum = Sum::new(start, rt.context.host.version())?;
        items.0.iter().try_for_each(|&item| sum.add(item)).map(|()| sum.total())
    }
}

/// A sum so far.
#[derive(Clone, Copy)]
pub struct Sum {
    state: State,
    /// The minor version of Python 3.
    version: u8,
}

#[derive(Clone, Copy)]
enum State {
    Int(i64),
    /// The sum, and what its roundings have lost.
    Float(f64, f64),
}

impl Sum {
    /// `None` unless `start` is an integer or a float.
    pub fn new(start: Datum<'_>, version: u8) -> Option<Self> {
        let state = match start.view() {
            View::Int(number) => State::Int(number),
            View::Float(number) => State::Float(number, 0.0),
            _ => return None,
        };
        Some(Self { state, version })
    }

    /// `None`, with nothing added, if `item` is no number or the sum overflows.
    #[inline(always)]
    pub fn add(&mut self, item: Datum<'_>) -> Option<()> {
        let item =
            if let View::Bool(truth) = item.view() { View::Int(truth.into()) } else { item.view() };
        self.state = match (self.state, item) {
            (State::Int(sum), View::Int(number)) => State::Int(sum.checked_add(number)?),
            (State::Int(sum), View::Float(number)) => State::Float(sum as f64 + number, 0.0),
            (State::Float(sum, lost), View::Float(number)) => {
                add(sum, lost, number, self.version >= 12)
            }
            (State::Float(sum, lost), View::Int(number)) => {
                add(sum, lost, number as f64, self.compensates_integers())
            }
            _ => return None,
        };
        Some(())
    }

    /// Whether integers among floats are added as floats are.
    pub fn compensates_integers(self) -> bool {
        self.version >= 14
    }

    /// The sum of what was added.
    pub fn total<'h>(self) -> Datum<'h> {
        match self.state {
            State::Int(sum) => sum.into(),
            State::Float(sum, lost) if lost != 0.0 && lost.is_finite() => (sum + lost).into(),
            State::Float(sum, _) => sum.into(),
        }
    }
}

/// Neumaier's summation, if Python `compensates`.
#[inline(always)]
fn add(sum: f64, lost: f64, number: f64, compensates: bool) -> State {
    let next = sum + number;
    let (large, small) = if sum.abs() >= number.abs() { (sum, number) } else { (number, sum) };
    State::Float(next, if compensates { lost + ((large - next) + small) } else { lost })
}
