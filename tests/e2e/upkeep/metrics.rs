//! `USHER_METRICS_PORT`

use std::time::UNIX_EPOCH;

use super::*;

#[track_caller]
fn reads(pod: &Pod, series: &str, expected: u64) {
    shows(pod, series, |value| value == expected);
}

#[test]
fn follow_a_pod_from_its_wait_to_its_seat_and_back() {
    sandbox(|| {
        let began = UNIX_EPOCH.elapsed().unwrap().as_secs();
        let cluster = with_metrics(alone()).deploy();
        let [founder, joiner] = cluster.pods();
        founder.edit(|spec| spec.env("USHER_FOUND", "never")).create();
        reads(&founder, "phase{phase=\"waiting\"}", 1);
        shows(&founder, "wait_seconds{reason=\"founding-off\"}", |seconds| (2..600).contains(&seconds));

        founder.edit(|spec| spec.unset("USHER_FOUND")).recreate();
        reads(&founder, "phase{phase=\"running\"}", 1);
        reads(&founder, "phase{phase=\"waiting\"}", 0);
        shows(&founder, "last_decision_timestamp_seconds{decision=\"found\"}", |time| time >= began);
        until("the wait is over", || {
            scrape(&founder).is_ok_and(|page| !page.contains("etcd_usher_wait_seconds{"))
        });

        // `start` has added the learner, and the companion carries the count on.
        joiner.create();
        cluster.settle(2);
        reads(&joiner, "membership_changes_total{change=\"add\"}", 1);
        reads(&joiner, "set_aside_copies", 0);
        reads(&joiner, "foreign_peers", 0);

        let id = joiner.member_id();
        until("the member is removed", || {
            let _perhaps_too_early = founder.call(async |etcd| etcd.member_remove(id).await);
            founder.members().is_ok_and(|members| members.iter().all(|member| member.id() != id))
        });
        reads(&joiner, "set_aside_total", 1);
        reads(&joiner, "set_aside_copies", 1);
    });
}

#[test]
fn count_a_peer_with_another_cluster_id() {
    sandbox(|| {
        let cluster = with_metrics(alone()).found(1);
        let [ours, rival] = cluster.pods();
        reads(&ours, "foreign_peers", 0);
        rival.edit(|spec| spec.bare_etcd([1])).create();
        reads(&ours, "foreign_peers", 1);
        rival.lose_node();
        reads(&ours, "foreign_peers", 0);
    });
}

#[test]
fn a_port_that_is_taken_never_costs_etcd_its_start() {
    /// Another etcd stands in for a sidecar that has the port first.
    const SQUATTER: &str = "etcd --data-dir=/tmp/other --listen-peer-urls=http://127.0.0.1:1 \
        --listen-client-urls=http://0.0.0.0:9379 --advertise-client-urls=http://127.0.0.1:9379 2>/dev/null &
        until etcdctl --endpoints=127.0.0.1:9379 get key; do sleep 0.1; done
        exec etcd-usher start";
    sandbox(|| {
        let cluster = with_metrics(alone()).command(&["sh", "-c", SQUATTER]).found(1);
        let pod = cluster.pod(0);
        pod.wait_for_log("there are no metrics");
        for (port, cause) in [("2379", "etcd listens on that port"), ("65536", "USHER_METRICS_PORT")] {
            pod.usher(&["start", "--dry-run", "--metrics-port", port]).assert_code(2).assert_says(cause);
        }

        let is_squatter = |arguments: Vec<String>| arguments.contains(&"--data-dir=/tmp/other".to_owned());
        pod.processes()
            .iter()
            .find(|process| is_squatter(process.arguments()))
            .unwrap()
            .signal(Signal::SIGKILL);
        reads(&pod, "phase{phase=\"running\"}", 1);
        assert_eq!(pod.restarts(), 0);
    });
}
