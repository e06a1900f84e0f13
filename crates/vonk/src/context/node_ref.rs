//! Keeps a node in the lineage.

use std::sync::Arc;

use vonk_events::RddId;

use super::{Context, Inner};
use crate::Result;
use crate::lineage::{Lineage, Node, Shape};
use crate::scheduler::SchedulerEvent;

/// A reference to a node. Dropping the last frees the node, what is stored for it, and its parents.
pub(crate) struct NodeRef {
    pub context: Context,
    pub id: RddId,
}

impl Context {
    pub(crate) fn add_node(&self, node: Node) -> NodeRef {
        NodeRef { id: self.0.lineage.lock().add(node), context: self.clone() }
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl NodeRef {
    pub fn with<R>(&self, work: impl FnOnce(&mut Node) -> R) -> R {
        work(&mut self.context.0.lineage.lock()[self.id])
    }

    pub fn shape(&self) -> Result<Shape> {
        Lineage::resolve(&self.context.0.lineage, self.id)
    }

    pub fn unpersist(&self) {
        if self.with(|node| node.cache.take()).is_some() {
            self.context.0.driver.handle(SchedulerEvent::Unpersist(self.id));
        }
    }
}

impl Clone for NodeRef {
    fn clone(&self) -> Self {
        self.context.0.lineage.lock().retain(self.id);
        Self { context: self.context.clone(), id: self.id }
    }
}

impl Drop for NodeRef {
    fn drop(&mut self) {
        if !self.context.0.is_forked() {
            self.context.0.release(vec![self.id]);
        }
    }
}

impl Inner {
    pub fn release(&self, ids: Vec<RddId>) {
        // Nodes are dropped after the lock, since their closures may hold anything.
        let freed = self.lineage.lock().release(ids);
        for (id, _) in freed {
            self.checkpoints.lock().forget(id);
            self.driver.handle(SchedulerEvent::Release(id));
        }
    }
}
