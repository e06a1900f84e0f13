//! The scratch folder of a Ray node, for the actor that serves it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use vonk::Bytes;
use vonk::engine::{Published, Scratch};

use crate::errors::blocking;

#[pyclass(frozen)]
pub struct NodeFolder {
    #[pyo3(get)]
    path: OsString,
    #[pyo3(get)]
    shared: OsString,
    published: Published,
    _owner: Arc<Scratch>,
}

#[pymethods]
impl NodeFolder {
    #[new]
    fn new(py: Python<'_>, parent: PathBuf) -> PyResult<Self> {
        blocking(py, || {
            let scratch = Scratch::under(parent);
            let (path, shared) = (scratch.path()?, scratch.shared()?.into());
            let published = Published::new(path.clone());
            Ok(Self { path: path.into(), shared, published, _owner: scratch })
        })
    }

    /// Answers an executor's request for map outputs.
    fn serve(&self, py: Python<'_>, request: &[u8]) -> PyResult<Vec<u8>> {
        blocking(py, || self.published.serve(Bytes::copy_from_slice(request)))
    }
}
