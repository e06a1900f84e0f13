//! The back end of `ray`: the ordinary executor processes, each hosted by a Ray actor.
//!
//! A child process, the bridge, is Ray's driver. It places actors, watches them, and carries the
//! bytes of the executor protocol both ways. One thread here writes to it, and one reads.

mod bridge;
mod inbox;
mod outbox;

use std::io::BufReader;
use std::net::Shutdown;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use vonk_events::ExecutorId;

pub(crate) use bridge::RaySettings;

use self::bridge::ToBridge;
use self::inbox::Inbox;
use self::outbox::Outgoing;
use super::protocol::SharedValues;
use super::{Backend, ExecutorCommand, ExecutorReport, Launcher, Reporter};
use crate::closure::Destination;
use crate::error::IoContext;
use crate::{Error, Result};

const TICK: Duration = Duration::from_millis(100);
/// How long the bridge gets to leave the cluster in good order.
const FAREWELL: Duration = Duration::from_secs(5);

pub(crate) struct Ray {
    outgoing: Sender<Outgoing>,
    /// The bridge's answers. Whoever asks holds the lock until it has its own.
    answers: Mutex<Receiver<Result<usize>>>,
    hang_up: Box<dyn Fn() + Send + Sync>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    bridge: rustix::process::Pid,
}

impl Ray {
    /// Connects. An executable goes to the nodes in the `shared` folder; Python's workers do not.
    pub fn start(
        settings: &RaySettings,
        launcher: &Launcher,
        is_executable: bool,
        shared: &Path,
        report: Reporter,
    ) -> Result<Self> {
        let build = launcher.image.build()?;
        let text = |word: &std::ffi::OsStr| word.to_string_lossy().into_owned();
        let mut command = Vec::new();
        if is_executable {
            std::fs::copy(launcher.image.path(), shared.join("program"))
                .doing("copy", launcher.image.path())?;
            command.push("program".into());
            command.extend(launcher.arguments.iter().map(|argument| text(argument)));
        }
        let environment =
            launcher.variables().map(|(key, value)| (text(key), text(value))).collect();
        let version = env!("CARGO_PKG_VERSION");
        let plan =
            ToBridge::Plan { version, settings, shared: shared.into(), command, environment };

        let (child, socket) = bridge::spawn(settings)?;
        let pid = rustix::process::Pid::from_child(&child);
        // If the bridge has ended already, the reader finds out why.
        let _ = bridge::send(&mut &socket, &plan, &[]);
        let socket = std::sync::Arc::new(socket);
        let values = SharedValues::new(shared.into());
        let ((outgoing, queue), (answer, answers)) =
            (crossbeam_channel::unbounded(), crossbeam_channel::unbounded());

        let out = socket.clone();
        let refuse = report.clone();
        let writer =
            std::thread::spawn(move || _ = outbox::serve(&out, &queue, build, &values, &refuse));
        let from = socket.clone();
        let settings = settings.clone();
        let mut inbox = Inbox::new(build, outgoing.clone(), answer.clone(), report.clone());
        let reader = std::thread::spawn(move || {
            let problem = inbox.serve(BufReader::new(&*from));
            let _ = from.shutdown(Shutdown::Both);
            let problem = problem.unwrap_or(bridge::why_gone(child, &settings));
            let _ = answer.send(Err(problem.clone()));
            report(ExecutorReport::Broken(problem));
        });
        Ok(Self {
            outgoing,
            answers: Mutex::new(answers),
            hang_up: Box::new(move || _ = socket.shutdown(Shutdown::Write)),
            threads: Mutex::new(vec![writer, reader]),
            bridge: pid,
        })
    }

    /// Waits for the first executors, and gives the number of cores to plan for.
    pub fn wait_until_ready(&self, check_interrupt: fn() -> Result<()>) -> Result<usize> {
        loop {
            match self.answers.lock().recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => check_interrupt()?,
                answer => return answer.unwrap_or(Err(Error::Stopped)),
            }
        }
    }
}

impl Backend for Ray {
    fn send(&self, executor: ExecutorId, command: ExecutorCommand) {
        let _ = self.outgoing.send(Outgoing::ExecutorCommand(executor, command));
    }

    fn destination(&self) -> Destination {
        Destination::Process
    }

    fn share_files(&self) {
        let _ = self.outgoing.send(Outgoing::Share);
    }

    fn require_shared(&self, paths: &[&Path]) -> Result<()> {
        let paths: Vec<_> = paths.iter().map(|path| path.as_os_str().as_bytes()).collect();
        let answers = self.answers.lock();
        let _ = self.outgoing.send(Outgoing::Require(paths.join(&0)));
        let gone = || Err(Error::Executor("the connection to Ray was lost".into()));
        answers.recv().unwrap_or_else(|_| gone()).map(drop)
    }

    fn stop(&self) {
        let _ = self.outgoing.send(Outgoing::End);
        (self.hang_up)();
        let threads = std::mem::take(&mut *self.threads.lock());
        // The answers end when the reader does, which is once the bridge has.
        let deadline = std::time::Instant::now() + FAREWELL;
        let has_ended = self.answers.try_lock_until(deadline).is_some_and(|answers| {
            let mut waits = std::iter::repeat_with(|| answers.recv_deadline(deadline).err());
            waits.find_map(|end| end) == Some(RecvTimeoutError::Disconnected)
        });
        if !has_ended {
            let _ = rustix::process::kill_process(self.bridge, rustix::process::Signal::KILL);
        }
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}
