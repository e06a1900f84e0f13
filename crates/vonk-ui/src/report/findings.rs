//! What is worth the user's attention, in plain words.

use std::collections::BTreeMap;

use serde::Serialize;
use vonk_events::Scope;

use super::scopes::call_site;
use super::{Report, ScopeTotals, Stage, Status};
use crate::units::{bytes, count, seconds};

/// A loss of fewer seconds than this is not worth mentioning.
const NOTICEABLE: f64 = 0.2;

/// One thing that costs time, and what to do about it.
#[derive(Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Finding {
    /// `skew`, `spill`, `recomputed`, `interpreted`, `idle cores` or `tiny tasks`.
    pub kind: &'static str,
    pub operation: String,
    pub call_site: Option<String>,
    pub problem: String,
    pub remedy: &'static str,
}

fn finding(
    kind: &'static str,
    scope: &Scope,
    problem: String,
    remedy: &'static str,
) -> Option<Finding> {
    Some(Finding {
        kind,
        operation: scope.name.to_string(),
        call_site: call_site(scope),
        problem,
        remedy,
    })
}

pub(super) fn find(report: &Report) -> Vec<Finding> {
    let cores = report
        .executors
        .iter()
        .filter(|executor| executor.lost_because.is_none())
        .map(|e| e.cores)
        .sum();
    let mut stages: Vec<_> =
        report.stages.iter().filter(|stage| stage.status == Status::Succeeded).collect();
    stages.sort_by(|a, b| b.seconds.unwrap_or(0.0).total_cmp(&a.seconds.unwrap_or(0.0)));
    let of_stages = stages
        .into_iter()
        .flat_map(|stage| [skew(stage), spill(stage), idle_cores(stage, cores), tiny_tasks(stage)]);

    // A loop has the same trouble in each round, and only the longest is told.
    let mut findings = Vec::<Finding>::new();
    for new in of_stages.chain([recomputed(report)]).chain(interpreted(report)).flatten() {
        if !findings.iter().any(|old| (old.kind, &old.call_site) == (new.kind, &new.call_site)) {
            findings.push(new);
        }
    }
    findings
}

/// The operation that decided how the stage's rows are partitioned.
fn origin(stage: &Stage) -> Option<&Scope> {
    let has_input = |step: &&super::scopes::Step| !step.rdd.parents.is_empty();
    let reads_shuffle = |step: &&super::scopes::Step| {
        step.rdd.parents.iter().all(|id| stage.steps.iter().all(|own| own.rdd.id != *id))
    };
    let reader = stage.steps.iter().take(100).filter(has_input).find(reads_shuffle);
    Some(&reader.or(stage.steps.first())?.rdd.scope)
}

fn skew(stage: &Stage) -> Option<Finding> {
    let [_, median, longest] = stage
        .task_seconds
        .filter(|[_, median, most]| *most > 3.0 * median && most - median > NOTICEABLE)?;
    let mut problem = format!(
        "One task of stage {} took {}, and the median {}.",
        stage.id,
        seconds(longest),
        seconds(median)
    );
    let is_in_data = stage.task_bytes_read.filter(|[_, median, most]| most / 2 > *median);
    let remedy = match is_in_data {
        Some([_, median, most]) => {
            problem +=
                &format!(" The largest read {}, and the median {}.", bytes(most), bytes(median));
            "A few keys or files hold most of the data. Filter them out, reduce before the shuffle, or split a hot key with a random suffix."
        }
        None => {
            "Some rows cost far more than others. Repartition into more partitions, so that they spread."
        }
    };
    finding("skew", origin(stage)?, problem, remedy)
}

fn spill(stage: &Stage) -> Option<Finding> {
    let problem = format!(
        "Stage {} spilled {} to disk.",
        stage.id,
        bytes(stage.spilled_bytes.filter(|&bytes| bytes > 0)?)
    );
    finding(
        "spill",
        origin(stage)?,
        problem,
        "Use more partitions, so that each fits in memory, or give the engine more memory.",
    )
}

fn idle_cores(stage: &Stage, cores: usize) -> Option<Finding> {
    let took = stage.seconds.filter(|&took| took > 2.0 * NOTICEABLE)?;
    let tasks = stage.total_tasks;
    let problem =
        format!("Stage {} kept {tasks} of {cores} cores busy for {}.", stage.id, seconds(took));
    let remedy = "Ask for more partitions, or repartition. A compressed file is read by one task, so use several.";
    finding("idle cores", origin(stage).filter(|_| tasks * 2 <= cores)?, problem, remedy)
}

fn tiny_tasks(stage: &Stage) -> Option<Finding> {
    let [_, median, _] =
        stage.task_seconds.filter(|[_, median, _]| stage.total_tasks >= 1000 && *median < 0.005)?;
    let problem = format!(
        "Stage {} ran {} tasks, with a median of {}.",
        stage.id,
        count(stage.total_tasks as u64),
        seconds(median)
    );
    finding("tiny tasks", origin(stage)?, problem, "Ask for fewer partitions, or coalesce.")
}

/// The rounds of a loop count together.
fn interpreted(report: &Report) -> Vec<Option<Finding>> {
    let mut by_site = BTreeMap::<_, (f64, &ScopeTotals)>::new();
    for own in report.scopes.iter().filter(|own| own.native_share.is_some_and(|share| share < 0.5))
    {
        let key = (&own.call_site, &own.name, &own.interpreted_because);
        by_site.entry(key).or_insert((0.0, own)).0 += own.self_seconds.unwrap_or(0.0);
    }
    let mut slow: Vec<_> = by_site.into_values().filter(|(took, _)| *took > NOTICEABLE).collect();
    slow.sort_by(|a, b| b.0.total_cmp(&a.0));
    let tell = |(took, own): (f64, &ScopeTotals)| {
        let reason = own.interpreted_because.as_ref()?;
        let problem =
            format!("It took {}, and its function was interpreted: {reason}.", seconds(took));
        let remedy = "Native code is many times as fast. Move what needs CPython to a step of its own, or write it in plain Python.";
        finding("interpreted", &own.scope, problem, remedy)
    };
    slow.into_iter().map(tell).collect()
}

fn recomputed(report: &Report) -> Option<Finding> {
    let repeated = || report.scopes.iter().filter(|scope| scope.times_computed >= 1.99);
    let wasted: f64 = repeated()
        .filter_map(|scope| Some(scope.self_seconds? * (1.0 - 1.0 / scope.times_computed)))
        .sum();
    let last = repeated().max_by_key(|scope| scope.id).filter(|_| wasted > NOTICEABLE)?;
    let problem = format!(
        "Its rows were computed {:.0} times, and repeated work took {}.",
        last.times_computed,
        seconds(wasted)
    );
    finding(
        "recomputed",
        &last.scope,
        problem,
        "Cache it, or if it is cached and does not fit, persist it to memory and disk.",
    )
}
