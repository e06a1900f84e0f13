//! One job on the page: its DAG, its timeline and its stages.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::report::Task;
use crate::report::dag::Dag;
use crate::units::{bytes, seconds};
use crate::{Job, Report, Stage, Status, svg};

/// The DAG is drawn once for each depth that scopes can be collapsed to, up to this one.
const DEEPEST: usize = 4;
const LISTED_STAGES: usize = 12;
const DRAWN_TASKS: usize = 1500;

pub(super) fn draw(report: &Report, job: &Job) -> Markup {
    let stages: Vec<_> = report.stages_of(job).collect();
    let steps = stages.iter().flat_map(|stage| &stage.steps);
    let nesting =
        steps.map(|step| step.rdd.scope.ancestry().count() - 1).max().unwrap_or(0).min(DEEPEST);
    let errors = job.failure.iter().chain(stages.iter().flat_map(|stage| &stage.errors));
    html! {
        article data-job=(job.id) hidden {
            p {
                b { (job.description.as_ref().unwrap_or(&job.name)) }
                span.muted { " · " (job.status.word()) @if job.seconds.is_some() { " · " (seconds(job.seconds)) } }
            }
            @for (index, error) in errors.take(6).enumerate() {
                @if index == 0 || job.failure.as_ref() != Some(error) { pre.error { (error) } }
            }
            .canvas data-deepest=(nesting) title="Drag to pan. Ctrl and the wheel zoom, and a double click fits. Click a scope to fold it." {
                @for depth in 0..=nesting {
                    div data-level=(depth) hidden { (svg::draw(&Dag::of(stages.iter().copied(), if depth == nesting { usize::MAX - 1 } else { depth }))) }
                }
            }
            (timeline(report, &stages))
            (table(stages))
        }
    }
}

/// A lane for each core of each executor.
fn timeline(report: &Report, stages: &[&Stage]) -> Markup {
    let mut tasks: Vec<_> =
        stages.iter().flat_map(|stage| stage.tasks.iter().map(|task| (stage.id, task))).collect();
    let took = |task: &Task| task.ended.saturating_sub(task.started);
    tasks.sort_by_key(|(_, task)| std::cmp::Reverse(took(task)));
    tasks.truncate(DRAWN_TASKS);
    tasks.sort_by_key(|(_, task)| (task.started, task.ended));
    let start = tasks.first().map_or(0, |(_, task)| task.started);
    let length =
        tasks.iter().map(|(_, task)| task.ended.saturating_sub(start)).max().unwrap_or(0).max(1)
            as f64;

    let mut executors = BTreeMap::<_, Vec<Vec<(u64, &Task)>>>::new();
    for (stage, task) in tasks {
        let lanes = executors.entry(task.executor).or_default();
        match lanes
            .iter_mut()
            .find(|lane| lane.last().is_some_and(|(_, last)| last.ended <= task.started))
        {
            Some(lane) => lane.push((stage, task)),
            None => lanes.push(vec![(stage, task)]),
        }
    }
    let host_of = |id| {
        let host = &report.executors.iter().find(|executor| executor.id == id)?.host;
        (host != "localhost").then_some(host)
    };
    let part = |millis: u64| format!("{:.2}%", 100.0 * millis as f64 / length);
    html! {
        .timeline {
            @for (executor, lanes) in &executors {
                span.muted { "Executor " (executor) @if let Some(host) = host_of(*executor) { br; (host) } }
                div {
                    @for lane in lanes {
                        .lane {
                            @for (stage, task) in lane {
                                i.{"hue" (stage % 4)}.failed[task.status == Status::Failed]
                                    style={"left:" (part(task.started - start)) ";width:" (part(took(task)))}
                                    title={"Stage " (stage) ", partition " (task.partition) ": " (seconds(took(task) as f64 / 1e3))} {}
                            }
                        }
                    }
                }
            }
            @if !executors.is_empty() { span {} .axis.muted { span { "0" } span { (seconds(length / 1e3)) } } }
        }
    }
}

fn table(mut stages: Vec<&Stage>) -> Markup {
    let all = stages.len();
    stages.sort_by(|a, b| b.seconds.unwrap_or(0.0).total_cmp(&a.seconds.unwrap_or(0.0)));
    stages.truncate(LISTED_STAGES);
    stages.sort_by_key(|stage| stage.id);
    let spread = |values: Option<[String; 3]>| {
        values.map_or_else(|| seconds(None), |values| values.join(" / "))
    };
    html! {
        table.stages {
            tr {
                th.left { @if all > LISTED_STAGES { "The longest of " (all) " stages" } @else { "Stage" } }
                @for heading in ["Time", "Tasks", "Task time: least / median / most", "Bytes read by a task", "Shuffled", "Spilled", "Peak memory"] { th { (heading) } }
            }
            @for stage in stages {
                tr {
                    td.left title=(stage.name) { span.dot.{"hue" (stage.id % 4)} {} (stage.id) " " span.muted { (stage.name.split(' ').next().unwrap_or_default()) } }
                    td { @if stage.status == Status::Succeeded { (seconds(stage.seconds)) } @else { (stage.status.word()) } }
                    td { (stage.succeeded_tasks) " of " (stage.total_tasks) @if stage.failed_tasks > 0 { ", " (stage.failed_tasks) " failed" } }
                    td { (spread(stage.task_seconds.map(|all| all.map(seconds)))) }
                    td { (spread(stage.task_bytes_read.map(|all| all.map(bytes)))) }
                    @for size in [stage.shuffle_write_bytes, stage.spilled_bytes, stage.peak_memory_bytes] { td { (bytes(size)) } }
                }
            }
        }
    }
}
