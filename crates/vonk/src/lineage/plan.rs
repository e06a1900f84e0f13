//! Cuts the lineage behind an action into stages.

use std::collections::HashMap;
use std::sync::Arc;

use vonk_events::{RddId, RddInfo, StageId, StageInfo};

use super::{Lineage, Node};
use crate::closure::Handle;
use crate::executor::{Pipeline, Step};

/// The stages of a job, each after those that it reads. The result stage is last.
pub(crate) type Plan = Vec<StagePlan>;

#[derive(Clone)]
pub(crate) struct StagePlan {
    /// The node that it ends in. A shuffle goes by the id of its writer.
    pub sink: RddId,
    pub shuffles: Vec<RddId>,
    pub partitions: usize,
    pub pipeline: Handle<Pipeline>,
    /// What events say of each step.
    pub info: Vec<Arc<RddInfo>>,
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
    pub fn plan(&self, action: RddId) -> Plan {
        let (mut stages, mut sinks) = (std::collections::BTreeMap::new(), vec![action]);
        while let Some(sink) = sinks.pop() {
            stages.entry(sink).or_insert_with(|| {
                let stage = self.stage(sink);
                sinks.extend(&stage.shuffles);
                stage
            });
        }
        stages.into_values().collect()
    }

    fn stage(&self, sink: RddId) -> StagePlan {
        let mut ids = self.walk(sink, |node| node.parents.iter().copied());
        // Only a checkpoint is younger than its children, and it has no parents.
        ids.sort_by_key(|&id| !self[id].parents.is_empty() || id == sink);
        let position: HashMap<_, _> = ids.iter().copied().zip(0..).collect();
        let nodes = || ids.iter().map(|&id| (id, &self[id]));

        let steps = nodes().map(|(rdd, node)| Step {
            rdd,
            scope: node.scope.clone(),
            parents: node.parents.iter().map(|parent| position[parent]).collect(),
            shuffles: node.shuffles.clone(),
            partitions: self.shape(rdd).partitions,
            mapping: self.shape(rdd).mapping.clone(),
            is_cached: node.cache.is_some(),
            is_fusible: node.is_fusible && node.cache.is_none(),
        });
        let code = |(_, node): (_, &Node)| {
            (node.compute.clone(), node.cache.as_ref().map(|(_, code)| code.clone()))
        };
        let pipeline = Handle::new(Pipeline {
            steps: steps.collect(),
            code: nodes().map(code).collect(),
            slices: ids.iter().map(|&id| self.shape(id).slices.clone()).collect(),
            workspaces: nodes().map(|(_, node)| node.workspaces).sum(),
        });

        let mut shuffles: Vec<_> = nodes().flat_map(|(_, node)| node.shuffles.clone()).collect();
        shuffles.sort_unstable();
        shuffles.dedup();
        let info = ids.iter().map(|&id| Arc::new(self.info(id))).collect();
        StagePlan { sink, shuffles, partitions: self.shape(sink).partitions, pipeline, info }
    }

    fn info(&self, id: RddId) -> RddInfo {
        let node = &self[id];
        let across_shuffles = node.shuffles.iter().flat_map(|&writer| &self[writer].parents);
        RddInfo {
            id,
            name: node.name.as_deref().unwrap_or(node.kind).into(),
            scope: node.scope.clone(),
            parents: node.parents.iter().chain(across_shuffles).copied().collect(),
            partitions: self.shape(id).partitions,
            storage: node.cache.as_ref().map(|&(level, _)| level),
        }
    }
}
