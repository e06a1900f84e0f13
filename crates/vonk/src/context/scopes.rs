//! Local properties, and the scopes that live in them: Spark's `withScope`.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use vonk_events::{CallSite, Properties, Scope};

use super::Context;

const SCOPE: &str = "spark.rdd.scope";
const NO_OVERRIDE: &str = "spark.rdd.scope.noOverride";

/// What one thread has set on one context, its open scope included.
///
/// A new thread starts with none. To hand them over, see [`Context::set_local_properties`].
#[derive(Clone, Debug, Default)]
pub struct LocalProperties {
    values: Properties,
    nesting: Nesting,
}

#[derive(Clone, Debug, Default)]
struct Nesting {
    scope: Option<Arc<Scope>>,
    is_barred: bool,
}

impl LocalProperties {
    /// The innermost scope that was open.
    pub fn scope(&self) -> Option<&Arc<Scope>> {
        self.nesting.scope.as_ref()
    }

    /// The values, with the scope in the two properties that Spark keeps it in.
    pub(super) fn for_job(self) -> Properties {
        let Self { mut values, nesting } = self;
        values.extend(nesting.scope.map(|scope| (SCOPE.into(), scope.to_spark_json())));
        values.extend(nesting.is_barred.then(|| (NO_OVERRIDE.into(), "true".into())));
        values
    }
}

thread_local! {
    /// By the id of their context. Empty ones are not kept.
    static LOCAL: RefCell<HashMap<u64, LocalProperties>> = RefCell::default();
}

fn with_local<R>(context: u64, work: impl FnOnce(&mut LocalProperties) -> R) -> R {
    LOCAL.with_borrow_mut(|all| {
        let own = all.entry(context).or_default();
        let result = work(own);
        if own.values.is_empty() && own.nesting.scope.is_none() {
            all.remove(&context);
        }
        result
    })
}

pub(super) fn forget(context: u64) {
    let _ = LOCAL.try_with(|all| all.borrow_mut().remove(&context));
}

/// How a scope stands to those around and inside it.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScopeOptions {
    /// Lets the calls inside open scopes of their own. Otherwise all that they make is this one's.
    pub allow_nesting: bool,
    /// Starts a new root, even where nesting is barred.
    pub ignore_parent: bool,
}

/// An open scope. Dropping it restores the one before, after a panic too.
#[must_use]
pub struct ScopeGuard {
    context: u64,
    outer: Nesting,
    /// A guard restores the state of the thread that opened it.
    not_send: PhantomData<*const ()>,
}

impl Drop for ScopeGuard {
    fn drop(&mut self) {
        with_local(self.context, |local| local.nesting = std::mem::take(&mut self.outer));
    }
}

impl Context {
    /// Runs `body` in a scope of the user's own. The operations inside nest under it.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let even = sc.with_scope("clean", || sc.range(0..9).filter(|n| n % 2 == 0));
    /// assert_eq!(even.scope().parent.as_ref().map(|scope| &*scope.name), Some("clean"));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn with_scope<R>(&self, name: impl Into<Cow<'static, str>>, body: impl FnOnce() -> R) -> R {
        self.with_scope_options(
            name,
            ScopeOptions { allow_nesting: true, ignore_parent: false },
            body,
        )
    }

    /// Like [`with_scope`](Self::with_scope). With the default options, an operator that is built
    /// from others shows as one.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let even = sc.with_scope_options("evens", Default::default(), || sc.range(0..9).map(|n| n * 2));
    /// assert_eq!(even.scope().name, "evens");
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn with_scope_options<R>(
        &self,
        name: impl Into<Cow<'static, str>>,
        options: ScopeOptions,
        body: impl FnOnce() -> R,
    ) -> R {
        let _scope = self.open_scope(self.redact(&name.into()).into(), CallSite::caller(), options);
        body()
    }

    /// Opens the scope of a public operation.
    #[track_caller]
    pub(crate) fn operation(&self, name: &'static str) -> ScopeGuard {
        self.open_scope(name.into(), CallSite::caller(), ScopeOptions::default())
    }

    pub(crate) fn open_scope(
        &self,
        name: Cow<'static, str>,
        call_site: CallSite,
        options: ScopeOptions,
    ) -> ScopeGuard {
        let outer = with_local(self.0.id, |LocalProperties { nesting, .. }| {
            let outer = nesting.clone();
            if options.ignore_parent || !nesting.is_barred {
                let id = self.0.next_scope.fetch_add(1, Relaxed);
                let parent = nesting.scope.take().filter(|_| !options.ignore_parent);
                nesting.scope = Some(Arc::new(Scope { id, name, parent, call_site }));
            }
            nesting.is_barred |= !options.allow_nesting;
            outer
        });
        ScopeGuard { context: self.0.id, outer, not_send: PhantomData }
    }

    pub(crate) fn current_scope(&self) -> Arc<Scope> {
        let scope = with_local(self.0.id, |local| local.nesting.scope.clone());
        scope.expect("every operation opens a scope")
    }

    /// Sets a property of this thread, or with `None` removes it. The tasks of its jobs can read it.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// sc.set_local_property("team", Some("search"));
    /// assert_eq!(sc.local_property("team").as_deref(), Some("search"));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn set_local_property(&self, key: &str, value: Option<&str>) {
        with_local(self.0.id, |local| match value {
            Some(value) => local.values.insert(key.into(), value.into()),
            None => local.values.remove(key),
        });
    }

    /// A property of this thread.
    pub fn local_property(&self, key: &str) -> Option<String> {
        self.local_properties().for_job().remove(key)
    }

    /// All of this thread's properties, with its open scope.
    pub fn local_properties(&self) -> LocalProperties {
        with_local(self.0.id, |local| local.clone())
    }

    /// Gives this thread the properties and the scope of another.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let inherited = sc.with_scope("outer", || sc.local_properties());
    /// let numbers = std::thread::spawn(move || {
    ///     sc.set_local_properties(inherited);
    ///     sc.range(0..9)
    /// });
    /// assert!(numbers.join().is_ok_and(|numbers| numbers.scope().parent.is_some()));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn set_local_properties(&self, properties: LocalProperties) {
        with_local(self.0.id, |local| *local = properties);
    }
}
