//! The report as one page that needs no other file. Templates escape all that is put in them.

mod job;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::units::{bytes, count, percent, seconds, short};
use crate::{Job, Report, Status, svg};

/// So many jobs are drawn: the latest, and as many again of the failed and the longest.
const DRAWN_JOBS: usize = 20;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; connect-src 'self'";

fn document(title: &str, is_live: bool, content: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (title) " · vonk" }
                style { (PreEscaped(include_str!("page.css"))) (PreEscaped(svg::STYLE)) }
            }
            body data-live[is_live] {
                main { (content) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string()
}

pub(crate) fn notice(message: &str) -> String {
    document("Notice", false, &html! { p { (message) } })
}

/// A list of logs, each as its link and its name.
pub(crate) fn index(logs: impl Iterator<Item = (String, String)>) -> String {
    let content = html! {
        header { h1 { "Event logs" } span.muted { "the newest first" } }
        section.card { ul { @for (link, name) in logs { li { a href=(link) { (name) } } } } }
    };
    document("Event logs", false, &content)
}

impl Report {
    /// The report as one HTML file, which needs no network.
    pub fn to_html(&self) -> String {
        page(self, false)
    }
}

pub(crate) fn page(report: &Report, is_live: bool) -> String {
    let name = report.name.as_deref().unwrap_or("Application");
    let jobs = drawn_jobs(report);
    let interest = |job: &&&Job| {
        (
            job.status == Status::Running,
            job.status == Status::Failed,
            (job.seconds.unwrap_or(0.0) * 1e3) as u64,
        )
    };
    let first_shown = jobs.iter().max_by_key(interest).map(|job| job.id);
    let content = html! {
        header { span.brand { "vonk" } h1 { (name) } span.muted #summary { (report.summary()) } }
        (findings(report))
        (source(report))
        section.card #jobs data-first=[first_shown] {
            nav {
                h2 { "Jobs" }
                @for job in &jobs {
                    button.(job.status.word()) data-job=(job.id) title=(job.name) { (job.id) " " span.muted { (job.name.split(' ').next().unwrap_or_default()) } }
                }
                @if jobs.len() < report.jobs.len() { span.muted { "and " (report.jobs.len() - jobs.len()) " more" } }
            }
            @for job in &jobs { (job::draw(report, job)) }
        }
        (resources(report))
    };
    document(name, is_live, &content)
}

fn drawn_jobs(report: &Report) -> Vec<&Job> {
    let (earlier, latest) = report.jobs.split_at(report.jobs.len().saturating_sub(DRAWN_JOBS));
    let mut jobs: Vec<_> = earlier.iter().collect();
    jobs.sort_by_key(|job| {
        std::cmp::Reverse((job.status == Status::Failed, (job.seconds.unwrap_or(0.0) * 1e3) as u64))
    });
    jobs.truncate(DRAWN_JOBS);
    jobs.sort_by_key(|job| job.id);
    jobs.into_iter().chain(latest).collect()
}

fn findings(report: &Report) -> Markup {
    html! {
        @for finding in &report.findings {
            section.card.finding data-site=[&finding.call_site] {
                span.tag { (finding.kind) }
                div {
                    b { (finding.operation) } " at " code { (short(finding.call_site.as_deref().unwrap_or("an unknown line"))) } ". "
                    (finding.problem)
                    div.muted { (finding.remedy) }
                }
            }
        }
    }
}

fn source(report: &Report) -> Markup {
    let most = report.lines.iter().filter_map(|line| line.share).fold(f64::MIN_POSITIVE, f64::max);
    html! {
        section.card #source {
            table {
                @for lines in report.lines.chunk_by(|a, b| a.file == b.file) {
                    @let indent = lines.iter().flat_map(|line| &line.text).map(|text| text.len() - text.trim_start_matches([' ', '\t']).len()).min();
                    tr { th { "Own time" } th { "Share" } th { "Rows" } th.left colspan="2" title=(lines[0].file) { (short(&lines[0].file)) } }
                    @for line in lines {
                        tr data-site={(line.file) ":" (line.line)} {
                            td { (seconds(line.self_seconds)) }
                            td.share style={"--share:" (format!("{:.0}%", 100.0 * line.share.unwrap_or(0.0) / most))} { (percent(line.share)) }
                            td { (count(line.rows_out)) }
                            td.muted { (line.line) }
                            td.left.code {
                                @match &line.text {
                                    Some(text) => (text[indent.unwrap_or(0)..]),
                                    None => span.muted { (line.operations.join(", ")) },
                                }
                                @if let Some(how) = line.how_it_ran() { div.muted.ran { (how) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn resources(report: &Report) -> Markup {
    html! {
        @if !report.cache.is_empty() {
            section.card {
                table {
                    tr { th.left { "Put in the cache" } th { "Partitions" } th { "Memory" } th { "Disk" } }
                    @for rdd in report.cache.iter().rev().take(50) {
                        tr { td.left { (rdd.operation) } td { (rdd.partitions) } td { (bytes(rdd.memory_bytes)) } td { (bytes(rdd.disk_bytes)) } }
                    }
                }
            }
        }
        details.card #settings {
            summary { "Executors and settings" }
            table {
                @for executor in &report.executors {
                    tr { td.left { "Executor " (executor.id) " on " (executor.host) } td.left { (executor.cores) " cores " (executor.lost_because.as_deref().unwrap_or_default()) } }
                }
                @for (key, value) in &report.settings { tr { td.left { (key) } td.left.code { (value) } } }
            }
        }
    }
}
