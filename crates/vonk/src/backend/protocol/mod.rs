//! What the driver and its executors say to each other, and how that is sent between processes.

mod messages;
mod ship;
pub(super) mod wire;

pub(crate) use messages::{ExecutorCommand, ExecutorReport};
pub(super) use ship::{SendStep, SharedValues, Shipper, send_steps};
pub use wire::Build;
