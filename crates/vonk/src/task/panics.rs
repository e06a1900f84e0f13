//! A panic in a task is that task's failure, and is reported once: in the job's error.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::TaskContext;
use crate::{Error, Result};

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static PANICKED_AT: Cell<Option<String>> = const { Cell::new(None) };
}

/// Panics elsewhere, and all of them when backtraces are asked for, go to the hook that was there.
pub(crate) fn keep_task_panics_quiet() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let usual = panic::take_hook();
        let wants_backtrace = std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0");
        panic::set_hook(Box::new(move |info| {
            PANICKED_AT.set(info.location().map(|at| format!(" ({}:{})", at.file(), at.line())));
            if !CATCHING.get() || wants_backtrace || cfg!(panic = "abort") {
                usual(info);
            }
        }));
    });
}

/// Runs code of the user's.
pub(crate) fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(outer);
    outcome.unwrap_or_else(|payload| Err(to_error(payload)))
}

fn to_error(payload: Box<dyn Any + Send>) -> Error {
    if let Some(error) = payload.downcast_ref::<Error>() {
        return error.clone();
    }
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("(no message)");
    Error::Panic(format!("{text}{}", PANICKED_AT.take().unwrap_or_default()))
}

/// Fails the current task from an iterator, which cannot return an error.
///
/// This function unwinds, so that the user's code does not take part of the rows for all of them. Where
/// unwinding is off, the iterator ends and the task still fails.
#[cold]
pub(crate) fn abort_task<T>(error: Error) -> Option<T> {
    let Some(TaskContext(task)) = TaskContext::get() else { panic!("{error}") };
    task.fail(&error);
    if cfg!(panic = "unwind") {
        panic::resume_unwind(Box::new(error));
    }
    None
}
