//! Rows between the driver and a task, encoded a batch at a time.
//!
//! Neither side then holds them all as values too, which would take several times the memory.

use pyo3::prelude::*;
use pyo3::types::PyList;
use serde::{Deserialize, Serialize};
use vonk::engine::{BATCH, Stream, from_bytes, to_bytes};
use vonk::{Bytes, Result};

use crate::convert::freeze;
use crate::errors::to_exception;
use crate::gil::without_collector;
use crate::value::Value;

#[derive(Clone, Serialize, Deserialize)]
pub struct Packets(Vec<Bytes>);

impl Packets {
    pub fn of(rows: Stream<Value>) -> Result<Self> {
        let mut packets = Vec::new();
        rows.for_each_batch(|batch| {
            packets.push(to_bytes(batch.as_slice())?.into());
            Ok(())
        })?;
        Ok(Self(packets))
    }

    pub fn rows(&self) -> Stream<Value> {
        let batches = self.0.clone().into_iter().map(from_bytes::<Vec<Value>>);
        Stream::concat(batches.map(|batch| batch.map(Stream::of)))
    }

    pub fn freeze(rows: &Bound<'_, PyList>) -> PyResult<Self> {
        let packet = |start| {
            let batch = rows.get_slice(start, start + BATCH / 4).iter().map(|row| freeze(&row));
            let encoded = to_bytes(&batch.collect::<PyResult<Vec<_>>>()?);
            Ok(encoded.map_err(|error| to_exception(rows.py(), error))?.into())
        };
        (0..rows.len()).step_by(BATCH / 4).map(packet).collect::<PyResult<_>>().map(Self)
    }

    pub fn thaw_all(
        py: Python<'_>,
        all: impl IntoIterator<Item = Self>,
    ) -> PyResult<Bound<'_, PyList>> {
        let rows = PyList::empty(py);
        let thaw = |packet| {
            let batch: Vec<Value> = from_bytes(packet).map_err(|error| to_exception(py, error))?;
            batch.into_iter().try_for_each(|row| rows.append(row))
        };
        without_collector(py, || all.into_iter().flat_map(|own| own.0).try_for_each(thaw))?;
        Ok(rows)
    }
}
