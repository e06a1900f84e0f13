//! Puts the user's own lines among the events, so that no viewer has to open a source file.

use std::collections::HashSet;
use std::path::Path;

use parking_lot::Mutex;
use vonk_events::{CallSite, Event};

use crate::lineage::Plan;

/// Of a generated line, the beginning is enough.
const LONGEST: usize = 400;

pub(crate) struct SourceLines {
    read: fn(&CallSite) -> Option<String>,
    announced: Mutex<HashSet<CallSite>>,
}

impl SourceLines {
    pub fn new(of_host: Option<fn(&CallSite) -> Option<String>>) -> Self {
        Self { read: of_host.unwrap_or(rust_line), announced: Mutex::default() }
    }

    /// An event for each line of `plan` that has had no event. `redact` takes the secrets out.
    pub fn new_in(&self, plan: &Plan, redact: impl Fn(&str) -> String) -> Vec<Event> {
        let scopes = plan.iter().flat_map(|stage| &stage.info).flat_map(|rdd| rdd.scope.ancestry());
        let mut announced = self.announced.lock();
        let is_new =
            |site: &&CallSite| !announced.contains(site) && announced.insert((*site).clone());
        let new: Vec<_> = scopes.map(|scope| &scope.call_site).filter(is_new).collect();
        drop(announced);
        let event = |call_site: &CallSite| {
            // A secret that was cut would no longer be known.
            let text = redact(&(self.read)(call_site)?).trim_end().chars().take(LONGEST).collect();
            Some(Event::SourceLine { call_site: call_site.clone(), text })
        };
        new.into_iter().filter_map(event).collect()
    }
}

/// The compiler names a file from the root of its workspace, which a program lies under unless it
/// has been installed.
fn rust_line(site: &CallSite) -> Option<String> {
    let program = std::env::current_exe().unwrap_or_default();
    let mut roots = program.ancestors().skip(1).chain([Path::new(".")]);
    let source = roots.find_map(|root| std::fs::read_to_string(root.join(&*site.file)).ok())?;
    source.lines().nth(site.line.checked_sub(1)? as usize).map(String::from)
}
