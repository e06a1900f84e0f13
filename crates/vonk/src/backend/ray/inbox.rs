//! The thread that reads from the bridge.

use std::collections::HashMap;
use std::io::Read;

use bytes::BytesMut;
use crossbeam_channel::Sender;
use vonk_events::ExecutorId;

use super::bridge::{self, FromBridge};
use super::outbox::Outgoing;
use crate::backend::protocol::wire::{Build, ToDriver};
use crate::backend::{ExecutorReport, Reporter};
use crate::codec::frames;
use crate::task::KnownHashes;
use crate::{Error, Result, codec};

pub(super) struct Inbox {
    build: Build,
    outgoing: Sender<Outgoing>,
    answers: Sender<Result<usize>>,
    report: Reporter,
    executors: HashMap<ExecutorId, InboxState>,
    hashes: KnownHashes,
}

struct InboxState {
    /// The beginning of the executor's next message.
    unread: BytesMut,
    /// The executor's node and cores, until it has shown that it runs the driver's build.
    unproven: Option<(String, usize)>,
}

impl Inbox {
    pub fn new(
        build: Build,
        outgoing: Sender<Outgoing>,
        answers: Sender<Result<usize>>,
        report: Reporter,
    ) -> Self {
        Self {
            build,
            outgoing,
            answers,
            report,
            executors: HashMap::new(),
            hashes: KnownHashes::default(),
        }
    }

    /// Reads until the bridge hangs up, or until there is a problem that ends the application.
    pub fn serve(&mut self, mut bridge: impl Read) -> Option<Error> {
        loop {
            let (message, bytes) = bridge::receive(&mut bridge).ok()?;
            if let Err(problem) = self.handle(message, &bytes) {
                return Some(problem);
            }
        }
    }

    fn handle(&mut self, message: FromBridge, bytes: &[u8]) -> Result<()> {
        match message {
            FromBridge::Ready { cores } => drop(self.answers.send(Ok(cores))),
            FromBridge::Broken { problem } => return Err(Error::Executor(problem)),
            FromBridge::Required { problem } => {
                drop(
                    self.answers
                        .send(problem.map_or(Ok(0), |problem| Err(Error::Invalid(problem)))),
                );
            }
            FromBridge::Started { host, setup } => {
                let remote =
                    InboxState { unread: BytesMut::new(), unproven: Some((host, setup.cores)) };
                self.executors.insert(setup.executor, remote);
                let _ = self.outgoing.send(Outgoing::Greet(setup));
            }
            FromBridge::Received { executor } => return self.receive(executor, bytes),
            FromBridge::Lost { executor, reason } => {
                let _ = self.outgoing.send(Outgoing::Forget(executor));
                if self.executors.remove(&executor).is_some_and(|remote| remote.unproven.is_none())
                {
                    tracing::warn!(executor, reason, "an executor was lost");
                    (self.report)(ExecutorReport::Lost { executor, reason });
                }
            }
        }
        Ok(())
    }

    fn receive(&mut self, executor: ExecutorId, bytes: &[u8]) -> Result<()> {
        let Some(remote) = self.executors.get_mut(&executor) else { return Ok(()) };
        remote.unread.extend_from_slice(bytes);
        while let Some(frame) = frames::split_frame(&mut remote.unread) {
            (self.report)(match remote.unproven.take() {
                None => codec::from_bytes::<ToDriver>(frame)?.into_report(&self.hashes),
                Some((host, cores)) if codec::from_bytes(frame).ok() == Some(self.build) => {
                    ExecutorReport::Added { executor, host, cores }
                }
                Some((host, _)) => {
                    return Err(Error::Executor(format!(
                        "{host} runs another build than the driver"
                    )));
                }
            });
        }
        Ok(())
    }
}
