//! The life of an executor process.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::os::fd::{AsFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::process::{Signal, kill_current_process_group};
use vonk_events::TaskId;

use super::{Image, launch};
use crate::backend::protocol::wire::{
    self, Build, Contents, Setup, ShippedTask, ToDriver, ToExecutor,
};
use crate::backend::{Executor, ExecutorCommand, spawn_worker};
use crate::closure::{AnyHandle, Handle, HandleId, Packed, Shippable};
use crate::codec::frames;
use crate::error::IoContext;
use crate::memory::Budget;
use crate::shuffle::{FetchSockets, MapOutputFiles, ShufflePeers};
use crate::storage::{OwnedDir, Scratch, Storage};
use crate::task::{ExecutorEnv, HashProbe, TaskSpec, catch};
use crate::{Captured, Result};

/// How long a cancelled task may keep an executor's only core before the process gives up.
const GRACE: Duration = Duration::from_secs(1);

/// A function that runs the task it is given. It gets the shared folder too.
type AroundTask = fn(&Path, &mut dyn FnMut());

/// Serves the driver on standard input until it goes away. Each task runs inside `around_task`.
///
/// `image` is the executable or library that vonk is linked into. The process must have no other
/// thread that reads the environment.
pub fn serve(image: Result<Image>, around_task: AroundTask) -> ! {
    #[allow(unsafe_code)]
    // SAFETY: this is the first thing that an executor does. The only other thread there can be is
    // the test harness's, which is waiting for this one.
    unsafe {
        std::env::remove_var(launch::EXECUTOR_MARKER);
    }
    if let Err(error) = try_serve(image, around_task) {
        eprintln!("vonk executor: {error}");
    }
    std::process::exit(1)
}

fn try_serve(image: Result<Image>, around_task: AroundTask) -> io::Result<()> {
    crate::store::note_executor_start();
    // Tasks and their children get an empty standard input in place of the socket.
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let mut from_driver = BufReader::new(socket.try_clone()?);

    let own = image.and_then(|image| image.build()).map_err(io::Error::other)?;
    frames::send(&mut &socket, &own)?;
    if frames::receive::<Build>(&mut from_driver)? != own {
        return Ok(());
    }
    let Setup { executor, node, cores, memory, root, lines } = frames::receive(&mut from_driver)?;
    let sockets =
        FetchSockets(Mutex::new(lines.into_iter().map(adopt).collect::<io::Result<_>>()?));
    let published = MapOutputFiles::new(root.clone());
    let shared = Scratch::shared_in(&root);
    let folder = published.folder(executor);
    std::fs::create_dir_all(&folder)?;
    let store = Storage::new(Budget::new(memory, cores), Scratch::at(folder.clone()));
    let executor = Executor::new(ExecutorEnv::new(
        store,
        Some(ShufflePeers { node, files: published, sockets }),
    ));
    let to_driver = Mutex::new(BufWriter::new(socket));
    let child = Arc::new(Child { executor, cores, folder, shared, to_driver });

    let listener = child.clone();
    spawn_worker(move || {
        listener.obey_until_hangup(from_driver);
        // The driver or the actor was killed, and cannot tidy up.
        let _ = std::fs::remove_dir_all(&listener.folder);
        if !OwnedDir::remove_if_orphaned(&root) {
            // A dying process closes its socket and its lock in any order.
            std::thread::sleep(Duration::from_millis(100));
            OwnedDir::remove_if_orphaned(&root);
        }
        die();
    })
    .map_err(io::Error::other)?;
    for _ in 1..cores {
        let child = child.clone();
        spawn_worker(move || child.work(around_task)).map_err(io::Error::other)?;
    }
    // Python handles signals on the main thread only, so that runs tasks too.
    child.work(around_task);
    Ok(())
}

/// Takes over an inherited socket, which the children of tasks are not to inherit in turn.
fn adopt(descriptor: RawFd) -> io::Result<UnixStream> {
    #[allow(unsafe_code)]
    // SAFETY: the parent has left it open for this purpose alone, and names it once.
    let socket = unsafe { UnixStream::from_raw_fd(descriptor) };
    socket.try_clone()
}

/// Ends this process, and any that its tasks have started.
fn die() -> ! {
    let _ = kill_current_process_group(Signal::KILL);
    std::process::exit(1)
}

struct Child {
    executor: Arc<Executor>,
    cores: usize,
    folder: PathBuf,
    shared: PathBuf,
    to_driver: Mutex<BufWriter<UnixStream>>,
}

impl Child {
    fn work(&self, around_task: AroundTask) {
        while let Some(task) = self.executor.next_task() {
            let mut task = Some(task);
            let mut report = None;
            around_task(&self.shared, &mut || {
                report = task.take().map(|task| self.executor.run(task))
            });
            let _ = io::stdout().flush();
            let report = Box::new(report.expect("the task has been run"));
            // Without its folder, the executor would fail every attempt that it is given.
            if report.outcome.is_err() && !self.folder.exists() {
                die();
            }
            self.tell(&ToDriver::Ended(report, HashProbe::take_all()));
        }
    }

    /// If the driver is gone, the listening thread finds out too.
    fn tell(&self, message: &ToDriver) {
        let mut socket = self.to_driver.lock();
        let _ = frames::send(&mut *socket, message).and_then(|()| socket.flush());
    }

    fn obey_until_hangup(&self, mut from_driver: BufReader<UnixStream>) {
        let mut handles = Handles::default();
        while let Ok(message) = frames::receive(&mut from_driver) {
            match message {
                ToExecutor::Define { id, contents, parts, code } => {
                    let parts: Result<_> = parts.iter().map(|&part| handles.get(part)).collect();
                    let bytes = self.bytes_of(id, contents);
                    let unpack =
                        || AnyHandle::unpack(id, Packed { bytes: bytes?, parts: parts?, code });
                    handles.0.insert(id, catch(unpack));
                }
                ToExecutor::Forget(ids) => ids.iter().for_each(|id| drop(handles.0.remove(id))),
                ToExecutor::ExecutorCommand(command) => match command.into_task() {
                    Ok(task) => match handles.task(&task) {
                        Ok(task) => self.executor.handle(ExecutorCommand::Launch(task)),
                        Err(cause) => self.tell(&ToDriver::Refused(task.info.id, cause)),
                    },
                    Err(command) => {
                        if let ExecutorCommand::Kill(task) = command {
                            self.die_if_stuck_on(task);
                        }
                        self.executor.handle(command);
                    }
                },
            }
        }
    }

    fn bytes_of(&self, id: HandleId, contents: Contents) -> Result<Bytes> {
        match contents {
            Contents::Inline(bytes) => Ok(bytes),
            Contents::Shared => {
                let path = wire::value_path(&self.shared, id);
                Ok(std::fs::read(&path).doing("read", &path)?.into())
            }
        }
    }

    /// With more cores, dying would fail the tasks of other jobs.
    fn die_if_stuck_on(&self, task: TaskId) {
        let executor = self.executor.clone();
        if self.cores == 1 {
            std::thread::spawn(move || {
                std::thread::sleep(GRACE);
                if executor.has(task) {
                    die();
                }
            });
        }
    }
}

/// The values that the driver has defined, or why each could not be decoded.
#[derive(Default)]
struct Handles(HashMap<HandleId, Result<AnyHandle>>);

impl Handles {
    fn get(&self, id: HandleId) -> Result<AnyHandle> {
        self.0[&id].clone()
    }

    fn typed<T: Shippable>(&self, id: HandleId) -> Result<Handle<T>> {
        Ok(self.get(id)?.downcast().expect("a value unpacks to its own type"))
    }

    fn task(&self, task: &ShippedTask) -> Result<TaskSpec> {
        let slices = task.slices.iter().map(|&(place, id)| Ok((place, self.get(id)?)));
        Ok(TaskSpec {
            info: task.info,
            pipeline: self.typed(task.pipeline)?,
            inputs: Captured(self.typed(task.inputs)?),
            properties: Captured(self.typed(task.properties)?),
            slices: slices.collect::<Result<_>>()?,
        })
    }
}
