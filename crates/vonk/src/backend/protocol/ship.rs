//! Commands to bytes. Each executor is sent each handle's value once, and a large one goes through
//! the shared folder, so that it is encoded once and reaches each machine once.

use std::any::Any;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use parking_lot::Mutex;

use super::wire::{self, Contents, ShippedTask, ToExecutor};
use crate::Result;
use crate::backend::{ExecutorCommand, ExecutorReport, Reporter};
use crate::closure::{AnyHandle, HandleId, Packed};
use crate::codec::frames;
use crate::error::IoContext;
use crate::task::{TaskSpec, catch};

/// How often an executor is told which handles it can drop.
const FORGET_EVERY: Duration = Duration::from_millis(200);
const LARGE: usize = 256 << 10;

type Watch = Weak<dyn Any + Send + Sync>;

/// The large values that are in the shared folder, without their bytes.
pub(in crate::backend) struct SharedValues {
    folder: PathBuf,
    values: Mutex<HashMap<HandleId, (Watch, Packed)>>,
    has_changed: AtomicBool,
}

impl SharedValues {
    pub fn new(folder: PathBuf) -> Arc<Self> {
        Arc::new(Self { folder, values: Mutex::default(), has_changed: false.into() })
    }

    /// Whether a file has been added since this was last asked.
    pub fn take_change(&self) -> bool {
        self.has_changed.swap(false, Relaxed)
    }

    /// Packs a handle's value. The bytes are in the result, or in a file of the shared folder.
    fn pack(&self, handle: &AnyHandle) -> Result<(Packed, bool)> {
        let mut values = self.values.lock();
        if let Some((_, packed)) = values.get(&handle.id()) {
            return Ok((packed.clone(), true));
        }
        let mut packed = handle.pack()?;
        let is_large = packed.bytes.len() >= LARGE;
        if is_large {
            // The folder may be copied at any time, so the file appears whole.
            let path = wire::value_path(&self.folder, handle.id());
            let unfinished = path.with_extension("new");
            let written = std::fs::write(&unfinished, std::mem::take(&mut packed.bytes));
            let written = written.and_then(|()| std::fs::rename(&unfinished, &path));
            // On a full disk, what was written would leave no room for later jobs.
            written.inspect_err(|_| _ = std::fs::remove_file(unfinished)).doing("write", &path)?;
            values.insert(handle.id(), (handle.watch(), packed.clone()));
            self.has_changed.store(true, Relaxed);
        }
        Ok((packed, is_large))
    }

    fn forget_dropped(&self) {
        for (id, _) in self.values.lock().extract_if(|_, (value, _)| value.strong_count() == 0) {
            let _ = std::fs::remove_file(wire::value_path(&self.folder, id));
        }
    }
}

/// What a thread that writes to executors does next.
pub(in crate::backend) enum SendStep<T> {
    Send(T),
    ForgetDropped,
    /// Nothing else is waiting.
    Flush,
}

/// The steps that serve `queue`, until its senders have gone.
pub(in crate::backend) fn send_steps<T>(queue: &Receiver<T>) -> impl Iterator<Item = SendStep<T>> {
    let mut due = Instant::now() + FORGET_EVERY;
    let mut is_flushed = true;
    std::iter::from_fn(move || {
        is_flushed = !is_flushed && queue.is_empty();
        if is_flushed {
            return Some(SendStep::Flush);
        }
        match (Instant::now() < due).then(|| queue.recv_deadline(due)) {
            Some(Ok(next)) => Some(SendStep::Send(next)),
            Some(Err(RecvTimeoutError::Disconnected)) => None,
            Some(Err(RecvTimeoutError::Timeout)) | None => {
                due = Instant::now() + FORGET_EVERY;
                Some(SendStep::ForgetDropped)
            }
        }
    })
}

/// Writes the commands of one executor.
pub(in crate::backend) struct Shipper<W> {
    pub out: W,
    values: Arc<SharedValues>,
    sent: HashMap<HandleId, Watch>,
}

impl<W: Write> Shipper<W> {
    pub fn new(out: W, values: Arc<SharedValues>) -> Self {
        Self { out, values, sent: HashMap::new() }
    }

    /// A task that cannot be encoded is reported as refused.
    pub fn ship(&mut self, command: ExecutorCommand, report: &Reporter) -> io::Result<()> {
        let command = match command.into_task() {
            Ok(task) => match catch(|| self.define_all(&task)) {
                Ok(shipped) => ExecutorCommand::Launch(shipped),
                Err(cause) => {
                    report(ExecutorReport::TaskRefused(task.info.id, cause));
                    return Ok(());
                }
            },
            Err(other) => other,
        };
        frames::send(&mut self.out, &ToExecutor::ExecutorCommand(command))
    }

    fn define_all(&mut self, task: &TaskSpec) -> Result<ShippedTask> {
        // A slice is for one executor, however large it is.
        let slices =
            task.slices.iter().map(|(&place, slice)| Ok((place, self.define(slice, false)?)));
        Ok(ShippedTask {
            slices: slices.collect::<Result<_>>()?,
            info: task.info,
            pipeline: self.define(&task.pipeline.erase(), true)?,
            inputs: self.define(&task.inputs.0.erase(), true)?,
            properties: self.define(&task.properties.0.erase(), true)?,
        })
    }

    fn define(&mut self, handle: &AnyHandle, is_for_all: bool) -> Result<HandleId> {
        let id = handle.id();
        if !self.sent.contains_key(&id) {
            let (Packed { bytes, parts, code }, is_filed) =
                if is_for_all { self.values.pack(handle)? } else { (handle.pack()?, false) };
            let contents = if is_filed { Contents::Shared } else { Contents::Inline(bytes) };
            let parts = parts.iter().map(|part| self.define(part, is_for_all));
            let define =
                ToExecutor::Define { id, contents, parts: parts.collect::<Result<_>>()?, code };
            // If the executor is gone, its loss is reported, and its tasks with it.
            let _ = frames::send(&mut self.out, &define);
            self.sent.insert(id, handle.watch());
        }
        Ok(id)
    }

    pub fn forget_dropped(&mut self) -> io::Result<()> {
        self.values.forget_dropped();
        let dropped = self.sent.extract_if(|_, value| value.strong_count() == 0);
        let dropped: Vec<_> = dropped.map(|(id, _)| id).collect();
        if dropped.is_empty() {
            Ok(())
        } else {
            frames::send(&mut self.out, &ToExecutor::Forget(dropped))
        }
    }
}
