//! The progress bar, which the thread that waits for a job draws on standard error.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use vonk_events::JobId;

use super::{StageProgress, StatusTracker};

/// A job that ends sooner shows nothing.
const INSTANT: Duration = Duration::from_millis(500);
const WIDTH: usize = 20;

pub(crate) struct ProgressBar {
    is_enabled: bool,
    started: Instant,
    is_drawn: bool,
}

impl ProgressBar {
    pub fn new(is_enabled: bool) -> Self {
        Self { is_enabled, started: Instant::now(), is_drawn: false }
    }

    pub fn draw(&mut self, status: &StatusTracker, job: JobId) {
        if !self.is_enabled || self.started.elapsed() < INSTANT || !std::io::stderr().is_terminal()
        {
            return;
        }
        let stages = status.job_info(job).into_iter().flat_map(|job| job.stage_ids);
        let mut stages = stages.filter_map(|id| Some((id, status.stage_info(id)?)));
        if let Some((id, stage)) = stages.find(|(_, stage)| stage.is_active) {
            let StageProgress { name, tasks, completed_tasks: done, .. } = stage;
            let bar = "=".repeat(WIDTH * done.min(tasks) / tasks.max(1));
            let name = name.replace(char::is_control, " ");
            // Wrapping is off while the bar is written, so that it stays one line in a narrow terminal.
            show(&format!("\x1b[?7lStage {id} [{bar:WIDTH$}] {done}/{tasks} {name}\x1b[?7h"));
            self.is_drawn = true;
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if self.is_drawn {
            show("");
        }
    }
}

/// Replaces the current line, and leaves the cursor at its start.
fn show(line: &str) {
    let _ = std::io::stderr().write_all(format!("\r\x1b[K{line}\r").as_bytes());
}
