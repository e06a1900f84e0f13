//! The report as a table for a terminal.

use std::collections::HashMap;
use std::fmt;

use crate::units::{clipped, count, percent, plain, seconds, several, short};
use crate::{Report, Status};

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{}: {}",
            plain(self.name.as_deref().unwrap_or("Application")),
            self.summary()
        )?;
        writeln!(f, "\n{:>9} {:>5} {:>14}  Line", "Own time", "Share", "Rows")?;
        let places: HashMap<_, _> = self
            .lines
            .iter()
            .map(|line| (line.line, &line.file))
            .map(|(n, file)| ((n, file), plain(&format!("{}:{n}", short(file)))))
            .collect();
        let width = places.values().map(|place| place.chars().count()).max().unwrap_or(0);
        for line in &self.lines {
            let (time, share, rows) =
                (seconds(line.self_seconds), percent(line.share), count(line.rows_out));
            let source = line
                .text
                .as_ref()
                .map_or_else(|| line.operations.join(", "), |text| text.trim().into());
            writeln!(
                f,
                "{time:>9} {share:>5} {rows:>14}  {:width$}  {}",
                places[&(line.line, &line.file)],
                clipped(&source, 90)
            )?;
        }
        for finding in &self.findings {
            let place = plain(short(finding.call_site.as_deref().unwrap_or("an unknown line")));
            writeln!(
                f,
                "\n{}: {} at {place}\n  {}\n  {}",
                finding.kind,
                plain(&finding.operation),
                finding.problem,
                finding.remedy
            )?;
        }
        for job in self.jobs.iter().filter(|job| job.status == Status::Failed) {
            writeln!(f, "\nJob {} failed:", job.id)?;
            job.failure
                .iter()
                .flat_map(|message| message.lines().take(20))
                .try_for_each(|line| writeln!(f, "  {}", plain(line)))?;
        }
        Ok(())
    }
}

impl Report {
    pub(crate) fn summary(&self) -> String {
        let several = |number: usize, thing| several(number as u64, thing);
        let tasks =
            self.stages.iter().map(|stage| stage.succeeded_tasks + stage.failed_tasks).sum();
        let mut parts = vec![
            seconds(self.seconds),
            several(self.jobs.len(), "job"),
            several(self.stages.len(), "stage"),
            several(tasks, "task"),
        ];
        parts
            .extend((self.forgotten_jobs > 0).then(|| {
                format!("{} no longer kept", several(self.forgotten_jobs, "earlier job"))
            }));
        parts.extend((!self.has_ended).then(|| "not ended".into()));
        parts.join(" · ")
    }
}
