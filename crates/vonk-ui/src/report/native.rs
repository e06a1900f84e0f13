//! How the Python functions of a scope ran: as native code, or on CPython.

use vonk_events::FunctionMetrics;

use crate::units::percent;

/// The calls of one scope's functions, over some tasks.
#[derive(Clone, Default)]
pub(crate) struct Calls {
    native: u64,
    interpreted: u64,
    /// The reason of the task that had the most interpreted calls, and their number.
    because: Option<(u64, String)>,
}

impl From<&FunctionMetrics> for Calls {
    fn from(own: &FunctionMetrics) -> Self {
        let weigh = |reason: &String| {
            let is_telling = reason != FunctionMetrics::TOO_FEW_ROWS;
            (if is_telling { own.interpreted_calls } else { 0 }, reason.clone())
        };
        Self {
            native: own.native_calls,
            interpreted: own.interpreted_calls,
            because: own.interpreted_because.as_ref().map(weigh),
        }
    }
}

impl Calls {
    pub fn add(&mut self, other: &Self) {
        self.native = self.native.saturating_add(other.native);
        self.interpreted = self.interpreted.saturating_add(other.interpreted);
        if other.because > self.because {
            self.because.clone_from(&other.because);
        }
    }

    pub fn native_share(&self) -> Option<f64> {
        let all = self.native as f64 + self.interpreted as f64;
        (all > 0.0).then(|| self.native as f64 / all)
    }

    /// A task's first calls need no reason, once later ones have run natively.
    pub fn interpreted_because(&self) -> Option<&str> {
        let (weight, reason) = self.because.as_ref()?;
        (*weight > 0 || self.native == 0).then_some(reason)
    }

    /// Such as "interpreted: calls print, line 12".
    pub fn in_words(&self) -> Option<String> {
        let share = self.native_share()?;
        Some(match self.interpreted_because() {
            None => "native".into(),
            Some(reason) if self.native == 0 => format!("interpreted: {reason}"),
            Some(reason) => {
                format!("{} native, the rest interpreted: {reason}", percent(Some(share.min(0.99))))
            }
        })
    }
}
