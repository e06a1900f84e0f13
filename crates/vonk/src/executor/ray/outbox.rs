//! The thread that writes to the bridge.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use crossbeam_channel::Receiver;
use vonk_events::ExecutorId;

use super::bridge::{self, ToBridge};
use crate::executor::process::wire::{self, Build, Setup};
use crate::executor::process::{Depot, Shipper, Turn, turns};
use crate::executor::{Order, Reporter};

pub(super) enum Outgoing {
    Greet(Setup),
    Order(ExecutorId, Order),
    Forget(ExecutorId),
    Share,
    Require(Vec<u8>),
    End,
}

pub(super) fn serve(
    socket: &UnixStream,
    outgoing: &Receiver<Outgoing>,
    build: Build,
    depot: &Arc<Depot>,
    report: &Reporter,
) -> io::Result<()> {
    let mut out = BufWriter::new(socket);
    let mut shippers = HashMap::<ExecutorId, Shipper<Vec<u8>>>::new();
    let pass_on = |out: &mut BufWriter<_>, executor, shipper: &mut Shipper<Vec<u8>>| {
        if depot.take_change() {
            bridge::send(out, &ToBridge::Share, &[])?;
        }
        match std::mem::take(&mut shipper.out) {
            bytes if bytes.is_empty() => Ok(()),
            bytes => bridge::send(out, &ToBridge::Send { executor }, &bytes),
        }
    };
    for turn in turns(outgoing) {
        match turn {
            Turn::Send(Outgoing::Greet(setup)) => {
                let shipper = Shipper::new(Vec::new(), depot.clone());
                let shipper = shippers.entry(setup.executor).or_insert(shipper);
                wire::send(&mut shipper.out, &build)?;
                wire::send(&mut shipper.out, &setup)?;
                pass_on(&mut out, setup.executor, shipper)?;
            }
            Turn::Send(Outgoing::Order(executor, order)) => {
                if let Some(shipper) = shippers.get_mut(&executor) {
                    shipper.ship(order, report)?;
                    pass_on(&mut out, executor, shipper)?;
                }
            }
            Turn::Send(Outgoing::Forget(executor)) => drop(shippers.remove(&executor)),
            Turn::Send(Outgoing::Share) => bridge::send(&mut out, &ToBridge::Share, &[])?,
            Turn::Send(Outgoing::Require(paths)) => {
                bridge::send(&mut out, &ToBridge::Require, &paths)?
            }
            Turn::Send(Outgoing::End) => break,
            Turn::ForgetDropped => {
                for (&executor, shipper) in &mut shippers {
                    shipper.forget_dropped()?;
                    pass_on(&mut out, executor, shipper)?;
                }
            }
            Turn::Flush => out.flush()?,
        }
    }
    Ok(())
}
