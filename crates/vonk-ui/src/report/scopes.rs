//! Rows and time, by scope and by line of the user's source.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;
use vonk_events::{CallSite, RddInfo, Scope};

use super::Stage;
use super::native::Calls;
use crate::history::{StageRecord, StepTotals};

/// One RDD of a stage, or its sink.
pub(crate) struct Step {
    pub rdd: Arc<RddInfo>,
    /// `None` if no task has measured it.
    pub totals: Option<StepTotals>,
    /// Whether its rows leave its scope, and so are the scope's own.
    pub is_output: bool,
}

pub(super) fn steps(stage: &StageRecord) -> Vec<Step> {
    let info = &stage.info;
    let all = || info.rdds.iter().chain(&info.sink);
    let consumed: HashSet<_> =
        all().flat_map(|rdd| rdd.parents.iter().map(|&parent| (parent, rdd.scope.id))).collect();
    let is_shuffle_write = |rdd: &RddInfo| {
        info.writes_shuffle && info.sink.as_ref().is_some_and(|sink| sink.id == rdd.id)
    };
    let step = |rdd: &Arc<RddInfo>| Step {
        rdd: rdd.clone(),
        totals: stage.steps.get(&rdd.id).copied(),
        is_output: !consumed.contains(&(rdd.id, rdd.scope.id)) && !is_shuffle_write(rdd),
    };
    all().map(step).collect()
}

/// What one scope cost, over all tasks of all jobs.
#[derive(Clone, Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct ScopeTotals {
    pub id: u64,
    pub name: String,
    pub parent: Option<u64>,
    /// As `file:line`.
    pub call_site: Option<String>,
    /// The rows that it gave; for an action, those that it took; for a scope of the user's own,
    /// those of the last operation in it.
    pub rows_out: Option<u64>,
    /// The time in its own steps, and that together with the scopes nested in it.
    pub self_seconds: Option<f64>,
    pub total_seconds: Option<f64>,
    /// Its own time as a part of all scopes' time.
    pub share: Option<f64>,
    /// The part of its Python functions' calls that ran as native code.
    pub native_share: Option<f64>,
    /// Why the others ran on CPython, with the line.
    pub interpreted_because: Option<String>,
    #[serde(skip)]
    pub(crate) calls: Calls,
    #[serde(skip)]
    pub(crate) scope: Arc<Scope>,
    /// How many times over its partitions were computed.
    #[serde(skip)]
    pub(crate) times_computed: f64,
}

pub(crate) fn call_site(scope: &Scope) -> Option<String> {
    (!scope.call_site.file.is_empty()).then(|| scope.call_site.to_string())
}

pub(crate) fn add<T: std::ops::Add<Output = T> + Copy + Default>(
    sum: &mut Option<T>,
    term: Option<T>,
) {
    *sum = term.map(|term| sum.unwrap_or_default() + term).or(*sum);
}

pub(super) fn totals(stages: &[Stage]) -> Vec<ScopeTotals> {
    let mut all = HashMap::<u64, ScopeTotals>::new();
    for Step { rdd, totals, is_output } in stages.iter().flat_map(|stage| &stage.steps) {
        let seconds = totals.map(|totals| totals.seconds);
        for (distance, scope) in rdd.scope.ancestry().enumerate() {
            let own = all.entry(scope.id).or_insert_with(|| ScopeTotals {
                id: scope.id,
                name: scope.name.to_string(),
                parent: scope.parent.as_ref().map(|parent| parent.id),
                call_site: call_site(scope),
                rows_out: None,
                self_seconds: None,
                total_seconds: None,
                share: None,
                native_share: None,
                interpreted_because: None,
                calls: Calls::default(),
                scope: scope.clone(),
                times_computed: 0.0,
            });
            add(&mut own.total_seconds, seconds);
            add(
                &mut own.self_seconds,
                seconds.map(|seconds| if distance == 0 { seconds } else { 0.0 }),
            );
            if let Some(totals) = totals.filter(|_| *is_output && distance == 0) {
                own.rows_out = Some(own.rows_out.unwrap_or(0).saturating_add(totals.rows));
                own.times_computed += totals.computed as f64 / rdd.partitions.max(1) as f64;
            }
        }
    }
    for (id, calls) in stages.iter().flat_map(|stage| &stage.calls) {
        all.entry(*id).and_modify(|own| own.calls.add(calls));
    }

    let mut scopes: Vec<_> = all.into_values().collect();
    scopes.sort_by_cached_key(|totals| {
        totals
            .scope
            .ancestry()
            .map(|scope| scope.id)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .collect::<Vec<_>>()
    });
    let whole: f64 = scopes.iter().filter_map(|totals| totals.self_seconds).sum();
    let mut rows_of_last_child = HashMap::new();
    for totals in scopes.iter_mut().rev() {
        totals.share = totals.self_seconds.map(|own| own / whole.max(f64::MIN_POSITIVE));
        totals.native_share = totals.calls.native_share();
        totals.interpreted_because = totals.calls.interpreted_because().map(String::from);
        totals.rows_out =
            totals.rows_out.or(rows_of_last_child.get(&Some(totals.id)).copied().flatten());
        rows_of_last_child.entry(totals.parent).or_insert(totals.rows_out);
    }
    scopes
}

/// A line of the user's source, with the totals of the scopes that it opened.
#[derive(Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Line {
    pub file: String,
    pub line: u32,
    /// As the program stored it.
    pub text: Option<String>,
    pub operations: Vec<String>,
    /// Of its last operation.
    pub rows_out: Option<u64>,
    pub self_seconds: Option<f64>,
    pub share: Option<f64>,
    /// Each operation that has Python functions, and how they ran.
    #[serde(skip)]
    calls: Vec<(String, Calls)>,
}

impl Line {
    /// How its functions ran, such as "filter: native · map: interpreted: calls print, line 12".
    pub(crate) fn how_it_ran(&self) -> Option<String> {
        let all: Vec<_> =
            self.calls.iter().filter_map(|(name, own)| Some((name, own.in_words()?))).collect();
        let (_, first) = all.first()?;
        if all.iter().all(|(_, words)| words == first) {
            return Some(first.clone());
        }
        Some(
            all.iter()
                .map(|(name, words)| format!("{name}: {words}"))
                .collect::<Vec<_>>()
                .join(" · "),
        )
    }
}

pub(super) fn lines(scopes: &[ScopeTotals], sources: &HashMap<CallSite, String>) -> Vec<Line> {
    // Files, and the cells of a notebook, come in the order in which they were first used.
    let mut by_place = BTreeMap::<_, Vec<&ScopeTotals>>::new();
    let mut files = HashMap::new();
    for totals in scopes.iter().filter(|totals| totals.call_site.is_some()) {
        let CallSite { file, line } = &totals.scope.call_site;
        let next = files.len();
        by_place.entry((*files.entry(file).or_insert(next), line)).or_default().push(totals);
    }
    let line = |scopes: Vec<&ScopeTotals>| {
        let site = &scopes[0].scope.call_site;
        let last = &scopes[scopes.len() - 1].name;
        let file = site.file.to_string();
        let text = sources.get(site).cloned();
        let mut line = Line {
            file,
            line: site.line,
            text,
            operations: Vec::new(),
            rows_out: None,
            self_seconds: None,
            share: None,
            calls: Vec::new(),
        };
        for totals in &scopes {
            if line.operations.len() < 8 && !line.operations.contains(&totals.name) {
                line.operations.push(totals.name.clone());
            }
            add(&mut line.rows_out, totals.rows_out.filter(|_| totals.name == *last));
            add(&mut line.self_seconds, totals.self_seconds);
            add(&mut line.share, totals.share);
            // The rounds of a loop are told as one, unless they ran differently.
            let reason = totals.calls.interpreted_because();
            let is_alike = |(name, own): &&mut (String, Calls)| {
                *name == totals.name && own.interpreted_because() == reason
            };
            if let Some((_, own)) = line.calls.iter_mut().find(is_alike) {
                own.add(&totals.calls);
            } else if line.calls.len() < 8 && totals.native_share.is_some() {
                line.calls.push((totals.name.clone(), totals.calls.clone()));
            }
        }
        line
    };
    by_place.into_values().map(line).collect()
}
