//! The engine's statistics on Python's numbers, and on whatever else has their operators.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyIterator};
use vonk::embed::{self, Histogram, Moments};

/// Anything that a float holds exactly needs no Python.
#[derive(Clone, IntoPyObject, IntoPyObjectRef)]
pub enum PyNumber<'py> {
    Float(f64),
    Int(i64),
    Object(Bound<'py, PyAny>),
}

impl From<f64> for PyNumber<'_> {
    fn from(number: f64) -> Self {
        Self::Float(number)
    }
}

impl<'py> From<Bound<'py, PyAny>> for PyNumber<'py> {
    #[inline]
    fn from(object: Bound<'py, PyAny>) -> Self {
        if let Ok(number) = object.cast_exact::<PyFloat>() {
            Self::Float(number.value())
        } else if object.is_exact_instance_of::<PyInt>()
            && let Ok(number) = object.extract::<i64>()
            && number.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS
        {
            Self::Int(number)
        } else {
            Self::Object(object)
        }
    }
}

impl<'py> FromPyObject<'_, 'py> for PyNumber<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(object.to_owned().into())
    }
}

impl<'py> PyNumber<'py> {
    #[inline(always)]
    fn with<R, F: Into<R>, O: Into<R>>(
        &self,
        other: &Self,
        on_floats: impl FnOnce(f64, f64) -> F,
        in_python: impl FnOnce(&Bound<'py, PyAny>, &Self) -> PyResult<O>,
    ) -> PyResult<R> {
        let py = match (self, other) {
            (Self::Float(a), Self::Float(b)) => return Ok(on_floats(*a, *b).into()),
            (Self::Float(a), Self::Int(b)) => return Ok(on_floats(*a, *b as f64).into()),
            (Self::Int(a), Self::Float(b)) => return Ok(on_floats(*a as f64, *b).into()),
            (Self::Int(a), Self::Int(b)) => return Ok(on_floats(*a as f64, *b as f64).into()),
            (Self::Object(object), _) | (_, Self::Object(object)) => object.py(),
        };
        in_python(&self.into_pyobject(py)?, other).map(O::into)
    }

    /// NumPy's `minimum` or `maximum`: a NaN wins, and arrays are taken item by item.
    #[inline(always)]
    fn extreme(&self, other: &Self, name: &str, pick: fn(f64, f64) -> f64) -> PyResult<Self> {
        let pick = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { pick(a, b) };
        self.with(other, pick, |a, b| {
            let py = a.py();
            let b = b.into_pyobject(a.py())?;
            if a.hasattr("shape")? || b.hasattr("shape")? {
                py.import("numpy")?.call_method1(name, (a, b)).map(Self::from)
            } else {
                Ok(Self::Float(pick(a.extract()?, b.extract()?)))
            }
        })
    }
}

impl embed::Number for PyNumber<'_> {
    type Error = PyErr;

    #[inline]
    fn plus(&self, other: &Self) -> PyResult<Self> {
        self.with(other, |a, b| a + b, |a, b| a.add(b))
    }

    #[inline]
    fn minus(&self, other: &Self) -> PyResult<Self> {
        self.with(other, |a, b| a - b, |a, b| a.sub(b))
    }

    #[inline]
    fn times(&self, other: &Self) -> PyResult<Self> {
        self.with(other, |a, b| a * b, |a, b| a.mul(b))
    }

    #[inline]
    fn over(&self, other: &Self) -> PyResult<Self> {
        self.with(other, |a, b| a / b, |a, b| a.div(b))
    }

    #[inline]
    fn least(&self, other: &Self) -> PyResult<Self> {
        self.extreme(other, "minimum", f64::min)
    }

    #[inline]
    fn greatest(&self, other: &Self) -> PyResult<Self> {
        self.extreme(other, "maximum", f64::max)
    }

    #[inline]
    fn is_at_most(&self, other: &Self) -> PyResult<bool> {
        self.with(other, |a, b| a <= b, |a, b| a.le(b))
    }
}

/// A `StatCounter`'s attributes: the count, mean, squares, least and greatest.
type StatsState<'py> = (u64, PyNumber<'py>, PyNumber<'py>, PyNumber<'py>, PyNumber<'py>);

fn moments((count, mean, squares, min, max): StatsState<'_>) -> Moments<PyNumber<'_>> {
    Moments { count, mean, squares, min, max }
}

fn state(Moments { count, mean, squares, min, max }: Moments<PyNumber<'_>>) -> StatsState<'_> {
    (count, mean, squares, min, max)
}

#[pyfunction]
pub fn add_to_stats<'py>(
    own: StatsState<'py>,
    mut rows: Bound<'py, PyIterator>,
) -> PyResult<StatsState<'py>> {
    rows.try_fold(moments(own), |seen, row| seen.add(&row?.into())).map(state)
}

#[pyfunction]
pub fn merge_stats<'py>(own: StatsState<'py>, other: StatsState<'py>) -> PyResult<StatsState<'py>> {
    moments(own).merge(&moments(other)).map(state)
}

/// How many `rows` are in each bucket between two or more `edges`.
#[pyfunction]
pub fn tally<'py>(
    edges: Vec<PyNumber<'py>>,
    mut rows: Bound<'py, PyIterator>,
) -> PyResult<Vec<u64>> {
    let mut histogram = Histogram::new(edges);
    rows.try_for_each(|row| histogram.add(&row?.into()))?;
    Ok(histogram.counts)
}
