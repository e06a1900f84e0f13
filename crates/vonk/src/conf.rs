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

    /// A number of bytes. As in Spark, `k`, `m`, `g` and `t` are powers of 1024, with or without a `b`.
    pub(crate) fn size(&self, key: &str) -> Result<Option<u64>> {
        self.read(key, "a size, such as 512m or 4g", |text| {
            let text = text.to_lowercase();
            let (number, unit) =
                text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
            let unit = unit.trim_end_matches("ib").trim_end_matches('b');
            let power = ["", "k", "m", "g", "t"].iter().position(|&known| known == unit)?;
            let number = number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0)?;
            Some((number * 1024f64.powi(power as i32)) as u64)
        })
    }

    /// An error if one of `keys` has a value that would change what Spark does, and not vonk.
    pub(crate) fn refuse(
        &self,
        keys: &[&str],
        is_harmless: impl Fn(&str) -> bool,
        advice: &str,
    ) -> Result<()> {
        match keys.iter().find(|key| self.get(key).is_some_and(|value| !is_harmless(value))) {
            Some(&key) => {
                let problem = format!("vonk cannot honour it. Remove it, and {advice}");
                Err(Error::Setting { key: key.into(), problem })
            }
            None => Ok(()),
        }
    }

    /// Like [`Self::refuse`], for flags that change nothing while they are `harmless`.
    pub(crate) fn refuse_flag(&self, keys: &[&str], harmless: bool, advice: &str) -> Result<()> {
        self.refuse(keys, |value| value.trim().eq_ignore_ascii_case(&harmless.to_string()), advice)
    }

    /// These settings, with `stronger` ones in their place.
    pub(crate) fn overlaid<'a>(
        &self,
        stronger: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        stronger.into_iter().fold(self.clone(), |conf, (key, value)| conf.set(key, value))
    }
}

impl Default for Conf {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Conf {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(vonk_events::Redactor::default().properties(self.iter())).finish()
    }
}
