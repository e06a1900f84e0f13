use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rand::SeedableRng;
pub use rand_xoshiro::Xoshiro256PlusPlus as Random;
use tempfile::TempDir;
use vonk::embed::ContextExt;
use vonk::embed::events::{Event, TaskEnd, TaskMetrics};
use vonk::{Conf, Context};

pub const THREADS: &str = "local[2]";
pub const PROCESSES: &str = "local-cluster[2,1,256]";

/// Makes two tests of each function of a master: one on threads, and one in processes.
macro_rules! on_both_back_ends {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn threads() {
                super::$test($crate::support::THREADS);
            }

            #[test]
            fn processes() {
                vonk::init();
                super::$test($crate::support::PROCESSES);
            }
        }
    )*};
}
pub(crate) use on_both_back_ends;

/// A context whose events are kept, with a folder for the test's files and one for its scratch.
pub struct Harness {
    sc: Context,
    events: Arc<Mutex<Vec<Event>>>,
    pub files: TempDir,
    pub scratch: TempDir,
}

impl Harness {
    pub fn new(master: &str) -> Self {
        Self::with(master, &[])
    }

    pub fn with(master: &str, settings: &[(&str, &str)]) -> Self {
        let (files, scratch) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let conf = Conf::new().master(master).set("spark.local.dir", scratch.path().display());
        let sc =
            Context::new(settings.iter().fold(conf, |conf, (key, value)| conf.set(*key, value)))
                .unwrap();
        let events = Arc::new(Mutex::new(Vec::new()));
        let kept = events.clone();
        sc.add_listener(move |_, event: &Event| kept.lock().unwrap().push(event.clone()));
        Self { sc, events, files, scratch }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.files.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// The events since the last call.
    pub fn take_events(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock().unwrap())
    }

    /// The metrics of the tasks that have succeeded since the last call.
    pub fn take_tasks(&self) -> Vec<TaskMetrics> {
        let metrics = |event| match event {
            Event::TaskEnd { end: TaskEnd::Success, metrics, .. } => metrics,
            _ => None,
        };
        self.take_events().into_iter().filter_map(metrics).collect()
    }

    /// With no RDD left, nothing is stored; and after stopping, not even a folder.
    pub fn assert_freed(&self) {
        eventually("scratch files go", || files_under(self.scratch.path()).is_empty());
        eventually("the budget returns to zero", || self.storage_memory_used().unwrap_or(0) == 0);
        self.stop();
        assert_eq!(names_in(self.scratch.path()), [""; 0]);
    }
}

impl std::ops::Deref for Harness {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.sc
    }
}

/// Runs `test` for each seed, and names the one that fails.
pub fn for_seeds(seeds: u64, mut test: impl FnMut(&mut Random)) {
    for seed in 0..seeds {
        let run = std::panic::AssertUnwindSafe(|| test(&mut Random::seed_from_u64(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed}");
    }
}

/// Waits for something that another thread or process is about to do.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn sorted<T: Ord>(rows: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut rows = Vec::from_iter(rows);
    rows.sort();
    rows
}

pub fn names_in(folder: &Path) -> Vec<String> {
    sorted(
        std::fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap()),
    )
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    sorted(paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }))
}

/// True for the first caller with this path, in whichever process.
pub fn first_time(marker: &Path) -> bool {
    std::fs::File::create_new(marker).is_ok()
}

pub fn is_running(pid: u32) -> bool {
    let status =
        std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output();
    status.unwrap().stdout.iter().any(|&state| matches!(state, b'R' | b'S' | b'D' | b'I'))
}

#[track_caller]
pub fn assert_fails<T>(result: vonk::Result<T>, parts: &[&str]) {
    let Err(error) = result else { panic!("it did not fail, as with {parts:?}") };
    assert!(
        parts.iter().all(|part| error.to_string().contains(part)),
        "{error} lacks one of {parts:?}"
    );
}

const ROLE: &str = "VONK_TEST_DRIVER";

/// The folder that [`driver_command`] gave this process, if that is what started it.
pub fn driver_folder() -> Option<PathBuf> {
    std::env::var_os(ROLE).map(PathBuf::from)
}

/// A command that runs the current test again in a process of its own, to be killed or limited.
pub fn driver_command(folder: &Path) -> std::process::Command {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env(ROLE, folder);
    command
}
