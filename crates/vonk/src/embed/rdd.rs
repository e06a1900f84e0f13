//! An RDD's methods for a front. Those that the typed API uses too are only passed on here.

use std::any::Any;
use std::ffi::OsString;
use std::fmt::Display;

use easy_ext::ext;

use crate::closure::{Closure, Handle};
use crate::keyed::strategy::Hashing;
use crate::lineage::{Layout, Node};
use crate::stream::Stream;
use crate::task::PartitionContext;
use crate::{CallSite, Data, Portable, Rdd, Result, Text};

/// What a front needs of an [`Rdd`], beyond the typed API. These methods open no scope of their
/// own, so the front must have opened one, as [`Context::with_scope`](crate::Context::with_scope) does.
#[ext(RddExt)]
pub impl<T: 'static> Rdd<T> {
    /// A child of this RDD, whose partitions `rows` computes from [`PartitionContext::parent`].
    fn derive<U: 'static>(
        &self,
        rows: impl Fn(&PartitionContext) -> Result<Stream<U>> + Portable,
    ) -> Rdd<U> {
        Rdd::derive(self, rows)
    }

    /// Like [`derive`](Self::derive), but its own child can take the rows one at a time, in the
    /// form `P`, from [`PartitionContext::fused`]. `kind` is what the lineage calls it.
    fn derive_fusible<P: Into<Stream<U>> + 'static, U: 'static>(
        &self,
        kind: &'static str,
        open: impl Fn(&PartitionContext) -> Result<P> + Portable,
    ) -> Rdd<U> {
        let mut node = self.child(kind, Layout::Same, |_| Ok(()));
        node.compute = Handle::new(Closure::new(move |part: &PartitionContext| {
            let rows = open(part)?;
            Ok(if part.is_fused() { Box::new(rows) as Box<dyn Any> } else { Box::new(rows.into()) })
        }));
        self.narrow(Node { is_fusible: true, ..node })
    }

    /// Says whether the node just made treats each row alone. A stage of such nodes may run in
    /// more tasks than it has partitions.
    fn row_wise(self, is_row_wise: bool) -> Rdd<T> {
        Rdd::row_wise(self, is_row_wise)
    }

    /// How many partitions a shuffle of this RDD makes by default.
    fn reducers(&self) -> usize {
        Rdd::reducers(self)
    }

    /// What `f` gives for each of `partitions`, in that order.
    fn run_job_with<R: Data>(
        &self,
        partitions: Vec<usize>,
        f: impl Fn(Stream<T>) -> Result<R> + Portable,
    ) -> Result<Vec<R>> {
        Rdd::run_job_with(self, partitions, f)
    }

    /// What `f` gives for each of some stretches of the rows, in order. They are the partitions,
    /// or pieces of those.
    fn each_piece<R: Data>(&self, f: impl Fn(Stream<T>) -> Result<R> + Portable) -> Result<Vec<R>> {
        Rdd::each_piece(self, f)
    }

    /// Joins neighbouring partitions in a tree of `depth` levels. `merge_each` reduces each joined
    /// partition to at most one row.
    fn tree_with(self, depth: u32, merge_each: impl Fn(Rdd<T>) -> Rdd<T>) -> Result<Rdd<T>>
    where
        T: Data,
    {
        Rdd::tree_with(self, depth, merge_each)
    }

    /// [`Rdd::count_approx_distinct`], for rows that the strategy `S` hashes.
    fn count_approx_distinct_with<S: Hashing<T>>(&self, relative_error: f64) -> Result<u64> {
        Rdd::count_approx_distinct_with::<S>(self, relative_error)
    }

    /// [`Rdd::checkpoint`] or [`Rdd::local_checkpoint`], at a line of the front's own program.
    fn checkpoint_from(&self, call_site: CallSite, is_local: bool) -> Result<Rdd<T>>
    where
        T: Data,
    {
        Rdd::checkpoint_from(self, call_site, is_local)
    }

    /// [`Rdd::pipe`], with more environment `variables`. Unless it `checks`, any exit status will do.
    fn pipe_with(
        &self,
        command: Vec<OsString>,
        variables: Vec<(OsString, OsString)>,
        checks: bool,
    ) -> Rdd<Text>
    where
        T: Display,
    {
        Rdd::pipe_with(self, command, variables, checks)
    }
}
