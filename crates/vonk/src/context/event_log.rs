//! Writes events to a file in `spark.eventLog.dir`, from a thread of its own.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender};
use vonk_events::{Event, Listener, Millis, spark_log};

use crate::Result;
use crate::error::IoContext;

pub(super) struct EventLog {
    events: Option<Sender<(Millis, Event)>>,
    writer: Option<JoinHandle<()>>,
}

impl EventLog {
    /// As in Spark, the file's name ends in `.inprogress` until the application ends.
    pub fn create(folder: &Path, application_id: &str) -> Result<Self> {
        std::fs::create_dir_all(folder).doing("create spark.eventLog.dir", folder)?;
        let finished = folder.join(application_id);
        let path = finished.with_extension("inprogress");
        let file = File::create_new(&path).doing("create the event log", &path)?;

        let (sender, events) = crossbeam_channel::unbounded();
        let writer = std::thread::spawn(move || {
            if let Err(error) =
                write_all(file, &events).and_then(|()| std::fs::rename(&path, finished))
            {
                tracing::error!(?path, %error, "the event log is incomplete");
            }
        });
        Ok(Self { events: Some(sender), writer: Some(writer) })
    }
}

fn write_all(file: File, events: &Receiver<(Millis, Event)>) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    for (time, event) in events {
        spark_log::write_event(&mut file, time, &event)?;
        if events.is_empty() {
            file.flush()?;
        }
    }
    Ok(())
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
