//! How a program starts copies of itself as executors.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use super::Image;
use crate::{Error, Result};

/// Set in a child, and cleared there at once so that its own children do not inherit it.
pub(super) const EXECUTOR_MARKER: &str = "VONK_EXECUTOR";

/// The arguments that lead this program back to the first call of [`init`], and to this thread's.
static FIRST_ENTRY: OnceLock<Vec<OsString>> = OnceLock::new();
thread_local! {
    static OWN_ENTRY: OnceCell<Vec<OsString>> = const { OnceCell::new() };
}

/// Lets this program serve as its own executor. Call it on the first line of `main`, or of a test
/// that uses `local-cluster`.
///
/// In the driver it returns at once. In an executor process it serves tasks and never returns.
pub fn init() {
    if std::env::var_os(EXECUTOR_MARKER).is_some() {
        super::serve(Image::of_this_program(), |_, task| task());
    }
    // The test harness runs each test on a thread that has the test's name.
    let thread = std::thread::current();
    let arguments = match thread.name() {
        None | Some("main") => Vec::new(),
        Some(test) => vec!["--exact", test, "--include-ignored", "--nocapture", "--quiet"],
    };
    let arguments: Vec<_> = arguments.into_iter().map(OsString::from).collect();
    FIRST_ENTRY.get_or_init(|| arguments.clone());
    OWN_ENTRY.with(|entry| drop(entry.set(arguments)));
}

/// The command that starts an executor process.
pub struct Launcher {
    /// The program to run.
    pub program: PathBuf,
    /// The program's arguments.
    pub arguments: Vec<OsString>,
    /// Variables to set, beyond those that the process inherits.
    pub environment: Vec<(OsString, OsString)>,
    /// The executable or library that vonk is linked into.
    pub image: Image,
}

impl Launcher {
    pub(crate) fn of_this_program() -> Result<Self> {
        let own = OWN_ENTRY.with(|entry| entry.get().cloned());
        let arguments = own.or_else(|| FIRST_ENTRY.get().cloned()).ok_or_else(|| {
            Error::invalid(
                "executor processes need `vonk::init();` on the first line of `main` (or of the \
                 test). Without it, each of them would run the whole program again",
            )
        })?;
        let image = Image::of_this_program()?;
        Ok(Self { program: image.path().into(), image, arguments, environment: Vec::new() })
    }

    /// What an executor's environment must have.
    pub(in crate::backend) fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        let own = self.environment.iter().map(|(key, value)| (&**key, &**value));
        own.chain([(EXECUTOR_MARKER.as_ref(), "1".as_ref())])
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).envs(self.variables());
        command
    }
}
