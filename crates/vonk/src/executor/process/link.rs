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

use super::wire::{self, Build, Setup, ToDriver};
use super::{Fleet, Image, Recipe, Shipper, Turn, turns};
use crate::error::IoContext;
use crate::executor::Order;
use crate::{Error, Result};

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
    image: Image,
}

impl Link {
    pub fn spawn(executor: ExecutorId, recipe: &Recipe) -> Result<(Self, Remote)> {
        let Recipe { launcher, cores, memory, scratch } = recipe;
        let root = scratch.path()?;
        let (socket, theirs) = UnixStream::pair().doing("connect to", &launcher.program)?;
        // In a group of its own, it does not get the terminal's Ctrl-C: the driver decides.
        let child = launcher.command().stdin(OwnedFd::from(theirs)).process_group(0).spawn();
        let child = child.doing("start the executor", &launcher.program)?;

        let (sender, orders) = crossbeam_channel::unbounded();
        let remote = Remote { orders: sender, group: Pid::from_child(&child) };
        let setup =
            Setup { executor, node: 0, cores: *cores, memory: *memory, root, lines: Vec::new() };
        Ok((Self { executor, child, socket, orders, setup, image: launcher.image.clone() }, remote))
    }

    /// Carries messages until the process ends, and says how it did. It is an error if it never
    /// got ready. `drop_remote` is called while the process's number cannot yet be reused.
    pub fn serve(
        mut self,
        fleet: &Fleet,
        on_ready: impl FnOnce() + Send,
        drop_remote: impl FnOnce(),
    ) -> Result<String> {
        let pid = Pid::from_child(&self.child);
        let was_ready = std::thread::scope(|threads| {
            let talk = threads.spawn(|| {
                let was_ready = self.shake_hands();
                if let Ok(true) = was_ready {
                    on_ready();
                    threads.spawn(|| self.send_orders(fleet));
                    self.receive_reports(fleet);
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
        let own = self.image.build()?;
        let mut socket = &self.socket;
        match wire::send(&mut socket, &own).and_then(|()| wire::receive::<Build>(&mut socket)) {
            Ok(theirs) if theirs == own => Ok(wire::send(&mut socket, &self.setup).is_ok()),
            Ok(_) => Err(Error::Executor(format!(
                "an executor runs another build than the driver. Has {} been replaced? Then start \
                 the program again",
                self.image.path().display()
            ))),
            Err(_) => Ok(false),
        }
    }

    fn receive_reports(&self, fleet: &Fleet) {
        let mut socket = BufReader::new(&self.socket);
        while let Ok(message) = wire::receive::<ToDriver>(&mut socket) {
            (fleet.report)(message.into_report(&fleet.hashes));
        }
    }

    fn send_orders(&self, fleet: &Fleet) -> io::Result<()> {
        let mut shipper = Shipper::new(BufWriter::new(&self.socket), fleet.depot.clone());
        turns(&self.orders).try_for_each(|turn| match turn {
            Turn::Send(order) => shipper.ship(order, &fleet.report),
            Turn::ForgetDropped => shipper.forget_dropped(),
            Turn::Flush => shipper.out.flush(),
        })
    }
}
