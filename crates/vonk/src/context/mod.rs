//! The context: it owns the lineage, the scheduler and the executors.

mod backend;
mod checkpoints;
mod driver;
mod event_log;
mod jobs;
mod node_ref;
mod progress;
mod scopes;
mod settings;
mod shared;
mod source_lines;
mod status;
#[cfg(feature = "ui")]
mod ui;

use std::env::var;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use vonk_events::{CallSite, Event, Listener};

pub(crate) use checkpoints::Due;
pub(crate) use jobs::JobOptions;
pub(crate) use node_ref::NodeRef;
pub use scopes::{LocalProperties, ScopeGuard, ScopeOptions};
pub use shared::{Accumulate, Accumulator, Broadcast};
pub use status::{JobInfo, JobStatus, StageProgress, StatusTracker};

use self::checkpoints::Checkpoints;
use self::driver::Driver;
use self::settings::{Executors, Settings};
use crate::executor::Part;
use crate::executor::process::Launcher;
use crate::lineage::Lineage;
use crate::storage::Scratch;
use crate::store::S3_SETTINGS;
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
    file_settings: Arc<Mutex<Arc<Conf>>>,
    pub settings: Settings,
    pub lineage: Mutex<Lineage>,
    pub checkpoints: Mutex<Checkpoints>,
    pub driver: Arc<Driver>,
    /// Gone once the context has stopped.
    scratch: Mutex<Option<Arc<Scratch>>>,
    status: StatusTracker,
    accumulators: shared::Accumulators,
    next_scope: AtomicU64,
    check_interrupt: fn() -> Result<()>,
    source_lines: source_lines::SourceLines,
    #[cfg(feature = "ui")]
    ui: ui::Ui,
}

/// What another language brings when it embeds the engine.
pub struct Host {
    /// Starts a worker. Each has one core, whatever the master.
    pub launcher: Launcher,
    /// Called now and then while a job is awaited. An error cancels the job.
    pub check_interrupt: fn() -> Result<()>,
    /// The text of a line of the user's program.
    pub source_line: fn(&CallSite) -> Option<String>,
}

impl Host {
    fn interrupt_of(host: Option<&Self>) -> fn() -> Result<()> {
        host.map_or(|| Ok(()), |host| host.check_interrupt)
    }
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

    #[doc(hidden)]
    pub fn hosted(conf: Conf, host: Host) -> Result<Self> {
        Self::start(Settings::parse(&conf)?, conf, Some(host))
    }

    /// A context whose executors run nothing, for measuring the scheduler.
    #[doc(hidden)]
    pub fn simulated(conf: Conf, executors: usize) -> Result<Self> {
        let executors = Executors::Simulated(executors);
        Self::start(Settings { executors, ..Settings::parse(&conf)? }, conf, None)
    }

    fn start(mut settings: Settings, conf: Conf, host: Option<Host>) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        refuse_inside_task()?;
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let kind = if settings.is_cluster() { "ray" } else { "local" };
        let application_id = format!("{kind}-{}-{}-{id}", driver::now(), std::process::id());

        let status = StatusTracker::default();
        let driver = Driver::new(settings.max_failures, status.clone(), settings.redactor.clone());
        #[cfg(feature = "ui")]
        let ui = ui::Ui::start(&driver, settings.ui_port);
        if let Some(folder) = &settings.event_log_dir {
            driver.add_listener(Box::new(event_log::EventLog::create(folder, &application_id)?));
        }
        driver.announce(Event::ApplicationStart {
            id: application_id.clone(),
            name: conf.get("spark.app.name").unwrap_or("vonk").into(),
            user: var("SPARK_USER").or_else(|_| var("USER")).unwrap_or_else(|_| "unknown".into()),
            settings: conf.0.clone(),
        });

        let scratch = Scratch::under(settings.local_dir.clone());
        let check_interrupt = Host::interrupt_of(host.as_ref());
        let source_lines =
            source_lines::SourceLines::new(host.as_ref().map(|host| host.source_line));
        let backend = backend::start(&mut settings, host, scratch.clone(), driver.reporter());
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
            accumulators: shared::Accumulators::default(),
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
        self.0.settings.default_parallelism.unwrap_or(self.0.settings.cores)
    }

    /// Sends all later events to `listener`.
    #[doc(hidden)]
    pub fn add_listener(&self, listener: impl Listener + 'static) {
        self.0.driver.add_listener(Box::new(listener));
    }

    /// How jobs and stages are getting on.
    pub fn status_tracker(&self) -> &StatusTracker {
        &self.0.status
    }

    /// The bytes of memory that cached partitions and shuffle outputs hold. With executor
    /// processes the driver does not know.
    #[doc(hidden)]
    pub fn storage_memory_used(&self) -> Option<usize> {
        self.0.driver.backend().and_then(|backend| backend.memory_used())
    }

    /// Fails running jobs, ends the executors, and frees memory and scratch files.
    pub fn stop(&self) {
        self.0.stop();
    }

    /// The private folder that goes when the context stops.
    #[doc(hidden)]
    pub fn scratch(&self) -> Result<Arc<Scratch>> {
        self.0.scratch.lock().clone().ok_or(Error::Stopped)
    }

    /// Changes a `spark.hadoop` setting. Those for buckets hold for the files named from now on.
    #[doc(hidden)]
    pub fn set_file_setting(&self, key: &str, value: &str) {
        self.note_setting(key, value);
        Arc::make_mut(&mut self.0.file_settings.lock()).0.insert(key.into(), value.into());
    }

    /// Has any secret in a setting that the context was not made with kept out of logs and pages.
    #[doc(hidden)]
    pub fn note_setting(&self, key: &str, value: &str) {
        self.0.driver.redactor.write().learn(key, value);
    }

    /// `text` without the secrets of the settings, and without what looks like one.
    #[doc(hidden)]
    pub fn redact(&self, text: &str) -> String {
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
    Part::current().map_or(Ok(()), |_| Err(Error::invalid(message)))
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
