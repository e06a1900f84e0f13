//! `vonk report` and `vonk history`.

use std::ffi::OsStr;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use vonk::embed::StoragePath;
use vonk::{BoxError, Conf};
use vonk_ui::{History, Server};

/// One in a bucket is read from a temporary copy.
fn read_log(log: &StoragePath) -> Result<History, BoxError> {
    if log.is_local() {
        return Ok(vonk_ui::read_log(log.path())?);
    }
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join(log.path().file_name().unwrap_or("log".as_ref()));
    log.copy_to(&copy)?;
    Ok(vonk_ui::read_log(&copy)?)
}

#[derive(Args)]
pub struct ReportOptions {
    /// A log, plain or zstd, or the folder of a rolling one; local or on s3://.
    log: PathBuf,
    /// By default that of the output's ending, or else text.
    #[arg(long)]
    format: Option<Format>,
    /// Writes a file, and not to standard output.
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
    Svg,
}

impl ReportOptions {
    pub fn run(self) -> Result<(), BoxError> {
        let report = read_log(&StoragePath::new(&self.log, &Conf::new())?)?.report();
        let of_ending =
            || Format::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok();
        let rendered = match self.format.or_else(of_ending) {
            None | Some(Format::Text) => report.to_string(),
            Some(Format::Json) => report.to_json(),
            Some(Format::Html) => report.to_html(),
            Some(Format::Svg) => report.to_svg(),
        };
        let Some(path) = &self.output else {
            // A reader such as `head` may have seen enough.
            let mut out = std::io::stdout();
            let written = out.write_all(rendered.as_bytes()).and_then(|()| out.flush());
            return written.or_else(|error| {
                if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error.into()) }
            });
        };
        if path
            .canonicalize()
            .is_ok_and(|path| self.log.canonicalize().is_ok_and(|log| path.starts_with(log)))
        {
            return Err("the output would overwrite the log".into());
        }
        Ok(std::fs::write(path, rendered)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?)
    }
}

#[derive(Args)]
pub struct HistoryOptions {
    /// The folder, as in spark.eventLog.dir.
    dir: PathBuf,
    /// If it is taken, the next free one is used.
    #[arg(long, default_value_t = 18080)]
    port: u16,
}

impl HistoryOptions {
    pub fn run(self) -> Result<(), BoxError> {
        let folder = StoragePath::new(&self.dir, &Conf::new())?;
        folder.names()?;
        let listed = folder.clone();
        // The names of logs hold the time at which they began.
        let newest_first = move || {
            let names = listed.names().unwrap_or_default().into_iter().rev();
            names.filter(|name| !name.as_encoded_bytes().starts_with(b".")).collect()
        };
        let read = move |name: &OsStr| read_log(&folder.join(name)).map_err(|e| e.to_string());
        let server = Server::history(newest_first, read, self.port);
        let server = server.map_err(|error| format!("cannot start the server: {error}"))?;
        println!("{}", server.url());
        loop {
            std::thread::park();
        }
    }
}
