//! A cluster whose pods start at one instant, and the time until it serves.

use std::fs::{self, File};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::*;

/// etcd changes its membership only among voters that have been connected for 5 s.
pub const RIPE: Duration = Duration::from_millis(5500);
const POLL: Duration = Duration::from_millis(5);
const GIVE_UP: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
pub enum Entry {
    Usher,
    /// etcd with the right flags for three members.
    Bare,
}

pub const BOTH: [Entry; 2] = [Entry::Usher, Entry::Bare];

pub struct Race {
    pub cluster: Cluster,
    /// Containers wait for a lock in here, so that the time to set them up is not counted.
    gate: Files,
    base: Spec,
}

impl Race {
    /// The workload, in a namespace of its own, with no pod yet.
    pub fn new(entry: Entry, base: Spec) -> Self {
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        let gate = Files::empty();
        let namespace = format!("race-{}", SERIAL.fetch_add(1, Ordering::Relaxed));
        let base = base.namespace(&namespace).mount(&gate, "/gate");
        Self { cluster: entry.spec(&base).deploy(), gate, base }
    }

    pub fn founded(entry: Entry, base: Spec) -> Self {
        let race = Self::new(entry, base);
        race.start(&race.cluster.pods::<3>(), 3);
        race.cluster.write(20);
        race
    }

    /// From its next start on, this pod runs another entrypoint on the same data.
    pub fn switch(&self, pod: &Pod, entry: Entry) {
        pod.edit(|_| entry.spec(&self.base));
    }

    /// Milliseconds from the start of these pods until each takes writes, in a cluster of this many voters.
    pub fn start(&self, pods: &[Pod], voters: usize) -> f64 {
        // Running containers still share the last one.
        let path = self.gate.path().join("lock");
        let _first = fs::remove_file(&path);
        let lock = File::create(&path).unwrap();
        lock.lock().unwrap();
        pods.iter().filter(|pod| !pod.exists()).for_each(Pod::schedule);
        together(pods, Pod::run);

        let began = Instant::now();
        lock.unlock().unwrap();
        together(pods, |pod| {
            while !pod.takes_writes() {
                assert!(began.elapsed() < GIVE_UP, "{} takes no write", pod.id());
                thread::sleep(POLL);
            }
        });
        let took = milliseconds(began.elapsed());
        self.cluster.settle_among(&pods.iter().collect::<Vec<_>>(), voters);
        // Starts that fail in a row are rightly slower.
        pods.iter().for_each(|pod| until("the start counts as good", || !has_a_strike(pod)));
        took
    }

    pub fn follower(&self) -> Pod {
        let leader = self.cluster.leader().ordinal();
        self.cluster.pod((leader + 1) % 3)
    }
}

impl Drop for Race {
    fn drop(&mut self) {
        if !thread::panicking() {
            let pods = self.cluster.running();
            self.cluster.lose_power();
            pods.iter().for_each(Pod::wipe);
        }
    }
}

impl Entry {
    fn spec(self, base: &Spec) -> Spec {
        let gate = ["flock", "--shared", "--no-fork", "/gate/lock"];
        match self {
            Self::Usher => base.clone().command(&[&gate[..], &["etcd-usher", "start"]].concat()),
            Self::Bare => base.clone().bare_etcd(0..3).command(&[&gate[..], &["etcd"]].concat()),
        }
    }
}

fn has_a_strike(pod: &Pod) -> bool {
    pod.data_dir().join("usher/strikes.json").exists()
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
