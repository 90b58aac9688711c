//! Founding: empty disks agree on one plan.
//!
//! A disk shows one plan at a time, and runs it once every founder shows the same. To leave a plan, it
//! draws a new nonce, which is a promise never to run any plan with the old one. It shows no other plan
//! until so many founders have made that promise that the old plan can never have quorum.

use std::time::Duration;

use super::{Decision, Launch, Step, Wait, explain, roll_call};
use crate::cluster::text::by_name;
use crate::cluster::{
    Answer, Discovery, Facts, FirstStart, Found, Founder, Hello, Holds, Lookup, Peer, Plan, Restore, Roster,
    Snapshot, StatefulSet, quorum,
};

/// Pods that are created together reach DNS within this time of each other.
const TOGETHER: Duration = Duration::from_secs(2);
/// How long a pod that might exist is given to appear, where nothing else could stop a second founding.
pub(super) const LATECOMERS: Duration = Duration::from_secs(20);
/// How many spent nonces a disk goes on showing.
const SPENT_KEPT: usize = 16;

/// The cluster that this disk agreed to found already runs, and nobody has taken its seat.
pub(super) fn late_founder(facts: &Facts, note: &FirstStart) -> Option<Step> {
    let plan = note.plan.as_ref()?;
    let identity = plan.identity(plan.seat(note.nonce).filter(|seat| **seat == as_founder(facts, note))?);
    let mut views = facts.running_in(identity.cluster).peekable();
    views.peek()?;
    // A founder that was killed before its first entry knows no members until the others bring them.
    let is_free =
        |list: &Roster| list.0.is_empty() || list.get(identity.member).is_some_and(|seat| !seat.started);
    if !views.all(|(_, running)| is_free(&running.roster)) {
        return None;
    }
    // Without the plan's snapshot, this disk must join as any empty one does.
    match (&plan.seed, &facts.snapshot) {
        (Some(_), Snapshot::Unchecked) => Some(Step::CheckSnapshot),
        (Some(seed), held) if *held != Snapshot::Whole(seed.clone()) => None,
        _ => Some(Step::Launch(Launch::Found(identity, plan.clone()))),
    }
}

/// No cluster runs in sight, unless it is a stranger's.
pub(super) fn plan(facts: &Facts, note: &FirstStart) -> Decision {
    if !facts.is_complete() {
        return Err(Wait::Looking);
    }
    // A roll call counts on an empty disk never to start as a founder.
    if let Some(plan) = note.plan.as_ref().filter(|plan| roll_call::is_called_for(facts, plan.cluster_id())) {
        return Ok(withdraw(facts, note, Some(plan)));
    }
    everybody_is_empty(facts)?;
    if let Some(step) = leave_old_plans(facts, note)? {
        return Ok(step);
    }
    let is_by_endpoints = matches!(facts.policy.discovery, Discovery::Endpoints(_));
    match &facts.policy.found {
        Found::Never if is_by_endpoints => return Err(Wait::for_endpoints(facts)),
        Found::Never => return Err(Wait::FoundingOff),
        Found::Permit(path) if !facts.permit => return Err(Wait::NoPermit(path.clone())),
        Found::Auto | Found::Permit(_) => {}
    }
    let mut wanted = Plan::new(founders(facts, note)?, &facts.me.workload, &facts.policy.token);
    match (facts.policy.restore.as_ref().filter(|_| wanted.seat(note.nonce).is_some()), &facts.snapshot) {
        (None, _) | (Some(Restore { optional: true, .. }), Snapshot::Absent) => {}
        (Some(_), Snapshot::Whole(seed)) => wanted.seed = Some(seed.clone()),
        (Some(_), Snapshot::Unchecked) => return Ok(Step::CheckSnapshot),
        (Some(_), Snapshot::Unusable(why)) => return Ok(Step::Refuse(why.clone())),
        (Some(Restore { from, .. }), Snapshot::Absent) => {
            return Ok(Step::Refuse(format!(
                "there is no snapshot at {from:?}. Put one there, or, for a first install, set USHER_RESTORE_OPTIONAL"
            )));
        }
    }
    let names =
        |founders: &[Founder]| founders.iter().map(|founder| founder.name.clone()).collect::<Vec<_>>();
    if let Some(held) = note.plan.as_ref().filter(|held| **held != wanted) {
        return Ok(withdraw(facts, note, Some(held)));
    }
    let Some(seat) = wanted.seat(note.nonce) else {
        return Err(Wait::NotAFounder(names(&wanted.founders)));
    };
    let others = |pass: &dyn Fn(&Holds) -> bool| -> Vec<String> {
        let passes = |name: &String| facts.waiting().any(|hello| hello.name == *name && pass(&hello.holds));
        names(&wanted.founders).into_iter().filter(|name| *name != facts.me.name && !passes(name)).collect()
    };
    // While a founder withdraws, nonces may still change, and a new plan would be stale at once.
    let lagging = match note.plan {
        None => others(
            &|holds| matches!(holds, Holds::Empty { withdrawn: None, plan, .. } if plan.as_ref().is_none_or(|plan| *plan == wanted)),
        ),
        Some(_) => others(&|holds| matches!(holds, Holds::Empty { plan: Some(plan), .. } if *plan == wanted)),
    };
    match note.plan {
        _ if !lagging.is_empty() => Err(Wait::Agreement(lagging)),
        None => Ok(Step::Note(FirstStart { plan: Some(wanted), seat: None, ..note.clone() })),
        Some(_) => Ok(Step::Launch(Launch::Found(wanted.identity(seat), wanted))),
    }
}

/// Discovery lists this pod, and no pod that anybody lists may hold data.
fn everybody_is_empty(facts: &Facts) -> Result<(), Wait> {
    match &facts.listing {
        Lookup::Failed(error) => return Err(Wait::for_listing(facts, error)),
        _ if !facts.lists_me() => return Err(Wait::Unlisted(facts.me.url().clone())),
        _ => {}
    }
    let by_address = facts.policy.discovery.is_by_address();
    let objects = |peer: &&Peer| match &peer.answer {
        // Under a pod's name, a stranger hides the pod that should be there.
        Answer::Waiting(hello) if hello.workload != facts.me.workload => !by_address,
        // `start` has found every running etcd to be a stranger's.
        Answer::Running(_) => !by_address,
        Answer::Waiting(hello) => !matches!(hello.holds, Holds::Empty { .. }),
        Answer::Refused(_) | Answer::Pending => true,
        Answer::Silent(_) => {
            facts.is_listed_anywhere(&peer.address.url) && !facts.me.peer_urls.contains(&peer.address.url)
        }
    };
    let objectors: Vec<Peer> = facts.peers.iter().filter(objects).cloned().collect();
    if objectors.is_empty() { Ok(()) } else { Err(explain(facts, Wait::Peers(objectors))) }
}

fn leave_old_plans(facts: &Facts, note: &FirstStart) -> Result<Option<Step>, Wait> {
    let needs_my_promise = |hello: &Hello| matches!(&hello.holds, Holds::Empty { withdrawn: Some(plan), .. } if plan.seat(note.nonce).is_some());
    if facts.waiting().any(needs_my_promise) {
        return Ok(Some(withdraw(facts, note, note.plan.as_ref().or(note.withdrawn.as_ref()))));
    }
    let Some(old) = &note.withdrawn else { return Ok(None) };
    let is_out = |founder: &Founder| {
        note.spent.contains(&founder.nonce)
            || facts.waiting().any(|hello| match &hello.holds {
                Holds::Empty { nonce, spent, .. } => {
                    spent.contains(&founder.nonce) || (hello.name == founder.name && *nonce != founder.nonce)
                }
                _ => false,
            })
    };
    if quorum::holds(&old.founders, |founder| !is_out(founder)) {
        let names =
            old.founders.iter().filter(|founder| !is_out(founder)).map(|founder| founder.name.clone());
        return Err(Wait::OldPlan(names.collect()));
    }
    Ok(Some(Step::Note(FirstStart { withdrawn: None, ..note.clone() })))
}

fn withdraw(facts: &Facts, note: &FirstStart, plan: Option<&Plan>) -> Step {
    let spent = [note.nonce].into_iter().chain(note.spent.iter().copied()).take(SPENT_KEPT).collect();
    Step::Note(FirstStart {
        nonce: facts.random,
        spent,
        plan: None,
        withdrawn: plan.cloned(),
        ..note.clone()
    })
}

fn as_founder(facts: &Facts, note: &FirstStart) -> Founder {
    Founder { name: facts.me.name.clone(), peer_urls: facts.me.peer_urls.clone(), nonce: note.nonce }
}

/// The first `USHER_SIZE` pods, by ordinal or by name.
fn founders(facts: &Facts, note: &FirstStart) -> Result<Vec<Founder>, Wait> {
    let empty = facts.waiting().filter_map(|hello| match hello.holds {
        Holds::Empty { nonce, .. } => {
            Some(Founder { name: hello.name.clone(), peer_urls: hello.peer_urls.clone(), nonce })
        }
        _ => None,
    });
    let mut pods: Vec<Founder> = empty.chain([as_founder(facts, note)]).collect();
    pods.sort_by(|a, b| by_name(&a.name, &b.name));
    pods.dedup_by(|a, b| a.peer_urls == b.peer_urls);
    if let Some(twins) = pods.windows(2).find(|pair| pair[0].name == pair[1].name) {
        return Err(Wait::SameName(twins[0].name.clone()));
    }
    let need = facts.policy.size;
    let names: Vec<String> = match &facts.policy.discovery {
        Discovery::Ordinals(set) => {
            (first_founders_ordinal(facts, set, &pods)?..).take(need).map(|n| set.pod(n)).collect()
        }
        Discovery::Static(list) => {
            let mut names: Vec<String> = list.iter().map(|(name, _)| name.clone()).collect();
            names.sort_by(|a, b| by_name(a, b));
            names.dedup();
            names.into_iter().take(need).collect()
        }
        Discovery::Endpoints(_) if facts.listing.known().is_some_and(|listed| listed.clusters.is_empty()) => {
            vec![facts.me.name.clone()]
        }
        Discovery::Endpoints(_) => return Err(Wait::Moving),
        Discovery::Dns { .. } => pods.iter().take(need).map(|pod| pod.name.clone()).collect(),
    };
    // With `ordinals` a pod is known by its host, whatever ETCD_NAME says.
    let is_called = |pod: &Founder, name: &str| {
        pod.name == name || pod.peer_urls.iter().any(|url| url.host().split('.').next() == Some(name))
    };
    let chosen: Vec<Founder> =
        names.iter().filter_map(|name| pods.iter().find(|pod| is_called(pod, name))).cloned().collect();
    if chosen.len() < need {
        return Err(Wait::Founders { have: chosen.len(), need });
    }
    // Two groups that DNS has not introduced to each other could each make up a full set of founders.
    let steady = if need == 1 { LATECOMERS } else { TOGETHER };
    if facts.policy.discovery.is_by_address() && facts.clock.steady < steady {
        return Err(Wait::Steady(steady));
    }
    Ok(chosen)
}

/// A StatefulSet that starts at 3 looks just like one whose first three pods are down. Unless the user or
/// the API tells, the lowest ordinal is believed only late, and only of three founders or more.
fn first_founders_ordinal(facts: &Facts, set: &StatefulSet, pods: &[Founder]) -> Result<u32, Wait> {
    if let Some(first) = set.first.or(facts.replicas.known().map(|replicas| replicas.first)) {
        return Ok(first);
    }
    let ordinal = |pod: &Founder| {
        let by_url = pod.peer_urls.iter().find_map(|url| set.ordinal_at(url, &facts.me.workload));
        by_url.or_else(|| set.ordinal_of(&pod.name))
    };
    let lowest = pods.iter().filter_map(ordinal).fold(set.ordinal, u32::min);
    let will_assume = facts.policy.size >= 3;
    match lowest {
        0 => Ok(0),
        _ if pods.len() < facts.policy.size => {
            Err(Wait::Founders { have: pods.len(), need: facts.policy.size })
        }
        _ if will_assume && facts.clock.steady >= LATECOMERS => Ok(lowest),
        _ => Err(Wait::FirstOrdinal { lowest, will_assume }),
    }
}
