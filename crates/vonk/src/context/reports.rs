//! Reports and pictures from within the program.

use vonk_ui::Report;

use super::{Context, NodeRef};
use crate::Result;
use crate::observe::ui;

impl Context {
    /// The address of the live page, unless `spark.ui.enabled` is false or the context has stopped.
    pub fn ui_url(&self) -> Option<String> {
        self.0.ui.url()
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
        let sc = &self.context.0;
        let plan = sc.lineage.lock().plan(self.id, &sc.driver.redactor.read());
        Ok(ui::draw(&plan, self.id))
    }
}
