//! The count of a function's calls, native and interpreted.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use vonk::embed::{FunctionMetrics, PartitionContext};
use vonk_compile::Bail;

/// How often a function has been called each way, in one task.
#[derive(Default)]
pub struct Tally {
    pub native: Cell<u64>,
    pub interpreted: Cell<u64>,
    because: RefCell<Option<Bail>>,
}

impl Tally {
    /// A tally that is reported for `scope` when the task has succeeded.
    pub fn of(part: &PartitionContext, scope: u64) -> Rc<Self> {
        let tally = Rc::<Self>::default();
        let (own, task) = (tally.clone(), part.clone());
        part.on_success(move || {
            let because = own
                .because
                .take()
                .map_or_else(|| FunctionMetrics::TOO_FEW_ROWS.into(), |bail| bail.to_string());
            let (native_calls, interpreted_calls) = (own.native.get(), own.interpreted.get());
            let interpreted_because = (interpreted_calls > 0).then_some(because);
            task.report_function(FunctionMetrics {
                scope,
                native_calls,
                interpreted_calls,
                interpreted_because,
            });
            Ok(())
        });
        tally
    }

    #[inline(always)]
    pub fn count_native(&self, calls: u64) {
        self.native.set(self.native.get() + calls);
    }

    #[inline(always)]
    pub fn count_interpreted(&self) {
        self.interpreted.set(self.interpreted.get() + 1);
    }

    pub fn blame(&self, bail: Bail) {
        self.because.replace(Some(bail));
    }
}
