//! Scopes and local properties, as the Python package holds them.

use pyo3::prelude::*;
use vonk::LocalProperties;
use vonk::embed::ScopeGuard;

/// A thread's local properties and scope, as they were at one time.
#[pyclass(frozen)]
pub struct ScopeProperties(pub LocalProperties);

#[pymethods]
impl ScopeProperties {
    /// The scope's operation and line.
    fn __str__(&self) -> String {
        self.0.scope().map(ToString::to_string).unwrap_or_default()
    }
}

#[pyclass(unsendable)]
pub struct OpenScope(pub Option<ScopeGuard>);

#[pymethods]
impl OpenScope {
    fn close(&mut self) {
        self.0 = None;
    }
}
