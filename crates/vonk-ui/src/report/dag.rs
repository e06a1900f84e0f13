//! A job as stages of boxes, with the rounds of a loop folded.
//!
//! Scopes that one line opened are one box, and stages made of the same boxes are one group. Each
//! counts how many it stands for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use vonk_events::{CallSite, RddId, Scope, StageId};

use super::scopes::{add, call_site};
use super::{Stage, Status};

#[derive(Default)]
pub struct Dag {
    pub groups: Vec<DagGroup>,
    /// From a group to a box of another, with the bytes of the shuffle.
    pub shuffles: BTreeMap<(usize, (usize, usize)), Option<u64>>,
}

pub struct DagGroup {
    pub stages: Vec<StageId>,
    pub status: Status,
    pub tasks: (usize, usize),
    pub seconds: Option<f64>,
    pub boxes: Vec<ScopeBox>,
    pub edges: BTreeSet<(usize, usize)>,
}

pub struct ScopeBox {
    pub name: String,
    pub call_site: Option<String>,
    /// The scopes around it, the outermost first.
    pub within: Vec<Arc<Scope>>,
    /// Whether it stands for the scopes nested in it.
    pub is_collapsed: bool,
    pub scopes: BTreeSet<u64>,
    pub rows: Option<u64>,
    pub seconds: Option<f64>,
    pub is_cached: bool,
    pub has_failed: bool,
}

/// A scope of the user's own may be named after its round, so only its line tells it apart.
type BoxKey<'a> = (Vec<&'a CallSite>, Option<&'a str>);

/// The scope and its ancestors as far as `depth` shows them, the outermost first.
fn shown(scope: &Arc<Scope>, depth: usize) -> (Vec<&Arc<Scope>>, BoxKey<'_>) {
    let mut path: Vec<_> = scope.ancestry().collect();
    path.reverse();
    let name = (path.len() <= depth + 1).then_some(&*scope.name);
    path.truncate(depth + 1);
    let sites = path.iter().map(|scope| &scope.call_site).collect();
    (path, (sites, name))
}

impl Dag {
    /// Scopes nested deeper than `depth` are collapsed.
    pub fn of<'a>(stages: impl Iterator<Item = &'a Stage>, depth: usize) -> Self {
        let mut dag = Self::default();
        let (mut group_of_keys, mut placed) =
            (HashMap::new(), HashMap::<StageId, (usize, &Stage)>::new());
        for stage in stages {
            let (mut keys, mut box_of_key, mut box_of) =
                (Vec::new(), HashMap::new(), HashMap::<RddId, usize>::new());
            for step in &stage.steps {
                // A damaged log may list an RDD twice.
                if box_of.contains_key(&step.rdd.id) {
                    continue;
                }
                // In a loop, one line both reads the last round's shuffle and writes the next.
                let key = shown(&step.rdd.scope, depth).1;
                let is_sink =
                    stage.info.sink.as_ref().is_some_and(|sink| sink.scope.id == step.rdd.scope.id);
                let key = (is_sink && key.1.is_some(), key);
                let index = *box_of_key.entry(key.clone()).or_insert_with(|| {
                    keys.push(key);
                    keys.len() - 1
                });
                box_of.insert(step.rdd.id, index);
            }
            let index = *group_of_keys.entry((keys, stage.status)).or_insert_with(|| {
                let (boxes, edges) = Default::default();
                dag.groups.push(DagGroup {
                    stages: Vec::new(),
                    status: stage.status,
                    tasks: (0, 0),
                    seconds: None,
                    boxes,
                    edges,
                });
                dag.groups.len() - 1
            });
            dag.groups[index].absorb(stage, &box_of, depth);

            for &(from, parent) in stage.parents.iter().filter_map(|id| placed.get(id)) {
                let last = parent.info.rdds.last().map(|rdd| rdd.id);
                let reader = stage
                    .steps
                    .iter()
                    .find(|step| last.is_some_and(|last| step.rdd.parents.contains(&last)));
                let to = reader.map_or(0, |step| box_of[&step.rdd.id]);
                add(
                    dag.shuffles.entry((from, (index, to))).or_default(),
                    parent.shuffle_write_bytes,
                );
            }
            placed.insert(stage.id, (index, stage));
        }
        dag
    }
}

impl DagGroup {
    fn absorb(&mut self, stage: &Stage, box_of: &HashMap<RddId, usize>, depth: usize) {
        self.stages.push(stage.id);
        self.tasks =
            (self.tasks.0 + stage.succeeded_tasks, self.tasks.1.saturating_add(stage.total_tasks));
        add(&mut self.seconds, stage.seconds);

        let mut last_rows = BTreeMap::new();
        for step in &stage.steps {
            let (index, (mut path, (_, name))) =
                (box_of[&step.rdd.id], shown(&step.rdd.scope, depth));
            let scope = path.pop().expect("a path has its own scope");
            if index == self.boxes.len() {
                self.boxes.push(ScopeBox {
                    name: scope.name.to_string(),
                    call_site: call_site(scope),
                    within: path.into_iter().cloned().collect(),
                    is_collapsed: name.is_none(),
                    scopes: BTreeSet::new(),
                    rows: None,
                    seconds: None,
                    is_cached: false,
                    has_failed: false,
                });
            }
            let own = &mut self.boxes[index];
            own.scopes.insert(scope.id);
            own.is_cached |= step.rdd.storage.is_some();
            own.has_failed |= stage
                .errors
                .iter()
                .any(|error| error.starts_with(&format!("{} failed", step.rdd.scope)));
            add(&mut own.seconds, step.totals.map(|totals| totals.seconds));
            last_rows.extend(
                step.totals
                    .filter(|totals| totals.computed + totals.from_cache > 0)
                    .map(|totals| (index, totals.rows)),
            );
            let inputs = step.rdd.parents.iter().filter_map(|parent| box_of.get(parent));
            self.edges.extend(inputs.filter(|&&from| from < index).map(|&from| (from, index)));
        }
        last_rows
            .into_iter()
            .for_each(|(index, rows)| add(&mut self.boxes[index].rows, Some(rows)));
    }
}
