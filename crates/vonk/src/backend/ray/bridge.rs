//! The process that is Ray's driver, and what is said to it. Its side is `vonk/_ray/bridge.py`.
//!
//! A message is two frames: JSON, and then bytes that the bridge does not look into.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use serde::{Deserialize, Serialize};
use vonk_events::ExecutorId;

use crate::backend::protocol::wire::Setup;
use crate::codec::frames;
use crate::{Error, Result};

/// The working folder leaves the path, so that no file of the user's can stand in for a module.
const START: &str = "import importlib.util, sys
sys.path = [path for path in sys.path if path]
if not all(map(importlib.util.find_spec, ['vonk', 'ray'])): sys.exit(3)
from vonk._ray.bridge import main
main()";
const NOT_INSTALLED: i32 = 3;

/// What the settings ask of the cluster.
#[derive(Clone, Serialize)]
pub(crate) struct RaySettings {
    /// The interpreter of the bridge.
    #[serde(skip)]
    pub python: PathBuf,
    pub instances: Option<usize>,
    pub cores: Option<usize>,
    /// The budget of each node.
    pub memory: Option<u64>,
    pub local_dir: Option<PathBuf>,
    /// For how many seconds an actor may be silent.
    pub patience: usize,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum ToBridge<'a> {
    /// The first message.
    Plan {
        version: &'a str,
        settings: &'a RaySettings,
        /// The folder that each node is to have a copy of.
        shared: PathBuf,
        /// An executable in that folder and its arguments, or nothing for Python's workers.
        command: Vec<String>,
        environment: Vec<(String, String)>,
    },
    /// The shared folder may have changed.
    Share,
    /// Asks whether every node sees these paths, which have NULs between them, as the driver does.
    Require,
    Send {
        executor: ExecutorId,
    },
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum FromBridge {
    Ready {
        cores: usize,
    },
    Broken {
        problem: String,
    },
    /// The answer to [`ToBridge::Require`].
    Required {
        problem: Option<String>,
    },
    Started {
        host: String,
        #[serde(flatten)]
        setup: Setup,
    },
    /// Any stretch of what an executor has written.
    Received {
        executor: ExecutorId,
    },
    Lost {
        executor: ExecutorId,
        reason: String,
    },
}

pub(super) fn spawn(settings: &RaySettings) -> Result<(Child, UnixStream)> {
    let start = || {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = Command::new(&settings.python);
        command.args(["-c", START]).stdin(OwnedFd::from(theirs)).process_group(0);
        io::Result::Ok((command.spawn()?, socket))
    };
    start().map_err(|error| not_installed(settings, &format!("cannot be run ({error})")))
}

/// Waits for a bridge that has hung up, and says why it did.
pub(super) fn why_gone(mut child: Child, settings: &RaySettings) -> Error {
    match child.wait() {
        Ok(status) if status.code() == Some(NOT_INSTALLED) => not_installed(settings, "lacks it"),
        Ok(status) => Error::Executor(format!("the connection to Ray was lost ({status})")),
        Err(error) => Error::Executor(format!("the connection to Ray was lost ({error})")),
    }
}

fn not_installed(settings: &RaySettings, problem: &str) -> Error {
    Error::Executor(format!(
        "master ray needs a Python with Ray and vonk, but {} {problem}. Run `pip install \
         'vonk[ray]'`, or name another Python in vonk.ray.python",
        settings.python.display()
    ))
}

pub(super) fn send(out: &mut impl Write, message: &ToBridge<'_>, bytes: &[u8]) -> io::Result<()> {
    frames::send_frame(out, &serde_json::to_vec(message)?)?;
    frames::send_frame(out, bytes)
}

pub(super) fn receive(mut from: impl Read) -> io::Result<(FromBridge, Vec<u8>)> {
    Ok((serde_json::from_slice(&frames::receive_frame(&mut from)?)?, frames::receive_frame(from)?))
}
