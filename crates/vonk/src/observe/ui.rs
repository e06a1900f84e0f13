//! The live page, and pictures of a lineage.

use std::collections::HashMap;

use parking_lot::Mutex;
use vonk_events::{Event, Listener, Properties, RddId};
use vonk_ui::{History, LiveHistory, Server};

use crate::lineage::{Plan, StagePlan};

pub(crate) struct Ui {
    /// The listener that the page and reports are drawn from.
    pub history: LiveHistory,
    server: Mutex<Option<Server>>,
}

impl Ui {
    /// A job matters more than its page, so a server that cannot start is only logged.
    pub fn start(port: Option<u16>) -> Self {
        let history = LiveHistory::default();
        let server = port.map(|port| Server::live(history.clone(), port)).transpose();
        let server = server.inspect_err(|error| tracing::warn!(%error, "there is no live page"));
        Self { history, server: Mutex::new(server.ok().flatten()) }
    }

    pub fn url(&self) -> Option<String> {
        self.server.lock().as_ref().map(Server::url)
    }

    pub fn stop(&self) {
        self.server.lock().take();
    }
}

/// The stages of `plan`, which ends in `sink`, as an SVG picture.
pub(crate) fn draw(plan: &Plan, sink: RddId) -> String {
    let ids: HashMap<_, _> = plan.iter().map(|stage| stage.sink).zip(0..).collect();
    let describe = |stage: &StagePlan| {
        let parents = stage.shuffles.iter().map(|shuffle| ids[shuffle]).collect();
        stage.describe(ids[&stage.sink], parents, (stage.sink == sink).then_some(stage.partitions))
    };
    let stages = plan.iter().map(describe).collect();
    let mut history = History::default();
    history.on_event(0, &Event::JobStart { job: 0, stages, properties: Properties::new() });
    history.report().to_svg()
}
