//! Writes that etcd has acknowledged, and so must never lose.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Cluster, Pod, until};

pub const PREFIX: &str = "ledger/";
const PACE: Duration = Duration::from_millis(20);
/// Short, so that one silent pod does not hold up the writes through the others.
const WRITE_LIMIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Ledger(Mutex<Vec<String>>);

impl Ledger {
    /// Tries one write, through each pod in turn.
    pub fn write(&self, pods: &[Pod]) -> Result<()> {
        // Shared by all clusters, so that one's keys can never pass for another's.
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        ensure!(!pods.is_empty(), "no pod runs");
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let key = format!("{PREFIX}{serial:08}");
        pods[serial % pods.len()]
            .call_within(WRITE_LIMIT, async |etcd| etcd.put(key.as_str(), "", None).await)?;
        self.0.lock().unwrap().push(key);
        Ok(())
    }

    pub fn acknowledged(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }
}

#[must_use = "the writes end when this is dropped"]
pub struct Writer {
    cluster: Cluster,
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub(super) fn start(cluster: Cluster) -> Self {
        let (stop, stopped) = mpsc::channel();
        let target = cluster.clone();
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(PACE) == Err(RecvTimeoutError::Timeout) {
                // A write that fails was promised to nobody.
                let _ = target.ledger.write(&target.running());
            }
        });
        Self { cluster, stop, thread: Some(thread) }
    }

    /// Waits until this many more writes are acknowledged.
    #[track_caller]
    pub fn wait_for(&self, count: usize) {
        let goal = self.cluster.ledger.count() + count;
        until("the writer makes progress", || self.cluster.ledger.count() >= goal);
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let ended = self.thread.take().unwrap().join();
        assert!(ended.is_ok() || thread::panicking(), "the writer panicked");
    }
}
