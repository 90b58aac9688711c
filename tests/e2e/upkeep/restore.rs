//! `USHER_RESTORE_FROM`

use std::fs::{File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::UNIX_EPOCH;

use super::*;

fn restoring(spec: Spec, backups: &Files) -> Spec {
    spec.mount(backups, BACKUPS).env("USHER_RESTORE_FROM", BACKUPS)
}

fn destroy_every_volume(cluster: &Cluster) {
    let pods = cluster.running();
    cluster.lose_power();
    pods.iter().for_each(Pod::wipe);
    pods.iter().for_each(Pod::clear_log);
}

fn revision(pod: &Pod) -> i64 {
    eventually("etcd tells its revision", || pod.status()).header().unwrap().revision()
}

/// Gives how far the restore has raised the revision.
fn every_key_outlives_every_volume(etcd: Etcd) -> i64 {
    let backups = Files::empty();
    let first_install = secured(etcd).env("USHER_SIZE", "1").env("USHER_RESTORE_OPTIONAL", "true");
    let cluster = restoring(first_install, &backups).found(1);
    let [a, b, c] = cluster.pods();
    back_up(&a, &[]);
    cluster.write(30);
    back_up(&a, &[]);
    let (old_cluster, old_revision) = (a.cluster_id(), revision(&a));

    destroy_every_volume(&cluster);
    cluster.edit(|spec| spec.env("USHER_SIZE", "3"));
    cluster.create(0..3);
    cluster.settle(3);
    cluster.verify();
    assert_ne!(a.cluster_id(), old_cluster, "a disk that turns up again must not pass for a member");
    assert!([&a, &b, &c].iter().all(|pod| pod.log().contains("restored \"") && pod.restarts() == 0));
    let raised = revision(&a) - old_revision;

    c.edit(|spec| spec.connect_as("root", "wrong"));
    until("auth is still on", || {
        c.get("settle").is_err_and(|error| format!("{error:#}").contains("authentication failed"))
    });
    c.edit(|spec| spec.connect_as("root", PASSWORD));

    // The setting stays, and the snapshot lacks these writes.
    cluster.write(10);
    c.stop();
    c.wipe();
    c.clear_log();
    c.run();
    cluster.settle(3);
    cluster.verify();
    assert!(c.log().contains("join as") && !c.log().contains("restore the snapshot"));
    raised
}

#[test]
fn with_tls_and_auth_on_3_4() {
    sandbox(|| assert!(every_key_outlives_every_volume(Etcd::V3_4) > 0));
}

#[test]
fn with_tls_and_auth_on_3_5_which_raises_the_revision() {
    sandbox(|| assert!(every_key_outlives_every_volume(Etcd::NewAuth) >= 1_000_000_000));
}

#[test]
fn into_a_separate_wal_dir_and_over_leftovers() {
    sandbox(|| {
        let (backups, wal) = (Files::empty(), Files::empty());
        let spec = alone().mount(&wal, "/wal").env("USHER_RESTORE_OPTIONAL", "true");
        let cluster = restoring(spec, &backups).env("ETCD_WAL_DIR", "/wal").deploy();
        let pod = cluster.pod(0);
        pod.create();
        assert_eq!(pod.wait_for_exit(), 4);
        pod.wait_for_log("Use a folder inside it");
        pod.lose_node();

        pod.edit(|spec| spec.env("ETCD_WAL_DIR", "/wal/etcd")).create();
        cluster.write(5);
        back_up(&pod, &[]);
        destroy_every_volume(&cluster);
        fs::remove_dir_all(wal.path().join("etcd")).unwrap();
        for leftover in [wal.path().join("etcd/0.tmp"), db_of(&pod).with_file_name("1.snap")] {
            fs::create_dir_all(leftover.parent().unwrap()).unwrap();
            File::create(leftover).unwrap();
        }

        pod.create();
        cluster.verify();
        assert!(pod.log().contains("restored \"") && !pod.data_dir().join("member/wal").exists());
    });
}

#[test]
fn a_missing_or_damaged_snapshot_founds_nothing_and_stops_no_member_with_data() {
    sandbox(|| {
        let backups = Files::empty();
        let cluster = restoring(alone(), &backups).no_restarts().deploy();
        let pod = cluster.pod(0);
        let refuses = |from: &str, optional: &str, cause: &str| {
            pod.edit(|spec| spec.env("USHER_RESTORE_FROM", from).env("USHER_RESTORE_OPTIONAL", optional));
            pod.clear_log();
            pod.create();
            assert_eq!(pod.wait_for_exit(), 7, "{cause}");
            assert!(pod.log().contains(cause) && !db_of(&pod).exists(), "{cause}");
            pod.lose_node();
        };
        backups.write(".etcd-usher-partial-1", "").write("etcdctl.db.part", "");
        refuses(BACKUPS, "false", "there is no snapshot at \"/backups\"");
        refuses("/backups/typo.db", "false", "USHER_RESTORE_OPTIONAL");
        symlink("gone.db", backups.path().join(".latest")).unwrap();
        refuses("/backups/.latest", "true", "a link to a file that is gone");

        pod.edit(|spec| spec.env("USHER_RESTORE_FROM", BACKUPS).env("USHER_RESTORE_OPTIONAL", "true"))
            .create();
        cluster.write(5);
        let whole = fs::read(backups.path().join(back_up(&pod, &[]))).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        let newest = "etcd-29990101T000000.000Z.db";
        backups.write(newest, &flipped);

        cluster.write(5);
        pod.recreate();
        cluster.verify();

        let bare_db = fs::read(db_of(&pod)).unwrap();
        destroy_every_volume(&cluster);
        refuses(BACKUPS, "true", "its hash does not match");
        for bytes in [&whole[..whole.len() - 1], &bare_db, &[]] {
            backups.write(newest, bytes);
            refuses(BACKUPS, "true", "does not end in a hash");
        }
    });
}

#[test]
fn founders_wait_until_all_hold_the_same_newest_snapshot() {
    sandbox(|| {
        let (backups, stale) = (Files::empty(), Files::empty());
        let cluster = alone().mount(&backups, BACKUPS).found(1);
        let [a, b, c] = cluster.pods();
        let older = back_up(&a, &[]);
        cluster.write(5);
        let newer = back_up(&a, &[]);
        let copy = |name: &str, to: &str| stale.write(to, fs::read(backups.path().join(name)).unwrap());
        copy(&older, "manual.db");

        // A download sets the times in any order, and other files may lie about.
        backups.write("README", "");
        for (name, seconds) in [("README", 1), (&newer, 2), (&older, 3)] {
            let time = UNIX_EPOCH + Duration::from_secs(seconds);
            File::open(backups.path().join(name)).unwrap().set_modified(time).unwrap();
        }

        destroy_every_volume(&cluster);
        cluster.edit(|spec| restoring(spec, &backups).env("USHER_SIZE", "3"));
        c.edit(|spec| restoring(spec, &stale).env("USHER_RESTORE_FROM", "/backups/manual.db"));
        cluster.create(0..3);
        for pod in [&a, &b, &c] {
            pod.wait_for_log("any snapshot to restore");
            assert!(!db_of(pod).exists());
        }

        copy(&newer, "manual.db");
        cluster.settle(3);
        cluster.verify();
    });
}

#[test]
fn carries_on_after_sigkill() {
    /// The real tool, which afterwards hangs for as long as `hold` exists.
    const HELD: &str = r#"#!/bin/sh
/tools/real "$@" || exit
case "$*" in *--data-dir*) while [ -e /tools/hold ]; do : > /tools/held; /bin/sleep 0.1; done; esac"#;
    sandbox(|| {
        let (backups, tools) = (Files::empty(), Files::empty());
        let cluster = alone().mount(&backups, BACKUPS).found(1);
        let [a, b, _] = cluster.pods();
        back_up(&a, &[]);
        destroy_every_volume(&cluster);

        let etcdctl = Etcd::of_suite().program("etcdctl");
        let real = Some(etcdctl.with_file_name("etcdutl")).filter(|path| path.exists()).unwrap_or(etcdctl);
        let path = |name| tools.path().join(name);
        fs::copy(real, path("real")).unwrap();
        symlink("/opt/bin/etcd", path("etcd")).unwrap();
        tools.write("etcdutl", HELD).write("hold", "");
        fs::set_permissions(path("etcdutl"), Permissions::from_mode(0o755)).unwrap();
        cluster.edit(|spec| restoring(spec, &backups).env("USHER_SIZE", "3"));
        b.edit(|spec| spec.mount(&tools, "/tools").command(&["etcd-usher", "start", "--", "/tools/etcd"]));
        cluster.create(0..3);

        let kill_midway = || {
            until("the tool has done its work", || path("held").exists());
            b.stop();
            fs::remove_file(path("held")).unwrap();
        };
        kill_midway();
        b.run();
        kill_midway();
        // As if the kill had come a moment later, between the move of the db and that of the WAL.
        fs::rename(b.data_dir().join("usher/restoring/member/snap"), b.data_dir().join("member/snap"))
            .unwrap();
        fs::remove_file(path("hold")).unwrap();
        b.run();

        cluster.settle(3);
        cluster.verify();
        assert!(b.log().contains("restored \"/backups/") && b.copies_aside().is_empty());
        assert!(!b.data_dir().join("usher/restoring").exists());
    });
}
