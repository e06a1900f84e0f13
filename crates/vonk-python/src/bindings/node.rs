//! The scratch folder of a Ray node, for the actor that serves it.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use vonk::Bytes;
use vonk::embed::events::ExecutorId;
use vonk::embed::{MapOutputFiles, Scratch};

use crate::interpreter::errors::blocking;

#[pyclass(frozen)]
pub struct NodeFolder {
    #[pyo3(get)]
    path: OsString,
    #[pyo3(get)]
    shared: OsString,
    published: MapOutputFiles,
    _owner: Arc<Scratch>,
}

#[pymethods]
impl NodeFolder {
    #[new]
    fn new(py: Python<'_>, parent: Option<PathBuf>) -> PyResult<Self> {
        blocking(py, || {
            let scratch = Scratch::under(parent.unwrap_or_else(std::env::temp_dir));
            let path = scratch.path()?;
            let shared = scratch.shared()?.into();
            let published = MapOutputFiles::new(path.clone());
            Ok(Self { path: path.into(), shared, published, _owner: scratch })
        })
    }

    fn remove(&self, py: Python<'_>, executor: ExecutorId) {
        py.detach(|| self.published.remove(executor));
    }

    /// Answers an executor's request for map outputs, in `count` pieces. All but the last have at
    /// most `size` bytes.
    fn serve<'py>(
        &self,
        py: Python<'py>,
        request: &[u8],
        count: usize,
        size: usize,
    ) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        let parts = blocking(py, || self.published.serve(Bytes::copy_from_slice(request)))?;
        let mut left: usize = parts.iter().map(Bytes::len).sum();
        let mut parts = parts.into_iter();
        let mut part = Bytes::new();
        let piece = |number| {
            let length = if number < count { left.min(size) } else { left };
            left -= length;
            PyBytes::new_with(py, length, |mut room| {
                while !room.is_empty() {
                    if part.is_empty() {
                        part = parts.next().expect("more is left");
                    }
                    part = part.slice(room.write(&part)?..);
                }
                Ok(())
            })
        };
        (1..=count).map(piece).collect()
    }
}
