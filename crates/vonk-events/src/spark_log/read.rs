//! Lines of an event log, vonk's or Spark's own, back to events.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;

use super::FORMAT_VERSION;
use super::fields::{LineFields, RddFields, SparkScope, StageFields};
use crate::{
    CallSite, Event, ExecutorId, Millis, Properties, RddInfo, Redactor, Scope, StageInfo,
    StorageLevel, TaskEnd, TaskInfo, TaskMetrics,
};

type Result<T> = std::result::Result<T, serde_json::Error>;

/// Turns lines into events. It remembers the names that the lines so far have used.
#[derive(Default)]
pub struct Parser {
    scopes: HashMap<String, Arc<Scope>>,
    executors: HashMap<String, ExecutorId>,
    settings: Properties,
    /// Spark's logs have secrets in their messages.
    redactor: Redactor,
}

/// Spark's logs are mostly these, and nothing is read from them.
const PASSED_OVER: [&str; 2] =
    [r#"{"Event":"SparkListenerTaskStart""#, r#"{"Event":"org.apache.spark."#];

impl Parser {
    /// The event on this line and its time, unless it is of a kind that vonk has no use for.
    pub fn parse(&mut self, line: &str) -> Result<Option<(Millis, Event)>> {
        #[derive(Deserialize)]
        struct Kind {
            #[serde(rename = "Event")]
            event: String,
        }
        if PASSED_OVER.iter().any(|start| line.starts_with(start)) {
            return Ok(None);
        }
        match serde_json::from_str::<LineFields>(line) {
            Ok(line) if !line.event.is_empty() => {
                Ok(self.event(line)?.map(|(time, event)| (time, self.redactor.event(event))))
            }
            // An unknown kind of event may use a known field's name for something else.
            failed => {
                match serde_json::from_str::<Kind>(line)?.event.starts_with("SparkListener") {
                    true => failed.map(|_| None),
                    false => Ok(None),
                }
            }
        }
    }

    fn event(&mut self, line: LineFields) -> Result<Option<(Millis, Event)>> {
        let mut time = line.time;
        let properties = || {
            line.properties
                .iter()
                .flatten()
                .filter_map(|(key, value)| Some((key.as_str(), value.as_deref()?)))
        };
        let event = match line.event.trim_start_matches("SparkListener") {
            "LogStart" if line.format > FORMAT_VERSION => {
                return Err(serde::de::Error::custom(format!(
                    "format {} needs a newer vonk",
                    line.format
                )));
            }
            "EnvironmentUpdate" => {
                self.settings = self.redactor.properties(properties());
                return Ok(None);
            }
            "ApplicationStart" => Event::ApplicationStart {
                id: line.app_id,
                name: line.app_name,
                user: line.user,
                settings: self.settings.clone(),
            },
            "ApplicationEnd" => Event::ApplicationEnd,
            "ExecutorAdded" => Event::ExecutorAdded {
                executor: self.executor(line.executor),
                host: line.executor_info.host,
                cores: line.executor_info.cores,
            },
            "ExecutorRemoved" => Event::ExecutorRemoved {
                executor: self.executor(line.executor),
                reason: line.reason.unwrap_or_default(),
            },
            "JobStart" => {
                let mut stages = line
                    .stages
                    .iter()
                    .map(|stage| self.stage(stage))
                    .collect::<Result<Vec<_>>>()?;
                stages.sort_by_key(|stage| stage.id);
                Event::JobStart {
                    job: line.id,
                    stages,
                    properties: properties()
                        .map(|(key, value)| (key.into(), value.into()))
                        .collect(),
                }
            }
            "JobEnd" => {
                let message = line.ending.exception.and_then(|exception| exception.message);
                let failure = (line.ending.outcome != "JobSucceeded")
                    .then(|| message.unwrap_or(line.ending.outcome));
                Event::JobEnd { job: line.id, failure }
            }
            "StageSubmitted" => {
                time = line.stage.submitted;
                Event::StageSubmitted {
                    stage: self.stage(&line.stage)?,
                    attempt: line.stage.attempt,
                    tasks: line.stage.tasks,
                }
            }
            "StageCompleted" => {
                let (stage, StageFields { attempt, submitted: since, completed, failure, .. }) =
                    (self.stage(&line.stage)?, line.stage);
                time = completed;
                Event::StageCompleted { stage, attempt, since, failure }
            }
            "TaskEnd" => {
                time = line.task.finished;
                self.task_end(line)
            }
            "UnpersistRDD" => Event::Unpersist { rdd: line.id },
            _ => match line.source {
                Some((call_site, text)) => Event::SourceLine { call_site, text },
                None => return Ok(None),
            },
        };
        Ok(Some((time, event)))
    }

    /// Spark's executors have numbers too, except in local mode, where the one is `driver`.
    fn executor(&mut self, name: String) -> ExecutorId {
        let unnumbered = self.executors.len() as ExecutorId * 1_000_000;
        name.parse().unwrap_or_else(|_| *self.executors.entry(name).or_insert(unnumbered))
    }

    fn task_end(
        &mut self,
        LineFields { id, stage_attempt, task_type, task, ending, metrics, .. }: LineFields,
    ) -> Event {
        let end = match ending.outcome.as_str() {
            "Success" => TaskEnd::Success,
            "TaskKilled" => TaskEnd::Killed,
            _ => TaskEnd::Failed(ending.message.unwrap_or(ending.outcome)),
        };
        let metrics = metrics.map(|m| TaskMetrics {
            run_nanos: m.run_nanos.unwrap_or(m.run_millis.saturating_mul(1_000_000)),
            steps: m.steps,
            functions: m.functions,
            input_bytes: m.input.bytes,
            output_bytes: m.output.bytes,
            shuffle_read_bytes: m.shuffle_read.bytes.saturating_add(m.shuffle_read.remote_bytes),
            shuffle_write_bytes: m.shuffle_write.bytes,
            spilled_bytes: m.spilled,
            peak_memory_bytes: m.peak_memory,
            cached: m.cached,
        });
        let task = TaskInfo {
            id: task.id,
            stage: id,
            stage_attempt,
            writes_shuffle: task_type == "ShuffleMapTask",
            partition: task.index.max(0) as usize,
            attempt: task.attempt,
            executor: self.executor(task.executor),
            launched: task.launched,
        };
        Event::TaskEnd { task, end, metrics }
    }

    fn stage(&mut self, stage: &StageFields) -> Result<Arc<StageInfo>> {
        let mut rdds = stage.rdds.iter().map(|rdd| self.rdd(rdd)).collect::<Result<Vec<_>>>()?;
        if stage.sink.is_none() {
            // Spark lists them in no order.
            rdds.sort_by_key(|rdd| rdd.id);
        }
        Ok(Arc::new(StageInfo {
            id: stage.id,
            name: stage.name.clone(),
            tasks: stage.tasks,
            parents: stage.parents.clone(),
            rdds,
            sink: stage.sink.as_ref().map(|sink| self.rdd(sink)).transpose()?,
            writes_shuffle: stage.shuffle.is_some(),
        }))
    }

    fn rdd(&mut self, rdd: &RddFields) -> Result<Arc<RddInfo>> {
        // PySpark's own RDDs have no scope, and get one each.
        let unscoped =
            || SparkScope { id: format!("rdd {}", rdd.id), name: rdd.name.clone(), parent: None };
        let scope =
            rdd.scope.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_else(unscoped);
        let own = [rdd.call_site.split_once(" at ").map_or("", |(_, place)| place).to_owned()];
        let storage = match (rdd.storage.uses_memory, rdd.storage.uses_disk) {
            (true, true) => Some(StorageLevel::MemoryAndDisk),
            (true, false) => Some(StorageLevel::Memory),
            (false, on_disk) => on_disk.then_some(StorageLevel::Disk),
        };
        let scope =
            self.scope(scope, if rdd.call_sites.is_empty() { &own } else { &rdd.call_sites });
        Ok(Arc::new(RddInfo {
            id: rdd.id,
            name: rdd.name.clone(),
            scope,
            parents: rdd.parents.clone(),
            partitions: rdd.partitions,
            storage,
        }))
    }

    /// `call_sites` are those of the scope and then of its ancestors, as far as they are known.
    fn scope(&mut self, scope: SparkScope, call_sites: &[String]) -> Arc<Scope> {
        if let Some(known) = self.scopes.get(&scope.id) {
            return known.clone();
        }
        let parent =
            scope.parent.map(|parent| self.scope(*parent, call_sites.get(1..).unwrap_or_default()));
        let (file, line) =
            call_sites.first().and_then(|site| site.rsplit_once(':')).unwrap_or_default();
        let call_site = CallSite { file: file.to_owned().into(), line: line.parse().unwrap_or(0) };
        let id = scope.id.parse().unwrap_or((1 << 40) + self.scopes.len() as u64);
        let new = Arc::new(Scope { id, name: scope.name.into(), parent, call_site });
        self.scopes.insert(scope.id, new.clone());
        new
    }
}
