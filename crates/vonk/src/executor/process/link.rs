//! The driver's end of one executor process.

use std::any::Any;
use std::collections::HashMap;
use std::io::{self, BufReader, BufWriter, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Child;
use std::sync::Weak;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use vonk_events::ExecutorId;

use super::wire::{self, Build, Setup, ShippedTask, ToDriver, ToExecutor};
use super::{Recipe, executor_folder, launch};
use crate::closure::{AnyHandle, HandleId, Packed};
use crate::error::IoContext;
use crate::executor::{Order, Report, Reporter, TaskSpec, panics};
use crate::{Error, Result};

/// How often an executor is told which handles it can drop.
const FORGET_EVERY: Duration = Duration::from_millis(200);

/// What the fleet keeps of a live executor.
pub(super) struct Remote {
    orders: Sender<Order>,
    group: Pid,
}

impl Remote {
    pub fn send(&self, order: Order) {
        let _ = self.orders.send(order);
    }

    /// Ends the executor, and any process that its tasks have started.
    pub fn kill(&self) {
        let _ = kill_process_group(self.group, Signal::KILL);
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(super) struct Link {
    pub executor: ExecutorId,
    child: Child,
    socket: UnixStream,
    orders: Receiver<Order>,
    setup: Setup,
    image: PathBuf,
}

impl Link {
    pub fn spawn(executor: ExecutorId, recipe: &Recipe) -> Result<(Self, Remote)> {
        let Recipe { launcher, cores, memory, scratch } = recipe;
        let scratch_root = scratch.path()?;
        let folder = executor_folder(&scratch_root, executor);
        std::fs::create_dir(&folder).doing("create", &folder)?;

        let (socket, theirs) = UnixStream::pair().doing("connect to", &launcher.program)?;
        // In a group of its own, it does not get the terminal's Ctrl-C: the driver decides.
        let child = launcher.command().stdin(OwnedFd::from(theirs)).process_group(0).spawn();
        let child = child.doing("start the executor", &launcher.program)?;

        let (sender, orders) = crossbeam_channel::unbounded();
        let remote = Remote { orders: sender, group: Pid::from_child(&child) };
        let setup = Setup { executor, cores: *cores, memory: *memory, scratch_root };
        Ok((Self { executor, child, socket, orders, setup, image: launcher.image.clone() }, remote))
    }

    /// Carries messages until the process ends, and says how it did. It is an error if it never
    /// got ready. `drop_remote` is called while the process's number cannot yet be reused.
    pub fn serve(mut self, report: &Reporter, drop_remote: impl FnOnce()) -> Result<String> {
        let pid = Pid::from_child(&self.child);
        let was_ready = std::thread::scope(|threads| {
            let talk = threads.spawn(|| {
                let was_ready = self.shake_hands();
                if let Ok(true) = was_ready {
                    threads.spawn(|| self.send_orders(report));
                    self.receive_reports(report);
                }
                // It may have closed the socket without ending.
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
        let (own, mut socket) = (launch::own_build(&self.image)?, &self.socket);
        match wire::send(&mut socket, &own).and_then(|()| wire::receive::<Build>(&mut socket)) {
            Ok(theirs) if theirs == own => Ok(wire::send(&mut socket, &self.setup).is_ok()),
            Ok(_) => Err(Error::Executor(format!(
                "an executor runs another build than the driver. Has {} been replaced?",
                self.image.display()
            ))),
            Err(_) => Ok(false),
        }
    }

    fn receive_reports(&self, report: &Reporter) {
        let mut socket = BufReader::new(&self.socket);
        while let Ok(message) = wire::receive(&mut socket) {
            report(match message {
                ToDriver::Ended(ended) => Report::TaskEnded(*ended),
                ToDriver::Refused(task, cause) => Report::TaskRefused(task, cause),
            });
        }
    }

    fn send_orders(&self, report: &Reporter) -> io::Result<()> {
        let mut shipper = Shipper { socket: BufWriter::new(&self.socket), sent: HashMap::new() };
        let mut forgot = std::time::Instant::now();
        loop {
            match self.orders.recv_timeout(FORGET_EVERY).map(Order::into_task) {
                Ok(Ok(task)) => match panics::catch(|| shipper.define_all(&task)) {
                    Ok(shipped) => shipper.send(&ToExecutor::Order(Order::Launch(shipped)))?,
                    Err(cause) => report(Report::TaskRefused(task.info.id, cause)),
                },
                Ok(Err(other)) => shipper.send(&ToExecutor::Order(other))?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            if forgot.elapsed() >= FORGET_EVERY {
                shipper.forget_dropped()?;
                forgot = std::time::Instant::now();
            }
            if self.orders.is_empty() {
                shipper.socket.flush()?;
            }
        }
    }
}

/// Sends each handle's value once.
struct Shipper<'a> {
    socket: BufWriter<&'a UnixStream>,
    sent: HashMap<HandleId, Weak<dyn Any + Send + Sync>>,
}

impl Shipper<'_> {
    fn send(&mut self, message: &ToExecutor) -> io::Result<()> {
        wire::send(&mut self.socket, message)
    }

    fn define_all(&mut self, task: &TaskSpec) -> Result<ShippedTask> {
        let slices = task.slices.iter().map(|(&place, slice)| Ok((place, self.define(slice)?)));
        Ok(ShippedTask {
            slices: slices.collect::<Result<_>>()?,
            info: task.info,
            pipeline: self.define(&task.pipeline.erase())?,
            inputs: self.define(&task.inputs.0.erase())?,
            properties: self.define(&task.properties.0.erase())?,
        })
    }

    fn define(&mut self, handle: &AnyHandle) -> Result<HandleId> {
        let id = handle.id();
        if !self.sent.contains_key(&id) {
            let Packed { bytes, parts, code } = handle.pack()?;
            let parts = parts.iter().map(|part| self.define(part)).collect::<Result<_>>()?;
            // If the executor is gone, its loss is reported, and its tasks with it.
            let _ = self.send(&ToExecutor::Define { id, bytes, parts, code });
            self.sent.insert(id, handle.watch());
        }
        Ok(id)
    }

    fn forget_dropped(&mut self) -> io::Result<()> {
        let dropped = self.sent.extract_if(|_, value| value.strong_count() == 0);
        let dropped: Vec<_> = dropped.map(|(id, _)| id).collect();
        if dropped.is_empty() { Ok(()) } else { self.send(&ToExecutor::Forget(dropped)) }
    }
}
