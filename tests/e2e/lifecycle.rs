//! The everyday life of a StatefulSet.

use std::fs;

use crate::harness::*;

#[test]
fn three_pods_found_one_cluster() {
    sandbox(|| {
        let cluster = Spec::stateful_set().found(3);

        cluster.verify();
        for pod in cluster.running() {
            until("the pod is ready", || pod.is_ready());
            until("the pod is live", || pod.is_live());
            assert_eq!(pod.processes()[0].name, "etcd", "etcd is PID 1");
            assert_eq!(pod.restarts(), 0);

            let id = pod.member_id();
            let members = eventually("the pod lists members", || pod.members());
            let own = members.iter().find(|member| member.id() == id).unwrap();
            assert_eq!(own.name(), pod.host_name());
            assert_eq!(own.peer_urls(), [format!("http://{}.etcd:2380", pod.host_name())]);
            let file = pod.data_dir().join("member_id");
            until("member_id holds the ID", || {
                fs::read_to_string(&file).is_ok_and(|text| text == format!("{id:x}\n"))
            });
        }
    });
}

#[test]
fn a_restarted_pod_keeps_its_seat() {
    sandbox(|| {
        let cluster = Spec::stateful_set().found(3);
        let pod = cluster.leader();
        let id = pod.member_id();
        let writer = cluster.writer();

        pod.kill();
        cluster.settle(3);
        assert_eq!(pod.member_id(), id, "after SIGKILL");

        pod.recreate();
        cluster.settle(3);
        assert_eq!(pod.member_id(), id, "after deletion");

        writer.wait_for(10);
        cluster.verify();
    });
}

#[test]
fn all_pods_restart_as_the_same_cluster() {
    sandbox(|| {
        let cluster = Spec::stateful_set().found(3);
        let ids = || cluster.pods::<3>().map(|pod| (pod.cluster_id(), pod.member_id()));
        let before = ids();
        let writer = cluster.writer();

        cluster.delete(0..3);
        cluster.create(0..3);
        cluster.settle(3);
        assert_eq!(ids(), before, "after deletion");

        writer.wait_for(10);
        cluster.lose_power();
        cluster.create(0..3);
        cluster.settle(3);
        assert_eq!(ids(), before, "after a power loss");

        cluster.verify();
    });
}

#[test]
fn a_pod_that_lost_its_disk_joins_as_a_new_member() {
    sandbox(|| {
        let cluster = Spec::stateful_set().found(3);
        let pod = cluster.pod(0);
        let (cluster_id, former) = (pod.cluster_id(), pod.member_id());
        let writer = cluster.writer();

        pod.lose_node();
        pod.wipe();
        pod.create();

        cluster.settle(3);
        assert_eq!(pod.cluster_id(), cluster_id);
        assert_ne!(pod.member_id(), former);
        writer.wait_for(10);
        cluster.verify();
    });
}

#[test]
fn grows_to_five_and_shrinks_back() {
    sandbox(|| {
        let cluster = Spec::stateful_set().found(3);
        let writer = cluster.writer();

        cluster.create(3..5);
        cluster.settle(5);
        cluster.verify();

        cluster.make_leader(&cluster.pod(4));
        cluster.pod(4).delete();
        cluster.settle(4);
        cluster.pod(3).delete();
        cluster.settle(3);

        writer.wait_for(10);
        cluster.verify();
    });
}
