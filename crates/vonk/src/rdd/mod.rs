//! The typed API. An operator is a scope, a cleaned closure, and a node or a few other operators.

mod actions;
mod checkpoint;
mod combinations;
mod files;
mod joins;
mod numeric;
mod pairs;
mod pipe;
mod primitives;
mod reductions;
mod sampling;
mod shuffles;
mod sorting;
mod sources;
mod transformations;

use std::marker::PhantomData;
use std::sync::Arc;

use vonk_events::{Scope, StorageLevel};

pub use actions::LocalIterator;
pub use numeric::Stats;
pub use primitives::{KeyPrimitives, PairPrimitives};
pub use sources::Source;

use crate::closure::{Cleaned, clean};
use crate::context::{NodeRef, ScopeGuard};
use crate::lineage::{Layout, Node};
use crate::stream::Stream;
use crate::task::{PartitionContext, Rows, compute};
use crate::{Context, Data, Error, Portable, Result, capture};

/// A resilient distributed dataset: rows of `T` in partitions, and how to compute them.
///
/// Transformations are lazy, and give a new RDD. Actions run a job. Clones are the same RDD, and
/// what is stored for it is freed when it and the RDDs made from it are gone.
#[must_use = "an RDD does nothing until an action runs"]
pub struct Rdd<T> {
    node: Arc<NodeRef>,
    /// What [`Self::with_shuffle_partitions`] asked for.
    shuffle_partitions: Option<usize>,
    rows: PhantomData<fn() -> T>,
}

impl<T: 'static> Rdd<T> {
    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.node.context
    }

    /// Its number within the context.
    pub fn id(&self) -> u64 {
        self.node.id
    }

    /// The scope that it was made in.
    pub fn scope(&self) -> Arc<Scope> {
        self.node.with(|node| node.scope.clone())
    }

    /// How many partitions it has. Input files are listed if they have not been.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range_in(0..9, 3).num_partitions()?, 3);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn num_partitions(&self) -> Result<usize> {
        Ok(self.node.shape()?.partitions)
    }

    /// The name that it has been given.
    pub fn name(&self) -> Option<String> {
        self.node.with(|node| node.name.clone())
    }

    /// Gives it a name to be shown by.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(0..9).set_name("digits").name().as_deref(), Some("digits"));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn set_name(&self, name: impl Into<String>) -> Self {
        let name = Some(name.into());
        self.node.with(|node| node.name = name);
        self.clone()
    }

    /// Its lineage, with a line for each RDD and a deeper level across each shuffle.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let lineage = sc.range_in(0..9, 3).map(|n| n + 1).to_debug_string()?;
    /// assert!(lineage.starts_with("(3) MapPartitionsRDD[1] at map at "));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn to_debug_string(&self) -> Result<String> {
        self.node.shape()?;
        Ok(self.context().0.lineage.lock().debug_string(self.id()))
    }

    /// Its lineage as an SVG picture of stages and scopes.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert!(sc.range(0..9).distinct().to_svg()?.contains("Stage 1"));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[cfg(feature = "ui")]
    pub fn to_svg(&self) -> Result<String> {
        self.node.draw()
    }

    /// Sets how many partitions the next shuffle makes. Operations without a shuffle pass this on.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let sums = sc.range(0..9).map(|n| (n % 2, n)).with_shuffle_partitions(5).reduce_by_key(|a, b| a + b);
    /// assert_eq!(sums.num_partitions()?, 5);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn with_shuffle_partitions(&self, partitions: usize) -> Self {
        Self { shuffle_partitions: Some(partitions), ..self.clone() }
    }

    /// Keeps it in memory once it has been computed: [`persist`](Self::persist) at `Memory`.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let squares = sc.range(0..4).map(|n| n * n).cache();
    /// assert_eq!((squares.count()?, squares.sum()?), (4, 14));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn cache(&self) -> Self
    where
        T: Data,
    {
        self.persist(StorageLevel::Memory)
    }

    /// Keeps its partitions once they have been computed. When memory is short, the least recently
    /// used go to disk or are computed again, as `level` says.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let kept = sc.range(0..4).persist(vonk::StorageLevel::MemoryAndDisk);
    /// assert_eq!(kept.storage_level(), Some(vonk::StorageLevel::MemoryAndDisk));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn persist(&self, level: StorageLevel) -> Self
    where
        T: Data,
    {
        let code = compute(
            capture!([level], move |part: &PartitionContext| part.get_or_compute::<T>(*level))
        );
        self.node.with(|node| node.cache = Some((level, code)));
        self.clone()
    }

    /// Takes it out of the cache.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let kept = sc.range(0..4).cache();
    /// kept.unpersist();
    /// assert_eq!(kept.storage_level(), None);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn unpersist(&self) {
        self.node.unpersist();
    }

    /// Where it is kept, if it is persisted.
    pub fn storage_level(&self) -> Option<StorageLevel> {
        self.node.with(|node| node.cache.as_ref().map(|&(level, _)| level))
    }
}

/// What operators are built from.
impl<T: 'static> Rdd<T> {
    fn of(node: NodeRef) -> Self {
        Self { node: Arc::new(node), shuffle_partitions: None, rows: PhantomData }
    }

    #[track_caller]
    fn operation(&self, name: &'static str) -> ScopeGuard {
        self.context().operation(name)
    }

    /// A node in the current scope that has this RDD as its parent.
    pub(crate) fn child<R: 'static>(
        &self,
        kind: &'static str,
        layout: Layout,
        f: impl Fn(&PartitionContext) -> Result<R> + Portable,
    ) -> Node {
        Node { parents: vec![self.id()], ..self.context().node(kind, layout, f) }
    }

    /// Adds a node that is computed in this RDD's stage.
    pub(crate) fn narrow<U: 'static>(&self, node: Node) -> Rdd<U> {
        Rdd {
            shuffle_partitions: self.shuffle_partitions,
            ..Rdd::of(self.context().add_node(node))
        }
    }

    /// Like [`Self::narrow`], with `other` as a second parent.
    fn narrow_with<W: 'static, U: 'static>(&self, other: &Rdd<W>, mut node: Node) -> Rdd<U> {
        let other = self.beside(other);
        node.parents.push(other.id());
        self.narrow(node)
    }

    /// `other`, provided that it is of this RDD's context.
    fn beside<W: 'static>(&self, other: &Rdd<W>) -> Rdd<W> {
        match self.context().is(other.context()) {
            true => other.clone(),
            false => self.context().failing(two_contexts(&self.context().current_scope())),
        }
    }

    /// A node that reads its input in its own way, which may be [`PartitionContext::fused`].
    pub(crate) fn derive<U: 'static>(
        &self,
        rows: impl Fn(&PartitionContext) -> Result<Stream<U>> + Portable,
    ) -> Rdd<U> {
        self.narrow(self.child("MapPartitionsRDD", Layout::Same, rows))
    }

    /// The node under `map` and its kin: each partition's stream goes through `build`.
    pub(crate) fn map_part<F: Portable, U: 'static>(
        &self,
        f: F,
        build: impl Fn(Stream<T>, Cleaned<F>, &PartitionContext) -> Result<Stream<U>> + Portable,
    ) -> Rdd<U> {
        let f = clean(f);
        self.derive(move |part| build(part.parent(0)?, f.clone(), part))
    }

    fn map_stream<F: Portable, U: 'static>(
        &self,
        f: F,
        build: impl Fn(Stream<T>, Cleaned<F>) -> Stream<U> + Portable,
    ) -> Rdd<U> {
        self.map_part(f, move |rows, f, _| Ok(build(rows, f))).row_wise(true)
    }

    /// Says whether the node just made treats each row alone, so its stage may run in finer pieces.
    pub(crate) fn row_wise(self, is_row_wise: bool) -> Self {
        self.node.with(|node| node.is_row_wise = is_row_wise);
        self
    }

    /// Says that the node just made fills `count` tables or sort buffers.
    fn with_workspaces(self, count: usize) -> Self {
        self.node.with(|node| node.workspaces = count);
        self
    }
}

fn two_contexts(operation: &Scope) -> Error {
    Error::Invalid(format!("{operation} has RDDs of two different contexts"))
}

impl Context {
    /// A node in the current scope, as yet without parents.
    fn node<R: 'static>(
        &self,
        kind: &'static str,
        layout: Layout,
        f: impl Fn(&PartitionContext) -> Result<R> + Portable,
    ) -> Node {
        Node::new(kind, self.current_scope(), layout, compute(f))
    }
}

impl<T> Clone for Rdd<T> {
    fn clone(&self) -> Self {
        crate::closure::report_context();
        Self { node: self.node.clone(), ..*self }
    }
}

impl<T> std::fmt::Debug for Rdd<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (kind, scope) = self.node.with(|node| (node.kind, node.scope.clone()));
        write!(f, "{kind}[{}] at {scope}", self.node.id)
    }
}
