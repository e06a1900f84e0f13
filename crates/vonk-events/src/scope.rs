//! Scopes tie RDDs to the call that made them.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A line of the user's program.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallSite {
    /// The source file, as the compiler or interpreter names it.
    pub file: Cow<'static, str>,
    /// The line, counted from 1.
    pub line: u32,
}

impl CallSite {
    /// The line that called the nearest function without `#[track_caller]`.
    #[track_caller]
    pub fn caller() -> Self {
        let location = Location::caller();
        Self { file: location.file().into(), line: location.line() }
    }
}

impl fmt::Display for CallSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A named piece of a program: one operation, or a block that the user has named.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    /// Unique within an application.
    pub id: u64,
    /// The operation's name, or the one the user gave.
    pub name: Cow<'static, str>,
    /// The scope that this one is nested in.
    pub parent: Option<Arc<Scope>>,
    /// Where the scope was opened.
    pub call_site: CallSite,
}

impl Scope {
    /// This scope, then its parent, and so on outwards.
    pub fn ancestry(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Scope>> {
        std::iter::successors(Some(self), |scope| scope.parent.as_ref())
    }

    /// The scope as Spark writes it in an event log, and under `spark.rdd.scope`. Spark rejects any
    /// further field, so the call site is left out.
    pub fn to_spark_json(&self) -> String {
        let name = serde_json::Value::from(&*self.name);
        let parent = self.parent.as_ref().map(|parent| parent.to_spark_json());
        let parent = parent.map(|json| format!(r#","parent":{json}"#)).unwrap_or_default();
        format!(r#"{{"id":"{}","name":{name}{parent}}}"#, self.id)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.name, self.call_site)
    }
}
