//! Writes events to a file in `spark.eventLog.dir`, from a thread of its own.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use vonk_events::{Event, Listener, Millis, spark_log};

use crate::Result;
use crate::error::IoContext;
use crate::io::{Object, Place};

/// An object cannot be appended to. It is replaced this often at most, and once the log has grown
/// by a tenth, so that all uploads together stay in proportion to it.
const UPLOAD_EVERY: Duration = Duration::from_secs(10);

pub(super) struct EventLog {
    events: Option<Sender<(Millis, Event)>>,
    writer: Option<JoinHandle<()>>,
}

/// Where the log is while the application runs, and where it goes at the end.
enum Names {
    Files(PathBuf, PathBuf),
    Objects(Object, Object),
}

impl EventLog {
    /// As in Spark, the file's name ends in `.inprogress` until the application ends.
    pub fn create(folder: &Place, application_id: &str) -> Result<Self> {
        let finished = folder.join(application_id);
        let running = folder.join(format!("{application_id}.inprogress"));
        let create = || match running.object().zip(finished.object()) {
            Some((running, finished)) => {
                let running = running?;
                running.write(io::empty())?;
                Ok((tempfile::tempfile()?, Names::Objects(running, finished?)))
            }
            None => {
                std::fs::create_dir_all(folder.path())?;
                let names = Names::Files(running.path().into(), finished.path().into());
                io::Result::Ok((File::create_new(running.path())?, names))
            }
        };
        let (file, names) = create().doing("create a log in spark.eventLog.dir", folder.path())?;

        let (sender, events) = crossbeam_channel::unbounded();
        let writer = std::thread::spawn(move || {
            if let Err(error) = write_all(&file, &names, &events) {
                eprintln!(
                    "vonk: the event log {} is incomplete: {error}",
                    running.path().display()
                );
            }
        });
        Ok(Self { events: Some(sender), writer: Some(writer) })
    }
}

fn write_all(mut file: &File, names: &Names, events: &Receiver<(Millis, Event)>) -> io::Result<()> {
    let (mut buffer, mut uploaded) = (BufWriter::new(file), (Instant::now(), 0));
    let mut writer = spark_log::Writer::default();
    let upload = |mut file: &File, object: &Object| {
        let written = file.rewind().and_then(|()| object.write(file));
        file.seek(io::SeekFrom::End(0)).and(written)
    };
    loop {
        match events.recv_timeout(UPLOAD_EVERY) {
            Ok((time, event)) => writer.write(&mut buffer, time, &event)?,
            Err(error) if error.is_disconnected() => break,
            Err(_) => {}
        }
        if events.is_empty() {
            buffer.flush()?;
            if let Names::Objects(running, _) = names
                && uploaded.0.elapsed() >= UPLOAD_EVERY
                && file.stream_position()? > uploaded.1 / 10 * 11 + 10
            {
                // If this one fails, a later one may not.
                let _ = upload(file, running);
                uploaded = (Instant::now(), file.stream_position()?);
            }
        }
    }
    buffer.flush()?;
    match names {
        Names::Files(running, finished) => std::fs::rename(running, finished),
        Names::Objects(running, finished) => upload(file, finished).and_then(|()| running.delete()),
    }
}

impl Listener for EventLog {
    fn on_event(&mut self, time: Millis, event: &Event) {
        if let Some(events) = &self.events {
            let _ = events.send((time, event.clone()));
        }
    }
}

impl Drop for EventLog {
    fn drop(&mut self) {
        self.events = None;
        self.writer.take().map(JoinHandle::join);
    }
}
