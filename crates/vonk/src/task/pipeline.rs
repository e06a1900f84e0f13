//! The part of the lineage that one stage's tasks need. It is shipped to executors.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use vonk_events::{RddId, Scope};

use super::{NarrowDependency, PartitionContext};
use crate::closure::{AnyHandle, Closure, Destination, Handle, Packed, Portable, Shippable};
use crate::{Error, Result, codec};

/// Computes one partition of a node. It gives a stream, a map output or an action's result.
pub(crate) type Compute = Handle<Closure<PartitionContext, Result<Box<dyn Any>>>>;

pub(crate) fn compute<R: 'static>(
    f: impl Fn(&PartitionContext) -> Result<R> + Portable,
) -> Compute {
    Handle::new(Closure::new(move |part| Ok(Box::new(f(part)?) as Box<dyn Any>)))
}

/// A stage's nodes. The sink is last.
pub(crate) struct Pipeline {
    pub steps: Vec<PipelineStep>,
    /// What each step runs: its own code, and if it is cached, the code that comes first.
    pub code: Vec<(Compute, Option<Compute>)>,
    /// The slices of each step that is a source. Only a task's own are shipped with it.
    pub slices: Vec<Arc<[AnyHandle]>>,
    /// The most tables and sort buffers that one task fills at a time.
    pub workspaces: usize,
    /// The most steps that a row passes through.
    pub depth: usize,
    /// If the stage's tasks read pieces of partitions, the partition of each task.
    pub piece_partitions: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PipelineStep {
    pub rdd: RddId,
    pub scope: Arc<Scope>,
    /// As positions in the pipeline.
    pub parents: Vec<usize>,
    pub shuffles: Vec<RddId>,
    pub partitions: usize,
    pub mapping: NarrowDependency,
    pub is_cached: bool,
    pub is_fusible: bool,
}

impl PipelineStep {
    /// The steps and partitions that `partition` reads.
    pub fn inputs(&self, partition: usize) -> impl Iterator<Item = (usize, usize)> {
        let inputs = self.mapping.inputs(self.parents.len(), partition).into_iter();
        inputs.map(|(parent, partition)| (self.parents[parent], partition))
    }
}

impl Pipeline {
    pub fn sink(&self) -> &PipelineStep {
        self.steps.last().expect("a stage has a sink")
    }

    /// The partition, as users count them, of the stage's task number `task`.
    pub fn partition_of(&self, task: usize) -> usize {
        self.piece_partitions.get(task).copied().unwrap_or(task)
    }

    pub fn compute(&self, step: usize) -> &Compute {
        &self.code[step].0
    }

    pub fn cache(&self, step: usize) -> Option<&Compute> {
        self.code[step].1.as_ref()
    }

    /// Each step and partition that the task for `partition` may compute, the nearest first.
    pub fn reached_by(&self, partition: usize) -> Vec<(usize, usize)> {
        let mut reached = vec![(self.steps.len() - 1, partition)];
        let mut seen = HashSet::new();
        let mut at = 0;
        while let Some(&(step, partition)) = reached.get(at) {
            reached.extend(self.steps[step].inputs(partition).filter(|&input| seen.insert(input)));
            at += 1;
        }
        reached
    }

    /// The slice of a source step. Only the driver has them all.
    pub fn slice(&self, step: usize, partition: usize) -> Option<&AnyHandle> {
        self.slices.get(step)?.get(partition)
    }

    /// The operations of this stage, for a message about all of them.
    pub fn operations(&self) -> String {
        let mut scopes: Vec<_> = self.steps.iter().map(|step| step.scope.to_string()).collect();
        scopes.dedup();
        scopes.join(", ")
    }
}

impl Shippable for Pipeline {
    fn pack(&self) -> Result<Packed> {
        let code = self.code.iter().flat_map(|(own, cache)| [Some(own), cache.as_ref()]).flatten();
        let bytes =
            codec::to_bytes(&(&self.steps, self.workspaces, self.depth, &self.piece_partitions))?
                .into();
        Ok(Packed { bytes, parts: code.map(Compute::erase).collect(), code: Vec::new() })
    }

    fn unpack(packed: Packed) -> Result<Self> {
        let (steps, workspaces, depth, piece_partitions): (Vec<PipelineStep>, _, _, _) =
            codec::from_bytes(packed.bytes)?;
        let mut parts = packed.parts.iter().map(AnyHandle::downcast);
        let mut next = || parts.next().flatten().expect("each step was packed with its code");
        let code = steps.iter().map(|step| (next(), step.is_cached.then(&mut next))).collect();
        Ok(Self { steps, code, slices: Vec::new(), workspaces, depth, piece_partitions })
    }

    fn check(&self, destination: Destination) -> Result<()> {
        self.steps.iter().zip(&self.code).try_for_each(|(step, (own, _))| {
            own.check(destination).map_err(|problem| Error::NotShippable {
                operation: step.scope.to_string(),
                problem: problem.to_string(),
            })
        })
    }
}
