//! Adds up rows and time for each scope.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use crate::{Event, Listener, Millis, RddId, Scope, StepMetrics, TaskEnd};

/// What one scope has cost so far.
#[derive(Clone, Debug)]
pub struct ScopeTotals {
    /// The scope.
    pub scope: Arc<Scope>,
    /// The rows that left its last step, in tasks that succeeded. For an action, the rows it took.
    pub rows_out: u64,
    /// The time in its own steps, summed over all tasks. Nested scopes have their own.
    pub self_time: Duration,
    last_step: RddId,
}

/// A listener that keeps [`ScopeTotals`] for every scope that a job has touched.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    totals: BTreeMap<u64, ScopeTotals>,
    scope_of_step: HashMap<RddId, u64>,
}

impl Profile {
    /// The scopes, in the order in which they were opened.
    pub fn scopes(&self) -> impl Iterator<Item = &ScopeTotals> {
        self.totals.values()
    }

    fn add_step(&mut self, step: RddId, scope: &Arc<Scope>) {
        self.scope_of_step.insert(step, scope.id);
        for scope in scope.ancestry() {
            let totals = self.totals.entry(scope.id).or_insert_with(|| ScopeTotals {
                scope: scope.clone(),
                rows_out: 0,
                self_time: Duration::ZERO,
                last_step: step,
            });
            if step > totals.last_step {
                (totals.last_step, totals.rows_out) = (step, 0);
            }
        }
    }

    fn add_metrics(&mut self, step: &StepMetrics, succeeded: bool) -> Option<()> {
        let own = self.totals.get_mut(self.scope_of_step.get(&step.rdd)?)?;
        own.self_time += Duration::from_nanos(step.self_nanos);
        for scope in own.scope.clone().ancestry() {
            let totals = self.totals.get_mut(&scope.id)?;
            if succeeded && totals.last_step == step.rdd {
                totals.rows_out += step.rows;
            }
        }
        Some(())
    }
}

impl Listener for Profile {
    fn on_event(&mut self, _: Millis, event: &Event) {
        match event {
            Event::JobStart { stages, .. } => {
                for stage in stages {
                    for rdd in stage.rdds.iter().chain([&stage.sink]) {
                        self.add_step(rdd.id, &rdd.scope);
                    }
                }
            }
            Event::TaskEnd { end, metrics, .. } => {
                for step in &metrics.steps {
                    self.add_metrics(step, *end == TaskEnd::Success);
                }
            }
            _ => {}
        }
    }
}
