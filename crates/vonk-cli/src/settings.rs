//! The flags of `spark-submit`, and the settings that they stand for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, Args};
use vonk::BoxError;

/// Flags that only mean something to the JVM or to Spark's cluster managers.
const WITHOUT_EFFECT: [&str; 18] = [
    "class",
    "deploy-mode",
    "driver-class-path",
    "driver-cores",
    "driver-java-options",
    "driver-library-path",
    "driver-memory",
    "exclude-packages",
    "executor-memory",
    "jars",
    "keytab",
    "packages",
    "principal",
    "proxy-user",
    "queue",
    "repositories",
    "total-executor-cores",
    "driver-resource",
];
const SWITCHES_WITHOUT_EFFECT: [&str; 3] = ["supervise", "verbose", "load-spark-defaults"];

#[derive(Args)]
#[command(
    args = WITHOUT_EFFECT.map(|flag| Arg::new(flag).long(flag).allow_hyphen_values(true).hide(true)),
    args = SWITCHES_WITHOUT_EFFECT.map(|flag| Arg::new(flag).long(flag).action(ArgAction::SetTrue).hide(true)),
    mut_arg("verbose", |verbose| verbose.short('v')),
    after_help = "The other flags of spark-submit, such as --driver-memory and --jars, are accepted and have no effect."
)]
pub struct SubmitFlags {
    /// Where tasks run: local, local[N], local[*], local[N,F], local-cluster[E,C,M] or ray.
    #[arg(long)]
    master: Option<String>,
    /// The name of the application.
    #[arg(long)]
    name: Option<String>,
    /// On Ray, how many executors to have, in place of following the cluster's CPUs.
    #[arg(long, value_name = "N")]
    num_executors: Option<String>,
    /// On Ray, the cores of each executor.
    #[arg(long, value_name = "N")]
    executor_cores: Option<String>,
    /// Any setting. What the program itself sets wins.
    #[arg(long, short, value_name = "KEY=VALUE", value_parser = key_and_value)]
    conf: Vec<(String, String)>,
    /// A file of settings, in the form of spark-defaults.conf.
    #[arg(long, value_name = "FILE")]
    properties_file: Option<PathBuf>,
    /// Python files, or zips of them, for tasks to import; with commas between.
    #[arg(long, value_name = "FILES")]
    py_files: Option<String>,
    /// Files for Python tasks to find through SparkFiles; with commas between.
    #[arg(long)]
    files: Option<String>,
    /// Archives to unpack for Python tasks; with commas between.
    #[arg(long, value_name = "FILES")]
    archives: Option<String>,
}

fn key_and_value(setting: &str) -> Result<(String, String), &'static str> {
    setting.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("it has no =")
}

impl SubmitFlags {
    /// As in Spark, a flag wins over `--conf`, and that over the properties file.
    pub fn resolve(self, default_name: &str) -> Result<BTreeMap<String, String>, BoxError> {
        let mut settings = BTreeMap::from([("spark.app.name".into(), default_name.into())]);
        if let Some(path) = &self.properties_file {
            read_properties(path, &mut settings)
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        }
        settings.extend(self.conf);
        let flags = [
            ("spark.master", self.master),
            ("spark.app.name", self.name),
            ("spark.executor.instances", self.num_executors),
            ("spark.executor.cores", self.executor_cores),
            ("spark.submit.pyFiles", self.py_files),
            ("spark.files", self.files),
            ("spark.archives", self.archives),
        ];
        settings.extend(flags.into_iter().filter_map(|(key, value)| Some((key.into(), value?))));
        Ok(settings)
    }
}

fn read_properties(path: &Path, settings: &mut BTreeMap<String, String>) -> Result<(), BoxError> {
    let bytes = std::fs::read(path)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err("it is not UTF-8".into());
    }
    let mut lines =
        java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
    Ok(lines.read_into(|key, value| drop(settings.insert(key, value.trim().into())))?)
}
