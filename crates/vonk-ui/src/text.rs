//! The report as a table for a terminal.

use std::collections::HashMap;
use std::fmt;

use crate::units::{clipped, count, percent, plain, seconds, several, short};
use crate::{Line, Report, Status};

/// The share of all time from which a line is broken down.
const WORTH_A_LOOK: f64 = 0.1;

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
            let time = seconds(line.self_seconds);
            let share = percent(line.share);
            let rows = count(line.rows_out);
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
            if line.operations.len() > 1 && line.share.is_some_and(|share| share >= WORTH_A_LOOK) {
                writeln!(f, "{:32}{}", "", self.operations_of(line))?;
            }
            if let Some(how) = line.how_it_ran() {
                writeln!(f, "{:32}{}", "", plain(&how))?;
            }
        }
        for finding in &self.findings {
            let place = plain(short(finding.call_site.as_deref().unwrap_or("an unknown line")));
            writeln!(
                f,
                "\n{}: {} at {place}\n  {}\n  {}",
                finding.kind,
                plain(&finding.operation),
                plain(&finding.problem),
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
    /// Which operations of a chain on one line have its time.
    fn operations_of(&self, line: &Line) -> String {
        let place = Some(format!("{}:{}", line.file, line.line));
        let with_share = |name: &String| {
            let own = self.scopes.iter().filter(|own| own.call_site == place && own.name == *name);
            format!("{} {}", plain(name), percent(Some(own.filter_map(|own| own.share).sum())))
        };
        line.operations.iter().map(with_share).collect::<Vec<_>>().join(" · ")
    }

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
