//! Events to lines of an event log.

use std::collections::HashMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};

use super::FORMAT_VERSION;
use crate::{Event, ExecutorId, Millis, RddInfo, StageInfo, TaskEnd, TaskInfo, TaskMetrics};

/// Writes the events of one application, in their order.
#[derive(Default)]
pub struct Writer {
    hosts: Hosts,
}

type Hosts = HashMap<ExecutorId, String>;

// Spark only lists a log whose lines begin with the `Event` key.
#[derive(Serialize)]
struct EventLine {
    #[serde(rename = "Event")]
    event: String,
    #[serde(flatten)]
    fields: Value,
}

impl Writer {
    /// Writes the line or lines that stand for `event`.
    pub fn write(&mut self, out: &mut impl Write, time: Millis, event: &Event) -> io::Result<()> {
        if let Event::ExecutorAdded { executor, host, .. } = event {
            self.hosts.insert(*executor, host.clone());
        }
        for (name, fields) in lines(time, event, &self.hosts) {
            let line = EventLine { event: format!("SparkListener{name}"), fields };
            serde_json::to_writer(&mut *out, &line)?;
            out.write_all(b"\n")?;
        }
        Ok(())
    }
}

fn lines(time: Millis, event: &Event, hosts: &Hosts) -> Vec<(&'static str, Value)> {
    let line = match event {
        Event::ApplicationStart { id, name, user, settings } => {
            let version = concat!("vonk-", env!("CARGO_PKG_VERSION"));
            let environment = json!({
                "JVM Information": {}, "Spark Properties": settings,
                "System Properties": {}, "Classpath Entries": {},
            });
            let start = json!({"App Name": name, "App ID": id, "Timestamp": time, "User": user});
            return vec![
                ("LogStart", json!({"Spark Version": version, "Vonk Format": FORMAT_VERSION})),
                ("EnvironmentUpdate", environment),
                ("ApplicationStart", start),
            ];
        }
        Event::ExecutorAdded { executor, host, cores } => {
            let info = json!({"Host": host, "Total Cores": cores, "Log Urls": {}});
            let id = executor.to_string();
            ("ExecutorAdded", json!({"Timestamp": time, "Executor ID": id, "Executor Info": info}))
        }
        Event::ExecutorRemoved { executor, reason } => {
            let id = executor.to_string();
            let fields = json!({"Timestamp": time, "Executor ID": id, "Removed Reason": reason});
            ("ExecutorRemoved", fields)
        }
        Event::SourceLine { call_site, text } => {
            ("VonkSourceLine", json!({"Vonk Source": [call_site, text]}))
        }
        Event::JobStart { job, stages, properties } => {
            let fields = json!({
                "Job ID": job, "Submission Time": time, "Properties": properties,
                "Stage IDs": stages.iter().map(|stage| stage.id).collect::<Value>(),
                "Stage Infos": stages.iter().map(|stage| stage_info(stage, 0)).collect::<Value>(),
            });
            ("JobStart", fields)
        }
        Event::StageSubmitted { stage, attempt, tasks } => {
            let mut info = stage_info(stage, *attempt);
            info["Number of Tasks"] = json!(tasks);
            info["Submission Time"] = json!(time);
            ("StageSubmitted", json!({"Stage Info": info, "Properties": {}}))
        }
        Event::TaskStart(task) => ("TaskStart", task_fields(task, hosts, 0, &TaskEnd::Success)),
        Event::TaskEnd { task, end, metrics } => {
            let mut fields = task_fields(task, hosts, time, end);
            let kind = if task.writes_shuffle { "ShuffleMapTask" } else { "ResultTask" };
            fields["Task Type"] = json!(kind);
            fields["Task End Reason"] = end_reason(end);
            if let Some(metrics) = metrics {
                fields["Task Metrics"] = task_metrics(metrics);
            }
            ("TaskEnd", fields)
        }
        Event::StageCompleted { stage, attempt, since, failure } => {
            let mut info = stage_info(stage, *attempt);
            info["Submission Time"] = json!(since);
            info["Completion Time"] = json!(time);
            if let Some(reason) = failure {
                info["Failure Reason"] = json!(reason);
            }
            ("StageCompleted", json!({"Stage Info": info}))
        }
        Event::JobEnd { job, failure } => {
            let result = match failure {
                None => json!({"Result": "JobSucceeded"}),
                Some(message) => json!({
                    "Result": "JobFailed", "Exception": {"Message": message, "Stack Trace": []},
                }),
            };
            ("JobEnd", json!({"Job ID": job, "Completion Time": time, "Job Result": result}))
        }
        Event::Unpersist { rdd } => ("UnpersistRDD", json!({"RDD ID": rdd})),
        Event::ApplicationEnd => ("ApplicationEnd", json!({"Timestamp": time})),
    };
    vec![line]
}

fn stage_info(stage: &StageInfo, attempt: u32) -> Value {
    json!({
        "Stage ID": stage.id, "Stage Attempt ID": attempt,
        "Stage Name": stage.name,
        "Number of Tasks": stage.tasks, "Parent IDs": stage.parents,
        "RDD Info": stage.rdds.iter().map(|rdd| rdd_info(rdd)).collect::<Value>(),
        "Shuffle Dependency ID": stage.sink.as_ref().filter(|_| stage.writes_shuffle).map(|sink| sink.id),
        "Vonk Sink": stage.sink.as_deref().map(rdd_info),
    })
}

fn rdd_info(rdd: &RddInfo) -> Value {
    let call_sites = rdd.scope.ancestry().map(|scope| scope.call_site.to_string());
    json!({
        "RDD ID": rdd.id, "Name": rdd.name, "Parent IDs": rdd.parents,
        "Scope": rdd.scope.to_spark_json(), "Callsite": rdd.scope.to_string(),
        "Vonk Call Sites": call_sites.collect::<Value>(),
        "Number of Partitions": rdd.partitions,
        "Number of Cached Partitions": 0, "Memory Size": 0, "Disk Size": 0,
        "Storage Level": {
            "Use Disk": rdd.storage.is_some_and(|level| level.uses_disk()),
            "Use Memory": rdd.storage.is_some_and(|level| level.uses_memory()),
            "Deserialized": false, "Replication": 1,
        },
    })
}

fn task_fields(task: &TaskInfo, hosts: &Hosts, finished: Millis, end: &TaskEnd) -> Value {
    json!({
        "Stage ID": task.stage, "Stage Attempt ID": task.stage_attempt,
        "Task Info": {
            "Task ID": task.id, "Index": task.partition, "Attempt": task.attempt,
            "Launch Time": task.launched, "Finish Time": finished, "Getting Result Time": 0,
            "Executor ID": task.executor.to_string(), "Host": hosts.get(&task.executor),
            "Locality": "PROCESS_LOCAL",
            "Failed": matches!(end, TaskEnd::Failed(_)), "Killed": *end == TaskEnd::Killed,
        },
    })
}

fn end_reason(end: &TaskEnd) -> Value {
    match end {
        TaskEnd::Success => json!({"Reason": "Success"}),
        TaskEnd::Killed => json!({"Reason": "TaskKilled", "Kill Reason": "no longer needed"}),
        TaskEnd::Failed(message) => json!({
            "Reason": "ExceptionFailure", "Class Name": "vonk", "Description": message,
            "Stack Trace": [], "Full Stack Trace": message, "Accumulator Updates": [],
        }),
    }
}

fn task_metrics(metrics: &TaskMetrics) -> Value {
    json!({
        "Executor Run Time": metrics.run_nanos / 1_000_000,
        "Executor Deserialize Time": 0, "Result Size": 0,
        "JVM GC Time": 0, "Result Serialization Time": 0,
        "Peak Execution Memory": metrics.peak_memory_bytes,
        "Memory Bytes Spilled": 0, "Disk Bytes Spilled": metrics.spilled_bytes,
        "Shuffle Read Metrics": {
            "Remote Blocks Fetched": 0, "Local Blocks Fetched": 0, "Fetch Wait Time": 0,
            "Remote Bytes Read": 0, "Local Bytes Read": metrics.shuffle_read_bytes,
        },
        "Shuffle Write Metrics": {
            "Shuffle Bytes Written": metrics.shuffle_write_bytes, "Shuffle Write Time": 0,
        },
        "Input Metrics": {"Bytes Read": metrics.input_bytes},
        "Output Metrics": {"Bytes Written": metrics.output_bytes},
        "Vonk Run Nanos": metrics.run_nanos,
        "Vonk Steps": metrics.steps, "Vonk Cached": metrics.cached,
        "Vonk Functions": metrics.functions,
    })
}
