//! An executor: a queue of tasks, and what those have stored.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;
use vonk_events::TaskId;

use super::ExecutorCommand;
use crate::task::{self, ExecutorEnv, TaskReport, TaskSpec};
use crate::{Error, Result};

/// The stack of a thread that runs tasks. A deep pipeline gets more.
const TASK_STACK: usize = 16 << 20;

pub(super) struct Executor {
    pub env: Arc<ExecutorEnv>,
    /// Each task that is queued or running, with its flag for cancellation.
    tasks: Mutex<HashMap<TaskId, Arc<AtomicBool>>>,
    /// `None` in the queue tells one worker to end.
    queue: Sender<Option<TaskSpec>>,
    queued: Receiver<Option<TaskSpec>>,
}

impl Executor {
    pub fn new(env: ExecutorEnv) -> Arc<Self> {
        task::keep_task_panics_quiet();
        let (queue, queued) = crossbeam_channel::unbounded();
        Arc::new(Self { env: Arc::new(env), tasks: Mutex::default(), queue, queued })
    }

    pub fn handle(&self, command: ExecutorCommand) {
        let cache = &self.env.storage.cache;
        match command {
            ExecutorCommand::Launch(task) => {
                self.tasks.lock().insert(task.info.id, Arc::default());
                let _ = self.queue.send(Some(task));
            }
            ExecutorCommand::Kill(task) => {
                self.tasks.lock().get(&task).inspect(|flag| flag.store(true, Relaxed));
            }
            ExecutorCommand::Release(node) => {
                self.env.shuffles.release(node);
                cache.retain(|rdd| rdd != node);
            }
            ExecutorCommand::Uncache { rdd, partition } => cache.remove(rdd, partition),
            ExecutorCommand::Discard { shuffle, task } => self.env.shuffles.discard(shuffle, task),
        }
    }

    /// Blocks until there is a task, or the worker is to end.
    pub fn next_task(&self) -> Option<TaskSpec> {
        self.queued.recv().ok().flatten()
    }

    pub fn run(&self, spec: TaskSpec) -> TaskReport {
        let id = spec.info.id;
        let cancelled = self.tasks.lock()[&id].clone();
        let report = task::run(spec, self.env.clone(), cancelled);
        self.tasks.lock().remove(&id);
        report
    }

    /// Whether `task` is queued or running.
    pub fn has(&self, task: TaskId) -> bool {
        self.tasks.lock().contains_key(&task)
    }

    /// Has one worker end, once the tasks before have been taken.
    pub fn dismiss_worker(&self) {
        let _ = self.queue.send(None);
    }

    /// Frees all map outputs and cached partitions.
    pub fn clear(&self) {
        self.env.shuffles.clear();
        self.env.storage.cache.retain(|_| false);
    }
}

pub(super) fn spawn_worker(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let builder = std::thread::Builder::new().name("vonk-task".into()).stack_size(TASK_STACK);
    let started = builder.spawn(work).map(drop);
    started.map_err(|error| Error::Executor(format!("cannot start a thread: {error}")))
}
