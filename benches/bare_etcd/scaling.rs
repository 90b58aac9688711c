//! How the cost of one pod grows with the number of pods. Past nine voters, a DaemonSet's pods stand by.

use std::thread;
use std::time::Duration;

use crate::footprint::{SETTLES, share_of_a_core, usage};
use crate::harness::*;
use crate::race::{Entry, Race};
use crate::table::row;

const WATCH: Duration = Duration::from_secs(30);

pub fn cost_by_pods() {
    for count in [3, 9, 30, 100] {
        let voters = count.min(9);
        let spec = Spec::daemon_set().env("USHER_SIZE", &voters.to_string()).env("USHER_MAX_VOTERS", "9");
        let race = Race::new(Entry::Usher, spec);
        let pods: Vec<Pod> = (0..count).map(|ordinal| race.cluster.pod(ordinal)).collect();
        race.start(&pods[..voters], voters);
        race.cluster.create(voters..count);
        pods[voters..].iter().for_each(|pod| pod.wait_for_reason_code("stand-by"));
        thread::sleep(SETTLES);

        let (member, last) = (race.follower(), &pods[count - 1]);
        let watched = [member.companion_process().pid, last.processes()[0].pid];
        let [companion, standing_by] = share_of_a_core(watched, WATCH);
        row(&format!("{count} pods: the companion's share of a core"), "%", companion, None);
        if count > voters {
            row(&format!("{count} pods: that of a pod that stands by"), "%", standing_by, None);
        }
        // A hundred pods fill two cores, so only CPU time means anything.
        let look = usage(&member, "etcd-usher start --dry-run", 10).cpu;
        row(&format!("{count} pods: CPU time of a start that hears everybody"), "ms", look, None);
    }
}
