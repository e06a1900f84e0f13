//! When a function runs as native code.
//!
//! Compiling takes some milliseconds, so a task's first calls are interpreted. A function that
//! bails too often goes back to CPython, and is tried again ever more rarely.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use vonk::embed::{NativeMode, PartitionContext};
use vonk::{Error, Result};
use vonk_compile::{Bail, Captures, Compiler, Context, FAULT, Kernel};

use super::host::{compiler, host};
use super::tally::Tally;
use crate::interpreter::errors::{OrError, attached};
use crate::interpreter::ffi::Object;
use crate::interpreter::mutability::may_change;
use crate::interpreter::unboxed::Importer;

pub const OFF: &str = "vonk.python.native is off";

const WARM_UP_CALLS: u64 = 1024;
const WARM_UP_NANOS: u64 = 3_000_000;
/// About how long it takes to copy one captured value.
const NANOS_PER_CAPTURED_VALUE: u64 = 40;

thread_local! {
    /// The functions whose calls were slow on CPython. Later tasks compile them almost at once.
    static SLOW: RefCell<HashSet<isize>> = RefCell::default();
}

/// The same for each task's copy of a function, and seldom for another function.
fn fingerprint(function: &Object<'_>) -> isize {
    let code = function.getattr("__code__").ok();
    code.and_then(|code| code.hash().ok()).unwrap_or(0)
}

/// What `vonk._compile.steps.prepare` gives, unless it gives a reason.
#[derive(FromPyObject)]
struct Prepared<'py>(String, Bound<'py, PyTuple>, bool, bool, bool);

pub struct Tier {
    pub mode: NativeMode,
    /// A key of `vonk._compile.steps`'s wrappers.
    pub kind: &'static str,
    pub function: Py<PyAny>,
    compiler: Rc<Compiler>,
    pub context: Context,
    /// While there is one, calls try it first.
    pub kernel: Option<Kernel>,
    pub tally: Rc<Tally>,
    /// Native code is tried after so many interpreted calls, or so much time.
    due: (u64, u64),
    /// The bails that the present kernel has had, and the native calls that came before it.
    bails: u64,
    native_before: u64,
    /// How many captured values were copied for it.
    copied: u64,
    /// Whether a call on CPython could change the data that the kernel has copied.
    is_volatile: bool,
    /// Whether a call has given out a container that it may have captured.
    has_leaked: bool,
    /// Whether that could still matter.
    watches_results: bool,
    is_users: bool,
    /// Whether its warm-up, here or in an earlier task, was ended by the clock.
    was_slow: bool,
}

impl Tier {
    pub const CREATE: &str = "create";
    pub const COMBINE: &str = "combine";

    pub fn new(
        part: &PartitionContext,
        mode: NativeMode,
        kind: &'static str,
        function: Object<'_>,
        tally: Rc<Tally>,
    ) -> Self {
        let task = part.clone();
        let is_cancelled = Box::new(move || task.check_cancelled().is_err());
        if mode == NativeMode::Off {
            tally.blame(Bail::for_code(OFF));
        }
        let was_slow =
            SLOW.with_borrow(|slow| !slow.is_empty() && slow.contains(&fingerprint(&function)));
        Self {
            mode,
            kind,
            function: function.unbind(),
            was_slow,
            compiler: compiler(),
            context: Context::new(
                host(),
                matches!(kind, Self::CREATE | Self::COMBINE),
                is_cancelled,
            ),
            kernel: None,
            tally,
            due: match mode {
                NativeMode::Auto if was_slow => (8, WARM_UP_NANOS),
                NativeMode::Auto => (WARM_UP_CALLS, WARM_UP_NANOS),
                NativeMode::Off => (u64::MAX, u64::MAX),
                NativeMode::Require | NativeMode::Verify => (0, 0),
            },
            bails: 0,
            native_before: 0,
            copied: 0,
            is_volatile: false,
            has_leaked: false,
            watches_results: mode != NativeMode::Off,
            is_users: true,
        }
    }

    /// Whether the next call should try native code. `nanos` is the function's time so far.
    #[inline(always)]
    pub fn is_native(&mut self, nanos: u64) -> Result<bool> {
        if self.kernel.is_none() && (self.interpreted() >= self.due.0 || nanos >= self.due.1) {
            self.start(nanos)?;
        }
        Ok(self.kernel.is_some())
    }

    /// Whether calls on CPython take so long that copying a large row for native code pays.
    pub fn is_slow(&self, nanos: u64) -> bool {
        self.mode != NativeMode::Auto
            || self.was_slow
            || nanos > 1000 * (self.interpreted() + self.tally.native.get())
    }

    #[inline(always)]
    fn interpreted(&self) -> u64 {
        self.tally.interpreted.get()
    }

    /// Looks at what a call on CPython has given out.
    #[inline(always)]
    pub fn note_result(&mut self, result: &Object<'_>) {
        if self.watches_results && may_change(result) {
            (self.has_leaked, self.watches_results) = (true, false);
        }
    }

    #[cold]
    fn start(&mut self, nanos: u64) -> Result<()> {
        self.due = (
            self.interpreted().saturating_mul(8).max(WARM_UP_CALLS),
            nanos.saturating_mul(8).max(WARM_UP_NANOS),
        );
        (self.bails, self.native_before) = (0, self.tally.native.get());
        match attached(|py| self.prepare(py, nanos))? {
            Ok(kernel) => self.kernel = Some(kernel),
            Err(bail) => {
                if bail.is_in_code {
                    self.due = (u64::MAX, u64::MAX);
                    self.watches_results = false;
                } else {
                    // There was too much data, and finding that out again costs little.
                    self.due =
                        (2 * self.interpreted().max(WARM_UP_CALLS), 2 * nanos.max(WARM_UP_NANOS));
                }
                self.blame(bail)?;
            }
        }
        Ok(())
    }

    fn prepare(&mut self, py: Python<'_>, nanos: u64) -> PyResult<Result<Kernel, Bail>> {
        let too_much = || Bail::for_row("its task has captured more data than so few rows pay for");
        let affordable = match self.mode {
            NativeMode::Auto => {
                self.interpreted().max(nanos / NANOS_PER_CAPTURED_VALUE).max(16_384) as usize
            }
            _ => usize::MAX,
        };
        let steps = py.import("vonk._compile.steps")?;
        let prepared = match steps.call_method1("prepare", (self.kind, &self.function, affordable))
        {
            Ok(nothing) if nothing.is_none() => return Ok(Err(too_much())),
            Ok(reason) if let Ok(reason) = reason.extract::<String>() => {
                return Ok(Err(Bail::for_code(&reason)));
            }
            Ok(prepared) => prepared,
            Err(error) => return Ok(Err(Bail::for_code(&format!("{FAULT}: {error}")))),
        };
        let Prepared(description, data, is_volatile, is_exposed, is_users) = prepared.extract()?;
        if self.mode == NativeMode::Auto && self.interpreted() < WARM_UP_CALLS && !self.was_slow {
            self.was_slow = true;
            SLOW.with_borrow_mut(|slow| slow.insert(fingerprint(self.function.bind(py))));
        }
        (self.is_volatile, self.is_users) = (is_volatile, is_users);
        self.watches_results &= is_volatile;
        self.context.is_exposed.set(is_exposed);
        if is_volatile && self.has_leaked {
            return Ok(Err(Bail::for_code("gives out a container that it may have captured")));
        }
        let captures = Captures::new(&self.context, |rt| {
            let mut importer = Importer::of_captures(rt, affordable);
            let values =
                rt.slice_with(data.len(), |index| importer.import(&data.get_item(index).ok()?))?;
            self.copied = (affordable - importer.values_left) as u64;
            Some(values)
        });
        let arity = if self.context.keeps_total() { 2 } else { 1 };
        Ok(captures
            .ok_or_else(too_much)
            .and_then(|own| self.compiler.kernel(description, arity, own)))
    }

    fn blame(&self, bail: Bail) -> Result<()> {
        let is_refused = match self.mode {
            NativeMode::Require => bail.is_in_code && self.is_users,
            NativeMode::Verify => bail.reason.starts_with(FAULT),
            NativeMode::Auto | NativeMode::Off => false,
        };
        if is_refused {
            let problem = format!(
                "vonk.python.native demands native code, but a function is interpreted: {bail}"
            );
            return Err(Error::Invalid(problem));
        }
        self.tally.blame(bail);
        Ok(())
    }

    /// Notes that a call goes to CPython. Nothing that the kernel has given may be in use.
    pub fn bail(&mut self, bail: Bail) -> Result<()> {
        self.bails += 1;
        let native = self.tally.native.get() - self.native_before;
        let is_auto = self.mode == NativeMode::Auto;
        if self.is_volatile || is_auto && self.bails > 32 + native / 2 {
            self.kernel = None;
            if !is_auto {
                self.due = (self.interpreted() + 1, u64::MAX);
            } else if native == 0 && bail.is_in_code {
                self.due = (self.due.0.saturating_mul(64), self.due.1.saturating_mul(64));
            } else if native > WARM_UP_CALLS.max(self.copied) * 8 {
                self.due = (self.interpreted() + WARM_UP_CALLS, u64::MAX);
            }
        }
        self.blame(bail)
    }

    /// Fails unless CPython gives `native` for `arguments`.
    pub fn verify(&self, arguments: &[Object<'_>], native: &Object<'_>) -> Result<()> {
        let py = native.py();
        let check = || {
            let arguments = (self.kind, &self.function, PyTuple::new(py, arguments)?, native);
            py.import("vonk._compile.verify")?.call_method1("check", arguments).map(drop)
        };
        check().or_error()
    }
}
