//! A context's methods for a front. Those that the typed API uses too are only passed on here.

use std::borrow::Cow;
use std::sync::Arc;

use easy_ext::ext;
use vonk_events::{Listener, Properties};

use crate::backend::Executors;
use crate::context::{Frontend, NativeMode, ScopeGuard, Settings};
use crate::storage::Scratch;
use crate::stream::Stream;
use crate::{CallSite, Captured, Conf, Context, Data, Portable, Rdd, Result, ScopeOptions};

/// What a front needs of a [`Context`], beyond the typed API.
#[ext(ContextExt)]
pub impl Context {
    /// A context whose executors are the front's own workers.
    fn hosted(conf: Conf, front: Frontend) -> Result<Context> {
        Context::start(Settings::parse(&conf)?, conf, Some(front))
    }

    /// A context with so many executors that run nothing, for measuring the scheduler.
    fn simulated(conf: Conf, executors: usize) -> Result<Context> {
        let mut settings = Settings::parse(&conf)?;
        settings.deployment.executors = Executors::Simulated(executors);
        Context::start(settings, conf, None)
    }

    /// An RDD with a partition for each of `slices`, whose rows `read` gives.
    fn collection<P: Data, T: 'static>(
        &self,
        slices: Vec<P>,
        read: impl Fn(Captured<P>) -> Result<Stream<T>> + Portable,
    ) -> Rdd<T> {
        Context::collection(self, slices, read)
    }

    /// Opens a scope at a line of the front's own program. The RDDs made meanwhile belong to it.
    fn open_scope(
        &self,
        name: Cow<'static, str>,
        call_site: CallSite,
        options: ScopeOptions,
    ) -> ScopeGuard {
        Context::open_scope(self, name, call_site, options)
    }

    /// Cancels the running jobs whose local properties are `chosen`.
    fn cancel_jobs_where(&self, chosen: impl Fn(&Properties) -> bool, reason: &str) {
        Context::cancel_jobs_where(self, chosen, reason);
    }

    /// Changes or removes a `spark.hadoop` setting. One for buckets holds for the files named from
    /// now on.
    fn set_file_setting(&self, key: &str, value: Option<&str>) {
        self.note_setting(key, value.unwrap_or_default());
        let mut settings = self.0.file_settings.lock();
        let settings = &mut Arc::make_mut(&mut settings).0;
        match value {
            Some(value) => settings.insert(key.into(), value.into()),
            None => settings.remove(key),
        };
    }

    /// Has any secret in a setting that the context was not made with kept out of logs and pages.
    fn note_setting(&self, key: &str, value: &str) {
        Context::note_setting(self, key, value);
    }

    /// `text` without the secrets of the settings, and without what looks like one.
    fn redact(&self, text: &str) -> String {
        Context::redact(self, text)
    }

    /// Whether the front's functions are to run as native code.
    fn native_mode(&self) -> NativeMode {
        self.0.settings.native_mode
    }

    /// The private folder that goes when the context stops.
    fn scratch(&self) -> Result<Arc<Scratch>> {
        Context::scratch(self)
    }

    /// Sends all later events to `listener`, with their secrets redacted.
    fn add_listener(&self, listener: impl Listener + 'static) {
        self.0.driver.add_listener(Box::new(listener));
    }

    /// The bytes of memory that cached partitions and map outputs hold, if they are in this process.
    fn storage_memory_used(&self) -> Option<usize> {
        self.0.driver.backend().and_then(|backend| backend.memory_used())
    }
}
