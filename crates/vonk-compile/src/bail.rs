//! Leaving the fast path.

use std::fmt;
use std::rc::Rc;

/// Why a call must run on CPython.
#[derive(Clone, Debug)]
pub struct Bail {
    /// What the function does, or what has happened.
    pub reason: Rc<str>,
    /// The line of the user's code, or 0.
    pub line: u32,
    /// Whether the cause lies in the code. If not, it lies in the values of one row.
    pub is_in_code: bool,
}

impl Bail {
    /// A bail that the function as a whole causes.
    pub fn for_code(reason: &str) -> Self {
        Self { reason: reason.into(), line: 0, is_in_code: true }
    }

    /// A bail that one row causes.
    pub fn for_row(reason: &str) -> Self {
        Self { is_in_code: false, ..Self::for_code(reason) }
    }
}

impl fmt::Display for Bail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.reason),
            line => write!(f, "{}, line {line}", self.reason),
        }
    }
}
