//! Cuts the lineage behind an action into stages.

use std::collections::{BTreeMap, HashMap};
use std::mem::discriminant;
use std::sync::Arc;

use vonk_events::{RddId, RddInfo, Redactor, StageId, StageInfo};

use super::{Layout, Lineage, Node, Piece};
use crate::closure::Handle;
use crate::task::{NarrowDependency, Pipeline, PipelineStep};

/// Unions that lie deeper one on the other are made one, or each row would pass through them all.
/// Those that are passed over get no metrics.
const DEEPEST_UNION: usize = 16;

/// The stages of a job, each after those that it reads. The result stage is last.
pub(crate) type Plan = Vec<StagePlan>;

#[derive(Clone)]
pub(crate) struct StagePlan {
    /// The node that it ends in. A shuffle goes by the id of its writer.
    pub sink: RddId,
    pub shuffles: Vec<RddId>,
    /// How many tasks it has: one for each partition, or for each piece.
    pub partitions: usize,
    pub pipeline: Handle<Pipeline>,
    /// What events say of each step.
    pub info: Vec<Arc<RddInfo>>,
}

/// How a stage has been divided among tasks.
pub(crate) enum Tasks {
    Partitions,
    /// The plan stays as it was, since a cache or a checkpoint that comes later has no pieces.
    Pieces(Box<StagePlan>),
}

impl StagePlan {
    /// What events say of it. A result stage has `results` tasks.
    pub fn describe(
        &self,
        id: StageId,
        parents: Vec<StageId>,
        results: Option<usize>,
    ) -> Arc<StageInfo> {
        let (sink, rdds) = self.info.split_last().expect("a stage has a sink");
        Arc::new(StageInfo {
            id,
            name: sink.scope.to_string(),
            tasks: results.unwrap_or(self.partitions),
            parents,
            rdds: rdds.to_vec(),
            sink: Some(sink.clone()),
            writes_shuffle: results.is_none(),
        })
    }
}

impl Lineage {
    /// The shapes of `action` and its ancestors must have been resolved.
    pub fn plan(&self, action: RddId, redactor: &Redactor) -> Plan {
        let mut stages = BTreeMap::new();
        let mut sinks = vec![action];
        while let Some(sink) = sinks.pop() {
            stages.entry(sink).or_insert_with(|| {
                let stage = match &self[sink].tasks {
                    Some(Tasks::Pieces(first)) => StagePlan::clone(first),
                    Some(Tasks::Partitions) => self.stage(sink, None, redactor),
                    None => self.stage(sink, self.pieces_for(sink), redactor),
                };
                sinks.extend(&stage.shuffles);
                stage
            });
        }
        stages.into_values().collect()
    }

    /// Has the map stages of `plan`, which is about to run, keep their tasks in later plans.
    pub fn fix_tasks(&mut self, plan: &Plan) {
        for stage in &plan[..plan.len() - 1] {
            self[stage.sink].tasks.get_or_insert_with(|| {
                match stage.pipeline.piece_partitions.is_empty() {
                    true => Tasks::Partitions,
                    false => Tasks::Pieces(Box::new(stage.clone())),
                }
            });
        }
    }

    /// The pieces of the source of the stage that ends in `sink`, unless any step could tell.
    fn pieces_for(&self, sink: RddId) -> Option<&[Piece]> {
        let mut id = sink;
        while let Node { is_row_wise: true, cache: None, parents, .. } = &self[id] {
            id = parents[0];
        }
        Some(&*self.shape(id).pieces)
            .filter(|pieces| !pieces.is_empty() && self[id].cache.is_none())
    }

    /// The nodes that the task's step for `id` reads: its parents, less any deep unions among them.
    fn inputs(&self, id: RddId) -> Vec<RddId> {
        let is_passed_over = |parent: RddId| {
            self.shape(parent).union_depth > DEEPEST_UNION
                && discriminant(&self[parent].layout) == discriminant(&self[id].layout)
                && self[id].layout.is_union()
                && self[parent].cache.is_none()
        };
        let mut inputs = Vec::new();
        let mut pending: Vec<_> = self[id].parents.iter().rev().copied().collect();
        while let Some(parent) = pending.pop() {
            match is_passed_over(parent) {
                true if self.shape(parent).partitions == 0 => {}
                true => pending.extend(self[parent].parents.iter().rev()),
                false => inputs.push(parent),
            }
        }
        inputs
    }

    /// `sink` and the nodes that `next` leads to, each after those that it reads.
    fn in_order<I: IntoIterator<Item = RddId>>(
        &self,
        sink: RddId,
        next: impl Fn(RddId) -> I,
    ) -> Vec<RddId> {
        let mut ids = self.walk(sink, |id| next(id).into_iter());
        // Only a checkpoint is younger than its children, and it has no parents.
        ids.sort_by_key(|&id| !self[id].parents.is_empty() || id == sink);
        ids
    }

    fn stage(&self, sink: RddId, pieces: Option<&[Piece]>, redactor: &Redactor) -> StagePlan {
        let partitions = |id| pieces.map_or(self.shape(id).partitions, <[Piece]>::len);
        let ids = self.in_order(sink, |id| self.inputs(id));
        let position: HashMap<_, _> = ids.iter().copied().zip(0..).collect();
        let step = |&rdd: &RddId| {
            let node = &self[rdd];
            let inputs = self.inputs(rdd);
            PipelineStep {
                rdd,
                scope: node.scope.clone(),
                parents: inputs.iter().map(|input| position[input]).collect(),
                shuffles: node.shuffles.clone(),
                partitions: partitions(rdd),
                mapping: match node.layout {
                    Layout::Union => NarrowDependency::union(inputs.into_iter().map(partitions)),
                    _ => self.shape(rdd).mapping.clone(),
                },
                is_cached: node.cache.is_some(),
                is_fusible: node.is_fusible && node.cache.is_none(),
            }
        };
        let steps: Vec<_> = ids.iter().map(step).collect();
        let code = |&id: &RddId| {
            (self[id].compute.clone(), self[id].cache.as_ref().map(|(_, code)| code.clone()))
        };
        let slices = |&id: &RddId| match pieces {
            Some(pieces) if id == ids[0] => {
                pieces.iter().map(|piece| piece.slice.clone()).collect()
            }
            _ => self.shape(id).slices.clone(),
        };
        let mut shuffles: Vec<_> = steps.iter().flat_map(|step| step.shuffles.clone()).collect();
        shuffles.sort_unstable();
        shuffles.dedup();

        let (workspaces, depth) = self.needs(&steps);
        let pipeline = Handle::new(Pipeline {
            steps,
            code: ids.iter().map(code).collect(),
            slices: ids.iter().map(slices).collect(),
            workspaces,
            depth,
            piece_partitions: pieces.into_iter().flatten().map(|piece| piece.partition).collect(),
        });
        let shown = self.in_order(sink, |id| self[id].parents.iter().copied());
        let info = shown.into_iter().map(|id| Arc::new(self.info(id, partitions(id), redactor)));
        StagePlan { sink, shuffles, partitions: partitions(sink), pipeline, info: info.collect() }
    }

    /// The most workspaces that a task fills at a time, and the most steps that a row passes through.
    fn needs(&self, steps: &[PipelineStep]) -> (usize, usize) {
        let mut workspaces: Vec<usize> = Vec::new();
        let mut depths: Vec<usize> = Vec::new();
        for step in steps {
            let node = &self[step.rdd];
            let below = step.parents.iter().map(|&parent| workspaces[parent]);
            // A union reads one parent at a time.
            let below = below
                .fold(0, if node.layout.is_union() { usize::max } else { usize::saturating_add });
            workspaces.push(below.saturating_add(node.workspaces));
            depths.push(1 + step.parents.iter().map(|&parent| depths[parent]).max().unwrap_or(0));
        }
        (workspaces[steps.len() - 1], depths[steps.len() - 1])
    }

    fn info(&self, id: RddId, partitions: usize, redactor: &Redactor) -> RddInfo {
        let node = &self[id];
        let across_shuffles = node.shuffles.iter().flat_map(|&writer| &self[writer].parents);
        RddInfo {
            id,
            name: node.name.as_deref().map_or_else(|| node.kind.into(), |name| redactor.text(name)),
            scope: node.scope.clone(),
            parents: node.parents.iter().chain(across_shuffles).copied().collect(),
            partitions,
            storage: node.cache.as_ref().map(|&(level, _)| level),
        }
    }
}
