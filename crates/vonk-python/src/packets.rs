//! Rows between the driver and a task, encoded a batch at a time.
//!
//! Neither side then holds them all as values too, which would take several times the memory.

use pyo3::prelude::*;
use pyo3::types::PyList;
use serde::{Deserialize, Serialize};
use vonk::engine::{Stream, footprint, from_bytes, to_bytes};
use vonk::{Bytes, Result};

use crate::convert::freeze;
use crate::errors::to_exception;
use crate::gil::without_collector;
use crate::value::Value;

/// About how much memory the rows of one of the driver's packets take as values.
const PACKET_BYTES: usize = 128 << 10;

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
        let py = rows.py();
        let mut rows = rows.iter().peekable();
        let mut packets = Vec::new();
        while rows.peek().is_some() {
            let mut batch = Vec::new();
            let mut bytes = 0;
            while bytes < PACKET_BYTES
                && let Some(row) = rows.next()
            {
                bytes += footprint(batch.push_mut(freeze(&row)?));
            }
            packets.push(to_bytes(&batch).map_err(|error| to_exception(py, error))?.into());
        }
        Ok(Self(packets))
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
