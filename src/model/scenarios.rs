//! The worlds that are checked.
//!
//! `MODEL_RUNS` sets the number of random runs, and `MODEL_SEED` the first seed. The tests marked
//! `ignore` are too large for CI.

use super::cast::Kind;
use super::check::{Scenario, Tally};
use super::faults::Fault::{self, *};
use super::world::{Process, Workload, World};

const ORDINALS: Workload = Workload { kind: Kind::Ordinals, pods: 3, size: 3, api: false, anonymous: false };
const API: Workload = Workload { api: true, ..ORDINALS };
const DNS: Workload = Workload { kind: Kind::Dns, ..ORDINALS };
const STATIC: Workload = Workload { kind: Kind::Static(3), ..ORDINALS };

fn each(pods: u8, fault: fn(u8) -> Fault) -> impl Iterator<Item = Fault> {
    (0..pods).map(fault)
}

#[test]
fn any_fault_strikes_a_running_statefulset() {
    for workload in [API, STATIC] {
        Scenario::running(workload).then_any(1).exhaust();
    }
}

#[test]
fn any_fault_strikes_a_running_daemonset() {
    Scenario::running(DNS).then_any(1).exhaust();
}

#[test]
fn a_founder_is_killed_or_wiped_at_any_moment() {
    Scenario::empty(ORDINALS).then([Kill(1), Wipe(1)]).exhaust();
}

#[test]
fn a_cluster_of_one_grows_while_a_joiner_is_killed() {
    Scenario::running(Workload { pods: 1, size: 1, ..API }).after(Scale(3)).then([Kill(1)]).exhaust();
}

#[test]
fn a_recovery_is_killed_at_any_moment() {
    Scenario::running(ORDINALS).after(Wipe(1)).after(Wipe(2)).then([Kill(0)]).exhaust();
}

#[test]
fn the_founders_change_as_dns_learns_of_another_pod() {
    let agreed = |world: &World| {
        world.pods[1].volume.notes.first_start.as_ref().is_some_and(|note| note.plan.is_some())
    };
    Scenario::empty(Workload { size: 2, ..DNS })
        .after(Unpublish(0))
        .after(NodeDown(0))
        .until(agreed)
        .exhaust();
}

#[test]
fn a_note_outlives_its_data() {
    let loading = |world: &World| world.pods[0].process == Process::Loading;
    Scenario::empty(ORDINALS).until(loading).after(KillCompanion(0)).then([DeleteMemberDir(0)]).exhaust();
}

#[test]
fn two_pods_leave_after_a_third_has_vanished() {
    Scenario::running(Workload { pods: 4, ..API }).after(Vanish(0)).then([Scale(2)]).exhaust();
    Scenario::running(Workload { pods: 4, ..DNS }).after(Vanish(0)).then([Scale(2)]).exhaust();
}

#[test]
fn old_volumes_return_after_three_one_three_while_the_first_pod_is_down() {
    Scenario::running(API).after(Scale(1)).settled().after(NodeDown(0)).then([Scale(3)]).exhaust();
}

#[test]
fn a_pod_that_was_deleted_by_force_runs_beside_its_successor() {
    for workload in [ORDINALS, DNS] {
        Scenario::running(workload).after(StaleDns(1)).then([ForceDelete(2)]).exhaust();
    }
}

#[test]
#[ignore = "deep"]
fn deep_any_fault_strikes_a_founding_by_ordinal() {
    Scenario::empty(ORDINALS).then_any(1).exhaust();
}

#[test]
#[ignore = "deep"]
fn deep_any_fault_strikes_a_founding_by_address() {
    Scenario::empty(DNS).then_any(1).exhaust();
}

#[test]
#[ignore = "deep"]
fn deep_any_two_faults_strike_a_running_statefulset() {
    Scenario::running(API).then_any(2).exhaust();
}

#[test]
#[ignore = "deep"]
fn deep_any_fault_strikes_a_recovery() {
    Scenario::running(ORDINALS).after(Wipe(1)).after(Wipe(2)).then_any(1).exhaust();
}

#[test]
fn a_survivor_of_five_goes_out_of_sight_during_the_roll_call() {
    let scenario = Scenario::running(Workload { pods: 5, size: 5, ..ORDINALS }).after(Kill(0));
    (2..5)
        .map(Wipe)
        .fold(scenario, Scenario::after)
        .after(Scale(2))
        .settled()
        .then(each(2, Isolate))
        .exhaust();
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

#[test]
fn random_histories_of_up_to_nine_pods() {
    let (first, mut tally) = (setting("MODEL_SEED", 0), Tally::default());
    for seed in first..first + setting("MODEL_RUNS", 100) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let pods = [3, 3, 4, 4, 5, 5, 5, 6, 7, 9][random.usize(..10)];
        let kind =
            [Kind::Ordinals, Kind::Ordinals, Kind::Dns, Kind::Dns, Kind::Static(pods)][random.usize(..5)];
        let size = [1, 3, 3, pods][random.usize(..4)];
        let workload = Workload {
            kind,
            pods,
            size,
            api: kind == Kind::Ordinals && random.bool(),
            anonymous: random.u8(..4) == 0,
        };
        let mut scenario = Scenario::empty(workload).then_any(random.usize(2..=12));
        // Left to chance, a majority of the disks would seldom be lost.
        if random.u8(..3) == 0 {
            let losses = (0..=pods / 2)
                .fold(Scenario::running(workload).then_any(random.usize(..4)), |s, _| {
                    s.then(each(pods, Wipe))
                });
            scenario = losses.then_any(random.usize(..5));
        }
        if let Err(story) = scenario.wander(random, &mut tally) {
            panic!("{story}\nTo replay it, set MODEL_SEED={seed} MODEL_RUNS=1");
        }
    }
    println!("{tally:#?}");
}
