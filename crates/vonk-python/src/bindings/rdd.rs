//! The engine's operators on Python's rows. The Python package opens their scopes.

use std::ffi::OsString;
use std::path::PathBuf;

use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use vonk::embed::{KeyPrimitives, PairPrimitives, RddExt, Stream, Unmatched};
use vonk::{CallSite, Compression, LocalIterator, Output, Rdd, StorageLevel, Text, capture};

use super::partitioner::PyPartitioner;
use super::scopes::ScopeProperties;
use crate::interpreter::boxing::to_value;
use crate::interpreter::chain::ParentRows;
use crate::interpreter::convert::{thaw, thaw_rows};
use crate::interpreter::errors::{OrError, attached, blocking, to_exception};
use crate::interpreter::ffi::Object;
use crate::interpreter::functions::Functions;
use crate::interpreter::key::{Equality, Key};
use crate::interpreter::keyed::{self, pairs};
use crate::interpreter::live::Live;
use crate::interpreter::order::KeyOrder;
use crate::native::combiner::Combiners;
use crate::native::step::{self, StepKind};
use crate::value::{Packets, Value};

#[pyclass(frozen, name = "Rdd")]
pub struct PyRdd(pub Rdd<Value>);

fn unknown<T>(what: &str, name: &str) -> PyResult<T> {
    Err(PyValueError::new_err(format!("there is no {what} {name:?}")))
}

fn apply(rows: &Rdd<Value>, kind: StepKind, all: Functions, index: usize) -> Rdd<Value> {
    let scope = rows.context().local_properties().scope().map_or(0, |scope| scope.id);
    let open = capture!([kind, index, scope], move |part: &_| {
        Python::attach(|py| {
            step::open(part, *kind, all.get(py, *index).or_error()?, all.pickle.mode, *scope)
                .map(ParentRows::Fused)
        })
    });
    rows.derive_fusible("PythonRDD", open)
}

impl PyRdd {
    /// Each row as `str` gives it. With `DECODES`, bytes are decoded instead.
    fn lines<const DECODES: bool>(&self) -> Rdd<Text> {
        let line = |row: Object<'_>| {
            let is_bytes = DECODES && row.is_instance_of::<PyBytes>();
            let row = if is_bytes { row.call_method0("decode")? } else { row };
            row.str()?.to_str().map(Text::from)
        };
        let live = move |row: Object<'_>| line(row).or_error();
        let frozen = move |row| match row {
            Value::Str(text) => Ok(text),
            other => attached(|py| line(thaw(py, &other)?)),
        };
        self.0.derive(move |part| {
            Ok(ParentRows::of(part)?.map_each(live, move |row| frozen(to_value(row)?), frozen))
        })
    }

    /// A unit for each row, so that no row need be frozen.
    fn units(&self) -> Rdd<()> {
        self.0
            .derive(|part| Ok(ParentRows::of(part)?.map_each(|_| Ok(()), |_| Ok(()), |_| Ok(()))))
            .row_wise(true)
    }

    fn as_keys(&self) -> Rdd<(Key, ())> {
        keyed::keys(&self.0).map(|key| (key, ()))
    }

    fn numbered(rows: Rdd<(Value, u64)>) -> Self {
        Self(rows.map(|(row, number)| Value::pair(row, Value::Int(number as i64))))
    }
}

#[pymethods]
impl PyRdd {
    /// Applies function number `index`, in the scope that `properties` has.
    fn step(
        &self,
        kind: &str,
        functions: &Functions,
        index: usize,
        properties: &ScopeProperties,
        keeps_keys: bool,
        is_row_wise: bool,
    ) -> PyResult<Self> {
        let Some(kind) = StepKind::named(kind) else { return unknown("step", kind) };
        let sc = self.0.context();
        let current = sc.local_properties();
        sc.set_local_properties(properties.0.clone());
        let step = apply(&self.0, kind, functions.clone(), index);
        sc.set_local_properties(current);
        let step = step.row_wise(is_row_wise);
        Ok(Self(if keeps_keys { step.preserves_partitioning() } else { step }))
    }

    fn id(&self) -> u64 {
        self.0.id()
    }

    fn name(&self) -> Option<String> {
        self.0.name()
    }

    fn set_name(&self, name: String) {
        drop(self.0.set_name(name));
    }

    fn describe(&self) -> String {
        format!("{:?}", self.0)
    }

    fn debug_string(&self, py: Python<'_>) -> PyResult<String> {
        blocking(py, || self.0.to_debug_string())
    }

    fn svg(&self, py: Python<'_>) -> PyResult<String> {
        blocking(py, || self.0.to_svg())
    }

    fn partitions(&self, py: Python<'_>) -> PyResult<usize> {
        blocking(py, || self.0.num_partitions())
    }

    fn reducers(&self, py: Python<'_>) -> usize {
        py.detach(|| self.0.reducers())
    }

    fn persist(&self, in_memory: bool, on_disk: bool) {
        match (in_memory, on_disk) {
            (true, true) => drop(self.0.persist(StorageLevel::MemoryAndDisk)),
            (true, false) => drop(self.0.persist(StorageLevel::Memory)),
            (false, true) => drop(self.0.persist(StorageLevel::Disk)),
            (false, false) => self.0.unpersist(),
        }
    }

    fn checkpoint(&self, py: Python<'_>, is_local: bool, file: String, line: u32) -> PyResult<()> {
        self.0
            .checkpoint_from(CallSite { file: file.into(), line }, is_local)
            .map(drop)
            .map_err(|error| to_exception(py, error))
    }

    fn is_checkpointed(&self) -> bool {
        self.0.is_checkpointed()
    }

    fn checkpoint_file(&self) -> Option<OsString> {
        self.0.checkpoint_file().map(PathBuf::into)
    }

    fn coalesce(&self, partitions: usize) -> Self {
        Self(self.0.coalesce(partitions))
    }

    fn repartition(&self, partitions: usize) -> Self {
        Self(self.0.repartition(partitions))
    }

    fn cartesian(&self, other: &Self) -> Self {
        Self(self.0.cartesian(&other.0).map(|(a, b)| Value::pair(a, b)))
    }

    fn zip(&self, other: &Self) -> Self {
        Self(self.0.zip(&other.0).map(|(a, b)| Value::pair(a, b)))
    }

    fn zip_with_index(&self) -> Self {
        Self::numbered(self.0.zip_with_index())
    }

    fn zip_with_unique_id(&self) -> Self {
        Self::numbered(self.0.zip_with_unique_id())
    }

    fn pipe(
        &self,
        command: Vec<OsString>,
        variables: Vec<(OsString, OsString)>,
        checks: bool,
    ) -> Self {
        let lines =
            self.lines::<false>().map(|line| line.slice(0..line.trim_end_matches('\n').len()));
        Self(lines.pipe_with(command, variables, checks).map(Value::Str))
    }

    fn partition_by(&self, by: &PyPartitioner) -> Self {
        Self(keyed::rows(&pairs::<true>(&self.0).row_wise(by.is_row_wise).partition_by(&by.rule)))
    }

    /// Unless the functions are `row_wise`, they could tell how often a key's total is begun.
    fn combine(&self, by: &PyPartitioner, functions: &Functions, row_wise: bool) -> Self {
        let pairs = keyed::live_pairs(&self.0).row_wise(row_wise && by.is_row_wise);
        let functions = functions.clone();
        let combined = pairs.combine_with::<Equality, Live, _>(&by.rule, move |part| {
            Combiners::start(part, &functions)
        });
        Self(keyed::rows(&combined))
    }

    fn distinct(&self, by: &PyPartitioner) -> Self {
        Self(
            self.as_keys()
                .distinct_with::<Equality>(&by.rule)
                .try_map(|(key, ())| key.into_value()),
        )
    }

    fn intersection(&self, other: &Self, by: &PyPartitioner) -> Self {
        let both = self.as_keys().intersect_with::<Equality>(&other.as_keys(), &by.rule);
        Self(both.try_map(Key::into_value))
    }

    fn subtract(&self, other: &Self, by: &PyPartitioner) -> Self {
        let rest = self.as_keys().subtract_with::<Equality, _>(&other.as_keys(), &by.rule);
        Self(rest.try_map(|(key, ())| key.into_value()))
    }

    fn subtract_by_key(&self, other: &Self, by: &PyPartitioner) -> Self {
        let own = pairs::<false>(&self.0);
        let others = pairs::<false>(&other.0);
        Self(keyed::rows(&own.subtract_with::<Equality, _>(&others, &by.rule)))
    }

    fn group(&self, by: &PyPartitioner) -> Self {
        Self(keyed::converted_rows(
            &pairs::<true>(&self.0).row_wise(by.is_row_wise).group_with::<Equality>(&by.rule),
            Value::Group,
        ))
    }

    fn join(&self, other: &Self, by: &PyPartitioner, left: bool, right: bool) -> Self {
        let joined = pairs::<false>(&self.0).join_with::<Equality, _>(
            &pairs::<false>(&other.0),
            &by.rule,
            Unmatched { left, right },
        );
        Self(keyed::rows(&joined))
    }

    fn cogroup(&self, other: &Self, by: &PyPartitioner) -> Self {
        let groups = pairs::<false>(&self.0)
            .cogroup_with::<Equality, _>(&pairs::<false>(&other.0), &by.rule);
        Self(keyed::converted_rows(&groups, |(left, right)| {
            (Value::Group(left), Value::Group(right))
        }))
    }

    /// The values of these pairs, sorted by key: across so many partitions, or else within each.
    fn sorted_values(&self, ascending: bool, partitions: Option<usize>) -> Self {
        let values = sorted(keyed::pairs_to_sort(&self.0), ascending, partitions).values();
        Self(if partitions.is_some() { values } else { values.preserves_partitioning() })
    }

    /// These rows, sorted by their first items.
    fn sorted_rows(&self, ascending: bool, partitions: Option<usize>) -> Self {
        let rows =
            sorted(keyed::by_first(&self.0), ascending, partitions).try_map(keyed::whole_row);
        Self(if partitions.is_some() { rows } else { rows.preserves_partitioning() })
    }

    /// Each row of two items as a tuple.
    fn as_pairs(&self) -> Self {
        Self(self.0.try_map(keyed::as_pair))
    }

    /// The top of a tree of merges. Its function merges two rows.
    fn tree(&self, py: Python<'_>, depth: u32, merge: &Functions) -> PyResult<Self> {
        let merge_each = |level| apply(&level, StepKind::Reduce, merge.clone(), 0);
        blocking(py, || self.0.clone().tree_with(depth, merge_each)).map(Self)
    }

    fn collect<'py>(
        &self,
        py: Python<'py>,
        partitions: Option<Vec<usize>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let results = blocking(py, || match partitions {
            Some(partitions) => self.0.run_job_with(partitions, Packets::of),
            None => self.0.each_piece(Packets::of),
        })?;
        thaw_rows(py, results)
    }

    fn take(&self, py: Python<'_>, count: usize) -> PyResult<Vec<Value>> {
        blocking(py, || self.0.take(count))
    }

    fn count(&self, py: Python<'_>) -> PyResult<u64> {
        blocking(py, || self.units().count())
    }

    /// Computes the rows, for the effects of their functions.
    fn run(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, || self.units().for_each(drop))
    }

    fn count_approx_distinct(&self, py: Python<'_>, relative_error: f64) -> PyResult<u64> {
        blocking(py, || keyed::keys(&self.0).count_approx_distinct_with::<Equality>(relative_error))
    }

    fn local_iterator(&self) -> Partitions {
        let packed = self.0.derive(|part| Ok(Stream::of([Packets::of(part.parent(0)?)?])));
        Partitions(Mutex::new(packed.to_local_iterator()))
    }

    fn save_text(
        &self,
        py: Python<'_>,
        path: PathBuf,
        compression: Option<&str>,
        overwrites: bool,
    ) -> PyResult<()> {
        let output = match compression {
            None => output(path, overwrites),
            Some("gzip") => output(path, overwrites).compression(Compression::Gzip),
            Some("bzip2") => output(path, overwrites).compression(Compression::Bzip2),
            Some("zstd") => output(path, overwrites).compression(Compression::Zstd),
            Some("deflate") => output(path, overwrites).compression(Compression::Deflate),
            Some(other) => return unknown("compression", other),
        };
        blocking(py, || self.lines::<true>().save_as_text_file(output))
    }

    fn save_objects(&self, py: Python<'_>, path: PathBuf, overwrites: bool) -> PyResult<()> {
        blocking(py, || self.0.save_as_object_file(output(path, overwrites)))
    }
}

fn sorted<V: vonk::Data>(
    pairs: Rdd<(Key, V)>,
    ascending: bool,
    partitions: Option<usize>,
) -> Rdd<(Key, V)> {
    match (partitions.map(|count| pairs.with_shuffle_partitions(count)), ascending) {
        (Some(pairs), true) => pairs.sort_with::<KeyOrder<true>>(),
        (Some(pairs), false) => pairs.sort_with::<KeyOrder<false>>(),
        (None, true) => pairs.sort_within_with::<KeyOrder<true>>(),
        (None, false) => pairs.sort_within_with::<KeyOrder<false>>(),
    }
}

fn output(path: PathBuf, overwrites: bool) -> Output {
    if overwrites { Output::new(path).overwrite() } else { Output::new(path) }
}

/// Each partition's rows, with a job for each.
#[pyclass(frozen)]
pub struct Partitions(Mutex<LocalIterator<Packets>>);

#[pymethods]
impl Partitions {
    fn next<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyList>>> {
        let partition = blocking(py, || self.0.lock().next().transpose())?;
        partition.map(|packets| thaw_rows(py, [packets])).transpose()
    }
}
