//! The thread that writes to the bridge.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use crossbeam_channel::Receiver;
use vonk_events::ExecutorId;

use super::bridge::{self, ToBridge};
use crate::backend::protocol::wire::{Build, Setup};
use crate::backend::protocol::{SendStep, SharedValues, Shipper, send_steps};
use crate::backend::{ExecutorCommand, Reporter};
use crate::codec::frames;

pub(super) enum Outgoing {
    Greet(Setup),
    ExecutorCommand(ExecutorId, ExecutorCommand),
    Forget(ExecutorId),
    Share,
    Require(Vec<u8>),
    End,
}

pub(super) fn serve(
    socket: &UnixStream,
    outgoing: &Receiver<Outgoing>,
    build: Build,
    values: &Arc<SharedValues>,
    report: &Reporter,
) -> io::Result<()> {
    let mut out = BufWriter::new(socket);
    let mut shippers = HashMap::<ExecutorId, Shipper<Vec<u8>>>::new();
    let pass_on = |out: &mut BufWriter<_>, executor, shipper: &mut Shipper<Vec<u8>>| {
        if values.take_change() {
            bridge::send(out, &ToBridge::Share, &[])?;
        }
        match std::mem::take(&mut shipper.out) {
            bytes if bytes.is_empty() => Ok(()),
            bytes => bridge::send(out, &ToBridge::Send { executor }, &bytes),
        }
    };
    for step in send_steps(outgoing) {
        match step {
            SendStep::Send(Outgoing::Greet(setup)) => {
                let shipper = Shipper::new(Vec::new(), values.clone());
                let shipper = shippers.entry(setup.executor).or_insert(shipper);
                frames::send(&mut shipper.out, &build)?;
                frames::send(&mut shipper.out, &setup)?;
                pass_on(&mut out, setup.executor, shipper)?;
            }
            SendStep::Send(Outgoing::ExecutorCommand(executor, command)) => {
                if let Some(shipper) = shippers.get_mut(&executor) {
                    shipper.ship(command, report)?;
                    pass_on(&mut out, executor, shipper)?;
                }
            }
            SendStep::Send(Outgoing::Forget(executor)) => drop(shippers.remove(&executor)),
            SendStep::Send(Outgoing::Share) => bridge::send(&mut out, &ToBridge::Share, &[])?,
            SendStep::Send(Outgoing::Require(paths)) => {
                bridge::send(&mut out, &ToBridge::Require, &paths)?
            }
            SendStep::Send(Outgoing::End) => break,
            SendStep::ForgetDropped => {
                for (&executor, shipper) in &mut shippers {
                    shipper.forget_dropped()?;
                    pass_on(&mut out, executor, shipper)?;
                }
            }
            SendStep::Flush => out.flush()?,
        }
    }
    Ok(())
}
