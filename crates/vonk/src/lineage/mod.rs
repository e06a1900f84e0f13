//! The lineage: a flat, untyped table of how every RDD is computed.
//!
//! Nodes name their parents by id, and every walk keeps its own stack, so depth is no problem.
//! Shuffle writes and actions are nodes too. They are the sinks that stages end in, and they take
//! part in scopes, metrics and freeing like any other.

mod debug;
mod plan;
mod shape;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use vonk_events::{RddId, Scope, StorageLevel};

pub(crate) use plan::{Plan, StagePlan, Tasks};
pub(crate) use shape::{Layout, Listing, Piece, Shape};

use crate::keyed::Partitioning;
use crate::task::Compute;

pub(crate) struct Node {
    /// Spark's name for this kind of RDD.
    pub kind: &'static str,
    pub name: Option<String>,
    pub scope: Arc<Scope>,
    /// The nodes that are computed in the same task.
    pub parents: Vec<RddId>,
    /// The shuffle writes whose output it reads.
    pub shuffles: Vec<RddId>,
    pub layout: Layout,
    pub compute: Compute,
    /// How many tables or sort buffers it fills. They divide a task's memory.
    pub workspaces: usize,
    /// Whether `compute` can give its rows in a form of its own, to a child that knows that form.
    pub is_fusible: bool,
    /// Whether it treats each row alone, so that nothing shows where a partition begins and ends.
    pub is_row_wise: bool,
    /// For a shuffle write that has run. Its map outputs must keep their number when recomputed.
    pub tasks: Option<Tasks>,
    pub partitioning: Option<Arc<Partitioning>>,
    /// The level, and what stands in for `compute`.
    pub cache: Option<(StorageLevel, Compute)>,
    /// Known once it has been asked for.
    pub shape: Option<Shape>,
}

impl Node {
    pub fn new(kind: &'static str, scope: Arc<Scope>, layout: Layout, compute: Compute) -> Self {
        Self {
            kind,
            name: None,
            scope,
            parents: Vec::new(),
            shuffles: Vec::new(),
            layout,
            compute,
            workspaces: 0,
            is_fusible: false,
            is_row_wise: false,
            tasks: None,
            partitioning: None,
            cache: None,
            shape: None,
        }
    }

    pub fn dependencies(&self) -> impl DoubleEndedIterator<Item = RddId> {
        self.parents.iter().chain(&self.shuffles).copied()
    }
}

/// Each node, with the number of handles, children and jobs that need it.
#[derive(Default)]
pub(crate) struct Lineage {
    nodes: HashMap<RddId, (Node, usize), foldhash::fast::FixedState>,
    next_id: RddId,
}

impl Lineage {
    /// Adds `node`, which is needed once.
    pub fn add(&mut self, node: Node) -> RddId {
        node.dependencies().for_each(|parent| self.retain(parent));
        self.next_id += 1;
        self.nodes.insert(self.next_id - 1, (node, 1));
        self.next_id - 1
    }

    pub fn retain(&mut self, id: RddId) {
        self.entry(id).1 += 1;
    }

    /// Gives up one need for each of `ids`, and takes out the nodes that are no longer needed.
    pub fn release(&mut self, mut ids: Vec<RddId>) -> Vec<(RddId, Node)> {
        let mut freed = Vec::new();
        while let Some(id) = ids.pop() {
            let (_, needs) = self.entry(id);
            *needs -= 1;
            if *needs == 0 {
                let (node, _) = self.nodes.remove(&id).expect("it was just seen");
                ids.extend(node.dependencies());
                freed.push((id, node));
            }
        }
        freed
    }

    /// `from` and the nodes that `next` leads to, each once, by rising id.
    pub fn walk<I: Iterator<Item = RddId>>(
        &self,
        from: RddId,
        next: impl Fn(RddId) -> I,
    ) -> Vec<RddId> {
        let mut found = vec![from];
        let mut seen = HashSet::from([from]);
        let mut at = 0;
        while let Some(&id) = found.get(at) {
            found.extend(next(id).filter(|&parent| seen.insert(parent)));
            at += 1;
        }
        found.sort_unstable();
        found
    }

    fn entry(&mut self, id: RddId) -> &mut (Node, usize) {
        self.nodes.get_mut(&id).expect("a node stays while it is needed")
    }
}

impl std::ops::Index<RddId> for Lineage {
    type Output = Node;

    fn index(&self, id: RddId) -> &Node {
        &self.nodes[&id].0
    }
}

impl std::ops::IndexMut<RddId> for Lineage {
    fn index_mut(&mut self, id: RddId) -> &mut Node {
        &mut self.entry(id).0
    }
}
