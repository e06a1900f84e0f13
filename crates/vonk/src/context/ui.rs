//! The live page, and reports from within the program.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use vonk_events::{Event, Listener, StageInfo};
use vonk_ui::{History, LiveHistory, Report, Server};

use super::driver::Driver;
use super::{Context, NodeRef};
use crate::Result;

pub(super) struct Ui {
    history: LiveHistory,
    server: Mutex<Option<Server>>,
}

impl Ui {
    /// A job matters more than its page, so a server that cannot start is only logged.
    pub fn start(driver: &Driver, port: Option<u16>) -> Self {
        let history = LiveHistory::default();
        driver.add_listener(Box::new(history.clone()));
        let server = port.map(|port| Server::live(history.clone(), port)).transpose();
        let server = server.inspect_err(|error| tracing::warn!(%error, "there is no live page"));
        Self { history, server: Mutex::new(server.ok().flatten()) }
    }

    pub fn stop(&self) {
        self.server.lock().take();
    }
}

impl Context {
    /// The address of the live page, unless `spark.ui.enabled` is false or the context has stopped.
    pub fn ui_url(&self) -> Option<String> {
        self.0.ui.server.lock().as_ref().map(Server::url)
    }

    /// Where the time of recent jobs went. It prints as a table of your own lines.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// sc.range(0..9).filter(|n| n % 2 == 0).count()?;
    /// let report = sc.report();
    /// println!("{report}");
    /// assert_eq!(report.scopes[1].rows_out, Some(5));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn report(&self) -> Report {
        self.0.ui.history.report()
    }
}

impl NodeRef {
    /// The stages of a job that would end in this node, as an SVG picture. Nothing runs.
    pub fn draw(&self) -> Result<String> {
        self.shape()?;
        let plan =
            self.context.0.lineage.lock().plan(self.id, &self.context.0.driver.redactor.read());
        let ids: HashMap<_, _> = plan.iter().map(|stage| stage.sink).zip(0..).collect();
        let info = |stage: &crate::lineage::StagePlan| -> Arc<StageInfo> {
            let parents = stage.shuffles.iter().map(|sink| ids[sink]).collect();
            stage.describe(
                ids[&stage.sink],
                parents,
                (stage.sink == self.id).then_some(stage.partitions),
            )
        };
        let mut history = History::default();
        history.on_event(
            0,
            &Event::JobStart {
                job: 0,
                stages: plan.iter().map(info).collect(),
                properties: Default::default(),
            },
        );
        Ok(history.report().to_svg())
    }
}
