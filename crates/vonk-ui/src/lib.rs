//! Shows where an application's time went.
//!
//! Events, live or from a log, go into a [`History`]. That gives a [`Report`], the one view model,
//! and each output is a rendering of that: text, JSON, SVG, or a page.
//!
//! This is a part of `vonk`. Only what that crate re-exports is stable.

mod history;
mod html;
mod log;
mod report;
mod server;
mod svg;
mod text;
mod units;

pub use history::{History, LiveHistory};
pub use log::{LogError, read_log};
pub use report::{Finding, Job, Line, Report, ScopeTotals, Stage, Status};
pub use server::Server;
