//! Settings, refusals, logs, `--dry-run` and `install`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::harness::*;

/// A pod in which the test runs the commands itself.
fn idle(spec: Spec) -> Pod {
    let pod = spec.command(&["sleep", "infinity"]).deploy().pod(0);
    pod.create();
    pod
}

#[test]
fn a_refusal_is_one_line_with_its_exit_code_and_writes_nothing() {
    const REFUSALS: &[(&str, i32, &str)] = &[
        ("USHER_SIZE=0 etcd-usher start", 2, "USHER_SIZE is \"0\""),
        ("etcd-usher start --size=three", 2, "--size (USHER_SIZE) is \"three\""),
        ("USHER_DISCOVERY=magic etcd-usher start", 2, "one of: ordinals, dns, static"),
        ("USHER_DISCOVERY=static etcd-usher start", 2, "needs USHER_PEERS"),
        ("USHER_PEERS=a=http://a:2380 etcd-usher start", 2, "does not name this member"),
        ("USHER_PEERS=etcd-0=etcd-0:port etcd-usher start", 2, "USHER_PEERS"),
        ("USHER_FOUND=file: etcd-usher start", 2, "USHER_FOUND"),
        ("USHER_LEAVE=maybe etcd-usher prestop", 2, "USHER_LEAVE"),
        ("USHER_PRUNE_AFTER=90 etcd-usher start", 2, "a time with a unit"),
        ("USHER_LOG_FORMAT=xml etcd-usher start", 2, "USHER_LOG_FORMAT"),
        ("USHER_SERVICE=a/b etcd-usher status", 2, "must be a DNS name"),
        ("ETCD_NAME=a,b=c etcd-usher start", 2, "ETCD_NAME"),
        ("ETCD_NAME=a\nb etcd-usher start", 2, "ETCD_NAME"),
        ("ETCD_FORCE_NEW_CLUSTER=true etcd-usher start", 2, "etcd-usher recover"),
        ("ETCD_LISTEN_PEER_URLS=http://etcd-0:2380 etcd-usher start", 2, "not on names"),
        ("ETCD_LISTEN_PEER_URLS=https://0.0.0.0:2380 etcd-usher start", 2, "--peer-cert-file is not set"),
        ("etcd-usher start -- --discovery-srv=etcd", 2, "finds the peers itself"),
        ("etcd-usher start -- etcd --name", 2, "--name needs a value"),
        ("etcd-usher start -- --config-file=/missing.yaml", 2, "/missing.yaml"),
        ("etcd-usher start -- /missing/etcd", 3, "/missing/etcd"),
        ("PATH=/usr/share /opt/bin/etcd-usher start", 3, "is not on PATH"),
        ("ETCD_DATA_DIR=/tmp/data etcd-usher start", 4, "lies on no mounted volume"),
        ("ETCD_DATA_DIR=/var/run/etcd/file etcd-usher start", 4, "is not a directory"),
        ("ETCD_DATA_DIR=/usr/data etcd-usher start", 4, "is not writable"),
        ("etcd-usher install /usr/tools", 1, "/usr/tools"),
    ];
    sandbox(|| {
        let pod = idle(Spec::stateful_set());
        fs::write(pod.volume().join("file"), "").unwrap();
        let before = pod.volume_listing();
        for (line, code, cause) in REFUSALS {
            let said = pod.exec(&["env"].into_iter().chain(line.split(' ')).collect::<Vec<_>>());
            said.assert_code(*code).assert_says(cause);
            assert_eq!((said.stderr.lines().count(), said.stdout.as_str()), (1, ""), "{line}: {said}");
            assert_eq!(pod.volume_listing(), before, "{line}");
        }
        pod.usher(&["probe", "--size=0"]).assert_code(1).assert_says("USHER_SIZE");
        pod.usher(&["strat"]).assert_code(2).assert_says("start");
        pod.usher(&["--help"]).assert_code(0).assert_says("Examples:").assert_says("Exit codes:");
    });
}

#[test]
fn a_data_dir_in_use_or_out_of_reach_is_refused() {
    sandbox(|| {
        let cluster = Spec::stateful_set().env("USHER_SIZE", "1").bare_etcd([0]).found(1);
        let pod = cluster.pod(0);
        pod.usher(&["start"]).assert_code(5).assert_says("locked by another process");

        pod.edit(|spec| spec.command(&["etcd-usher", "start"])).recreate();
        cluster.settle(1);
        pod.usher(&["start"]).assert_code(5).assert_says("locked by another process");
        until("the probe still finds the first", || pod.is_ready());

        pod.stop();
        pod.edit(|spec| spec.user(1000).no_restarts()).clear_log();
        let before = pod.volume_listing();
        pod.run();
        until("it exits", || pod.exit_codes().last() == Some(&4));
        pod.wait_for_log("not writable by UID 1000");
        assert_eq!(pod.volume_listing(), before);
    });
}

#[test]
fn etcds_settings_pass_through_and_none_arrives_twice() {
    sandbox(|| {
        let command = "etcd-usher start --size=1 --log-format=json -- etcd --snapshot-count 777 --name=first";
        let cluster = Spec::stateful_set()
            .command(&command.split(' ').collect::<Vec<_>>())
            .env("ETCD_NAME", "overruled")
            .env("ETCD_SNAPSHOT_COUNT", "5")
            .env("ETCD_MAX_TXN_OPS", "321")
            .env("ETCD_DATA_DIR", "/var/run/etcd/my data")
            .env("ETCD_LISTEN_CLIENT_URLS", "http://0.0.0.0:2379")
            .env("ETCD_INITIAL_CLUSTER", "gone=http://gone:2380,lost=http://lost:2380")
            .env("ETCD_INITIAL_CLUSTER_STATE", "existing")
            .env("ETCD_VERSION", "3.5.1")
            .env("GOMAXPROCS", "2")
            .found(1);
        let pod = cluster.pod(0);
        let etcd = &pod.processes()[0];
        let (flags, variables) = (etcd.arguments(), etcd.environment());
        for flag in ["--snapshot-count=777", "--name=first", "--data-dir=/var/run/etcd/my data"] {
            assert!(flags.contains(&flag.to_owned()), "{flag} is not in {flags:?}");
        }
        let etcds: Vec<_> = variables.iter().filter(|variable| variable.starts_with("ETCD_")).collect();
        assert_eq!(etcds, ["ETCD_MAX_TXN_OPS=321"]);
        assert!(variables.contains(&"GOMAXPROCS=2".to_owned()));
        until("the probe knows start's flags", || pod.is_ready());

        let log = pod.log();
        let before_etcd = log.lines().skip_while(|line| line.starts_with("---"));
        let mut messages = before_etcd.map(|line| serde_json::from_str::<Value>(line).expect(line));
        assert!(messages.any(|line| {
            assert!(line["timestamp"].is_string() && line["level"].is_string(), "{line}");
            line["message"].as_str().unwrap().starts_with("running /opt/bin/etcd")
        }));
    });
}

#[test]
fn a_dry_run_explains_and_changes_nothing() {
    sandbox(|| {
        let cluster = Spec::stateful_set().env("USHER_SIZE", "1").command(&["sleep", "infinity"]).deploy();
        let [first, second] = cluster.pods();
        let foretells = |pod: &Pod, words: &[&str]| {
            eventually("the dry run says so", || {
                let said = pod.usher(&["start", "--dry-run"]);
                anyhow::ensure!(said.ok() && words.iter().all(|word| said.says(word)), "{said}");
                Ok(())
            });
        };
        first.create();
        let untouched = [&first, &second].map(Pod::volume_listing);
        foretells(&first, &["(empty)", "decision:  found as", "--initial-cluster-state=new"]);
        first.usher(&["start", "--dry-run", "--found=never"]).assert_code(0).assert_says("decision:  wait");
        assert_eq!(first.volume_listing(), untouched[0]);

        first.stop();
        first.edit(|spec| spec.command(&["etcd-usher", "start"])).run();
        cluster.settle(1);
        foretells(&first, &["decision:  rejoin as", "command:   /opt/bin/etcd --"]);

        second.create();
        foretells(
            &second,
            &["http://etcd-0.etcd:2380 runs etcd", "add http://etcd-1.etcd:2380 as a learner"],
        );
        assert_eq!(second.volume_listing(), untouched[1]);
        cluster.settle_among(&[&first], 1);
    });
}

#[test]
fn an_installed_copy_runs_as_another_user_on_a_read_only_root() {
    sandbox(|| {
        let tools = Files::empty();
        fs::set_permissions(tools.path(), Permissions::from_mode(0o777)).unwrap();
        let spec = Spec::stateful_set().env("USHER_SIZE", "1").mount(&tools, "/tools");
        let init = idle(spec.clone().name("init").service("init"));
        let install = ["sh", "-c", "umask 077 && exec etcd-usher install /tools"];
        init.exec(&install).assert_code(0);

        let cluster = spec.command(&["/tools/etcd-usher", "start"]).user(1000).read_only_root().found(1);
        let pod = cluster.pod(0);
        assert_eq!(pod.companion_process().arguments()[0], "/tools/etcd-usher");
        // An init container may run again while the copy is in use.
        init.exec(&install).assert_code(0);
        until("the copy's probe passes", || pod.exec(&["/tools/etcd-usher", "probe"]).ok());
        assert_eq!(fs::read_dir(tools.path()).unwrap().count(), 1);
    });
}
