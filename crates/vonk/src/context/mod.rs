//! What a program holds: a context, with its settings, scopes, shared variables and jobs.

mod checkpoints;
mod jobs;
mod node_ref;
#[cfg(feature = "ui")]
mod reports;
mod scopes;
mod settings;
mod shared_variables;

use std::env::var;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use vonk_events::{CallSite, Event};

pub(crate) use checkpoints::PendingCheckpoint;
pub(crate) use jobs::JobOptions;
pub(crate) use node_ref::NodeRef;
pub use scopes::{LocalProperties, ScopeGuard, ScopeOptions};
pub use settings::NativeMode;
pub(crate) use settings::Settings;
pub use shared_variables::{Accumulate, Accumulator, Broadcast};

use self::checkpoints::Checkpoints;
use crate::backend::Launcher;
use crate::driver::{self, Driver};
use crate::lineage::Lineage;
use crate::observe::{EventLog, SourceLines, StatusTracker};
use crate::storage::Scratch;
use crate::store::S3_SETTINGS;
use crate::task::PartitionContext;
use crate::{Conf, Error, Result};

/// The way into vonk: it makes RDDs and runs their jobs.
///
/// Clones are the same context. It stops when the last clone and the last of its RDDs are dropped,
/// or on [`stop`](Self::stop). Any number of threads may use it at once.
pub struct Context(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    /// Unique within the process.
    id: u64,
    process: u32,
    application_id: String,
    conf: Conf,
    /// `conf`, with Hadoop's settings as they have been set since.
    pub file_settings: Arc<Mutex<Arc<Conf>>>,
    pub settings: Settings,
    pub lineage: Mutex<Lineage>,
    pub checkpoints: Mutex<Checkpoints>,
    pub driver: Arc<Driver>,
    /// Gone once the context has stopped.
    scratch: Mutex<Option<Arc<Scratch>>>,
    status: StatusTracker,
    accumulators: shared_variables::Accumulators,
    next_scope: AtomicU64,
    check_interrupt: fn() -> Result<()>,
    source_lines: SourceLines,
    #[cfg(feature = "ui")]
    ui: crate::observe::ui::Ui,
}

/// What another language brings when it embeds the engine.
pub struct Frontend {
    /// Starts a worker. Each has one core, whatever the master.
    pub launcher: Launcher,
    /// Called now and then while a job is awaited. An error cancels the job.
    pub check_interrupt: fn() -> Result<()>,
    /// The text of a line of the user's program.
    pub source_line: fn(&CallSite) -> Option<String>,
}

impl Context {
    /// Checks `conf` and starts executors.
    ///
    /// ```
    /// let sc = vonk::Context::new(vonk::Conf::new().master("local[2]"))?;
    /// assert_eq!(sc.default_parallelism(), 2);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn new(conf: Conf) -> Result<Self> {
        Self::start(Settings::parse(&conf)?, conf, None)
    }

    pub(crate) fn start(
        mut settings: Settings,
        conf: Conf,
        host: Option<Frontend>,
    ) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        refuse_inside_task()?;
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let kind = if settings.deployment.is_cluster() { "ray" } else { "local" };
        let application_id = format!("{kind}-{}-{}-{id}", driver::now(), std::process::id());

        let status = StatusTracker::default();
        let driver = Driver::new(settings.max_failures, status.clone(), settings.redactor.clone());
        #[cfg(feature = "ui")]
        let ui = crate::observe::ui::Ui::start(settings.ui_port);
        #[cfg(feature = "ui")]
        driver.add_listener(Box::new(ui.history.clone()));
        if let Some(folder) = &settings.event_log_dir {
            driver.add_listener(Box::new(EventLog::create(folder, &application_id)?));
        }
        driver.announce(Event::ApplicationStart {
            id: application_id.clone(),
            name: conf.get("spark.app.name").unwrap_or("vonk").into(),
            user: var("SPARK_USER").or_else(|_| var("USER")).unwrap_or_else(|_| "unknown".into()),
            settings: conf.0.clone(),
        });

        let scratch = Scratch::under(settings.local_dir.clone());
        let check_interrupt =
            host.as_ref().map_or((|| Ok(())) as fn() -> _, |host| host.check_interrupt);
        let source_lines = SourceLines::new(host.as_ref().map(|host| host.source_line));
        let workers = host.map(|host| host.launcher);
        let backend =
            settings.deployment.start(workers, check_interrupt, scratch.clone(), driver.reporter());
        driver.connect(backend.inspect_err(|_| driver.stop())?);
        let sc = Self(Arc::new(Inner {
            id,
            process: std::process::id(),
            application_id,
            file_settings: Arc::new(Mutex::new(Arc::new(conf.clone()))),
            conf,
            settings,
            lineage: Mutex::default(),
            checkpoints: Mutex::default(),
            driver,
            scratch: Mutex::new(Some(scratch)),
            status,
            accumulators: shared_variables::Accumulators::default(),
            next_scope: AtomicU64::new(0),
            check_interrupt,
            source_lines,
            #[cfg(feature = "ui")]
            ui,
        }));
        sc.conf()
            .get("spark.checkpoint.dir")
            .map(|folder| sc.set_checkpoint_dir(folder))
            .transpose()?;
        Ok(sc)
    }

    /// The settings that it was made with.
    pub fn conf(&self) -> &Conf {
        &self.0.conf
    }

    /// The name of this run, which its event log has too.
    pub fn application_id(&self) -> &str {
        &self.0.application_id
    }

    /// How many partitions [`parallelize`](Self::parallelize) makes: `spark.default.parallelism`,
    /// or else the number of cores.
    pub fn default_parallelism(&self) -> usize {
        self.0.settings.default_parallelism.unwrap_or(self.0.settings.deployment.cores)
    }

    /// How jobs and stages are getting on.
    pub fn status_tracker(&self) -> &StatusTracker {
        &self.0.status
    }

    /// Fails running jobs, ends the executors, and frees memory and scratch files.
    pub fn stop(&self) {
        self.0.stop();
    }

    /// The private folder that goes when the context stops.
    pub(crate) fn scratch(&self) -> Result<Arc<Scratch>> {
        self.0.scratch.lock().clone().ok_or(Error::Stopped)
    }

    /// Has any secret in a setting that the context was not made with kept out of logs and pages.
    pub(crate) fn note_setting(&self, key: &str, value: &str) {
        self.0.driver.redactor.write().learn(key, value);
    }

    /// `text` without the secrets of the settings, and without what looks like one.
    pub(crate) fn redact(&self, text: &str) -> String {
        self.0.driver.redactor.read().text(text)
    }

    pub(crate) fn file_settings(&self) -> Arc<Conf> {
        self.0.file_settings.lock().clone()
    }

    /// Gives the settings for an input that is named now and listed later. As in Spark, they are
    /// those of that later time, but it keeps the keys and endpoints that it was named with.
    pub(crate) fn file_settings_from_now(&self) -> impl Fn() -> Conf + use<> {
        let named = self.file_settings();
        let latest = self.0.file_settings.clone();
        move || {
            named.overlaid(latest.lock().iter().filter(|(key, _)| !key.starts_with(S3_SETTINGS)))
        }
    }
}

fn refuse_inside_task() -> Result<()> {
    let message = "RDDs and contexts can only be used on the driver, not inside a task";
    PartitionContext::current().map_or(Ok(()), |_| Err(Error::invalid(message)))
}

impl Inner {
    /// A forked child has a copy of the context, but its executors and files are the parent's.
    fn is_forked(&self) -> bool {
        self.process != std::process::id()
    }

    fn stop(&self) {
        self.driver.stop();
        #[cfg(feature = "ui")]
        self.ui.stop();
        self.scratch.lock().take();
        scopes::forget(self.id);
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.0.is_forked() {
            std::mem::forget(self.0.clone());
        }
    }
}

impl Clone for Context {
    fn clone(&self) -> Self {
        crate::closure::report_context();
        Self(self.0.clone())
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Context").field(&self.0.application_id).finish()
    }
}
