//! SIGKILL at random moments. `E2E_SEED` repeats a run's pauses, though not the machine's timing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, UNIX_EPOCH};
use std::{env, thread};

use crate::harness::*;

const KILLS: i32 = 12;

/// Kills each pod again and again, and starts it at once. The longest pause grows from 20 ms to 2 s, so that on
/// fast and slow machines alike the kills sweep through a start.
fn harass(pods: &[Pod]) {
    let seed = env::var("E2E_SEED").unwrap_or_else(|_| UNIX_EPOCH.elapsed().unwrap().as_micros().to_string());
    println!("E2E_SEED={seed}");
    together(pods, |pod| {
        for round in 0..KILLS {
            let mut dice = DefaultHasher::new();
            (&seed, pod.ordinal(), round).hash(&mut dice);
            let longest = 20.0 * 1.5_f64.powi(round);
            thread::sleep(Duration::from_millis(dice.finish() % longest as u64));
            pod.stop();
            pod.run();
        }
    });
}

#[track_caller]
fn ends_whole(cluster: &Cluster) {
    cluster.settle(3);
    cluster.write(5);
    cluster.verify();
    for pod in cluster.running() {
        assert!(pod.copies_aside().is_empty(), "a kill is not damage");
    }
}

#[test]
fn a_founding_carries_on() {
    sandbox(|| {
        let cluster = Spec::stateful_set().deploy();
        let _writer = cluster.writer();
        cluster.create(0..3);
        harass(&cluster.pods::<3>());
        ends_whole(&cluster);
    });
}

#[test]
fn joining_carries_on() {
    sandbox(|| {
        let cluster = Spec::stateful_set().env("USHER_SIZE", "1").found(1);
        let _writer = cluster.writer();
        cluster.create(1..3);
        harass(&cluster.pods::<3>()[1..]);
        ends_whole(&cluster);
    });
}
