//! How many partitions a node has, and which of its parents' partitions each one reads.

use std::sync::Arc;

use parking_lot::Mutex;
use vonk_events::RddId;

use super::{Lineage, Node};
use crate::closure::AnyHandle;
use crate::task::NarrowDependency;
use crate::{Error, Result};

/// A shuffle costs maps times reducers, so many small inputs do not alone bring more reducers.
const MANY_REDUCERS: usize = 200;

/// Where a node's partitions come from.
#[derive(Clone)]
pub(crate) enum Layout {
    /// From outside. They are listed when first needed.
    Source(Arc<dyn Fn() -> Result<Listing> + Send + Sync>),
    /// From shuffles alone.
    Fixed(usize),
    /// One for each partition of its parents, which all have as many.
    Same,
    /// Like `Same`, but each partition is its parents' one after another.
    AlignedUnion,
    Union,
    Coalesce(usize),
    Cartesian,
}

impl Layout {
    pub(super) fn is_union(&self) -> bool {
        matches!(self, Self::Union | Self::AlignedUnion)
    }
}

/// The partitions of a source.
#[derive(Clone, Default)]
pub(crate) struct Listing {
    /// What a task needs in order to read each one.
    pub slices: Vec<AnyHandle>,
    /// The same rows in the same order, in more slices. It is empty if those would gain nothing.
    pub pieces: Vec<Piece>,
    /// How many partitions the amount of data calls for after a shuffle.
    pub reducers: usize,
}

/// A part of a source's partition. It gets a task of its own in a stage that is all row-wise.
#[derive(Clone)]
pub(crate) struct Piece {
    pub partition: usize,
    pub slice: AnyHandle,
}

/// A [`Layout`] worked out.
#[derive(Clone)]
pub(crate) struct Shape {
    pub partitions: usize,
    /// The default number of partitions after a shuffle.
    pub reducers: usize,
    pub mapping: NarrowDependency,
    pub slices: Arc<[AnyHandle]>,
    pub pieces: Arc<[Piece]>,
    /// For a union, how many lie one on the other down from it, itself included.
    pub union_depth: usize,
}

impl Lineage {
    /// Works out the shapes of `id` and its ancestors. Sources are listed with the lock released.
    pub fn resolve(lineage: &Mutex<Self>, id: RddId) -> Result<Shape> {
        let unresolved = {
            let lineage = lineage.lock();
            lineage
                .walk(id, |id| lineage[id].dependencies().filter(|&id| lineage[id].shape.is_none()))
        };
        for id in unresolved {
            let mut table = lineage.lock();
            let listing = match &table[id] {
                Node { shape: Some(_), .. } => continue,
                Node { layout: Layout::Source(list), .. } => {
                    let list = list.clone();
                    Some(parking_lot::MutexGuard::unlocked(&mut table, || list())?)
                }
                _ => None,
            };
            let shape = table.shape_from_parents(&table[id], listing)?;
            table[id].shape.get_or_insert(shape);
        }
        Ok(lineage.lock().shape(id).clone())
    }

    pub(super) fn shape(&self, id: RddId) -> &Shape {
        self[id].shape.as_ref().expect("ancestors are resolved first")
    }

    fn shape_from_parents(&self, node: &Node, listing: Option<Listing>) -> Result<Shape> {
        let parents = || node.parents.iter().map(|&parent| self.shape(parent));
        let counts: Vec<_> = parents().map(|shape| shape.partitions).collect();
        let Listing { slices, pieces, reducers } = listing.unwrap_or_default();
        let mut reducers = parents().map(|shape| shape.reducers).fold(reducers, usize::max);
        let below = parents().map(|shape| shape.union_depth).max().unwrap_or(0);
        let union_depth = if node.layout.is_union() { below + 1 } else { 0 };
        let (partitions, mapping) = match node.layout {
            Layout::Source(_) => (slices.len(), NarrowDependency::OneToOne),
            Layout::Fixed(0) | Layout::Coalesce(0) => {
                return Err(Error::Invalid(format!("{} needs at least 1 partition", node.scope)));
            }
            Layout::Fixed(partitions) => {
                reducers = partitions;
                (partitions, NarrowDependency::OneToOne)
            }
            Layout::Same | Layout::AlignedUnion
                if counts.iter().all(|&count| count == counts[0]) =>
            {
                (counts[0], NarrowDependency::OneToOne)
            }
            Layout::Same | Layout::AlignedUnion => {
                let problem =
                    format!("needs RDDs with as many partitions, but they have {counts:?}");
                return Err(Error::Invalid(format!("{} {problem}", node.scope)));
            }
            Layout::Union => (counts.iter().sum(), NarrowDependency::union(counts.iter().copied())),
            Layout::Coalesce(at_most) => {
                let from = counts[0];
                let to = counts[0].min(at_most);
                reducers = to;
                (to, NarrowDependency::Coalesce { from, to })
            }
            Layout::Cartesian => {
                (counts[0] * counts[1], NarrowDependency::Cartesian { right: counts[1] })
            }
        };
        let reducers = reducers.max(partitions.clamp(1, MANY_REDUCERS));
        Ok(Shape {
            partitions,
            reducers,
            mapping,
            slices: slices.into(),
            pieces: pieces.into(),
            union_depth,
        })
    }
}
