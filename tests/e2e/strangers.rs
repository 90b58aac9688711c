//! Addresses that DNS or the member list still gives, and that are somebody else's by now.

use crate::harness::*;

#[test]
fn a_daemon_set_founds_beside_strangers_and_counts_none() {
    sandbox(|| {
        let cluster = Spec::daemon_set().deploy();
        let running = [another_release().found(1), plain_etcd().found(1)];
        let waiting = Spec::daemon_set().service("other").deploy().pod(0);
        waiting.create();
        for stranger in [running[0].pod(0), running[1].pod(0), waiting.clone()] {
            dns().add_stale(&cluster, None, stranger.address());
        }

        cluster.create(1..3);
        cluster.pod(1).wait_for_log("2 of the 3 pods");

        cluster.create([3]);
        cluster.settle(3);
        for stranger in &running {
            assert_untouched(stranger, &cluster);
        }
        assert!(!waiting.log().contains("agree to found"));
    });
}

/// Its one member is called `node-0`, as one of ours is.
fn another_release() -> Spec {
    (Spec::stateful_set().namespace("other").env("USHER_SIZE", "1")).env("ETCD_NAME", "$(NODE_NAME)")
}

fn plain_etcd() -> Spec {
    Spec::stateful_set().name("plain").service("plain").bare_etcd([0])
}

#[track_caller]
fn assert_untouched(stranger: &Cluster, ours: &Cluster) {
    let pod = stranger.pod(0);
    assert_eq!(eventually("the stranger lists members", || pod.members()).len(), 1);
    assert_ne!(pod.cluster_id(), ours.leader().cluster_id());
    assert_eq!(pod.restarts(), 0);
}
