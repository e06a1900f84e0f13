//! Connects the scheduler to the world.
//!
//! There is no scheduler thread. Whichever thread has news takes the lock, hands it in, and carries
//! out what comes back, so a worker that ends a task has its next one without waking anyone.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use crossbeam_channel::{Receiver, Sender};
use parking_lot::{Mutex, RwLock};
use vonk_events::{Event, JobId, Listener, Millis, Properties, Redactor};

use crate::backend::{Backend, Reporter};
use crate::observe::StatusTracker;
use crate::scheduler::{Job, Outcome, Scheduler, SchedulerAction, SchedulerEvent};
use crate::store::StoragePath;
use crate::task::Update;
use crate::{Captured, Error, Result};

pub(crate) fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as Millis
}

pub(crate) struct Driver {
    /// `None` once the back end has been stopped.
    state: Mutex<Option<DriverState>>,
    pub redactor: Arc<RwLock<Redactor>>,
    /// The accumulator updates of the jobs that have ended, in that order, until they are applied.
    pub updates: Arc<Mutex<VecDeque<(JobId, Vec<Update>)>>>,
}

struct DriverState {
    scheduler: Scheduler,
    backend: Option<Arc<dyn Backend>>,
    /// The status answers the program itself, so it gets events whole. Listeners get them redacted.
    status: StatusTracker,
    listeners: Vec<Box<dyn Listener>>,
    redactor: Arc<RwLock<Redactor>>,
    updates: Arc<Mutex<VecDeque<(JobId, Vec<Update>)>>>,
    waiting: BTreeMap<JobId, (Captured<Properties>, Sender<Outcome>)>,
    next_job: JobId,
}

impl Driver {
    pub fn new(max_failures: u32, status: StatusTracker, redactor: Redactor) -> Arc<Self> {
        let redactor = Arc::new(RwLock::new(redactor));
        let updates = Arc::default();
        let state = DriverState {
            scheduler: Scheduler::new(max_failures),
            backend: None,
            status,
            listeners: Vec::new(),
            redactor: redactor.clone(),
            updates: Arc::clone(&updates),
            waiting: BTreeMap::new(),
            next_job: 0,
        };
        Arc::new(Self { state: Mutex::new(Some(state)), redactor, updates })
    }

    fn with<R>(&self, work: impl FnOnce(&mut DriverState) -> R) -> Option<R> {
        self.state.lock().as_mut().map(work)
    }

    pub fn reporter(self: &Arc<Self>) -> Reporter {
        let driver = self.clone();
        Arc::new(move |report| driver.handle(SchedulerEvent::ExecutorReport(report)))
    }

    pub fn connect(&self, backend: Arc<dyn Backend>) {
        self.with(|state| state.backend = Some(backend));
    }

    pub fn backend(&self) -> Option<Arc<dyn Backend>> {
        self.with(|state| state.backend.clone()).flatten()
    }

    /// An error unless every executor sees the local ones among `paths` as the driver does.
    pub fn require_shared<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a StoragePath>,
    ) -> Result<()> {
        let local = paths.into_iter().filter(|path| path.is_local());
        let paths: Vec<_> = local.map(StoragePath::path).collect();
        let backend = self.backend().filter(|_| !paths.is_empty());
        backend.map_or(Ok(()), |backend| backend.require_shared(&paths))
    }

    pub fn add_listener(&self, listener: Box<dyn Listener>) {
        self.with(|state| state.listeners.push(listener));
    }

    pub fn announce(&self, event: Event) {
        self.with(|state| state.announce(now(), event));
    }

    pub fn handle(&self, input: SchedulerEvent) {
        self.with(|state| state.handle(input));
    }

    pub fn submit(&self, job: Job) -> Result<(JobId, Receiver<Outcome>)> {
        let (sender, outcome) = crossbeam_channel::bounded(1);
        let submitted = self.with(|state| {
            let id = state.next_job;
            state.next_job += 1;
            state.waiting.insert(id, (job.properties.clone(), sender));
            state.handle(SchedulerEvent::Submit(id, job));
            (id, outcome)
        });
        submitted.ok_or(Error::Stopped)
    }

    /// Cancels the running jobs whose properties are `chosen`.
    pub fn cancel(&self, chosen: impl Fn(&Properties) -> bool, reason: &Error) {
        self.with(|state| state.cancel(chosen, reason));
    }

    pub fn stop(&self) {
        let Some(mut state) = self.state.lock().take() else { return };
        state.cancel(|_| true, &Error::Stopped);
        state.announce(now(), Event::ApplicationEnd);
        state.backend.inspect(|backend| backend.stop());
    }
}

impl DriverState {
    fn handle(&mut self, input: SchedulerEvent) {
        let now = now();
        for action in self.scheduler.handle(input, now) {
            match action {
                SchedulerAction::Emit(event) => self.announce(now, event),
                SchedulerAction::Send(executor, command) => {
                    self.backend
                        .as_ref()
                        .expect("jobs come after the back end")
                        .send(executor, command);
                }
                SchedulerAction::Finish(job, mut outcome) => {
                    self.updates.lock().push_back((job, std::mem::take(&mut outcome.updates)));
                    self.waiting.remove(&job).map(|(_, waiter)| waiter.send(outcome));
                }
            }
        }
    }

    fn announce(&mut self, time: Millis, event: Event) {
        self.status.on_event(time, &event);
        let event = &self.redactor.write().event(event);
        tracing::trace!(?event);
        // A listener that panics is dropped, or it would leave jobs waiting for ever.
        self.listeners.retain_mut(|listener| {
            let listen = std::panic::AssertUnwindSafe(|| listener.on_event(time, event));
            std::panic::catch_unwind(listen).is_ok()
        });
    }

    fn cancel(&mut self, chosen: impl Fn(&Properties) -> bool, reason: &Error) {
        let jobs = self.waiting.iter().filter(|(_, (properties, _))| chosen(properties));
        // The newest job first, so that its cores do not go to another job that is about to end.
        for job in jobs.map(|(&job, _)| job).rev().collect::<Vec<_>>() {
            self.handle(SchedulerEvent::Cancel(job, reason.clone()));
        }
    }
}
