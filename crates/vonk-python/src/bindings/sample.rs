//! The engine's samplers on live rows, with draws from Python's own generator.

use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyTuple};
use vonk::embed::{self, Sampler};

use crate::interpreter::errors::to_exception;
use crate::interpreter::ffi::call;

fn sampler(py: Python<'_>, with_replacement: bool, fraction: f64) -> PyResult<Sampler> {
    Sampler::of(with_replacement, fraction).map_err(|error| to_exception(py, error))
}

#[pyfunction]
pub fn check_fraction(py: Python<'_>, with_replacement: bool, fraction: f64) -> PyResult<()> {
    sampler(py, with_replacement, fraction).map(drop)
}

#[pyfunction]
pub fn split_weights(py: Python<'_>, weights: Vec<f64>) -> PyResult<Vec<(f64, f64)>> {
    let ranges = Sampler::split(&weights).map_err(|error| to_exception(py, error))?;
    Ok(ranges.into_iter().map(|draws| (draws.start, draws.end)).collect())
}

#[pyfunction]
pub fn oversample<'py>(
    with_replacement: bool,
    wanted: usize,
    count: &Bound<'py, PyAny>,
    sample: &Bound<'py, PyAny>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let sample = |fraction, attempt| sample.call1((fraction, attempt))?.extract();
    embed::oversample(with_replacement, wanted, || count.call0()?.extract(), sample)
}

#[derive(FromPyObject)]
enum Share {
    Fraction(f64),
    /// One of the ranges that `split_weights` gives.
    Range((f64, f64)),
    /// A mapping from keys to fractions.
    ByKey(Py<PyAny>),
}

enum Samplers {
    Same(Sampler),
    ByKey { fractions: Py<PyAny>, with_replacement: bool },
}

/// An iterator over a sample of one partition.
#[pyclass(module = "vonk._native")]
pub struct Sample {
    rows: Py<PyIterator>,
    random: Py<PyAny>,
    samplers: Samplers,
    /// The last row, and how many more times it is to be given.
    repeated: Option<(Py<PyAny>, usize)>,
}

#[pymethods]
impl Sample {
    #[new]
    fn new(
        rows: Bound<'_, PyIterator>,
        random: Py<PyAny>,
        with_replacement: bool,
        share: Share,
    ) -> PyResult<Self> {
        let samplers = match share {
            Share::Fraction(all) => Samplers::Same(sampler(rows.py(), with_replacement, all)?),
            Share::Range((start, end)) => Samplers::Same(Sampler::Bernoulli(start..end)),
            Share::ByKey(fractions) => Samplers::ByKey { fractions, with_replacement },
        };
        Ok(Self { rows: rows.unbind(), random, samplers, repeated: None })
    }

    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        let Some((row, copies)) =
            self.repeated.take().map_or_else(|| self.draw(py), |r| Ok(Some(r)))?
        else {
            return Ok(None);
        };
        self.repeated = (copies > 1).then(|| (row.clone_ref(py), copies - 1));
        Ok(Some(row))
    }
}

impl Sample {
    /// The next row that is in the sample, and how often it is.
    fn draw(&self, py: Python<'_>) -> PyResult<Option<(Py<PyAny>, usize)>> {
        for row in self.rows.bind(py) {
            let row = row?;
            let draw = call(self.random.bind(py), [])?.extract()?;
            let copies = match &self.samplers {
                Samplers::Same(sampler) => sampler.copies(draw),
                Samplers::ByKey { fractions, with_replacement } => {
                    let fraction = fractions.bind(py).get_item(row.get_item(0)?)?.extract()?;
                    sampler(py, *with_replacement, fraction)?.copies(draw)
                }
            };
            if copies > 0 {
                // PySpark takes each pair apart, and gives a new one.
                let is_pair = matches!(self.samplers, Samplers::ByKey { .. }) && row.len()? == 2;
                let row = if is_pair { py.get_type::<PyTuple>().call1((row,))? } else { row };
                return Ok(Some((row.unbind(), copies)));
            }
        }
        Ok(None)
    }
}
