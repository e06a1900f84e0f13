//! A group, as Python sees it.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyTuple, PyType};
use vonk::embed::PartitionContext;
use vonk::{Group, GroupIter};

use super::errors::to_exception;
use crate::value::Value;

/// The values of one key. It has a length, and can be read many times.
#[pyclass(frozen, generic, subclass, module = "vonk._native")]
pub struct ResultIterable {
    group: Group<Value>,
    /// Once the values are live, they are the group: the user may have changed them.
    live: PyOnceLock<Py<PyList>>,
}

impl ResultIterable {
    pub fn of(group: Group<Value>) -> Self {
        Self { group, live: PyOnceLock::new() }
    }

    pub fn freeze<'py, E>(
        &self,
        py: Python<'py>,
        item: impl FnMut(Bound<'py, PyAny>) -> Result<Value, E>,
    ) -> Result<Group<Value>, E> {
        match self.live.get(py) {
            Some(live) => live.bind(py).iter().map(item).collect(),
            None => Ok(self.group.clone()),
        }
    }
}

#[pymethods]
impl ResultIterable {
    #[new]
    fn new(data: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = data.py();
        let new = Self::of(Group::default());
        let _ = new.live.set(py, py.get_type::<PyList>().call1((data,))?.cast_into()?.unbind());
        Ok(new)
    }

    /// All the values, in a list.
    #[getter]
    fn data<'py>(&self, py: Python<'py>) -> PyResult<&Bound<'py, PyList>> {
        let thaw = || match self.group.as_slice() {
            Some(values) => PyList::new(py, values),
            None => PyList::new(py, self.group.iter()),
        };
        Ok(self.live.get_or_try_init(py, || thaw().map(Bound::unbind))?.bind(py))
    }

    fn __len__(&self, py: Python<'_>) -> usize {
        self.live.get(py).map_or(self.group.len(), |live| live.bind(py).len())
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if self.group.as_slice().is_none() && self.live.get(py).is_none() {
            return Ok(Bound::new(py, SpilledValues(self.group.iter()))?.into_any());
        }
        Ok(self.data(py)?.try_iter()?.into_any())
    }

    fn __reduce__<'py>(
        this: &Bound<'py, Self>,
    ) -> PyResult<(Bound<'py, PyType>, Bound<'py, PyTuple>)> {
        Ok((this.get_type(), PyTuple::new(this.py(), [this.get().data(this.py())?])?))
    }
}

#[pyclass(unsendable)]
struct SpilledValues(GroupIter<Value>);

#[pymethods]
impl SpilledValues {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<Value>> {
        // A function that caught the error would take some of the values for all of them.
        let fail = |error: &_| PartitionContext::current().iter().for_each(|task| task.fail(error));
        self.0.try_next().inspect_err(fail).map_err(|error| to_exception(py, error))
    }
}
