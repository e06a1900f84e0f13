//! The thread that writes to the bridge.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::Receiver;
use vonk_events::ExecutorId;

use super::bridge::{self, ToBridge};
use crate::executor::process::wire::{self, Build, Setup};
use crate::executor::process::{Depot, FORGET_EVERY, Shipper};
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
    let (mut out, mut forgot) = (BufWriter::new(socket), Instant::now());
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
    loop {
        match outgoing.recv_timeout(FORGET_EVERY) {
            Ok(Outgoing::Greet(setup)) => {
                let shipper = Shipper::new(Vec::new(), depot.clone());
                let shipper = shippers.entry(setup.executor).or_insert(shipper);
                wire::send(&mut shipper.out, &build)?;
                wire::send(&mut shipper.out, &setup)?;
                pass_on(&mut out, setup.executor, shipper)?;
            }
            Ok(Outgoing::Order(executor, order)) => {
                if let Some(shipper) = shippers.get_mut(&executor) {
                    shipper.ship(order, report)?;
                    pass_on(&mut out, executor, shipper)?;
                }
            }
            Ok(Outgoing::Forget(executor)) => drop(shippers.remove(&executor)),
            Ok(Outgoing::Share) => bridge::send(&mut out, &ToBridge::Share, &[])?,
            Ok(Outgoing::Require(paths)) => bridge::send(&mut out, &ToBridge::Require, &paths)?,
            Err(error) if error.is_timeout() => {}
            Ok(Outgoing::End) | Err(_) => return Ok(()),
        }
        if forgot.elapsed() >= FORGET_EVERY {
            for (&executor, shipper) in &mut shippers {
                shipper.forget_dropped()?;
                pass_on(&mut out, executor, shipper)?;
            }
            forgot = Instant::now();
        }
        if outgoing.is_empty() {
            out.flush()?;
        }
    }
}
