//! The driver's end of one executor process.

use std::io::{self, BufReader, BufWriter, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Child;

use crossbeam_channel::{Receiver, Sender};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use vonk_events::ExecutorId;

use super::{ExecutorPool, ExecutorSpec, Image};
use crate::backend::ExecutorCommand;
use crate::backend::protocol::wire::{Build, Setup, ToDriver};
use crate::backend::protocol::{SendStep, Shipper, send_steps};
use crate::codec::frames;
use crate::error::IoContext;
use crate::{Error, Result};

/// What the pool keeps of a live executor.
pub(super) struct ExecutorHandle {
    commands: Sender<ExecutorCommand>,
    group: Pid,
}

impl ExecutorHandle {
    pub fn send(&self, command: ExecutorCommand) {
        let _ = self.commands.send(command);
    }

    /// Ends the executor, and any process that its tasks have started.
    pub fn kill(&self) {
        let _ = kill_process_group(self.group, Signal::KILL);
    }
}

impl Drop for ExecutorHandle {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(super) struct Link {
    pub executor: ExecutorId,
    child: Child,
    socket: UnixStream,
    commands: Receiver<ExecutorCommand>,
    setup: Setup,
    image: Image,
}

impl Link {
    pub fn spawn(executor: ExecutorId, spec: &ExecutorSpec) -> Result<(Self, ExecutorHandle)> {
        let ExecutorSpec { launcher, cores, memory, scratch } = spec;
        let root = scratch.path()?;
        let (socket, theirs) = UnixStream::pair().doing("connect to", &launcher.program)?;
        // In a group of its own, the child does not get the terminal's Ctrl-C: the driver decides.
        let child = launcher.command().stdin(OwnedFd::from(theirs)).process_group(0).spawn();
        let child = child.doing("start the executor", &launcher.program)?;

        let (sender, commands) = crossbeam_channel::unbounded();
        let remote = ExecutorHandle { commands: sender, group: Pid::from_child(&child) };
        let setup =
            Setup { executor, node: 0, cores: *cores, memory: *memory, root, lines: Vec::new() };
        Ok((
            Self { executor, child, socket, commands, setup, image: launcher.image.clone() },
            remote,
        ))
    }

    /// Carries messages until the process ends, and says how it did. It is an error if it never
    /// got ready. `drop_remote` is called while the process's number cannot yet be reused.
    pub fn serve(
        mut self,
        pool: &ExecutorPool,
        on_ready: impl FnOnce() + Send,
        drop_remote: impl FnOnce(),
    ) -> Result<String> {
        let pid = Pid::from_child(&self.child);
        let was_ready = std::thread::scope(|threads| {
            let talk = threads.spawn(|| {
                let was_ready = self.shake_hands();
                if let Ok(true) = was_ready {
                    on_ready();
                    threads.spawn(|| self.send_commands(pool));
                    self.receive_reports(pool);
                }
                // The child may have closed the socket without ending.
                let _ = self.socket.shutdown(Shutdown::Both);
                was_ready
            });
            let ended = || waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            let _ = rustix::io::retry_on_intr(ended);
            drop_remote();
            talk.join().expect("the link does not panic")
        });
        let status =
            self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        match was_ready? {
            true => Ok(format!("executor {} died ({status})", self.executor)),
            false => {
                Err(Error::Executor(format!("an executor ended before it was ready ({status})")))
            }
        }
    }

    fn shake_hands(&self) -> Result<bool> {
        let own = self.image.build()?;
        let mut socket = &self.socket;
        match frames::send(&mut socket, &own).and_then(|()| frames::receive::<Build>(&mut socket)) {
            Ok(theirs) if theirs == own => Ok(frames::send(&mut socket, &self.setup).is_ok()),
            Ok(_) => Err(Error::Executor(format!(
                "an executor runs another build than the driver. Has {} been replaced? Then start \
                 the program again",
                self.image.path().display()
            ))),
            Err(_) => Ok(false),
        }
    }

    fn receive_reports(&self, pool: &ExecutorPool) {
        let mut socket = BufReader::new(&self.socket);
        while let Ok(message) = frames::receive::<ToDriver>(&mut socket) {
            (pool.report)(message.into_report(&pool.hashes));
        }
    }

    fn send_commands(&self, pool: &ExecutorPool) -> io::Result<()> {
        let mut shipper = Shipper::new(BufWriter::new(&self.socket), pool.values.clone());
        send_steps(&self.commands).try_for_each(|step| match step {
            SendStep::Send(command) => shipper.ship(command, &pool.report),
            SendStep::ForgetDropped => shipper.forget_dropped(),
            SendStep::Flush => shipper.out.flush(),
        })
    }
}
