//! Exceptions to errors in workers, and errors to exceptions in the driver.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use vonk::Error;
use vonk::embed::{encoded_error, foreign_error};

/// An exception, in a form that the driver can raise again as the cause of a job's failure.
#[cold]
pub fn to_error(exception: PyErr) -> Error {
    super::fork::end_if_child(Some(&exception));
    Python::attach(|py| {
        let describe = py.import("vonk.errors").and_then(|errors| errors.getattr("_describe"));
        let described =
            describe.and_then(|describe| describe.call1((exception.clone_ref(py).into_value(py),)));
        let (message, encoded) = described
            .and_then(|pair| pair.extract())
            .unwrap_or_else(|_| (exception.to_string(), Vec::new()));
        foreign_error(message, encoded)
    })
}

pub trait OrError<T> {
    fn or_error(self) -> vonk::Result<T>;
}

impl<T> OrError<T> for PyResult<T> {
    #[inline(always)]
    fn or_error(self) -> vonk::Result<T> {
        self.map_err(to_error)
    }
}

/// Runs `work` in the interpreter, for code that the engine calls back.
#[inline(always)]
pub fn attached<T>(work: impl for<'py> FnOnce(Python<'py>) -> PyResult<T>) -> vonk::Result<T> {
    Python::attach(work).or_error()
}

pub fn to_exception(py: Python<'_>, error: Error) -> PyErr {
    let (kind, encoded) = match (&error, error.cause()) {
        (_, Error::User(user)) => {
            match user.original().and_then(|error| error.downcast_ref::<PyErr>()) {
                // What a signal handler raised in the driver, such as `KeyboardInterrupt`.
                Some(interrupt) => return interrupt.clone_ref(py),
                None => ("JobError", encoded_error(user)),
            }
        }
        (Error::InputMissing(_) | Error::NoMatch(_), _) => ("InputMissingError", &[][..]),
        (Error::OutputExists(_), _) => ("OutputExistsError", &[][..]),
        (Error::Setting { .. } | Error::Invalid(_), _) => ("PySparkValueError", &[][..]),
        _ => ("JobError", &[][..]),
    };
    let arguments = (kind, error.to_string(), PyBytes::new(py, encoded));
    let exception =
        py.import("vonk.errors").and_then(|errors| errors.call_method1("_from_engine", arguments));
    exception.map_or_else(|failure| failure, PyErr::from_value)
}

/// Runs `work`, which may block, while other Python threads run.
pub fn blocking<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> vonk::Result<T> + Send,
) -> PyResult<T> {
    py.detach(work).map_err(|error| to_exception(py, error))
}
