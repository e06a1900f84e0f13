//! The one error type.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use vonk_events::{RddId, Scope, TaskId};

/// What actions return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error that a user's closure may return.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why something could not be done.
#[derive(Clone, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)] // The variants' docs cover their fields.
pub enum Error {
    /// A setting is unknown, or its value makes no sense.
    #[error("setting {key}: {problem}")]
    Setting { key: String, problem: String },
    /// An argument makes no sense, or a call came at the wrong time.
    #[error("{0}")]
    Invalid(String),
    /// An input path names nothing.
    #[error("input path does not exist: {0}")]
    InputMissing(PathBuf),
    /// An input pattern matches nothing.
    #[error("input pattern matches no file: {0}")]
    NoMatch(String),
    /// The output folder is there already, and overwriting was not chosen.
    #[error(
        "output path already exists: {0}; remove it, or save with `overwrite=True` (in Rust, `Output::overwrite`)"
    )]
    OutputExists(PathBuf),
    /// The operating system refused, or a file is damaged.
    #[error("cannot {action} {path}: {problem}")]
    Io { action: String, path: PathBuf, problem: String },
    /// A text file is not in the encoding that it was read with.
    #[error(
        "{path} is not valid {encoding} at byte {offset}; give its `encoding` to the call or in \
         vonk.text.encoding, or set vonk.text.errors=replace"
    )]
    Encoding { path: PathBuf, offset: u64, encoding: String },
    /// A value could not be encoded or decoded.
    #[error("{0}")]
    Codec(String),
    /// The action has no answer for an RDD without rows.
    #[error("{0} needs at least one row, but the RDD is empty")]
    Empty(String),
    /// A closure holds something that a task cannot have.
    #[error("{operation} cannot run: {problem}")]
    NotShippable { operation: String, problem: String },
    /// An executor process could not start, or died.
    #[error("{0}")]
    Executor(String),
    /// Data that an earlier task stored is gone or damaged. The scheduler computes it again.
    #[error("stored partition {} of RDD {} was lost: {problem}", block.partition, block.rdd)]
    Lost { block: LostBlock, problem: String },
    /// Lost data came back different after results from it had been delivered.
    #[error(
        "lost data was computed again and came out different, after results from the old data had \
         been delivered. Make the functions before the shuffle deterministic, or checkpoint their RDD"
    )]
    Changed,
    /// A task failed as often as it may, and its job with it.
    #[error("{0}")]
    Task(Box<TaskFailure>),
    /// A user's closure returned an error.
    #[error("{0}")]
    User(UserError),
    /// A user's closure panicked.
    #[error("panicked: {0}")]
    Panic(String),
    /// The job was cancelled.
    #[error("the job was cancelled: {0}")]
    Cancelled(String),
    /// The context has been stopped.
    #[error("the context has been stopped")]
    Stopped,
}

impl Error {
    /// Wraps any error, for closures that return [`Result`]. One of vonk's own stays as it is.
    pub fn user(error: impl Into<BoxError>) -> Self {
        match error.into().downcast::<Self>() {
            Ok(own) => *own,
            Err(error) => {
                let causes = std::iter::successors(error.source(), |cause| cause.source());
                let causes: String = causes.map(|cause| format!(": {cause}")).collect();
                let message = format!("{error}{causes}");
                Self::User(UserError { message, encoded: Vec::new(), original: Some(error.into()) })
            }
        }
    }

    /// What went wrong, without the note of which task it happened in.
    pub fn cause(&self) -> &Self {
        match self {
            Self::Task(failure) => &failure.cause,
            other => other,
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    pub(crate) fn io(action: &str, path: &Path, problem: impl fmt::Display) -> Self {
        Self::Io { action: action.into(), path: shown(path), problem: problem.to_string() }
    }
}

/// A path for an error to carry. Serde refuses those that are not UTF-8.
pub(crate) fn shown(path: &Path) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}

// A `main` that returns an error prints it with `Debug`, and should show the message.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Adds the file and what was being done with it to an I/O error.
pub(crate) trait IoContext<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> IoContext<T> for Result<T, E> {
    fn doing(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::io(action, path, error.into()))
    }
}

/// Where and why a task failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskFailure {
    /// The operation that was running, with its line.
    pub operation: Arc<Scope>,
    /// The task's partition.
    pub partition: usize,
    /// How many attempts failed.
    pub attempts: u32,
    /// What went wrong in the last of them.
    pub cause: Error,
}

impl fmt::Display for TaskFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed in partition {}", self.operation, self.partition)?;
        if self.attempts > 1 {
            write!(f, " ({} attempts)", self.attempts)?;
        }
        write!(f, ": {}", self.cause)
    }
}

/// An error from a user's closure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserError {
    pub(crate) message: String,
    /// What a front in another language needs in order to raise it again.
    #[serde(with = "serde_bytes")]
    pub(crate) encoded: Vec<u8>,
    #[serde(skip)]
    pub(crate) original: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl UserError {
    /// The error as the closure returned it. Only its message leaves an executor process.
    pub fn original(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.original.as_deref()
    }
}

impl fmt::Display for UserError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Names stored data that could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostBlock {
    pub(crate) rdd: RddId,
    pub(crate) partition: usize,
    /// The map task that wrote it, or `None` for a cached partition.
    pub(crate) writer: Option<TaskId>,
}

impl LostBlock {
    /// Turns the error of a failed read into one that the scheduler can recover from.
    pub(crate) fn blame(self) -> impl Fn(Error) -> Error {
        move |problem| Error::Lost { block: self, problem: problem.to_string() }
    }
}
