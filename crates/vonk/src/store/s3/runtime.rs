//! The threads on which requests run. Tasks are not async, so they start requests and wait.

use std::io;

use crossbeam_channel::Receiver;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

const THREADS: usize = 4;

fn runtime() -> &'static Runtime {
    // A forked child has none of its parent's threads, so it starts its own.
    static OF_PROCESS: Mutex<Option<(u32, &Runtime)>> = Mutex::new(None);
    let mut current = OF_PROCESS.lock();
    let process = std::process::id();
    current.take_if(|(owner, _)| *owner != process);
    let start = || {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(THREADS).thread_name("vonk-s3").enable_all().build();
        (process, &*Box::leak(Box::new(runtime.expect("threads can be started"))))
    };
    current.get_or_insert_with(start).1
}

/// A request under way. Dropping this cancels it.
pub(super) struct Pending<T>(Receiver<io::Result<T>>, AbortHandle);

impl<T: Send + 'static> Pending<T> {
    pub fn start(request: impl Future<Output = io::Result<T>> + Send + 'static) -> Self {
        let (sender, answer) = crossbeam_channel::bounded(1);
        Self(
            answer,
            runtime().spawn(async move { drop(sender.send(request.await)) }).abort_handle(),
        )
    }

    /// Unlike `block_on`, this may be called from a program's own async runtime.
    pub fn wait(self) -> io::Result<T> {
        self.0.recv().map_err(|_| io::Error::other("the request could not be made"))?
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.1.abort();
    }
}

/// The answers of `requests`, with a few under way at a time.
pub(super) fn wait_for_all<T: Send + 'static>(
    mut requests: impl Iterator<Item = Pending<T>>,
) -> Vec<io::Result<T>> {
    let mut under_way: std::collections::VecDeque<_> = requests.by_ref().take(32).collect();
    let mut answers = Vec::new();
    while let Some(oldest) = under_way.pop_front() {
        answers.push(oldest.wait());
        under_way.extend(requests.next());
    }
    answers
}
