//! The engine's context, for `SparkContext`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use vonk::embed::{AsTable, ContextExt, Frontend, Launcher, TextFormat, WholeTextFormat};
use vonk::{Accumulator, Bytes, CallSite, Captured, Conf, Error, JobStatus, ScopeOptions};

use super::rdd::PyRdd;
use super::scopes::{OpenScope, ScopeProperties};
use crate::interpreter::chain::thawable;
use crate::interpreter::convert::freeze_rows;
use crate::interpreter::errors::blocking;
use crate::interpreter::functions::{Functions, Pickle};
use crate::interpreter::owned_file::OwnedFile;
use crate::value::{Packets, Value};

#[pyclass(frozen, name = "Context")]
pub struct PyContext {
    sc: vonk::Context,
    updates: Accumulator<Vec<Bytes>>,
}

#[derive(FromPyObject)]
struct InputArguments(PathBuf, Option<usize>, Option<String>, Option<String>);

impl From<InputArguments> for vonk::Input {
    fn from(InputArguments(path, partitions, encoding, errors): InputArguments) -> Self {
        let input = partitions.into_iter().fold(Self::new(path), Self::min_partitions);
        errors.into_iter().fold(encoding.into_iter().fold(input, Self::encoding), Self::errors)
    }
}

/// `linecache` knows the cells of notebooks too.
fn source_line(site: &CallSite) -> Option<String> {
    let read = |py: Python<'_>| {
        py.import("linecache")?
            .call_method1("getline", (&*site.file, site.line))?
            .extract::<String>()
    };
    Python::try_attach(read)?.ok().filter(|text| !text.is_empty())
}

fn bytes(bytes: &[u8]) -> Value {
    Value::Bytes(bytes.into())
}

#[pymethods]
impl PyContext {
    /// `worker` is the command of a worker.
    #[new]
    fn new(
        py: Python<'_>,
        settings: HashMap<String, String>,
        mut worker: Vec<OsString>,
        environment: Vec<(OsString, OsString)>,
    ) -> PyResult<Self> {
        let conf =
            settings.into_iter().fold(Conf::new(), |conf, (key, value)| conf.set(key, value));
        let image = blocking(py, super::worker::image)?;
        let launcher =
            Launcher { program: worker.remove(0).into(), arguments: worker, environment, image };
        let check_interrupt =
            || Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(())).map_err(Error::user);
        let sc = blocking(py, || {
            vonk::Context::hosted(conf, Frontend { launcher, check_interrupt, source_line })
        })?;
        Ok(Self { updates: sc.accumulator(Vec::new()), sc })
    }

    fn stop(&self, py: Python<'_>) {
        py.detach(|| self.sc.stop());
    }

    fn application_id(&self) -> &str {
        self.sc.application_id()
    }

    fn ui_url(&self) -> Option<String> {
        self.sc.ui_url()
    }

    fn report(&self, py: Python<'_>) -> String {
        py.detach(|| self.sc.report().to_string())
    }

    fn default_parallelism(&self) -> usize {
        self.sc.default_parallelism()
    }

    fn shared_folder(&self, py: Python<'_>) -> PyResult<OsString> {
        blocking(py, || self.sc.scratch()?.shared()).map(PathBuf::into)
    }

    fn set_file_setting(&self, key: &str, value: Option<&str>) {
        self.sc.set_file_setting(key, value);
    }

    fn note_setting(&self, key: &str, value: &str) {
        self.sc.note_setting(key, value);
    }

    fn redact(&self, text: &str) -> String {
        self.sc.redact(text)
    }

    fn functions(&self, pickle: &[u8], broadcasts: Vec<OwnedFile>) -> Functions {
        let scope = self.sc.local_properties().scope().map_or(0, |scope| scope.id);
        let pickle = Pickle {
            bytes: Bytes::copy_from_slice(pickle),
            mode: self.sc.native_mode(),
            scope,
            _broadcasts: broadcasts,
        };
        Functions { pickle: Captured::new(pickle), updates: self.updates.clone() }
    }

    /// The accumulator updates of the tasks that have come to count since the last call.
    fn take_updates<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyBytes>> {
        self.updates.reset().iter().map(|pickle| PyBytes::new(py, pickle)).collect()
    }

    fn open_scope(&self, name: String, file: String, line: u32, allow_nesting: bool) -> OpenScope {
        let options = ScopeOptions { allow_nesting, ignore_parent: false };
        OpenScope(Some(self.sc.open_scope(
            name.into(),
            CallSite { file: file.into(), line },
            options,
        )))
    }

    fn properties(&self) -> ScopeProperties {
        ScopeProperties(self.sc.local_properties())
    }

    fn set_properties(&self, properties: &ScopeProperties) {
        self.sc.set_local_properties(properties.0.clone());
    }

    fn get_property(&self, key: &str) -> Option<String> {
        self.sc.local_property(key)
    }

    fn set_property(&self, key: &str, value: Option<&str>) {
        self.sc.set_local_property(key, value);
    }

    fn parallelize(&self, slices: Vec<Bound<'_, PyList>>) -> PyResult<PyRdd> {
        let slices = slices.iter().map(freeze_rows).collect::<PyResult<_>>()?;
        Ok(PyRdd(self.sc.collection(slices, |packets: Captured<Packets>| Ok(packets.rows()))))
    }

    fn union(&self, rdds: Vec<PyRef<'_, PyRdd>>) -> PyRdd {
        PyRdd(self.sc.union(&rdds.iter().map(|rdd| rdd.0.clone()).collect::<Vec<_>>()))
    }

    fn text_file(&self, input: InputArguments) -> PyRdd {
        PyRdd(thawable(&self.sc.text_file(input), |lines| lines))
    }

    fn whole_text_files(&self, input: InputArguments) -> PyRdd {
        PyRdd(
            self.sc
                .whole_text_files(input)
                .map(|(uri, text)| Value::pair(Value::Str(uri), Value::Str(text))),
        )
    }

    /// Lines, or `whole` files, in the partitions of `spark.read.text` with the session's `settings`.
    fn text_table(
        &self,
        first: PathBuf,
        more: Vec<PathBuf>,
        whole: bool,
        settings: HashMap<String, String>,
    ) -> PyRdd {
        let input = more.into_iter().fold(vonk::Input::new(first), vonk::Input::and);
        let input = settings.into_iter().fold(input, |input, (key, value)| input.set(key, value));
        PyRdd(match whole {
            true => self
                .sc
                .read_files(AsTable(WholeTextFormat::default()), input)
                .map(|(_, text)| Value::Str(text)),
            false => self.sc.read_files(AsTable(TextFormat::default()), input).map(Value::Str),
        })
    }

    fn binary_files(&self, input: InputArguments) -> PyRdd {
        PyRdd(
            self.sc
                .binary_files(input)
                .map(|(uri, contents)| Value::pair(Value::Str(uri), bytes(&contents))),
        )
    }

    fn binary_records(&self, input: InputArguments, length: usize) -> PyRdd {
        PyRdd(self.sc.binary_records(input, length).map(|record| bytes(&record)))
    }

    fn object_file(&self, input: InputArguments) -> PyRdd {
        PyRdd(self.sc.object_file(input))
    }

    fn set_checkpoint_dir(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        blocking(py, || self.sc.set_checkpoint_dir(path))
    }

    fn checkpoint_dir(&self) -> Option<OsString> {
        self.sc.checkpoint_dir().map(PathBuf::into)
    }

    fn cancel_all(&self) {
        self.sc.cancel_all_jobs();
    }

    fn cancel_group(&self, group: &str) {
        self.sc.cancel_job_group(group);
    }

    /// Cancels the jobs that have `tag` in the list under the property `key`.
    fn cancel_tagged(&self, key: &str, tag: &str) {
        let reason = format!("its tag {tag:?} was cancelled");
        self.sc.cancel_jobs_where(
            |job| job.get(key).is_some_and(|tags| tags.split(',').any(|own| own == tag)),
            &reason,
        );
    }

    fn active_jobs(&self) -> Vec<u64> {
        self.sc.status_tracker().active_job_ids()
    }

    fn active_stages(&self) -> Vec<u64> {
        self.sc.status_tracker().active_stage_ids()
    }

    fn jobs_of_group(&self, group: Option<&str>) -> Vec<u64> {
        self.sc.status_tracker().job_ids_for_group(group)
    }

    fn job_info(&self, job: u64) -> Option<(Vec<u64>, &'static str)> {
        let job = self.sc.status_tracker().job_info(job)?;
        let status = match job.status {
            JobStatus::Running => "RUNNING",
            JobStatus::Succeeded => "SUCCEEDED",
            JobStatus::Failed => "FAILED",
        };
        Some((job.stage_ids, status))
    }

    fn stage_info(&self, stage: u64) -> Option<(u32, String, usize, usize, usize, usize)> {
        let stage = self.sc.status_tracker().stage_info(stage)?;
        Some((
            stage.attempt,
            stage.name,
            stage.tasks,
            stage.active_tasks,
            stage.completed_tasks,
            stage.failed_tasks,
        ))
    }
}
