//! Writes events to a file in `spark.eventLog.dir`, from a thread of its own.

use std::io::{self, BufWriter, Write};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use vonk_events::{Event, Listener, Millis, spark_log};

use crate::Result;
use crate::error::IoContext;
use crate::store::{LogFile, StoragePath};

/// A store may put a flush off, so an idle log is flushed again this often.
const FLUSH_EVERY: Duration = Duration::from_secs(10);

pub(crate) struct EventLog {
    events: Option<Sender<(Millis, Event)>>,
    writer: Option<JoinHandle<()>>,
}

impl EventLog {
    /// As in Spark, the file's name ends in `.inprogress` until the application ends.
    pub fn create(folder: &StoragePath, application_id: &str) -> Result<Self> {
        let finished = folder.path().join(application_id);
        let running = finished.with_added_extension("inprogress");
        let store = folder.file_system();
        let file =
            store.create_folder(folder.path()).and_then(|()| store.create_log(&running, &finished));
        let file = file.doing("create a log in spark.eventLog.dir", folder.path())?;

        let (sender, events) = crossbeam_channel::unbounded();
        let writer = std::thread::spawn(move || {
            if let Err(error) = write_all(file, &events) {
                eprintln!("vonk: the event log {} is incomplete: {error}", running.display());
            }
        });
        Ok(Self { events: Some(sender), writer: Some(writer) })
    }
}

fn write_all(file: Box<dyn LogFile>, events: &Receiver<(Millis, Event)>) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    let mut writer = spark_log::Writer::default();
    loop {
        match events.recv_timeout(FLUSH_EVERY) {
            Ok((time, event)) => writer.write(&mut file, time, &event)?,
            Err(error) if error.is_disconnected() => break,
            Err(_) => {}
        }
        if events.is_empty() {
            file.flush()?;
        }
    }
    file.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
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
