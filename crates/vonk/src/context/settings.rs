//! Settings checked and parsed.

use std::path::PathBuf;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use vonk_events::Redactor;

use crate::backend::{Deployment, Executors, RaySettings};
use crate::conf::{OWN_PYTHON, SUBMITTED};
use crate::format::Decoding;
use crate::store::{StoragePath, local_path};
use crate::{Conf, Error, Result};

const OWN_KEYS: [&str; 7] = [
    "vonk.memory",
    "vonk.output.sync",
    "vonk.python.native",
    "vonk.ray.patience",
    "vonk.ray.python",
    "vonk.text.encoding",
    "vonk.text.errors",
];
const MASTERS: &str = "local, local[N], local[*], local[N,F], local-cluster[E,C,M] or ray";
const LEAST_MEMORY: u64 = 64 << 10;

pub(crate) struct Settings {
    pub deployment: Deployment,
    pub max_failures: u32,
    pub default_parallelism: Option<usize>,
    pub local_dir: PathBuf,
    pub event_log_dir: Option<StoragePath>,
    /// With `None`, there is no live page.
    #[cfg_attr(not(feature = "ui"), allow(dead_code))]
    pub ui_port: Option<u16>,
    pub shows_progress: bool,
    pub decoding: Decoding,
    pub redactor: Redactor,
    pub native_mode: NativeMode,
}

/// The setting `vonk.python.native`: whether Python functions run as native code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum NativeMode {
    /// Where they can, and it pays.
    #[default]
    Auto,
    /// Never.
    Off,
    /// From the first row, and a function that cannot be compiled fails its job.
    Require,
    /// From the first row, and each native call is compared with CPython's.
    Verify,
}

impl NativeMode {
    fn parse(name: &str) -> Option<Self> {
        let all = [
            ("auto", Self::Auto),
            ("off", Self::Off),
            ("require", Self::Require),
            ("verify", Self::Verify),
        ];
        all.into_iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, mode)| mode)
    }
}

impl Settings {
    pub fn parse(conf: &Conf) -> Result<Self> {
        for (key, _) in conf.iter() {
            if key == SUBMITTED {
                return Err(bad(key, "the variable must hold a JSON object of strings"));
            }
            if key.to_lowercase().starts_with("vonk.") && !OWN_KEYS.contains(&key) {
                return Err(bad(
                    key,
                    format!("no such setting; there are {}", OWN_KEYS.join(", ")),
                ));
            }
        }
        let master = conf.read("spark.master", MASTERS, Master::parse)?;
        let master = master.unwrap_or_else(Master::all_cores);
        let memory = conf.size("vonk.memory")?;
        if memory.is_some_and(|bytes| bytes < LEAST_MEMORY) {
            return Err(bad(
                "vonk.memory",
                "it must be a size of at least 64k, such as 512m or 4g",
            ));
        }
        let number = |key| conf.read(key, "a number from 1", count);

        let event_log_dir = || {
            let folder = conf.get("spark.eventLog.dir").unwrap_or("/tmp/spark-events").trim();
            StoragePath::new(folder, conf)
                .map_err(|error| bad("spark.eventLog.dir", error.to_string()))
        };
        let ui_port =
            conf.read("spark.ui.port", "a port", |port| port.parse().ok())?.unwrap_or(4040);
        let first_of_list = |value: &str| local_path(value.split(',').next()?).ok();
        // Saves read it for themselves, but a mistake should show before any work.
        conf.flag("vonk.output.sync")?;
        let local_dir = conf.read("spark.local.dir", "a local folder", first_of_list)?;
        let executors = match master.processes {
            _ if master.is_ray => Executors::Ray(RaySettings {
                python: conf.get("vonk.ray.python").map_or_else(own_python, PathBuf::from),
                instances: number("spark.executor.instances")?,
                cores: number("spark.executor.cores")?,
                memory,
                local_dir: local_dir.clone(),
                patience: number("vonk.ray.patience")?.unwrap_or(10),
            }),
            Some(processes) => Executors::Processes(processes),
            None => Executors::Threads,
        };
        let max_failures = master.max_failures.or(number("spark.task.maxFailures")?);
        let default_failures = if matches!(executors, Executors::Threads) { 1 } else { 4 };
        let pattern = |key| {
            conf.read(key, "a regular expression without look-around", |text| Regex::new(text).ok())
        };
        let mut redactor = Redactor::with_patterns(
            pattern("spark.redaction.regex")?,
            pattern("spark.redaction.string.regex")?,
        );
        redactor.learn_environment();
        let memory = match memory.or(master.memory) {
            Some(bytes) => bytes,
            None => crate::memory::available()? / 2,
        };
        Ok(Self {
            deployment: Deployment { executors, cores: master.cores, memory: memory as usize },
            native_mode: conf
                .read("vonk.python.native", "auto, off, require or verify", NativeMode::parse)?
                .unwrap_or_default(),
            max_failures: max_failures.unwrap_or(default_failures) as u32,
            default_parallelism: number("spark.default.parallelism")?,
            local_dir: local_dir.unwrap_or_else(std::env::temp_dir),
            event_log_dir: conf
                .flag("spark.eventLog.enabled")?
                .unwrap_or(false)
                .then(event_log_dir)
                .transpose()?,
            ui_port: conf.flag("spark.ui.enabled")?.unwrap_or(true).then_some(ui_port),
            shows_progress: conf.flag("spark.ui.showConsoleProgress")?.unwrap_or(true),
            decoding: Decoding::of(conf)?,
            redactor,
        })
    }
}

fn own_python() -> PathBuf {
    std::env::var_os(OWN_PYTHON).unwrap_or("python3".into()).into()
}

fn bad(key: &str, problem: impl Into<String>) -> Error {
    Error::Setting { key: key.into(), problem: problem.into() }
}

fn count(text: &str) -> Option<usize> {
    text.trim().parse::<u32>().ok().filter(|&count| count > 0).map(|count| count as usize)
}

struct Master {
    is_ray: bool,
    processes: Option<usize>,
    cores: usize,
    memory: Option<u64>,
    max_failures: Option<usize>,
}

impl Master {
    fn threads(cores: usize) -> Self {
        Self { is_ray: false, processes: None, cores, memory: None, max_failures: None }
    }

    fn all_cores() -> Self {
        Self::threads(std::thread::available_parallelism().map_or(1, usize::from))
    }

    fn parse(text: &str) -> Option<Self> {
        if let "local" | "ray" = text {
            return Some(Self { is_ray: text == "ray", ..Self::threads(1) });
        }
        let (kind, arguments) = text.strip_suffix(']')?.split_once('[')?;
        let local = |cores: &str| match cores.trim() {
            "*" => Some(Self::all_cores()),
            cores => count(cores).map(Self::threads),
        };
        match (kind, &arguments.split(',').collect::<Vec<_>>()[..]) {
            ("local", [cores]) => local(cores),
            ("local", [cores, tries]) => {
                Some(Self { max_failures: Some(count(tries)?), ..local(cores)? })
            }
            ("local-cluster", [executors, cores, megabytes]) => {
                let executors = count(executors)?;
                // As of a machine, the engine takes half of each executor's memory.
                let memory = (executors as u64 * count(megabytes)? as u64) << 19;
                let threads = Self::threads(executors * count(cores)?);
                Some(Self { processes: Some(executors), memory: Some(memory), ..threads })
            }
            _ => None,
        }
    }
}
