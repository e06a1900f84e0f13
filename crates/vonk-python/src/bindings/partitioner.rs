//! The engine's partitioner, for Python's keys.

use pyo3::prelude::*;
use vonk::capture;

use crate::interpreter::errors::attached;
use crate::interpreter::ffi::call;
use crate::interpreter::fork;
use crate::interpreter::functions::Functions;
use crate::interpreter::key::Key;

/// Puts a key in the partition that its hash, or the user's function of it, leaves as a remainder.
#[pyclass(frozen, name = "Partitioner")]
pub struct PyPartitioner {
    pub rule: vonk::Partitioner<Key>,
    /// False if the user's function could tell where a partition begins.
    pub is_row_wise: bool,
}

#[pymethods]
impl PyPartitioner {
    #[new]
    fn new(partitions: usize, function: Option<&Functions>, is_row_wise: bool) -> Self {
        let rule = match function.cloned() {
            None => vonk::Partitioner::try_custom(
                partitions,
                capture!([partitions], move |key: &Key| {
                    Ok(key.portable_hash()?.rem_euclid(*partitions as i64) as usize)
                }),
            ),
            Some(function) => vonk::Partitioner::try_custom(
                partitions,
                capture!([partitions], move |key: &Key| {
                    attached(|py| {
                        let function = function.get(py, 0)?;
                        let key = key.to_object(py)?;
                        fork::contain(|| call(&function, [&key]))?.rem(*partitions)?.extract()
                    })
                }),
            ),
        };
        Self { rule, is_row_wise }
    }
}
