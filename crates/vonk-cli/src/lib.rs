//! The `vonk` command. It is a library so that the Python package can offer it too.

mod settings;
mod viewing;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Parser;
use vonk::BoxError;

use crate::settings::SubmitFlags;

/// Apache Spark's RDD engine in Rust, with no JVM.
#[derive(Parser)]
#[command(name = "vonk", bin_name = "vonk", version, args_override_self = true)]
enum Cli {
    /// Runs a PySpark script or a Rust executable.
    Submit {
        #[command(flatten)]
        settings: SubmitFlags,
        /// A .py file or an executable, and its arguments.
        #[arg(required = true, trailing_var_arg = true, value_names = ["PROGRAM", "ARG"])]
        command: Vec<OsString>,
    },
    /// Starts Python with `sc` and `spark` ready.
    Shell {
        #[command(flatten)]
        settings: SubmitFlags,
    },
    /// Shows where the time went, from an event log of vonk's or Spark's.
    Report(viewing::ReportOptions),
    /// Serves the event logs in a folder as web pages, on loopback.
    History(viewing::HistoryOptions),
}

/// Runs the command, and gives its exit status. A submitted program takes over the process, so
/// signals and the exit status are its own.
///
/// `python` is the interpreter that has the vonk package, if it is known.
pub fn run(arguments: impl IntoIterator<Item = OsString>, python: Option<PathBuf>) -> i32 {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => return usage.print().map_or(1, |()| usage.exit_code()),
    };
    start(cli, python).inspect_err(|error| eprintln!("vonk: {error}")).map_or(1, |()| 0)
}

fn start(cli: Cli, python: Option<PathBuf>) -> Result<(), BoxError> {
    let chosen = ["PYSPARK_DRIVER_PYTHON", "PYSPARK_PYTHON"].into_iter().find_map(std::env::var_os);
    let python = python.or(chosen.map(PathBuf::from)).unwrap_or("python3".into());
    let (settings, mut command) = match cli {
        Cli::Report(options) => return options.run(),
        Cli::History(options) => return options.run(),
        Cli::Shell { settings } => {
            let mut command = Command::new(&python);
            command.args(["-i", "-c", "from vonk._launch import shell; shell(globals())"]);
            (settings.resolve("vonk shell")?, command)
        }
        Cli::Submit { settings, command: words } => {
            let program = Path::new(&words[0]);
            if !program.is_file() {
                return Err(format!("there is no program {}", program.display()).into());
            }
            let name = program.file_name().unwrap_or_default().to_string_lossy();
            (settings.resolve(&name)?, command_for(program, &words[1..], &python)?)
        }
    };
    command.env(vonk::embed::OWN_PYTHON, &python);
    // As under spark-submit, strings hash in the driver as they do in workers.
    command.env("PYTHONHASHSEED", std::env::var_os("PYTHONHASHSEED").unwrap_or("0".into()));
    let error = command.env(vonk::embed::SUBMITTED, serde_json::to_string(&settings)?).exec();
    Err(format!("cannot run {}: {error}", command.get_program().display()).into())
}

fn command_for(program: &Path, arguments: &[OsString], python: &Path) -> Result<Command, BoxError> {
    let mut command;
    match program.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("jar") => {
            return Err("a jar needs the JVM; vonk runs .py files and Rust executables".into());
        }
        Some("py") => {
            command = Command::new(python);
            // The working folder leaves the path first, as `python script.py` would not have it.
            let start = "import sys; sys.path = [p for p in sys.path if p]; from vonk._launch import submit; submit()";
            command.args(["-c", start]).arg(program);
        }
        // A bare name means the file here, and not one on the PATH.
        _ => command = Command::new(Path::new(".").join(program)),
    }
    command.args(arguments);
    Ok(command)
}
