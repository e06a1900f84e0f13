//! Settings as the user gives them.

use vonk_events::Properties;

use crate::{Error, Result};

/// The variable through which `vonk submit` hands settings to a program, as a JSON object.
pub const SUBMITTED: &str = "VONK_CONF";
/// The variable in which `vonk submit` names the Python that it is installed in.
pub const OWN_PYTHON: &str = "VONK_PYTHON";

/// The settings of a [`Context`](crate::Context).
///
/// It starts from what `vonk submit` was given, and anything set here wins over that.
///
/// ```
/// let conf = vonk::Conf::new().master("local[2]").set("vonk.memory", "512m");
/// assert_eq!(conf.get("spark.master"), Some("local[2]"));
/// ```
#[derive(Clone)]
pub struct Conf(pub(crate) Properties);

impl Conf {
    /// The settings from `vonk submit`, or none.
    pub fn new() -> Self {
        let submitted = std::env::var(SUBMITTED).ok().map(|json| {
            // A context refuses this key, so a broken variable is not silently ignored.
            serde_json::from_str(&json).unwrap_or_else(|_| [(SUBMITTED.into(), json)].into())
        });
        Self(submitted.unwrap_or_default())
    }

    /// Sets `key`. Values are checked when a context is made.
    #[must_use]
    pub fn set(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.0.insert(key.into(), value.to_string());
        self
    }

    /// Sets `spark.master`: where tasks run.
    #[must_use]
    pub fn master(self, master: impl ToString) -> Self {
        self.set("spark.master", master)
    }

    /// Sets `spark.app.name`.
    #[must_use]
    pub fn app_name(self, name: impl ToString) -> Self {
        self.set("spark.app.name", name)
    }

    /// The value of `key`, if it is set.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Every key and value, by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// What `parse` makes of the value of `key`, which must be what `expected` describes.
    pub(crate) fn read<T>(
        &self,
        key: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let bad = |value| Error::Setting {
            key: key.into(),
            problem: format!("{value:?} is not {expected}"),
        };
        self.get(key).map(|value| parse(value.trim()).ok_or_else(|| bad(value))).transpose()
    }

    pub(crate) fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.read(key, "true or false", |value| value.to_lowercase().parse().ok())
    }
}

impl Default for Conf {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Conf {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(vonk_events::redacted(self.iter())).finish()
    }
}
