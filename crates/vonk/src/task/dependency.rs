//! Which of its parents' partitions a partition reads.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Spark's narrow dependencies.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum NarrowDependency {
    OneToOne,
    /// The first partition that each parent supplies.
    Union(Arc<[usize]>),
    Coalesce {
        from: usize,
        to: usize,
    },
    Cartesian {
        right: usize,
    },
}

impl NarrowDependency {
    /// The dependency of a union, from the number of partitions of each parent.
    pub fn union(counts: impl Iterator<Item = usize>) -> Self {
        Self::Union(counts.scan(0, |at, count| Some(std::mem::replace(at, *at + count))).collect())
    }

    /// The inputs of `partition`, each as the position of a parent and one of its partitions.
    pub fn inputs(&self, parents: usize, partition: usize) -> Vec<(usize, usize)> {
        match *self {
            Self::OneToOne => (0..parents).map(|parent| (parent, partition)).collect(),
            Self::Union(ref starts) => {
                let parent = starts.partition_point(|&start| start <= partition) - 1;
                vec![(parent, partition - starts[parent])]
            }
            Self::Coalesce { from, to } => (partition * from / to..(partition + 1) * from / to)
                .map(|input| (0, input))
                .collect(),
            Self::Cartesian { right } => vec![(0, partition / right), (1, partition % right)],
        }
    }
}
