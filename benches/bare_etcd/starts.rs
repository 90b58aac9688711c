//! How long members take to serve.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::*;
use crate::race::{BOTH, Entry, RIPE, Race, milliseconds};
use crate::table::compare;

fn both_founded() -> [Race; 2] {
    BOTH.map(|entry| Race::founded(entry, Spec::stateful_set()))
}

fn verify(races: &[Race]) {
    races.iter().for_each(|race| race.cluster.verify());
}

/// A follower loses its node, and comes back at a new address.
pub fn restart() {
    let races = both_founded();
    compare("One member restarts", "ms", &races, |race| {
        let pod = race.follower();
        pod.lose_node();
        race.start(&[pod], 3)
    });
    verify(&races);
}

pub fn restart_with_a_silent_peer() {
    let races = both_founded();
    let silent = races.each_ref().map(Race::follower);
    isolate(&silent.each_ref());
    compare("One restarts in place, with a silent peer", "ms", &[0, 1], |side| {
        let cluster = &races[*side].cluster;
        let passed_over = [silent[*side].ordinal(), cluster.leader().ordinal()];
        let pod = cluster.pod((0..3).find(|ordinal| !passed_over.contains(ordinal)).unwrap());
        pod.stop();
        races[*side].start(&[pod], 3)
    });
    heal();
    verify(&races);
}

/// The WAL has as many files as etcd keeps, and a recent snapshot leaves it little to replay.
pub fn restart_with_much_data() {
    const SEGMENTS_KEPT: usize = 5;
    let race = Race::founded(Entry::Usher, Spec::stateful_set().env("ETCD_SNAPSHOT_COUNT", "1000"));
    let (leader, value) = (race.cluster.leader(), "x".repeat(100_000));
    for key in 0..10_000 {
        eventually("a large value is written", || leader.put(&key.to_string(), &value));
    }
    let pod = race.follower();
    until("etcd has purged its WAL", || {
        let names = fs::read_dir(pod.data_dir().join("member/wal")).unwrap().map(|file| file.unwrap().path());
        names.filter(|name| name.extension().is_some_and(|kind| kind == "wal")).count() == SEGMENTS_KEPT
    });
    compare("One restarts, with a 1 GB db and a full WAL", "ms", &BOTH, |entry| {
        pod.lose_node();
        race.switch(&pod, *entry);
        race.start(std::slice::from_ref(&pod), 3)
    });
    race.cluster.verify();
}

pub fn found() {
    compare("Found three", "ms", &BOTH, |entry| {
        let race = Race::new(*entry, Spec::stateful_set());
        race.start(&race.cluster.pods::<3>(), 3)
    });
}

pub fn restart_all() {
    let races = both_founded();
    compare("Restart all three", "ms", &races, |race| {
        race.cluster.lose_power();
        race.start(&race.cluster.pods::<3>(), 3)
    });
    verify(&races);
}

pub fn replace_a_lost_disk() {
    let races = [Race::founded(Entry::Usher, Spec::stateful_set())];
    compare("Replace a lost disk", "ms", &races, |race| {
        thread::sleep(RIPE);
        let pod = race.follower();
        pod.lose_node();
        pod.wipe();
        race.start(&[pod], 3)
    });
    verify(&races);
}

pub fn grow() {
    for (etcd, releases) in [(Etcd::OldAuth, "3.5.16"), (Etcd::NewAuth, "3.5.30")] {
        // The next cluster ripens while this one grows.
        let found = || (Race::founded(Entry::Usher, Spec::stateful_set().etcd(etcd)), Instant::now());
        let mut next = found();
        compare(&format!("Grow from 3 to 5, on etcd {releases}"), "ms", &[()], |()| {
            let (race, founded) = std::mem::replace(&mut next, found());
            thread::sleep(RIPE.saturating_sub(founded.elapsed()));
            let took = race.start(&race.cluster.pods::<5>()[3..], 5);
            race.cluster.verify();
            took
        });
    }
}

pub fn rolling_restart() {
    let races = both_founded();
    compare("Longest write stall in a rolling restart", "ms", &races, |race| {
        let (pods, is_over) = (race.cluster.pods::<3>(), AtomicBool::new(false));
        thread::scope(|scope| {
            let writer = scope.spawn(|| longest_stall(&race.cluster, &is_over));
            for pod in pods.iter().rev() {
                pod.delete();
                race.start(std::slice::from_ref(pod), 3);
            }
            is_over.store(true, Ordering::Relaxed);
            milliseconds(writer.join().unwrap())
        })
    });
    verify(&races);
}

/// Writes through each pod in turn, and gives each a tenth of a second.
fn longest_stall(cluster: &Cluster, is_over: &AtomicBool) -> Duration {
    let (mut last, mut longest) = (Instant::now(), Duration::ZERO);
    while !is_over.load(Ordering::Relaxed) {
        for pod in cluster.running() {
            let put = async |etcd: &mut etcd_client::Client| etcd.put("stall", "", None).await;
            let written = pod.call_within(Duration::from_millis(100), put);
            longest = longest.max(last.elapsed());
            last = written.map_or(last, |_| Instant::now());
            thread::sleep(Duration::from_millis(3));
        }
    }
    longest
}
