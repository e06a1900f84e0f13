//! Event logs on disk: one file, plain or zstd, or Spark's rolling folder.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use vonk_events::Listener;
use vonk_events::spark_log::Parser;

use crate::History;

/// The plan of a very large SQL query takes tens of megabytes.
const LONGEST_LINE: u64 = 256 << 20;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// Why a log could not be read.
#[derive(Debug)]
pub struct LogError(String);

impl std::fmt::Display for LogError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for LogError {}

/// Reads the log of vonk or of Spark at `path`. One that a crash cut short is read as far as it goes.
pub fn read_log(path: &Path) -> Result<History, LogError> {
    let failed = |path: &Path, error: io::Error| {
        LogError(format!("cannot read the event log {}: {error}", path.display()))
    };
    let mut history = History::default();
    let mut parser = Parser::default();
    for file in files_of(path).map_err(|error| failed(path, error))? {
        read_file(&file, &mut parser, &mut history).map_err(|error| failed(&file, error))?;
    }
    if history.application.is_none() && history.jobs.is_empty() {
        return Err(failed(path, io::Error::other("it has no application in it")));
    }
    Ok(history)
}

fn files_of(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut numbered = Vec::new();
    for entry in path.read_dir()? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let number = name
            .strip_prefix("events_")
            .and_then(|rest| rest.split('_').next()?.parse::<u64>().ok());
        numbered.extend(number.map(|number| (number, path.clone())));
    }
    if numbered.is_empty() {
        return Err(io::Error::other(
            "it is a folder, but no rolling log. Name a log in it, or use `vonk history`",
        ));
    }
    numbered.sort();
    Ok(numbered.into_iter().map(|(_, path)| path).collect())
}

fn read_file(path: &Path, parser: &mut Parser, history: &mut History) -> io::Result<()> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut source: Box<dyn BufRead> = match file.fill_buf()?.starts_with(&ZSTD_MAGIC) {
        true => Box::new(BufReader::with_capacity(1 << 16, zstd::Decoder::with_buffer(file)?)),
        false => Box::new(file),
    };
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        match source.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line) {
            Ok(0) => break,
            Ok(length) if length as u64 == LONGEST_LINE => {
                return Err(io::Error::other(format!("line {number} is longer than 256 MiB")));
            }
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            read => read?,
        };
        let text = str::from_utf8(&line).map(|text| text.trim_start_matches('\u{feff}').trim());
        match text
            .map_err(io::Error::other)
            .and_then(|text| if text.is_empty() { Ok(None) } else { Ok(parser.parse(text)?) })
        {
            Ok(event) => event.into_iter().for_each(|(time, event)| history.on_event(time, &event)),
            Err(_) if number > 1 && !line.ends_with(b"\n") => break,
            Err(_) if number == 1 && !line.starts_with(b"{") => {
                return Err(io::Error::other("it is not lines of JSON in UTF-8, plain or zstd"));
            }
            Err(error) => {
                return Err(io::Error::other(format!("line {number} is damaged ({error})")));
            }
        }
    }
    Ok(())
}
