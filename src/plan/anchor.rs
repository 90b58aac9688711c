//! `anchor`: `start` and the companion for a static pod. Where `start` would exec, the manifest is written.
//!
//! kubelet starts etcd from that manifest whenever it likes, on whatever the disk then holds. So a manifest
//! that founds or joins stands only for a first start. Then it is sealed, which restarts etcd once, and a
//! learner is promoted only after that. A sealed manifest names no other member, so it outlasts every change
//! in membership.

use super::tend::{self, Chore};
use super::{AnchorStep, Decision, Launch, Step, Wait, change, explain, leave, rollout, start};
use crate::cluster::{Answer, Backed, Disk, Facts, Hold, Identity, Leave, Manifest, Retiring, StaticPod};

pub fn plan(facts: &Facts, pod: &StaticPod) -> Decision {
    if let Some(why) = &pod.pause {
        return Err(Wait::Paused(why.clone()));
    }
    if pod.copies_due {
        return Ok(Step::Anchor(AnchorStep::Copy));
    }
    let for_start = start::plan(facts);
    if for_start == Err(Wait::Retired) && pod.manifest != Manifest::Absent {
        return stop("its data dir is retired");
    }
    match (&facts.disk, for_start) {
        (Disk::Data(data), Ok(Step::Launch(Launch::Rejoin(_)) | Step::Trial)) => {
            with_data(facts, pod, data.identity)
        }
        (Disk::Data(_), decision) => once_stopped(facts, pod, decision?),
        (_, decision) => without_data(facts, pod, decision),
    }
}

/// The companion's chores, apart from those that would end a first start too early.
pub fn chores(facts: &Facts, pod: &StaticPod) -> Vec<Chore> {
    let is_due = |chore: &Chore| match chore {
        Chore::DropFirstStart => matches!(pod.manifest, Manifest::Current | Manifest::Outdated),
        Chore::DropPermit => facts.notes.first_start.is_none() && !pod.restarting,
        _ => true,
    };
    tend::chores(facts).into_iter().filter(|chore| pod.pause.is_none() && is_due(chore)).collect()
}

/// The sealed manifest stands, and a kill has come before its copy was kept, or its mode was changed.
pub fn should_adopt(pod: &StaticPod) -> bool {
    pod.is_unkept && pod.pause.is_none()
}

/// `prestop`: the member, then the manifest. The anchor would join again, so it is held back before each.
pub fn retire(facts: &Facts, node: Retiring) -> Decision {
    let hold = |hold| Ok(Step::Anchor(AnchorStep::Hold(hold)));
    let why = "this node is retired";
    match give_up_seat(facts)? {
        Some(Step::Change { .. }) if node.hold.is_none() => hold(Hold::WhileLeaving),
        Some(step) => Ok(step),
        None if node.hold != Some(Hold::ForGood) => hold(Hold::ForGood),
        None if node.has_manifest => stop(why),
        None => Ok(Step::Done(why.into())),
    }
}

/// Nothing, once this node is to be retired and has no member.
fn give_up_seat(facts: &Facts) -> Result<Option<Step>, Wait> {
    let step = leave::plan(facts)?;
    match facts.disk.identity() {
        _ if facts.policy.leave != Leave::Always => Ok(Some(step)),
        None if is_port_taken(facts)? => Err(Wait::Unseen),
        None => give_up_lost_seat(facts),
        Some(own) => {
            let is_removed =
                facts.backed(own.cluster).is_some_and(|list| list.roster.get(own.member).is_none());
            Ok((!is_removed).then_some(step))
        }
    }
}

/// A lost disk is a common reason to retire a node, and its member must not stay behind.
fn give_up_lost_seat(facts: &Facts) -> Result<Option<Step>, Wait> {
    if !facts.is_complete() {
        return Err(Wait::Looking);
    }
    let backed = at_the_endpoints(facts)?;
    match backed.roster.iter().find(|member| member.is_at_any(&facts.me.peer_urls)) {
        Some(former) if !facts.is_silent(backed.cluster, former) => Err(Wait::SeatTaken(former.clone())),
        Some(former) => change::remove(facts, backed, former, "its node is retired".into()).map(Some),
        None => Ok(None),
    }
}

/// The cluster's list. Silence does not show that there is no cluster.
pub(super) fn at_the_endpoints(facts: &Facts) -> Result<Backed<'_>, Wait> {
    start::our_cluster(facts)?.ok_or_else(|| match facts.clusters().first() {
        Some(cluster) => Wait::for_list(facts, *cluster),
        None => Wait::for_endpoints(facts),
    })
}

fn with_data(facts: &Facts, pod: &StaticPod, own: Identity) -> Decision {
    let me = facts.backed(own.cluster).and_then(|backed| backed.roster.get(own.member));
    let is_learner = me.is_some_and(|me| me.learner);
    match pod.manifest {
        // `start` would not wait for a slow proof of its removal, which may be why the manifest is gone.
        Manifest::Absent if !facts.is_complete() => return Err(Wait::Looking),
        // Not from the template, which may be a new one whose turn has not come.
        Manifest::Absent | Manifest::Foreign if pod.has_copy => return Ok(Step::Anchor(AnchorStep::Restore)),
        Manifest::Absent => return write(pod, Launch::Rejoin(own)),
        Manifest::FirstStart(_) => return seal(facts, pod, own),
        // kubelet has run a joining manifest on an emptied disk, if a learner has neither a note nor a copy.
        Manifest::Foreign if facts.notes.first_start.is_some() || is_learner => return seal(facts, pod, own),
        _ => {}
    }
    // `start` looks for a rival only while its own cluster lacks quorum, which a lone voter never does.
    let listed = facts.listing.known().map_or(&[][..], |listed| &listed.clusters);
    if let Some(rival) = listed.iter().find(|cluster| **cluster != own.cluster && facts.has_quorum(**cluster))
    {
        return Err(Wait::TwoClusters(own.cluster, *rival));
    }
    let tended = match tend::plan(facts) {
        _ if pod.restarting => Err(Wait::StaticPod),
        Err(Wait::Loading) => Err(Wait::StaticPod),
        // A manifest cannot carry a recovery.
        Ok(Step::Enrol(_) | Step::StopEtcd(_)) => Err(Wait::for_list(facts, own.cluster)),
        Ok(change @ Step::Change { .. }) => return Ok(change),
        other => other,
    };
    has_sources(pod)?;
    match pod.manifest {
        Manifest::Current => rollout::finish(facts, pod, own).map_or(tended, Ok),
        _ => rollout::plan(facts, pod, own),
    }
}

/// One or two voters cannot restart and keep quorum, but a second cluster would be worse than a short gap.
fn seal(facts: &Facts, pod: &StaticPod, own: Identity) -> Decision {
    has_sources(pod)?;
    let answers = facts.find(own.cluster, own.member).and_then(|peer| peer.running()?.client.as_ref());
    let roster = facts.backed(own.cluster).map(|backed| backed.roster).filter(|_| answers.is_some());
    match roster.and_then(|roster| Some((roster.get(own.member)?, roster.voters().count()))) {
        Some((me, 3..)) if me.started && !me.learner && !pod.overdue => rollout::plan(facts, pod, own),
        Some((me, _)) if me.started => write(pod, Launch::Rejoin(own)),
        _ if pod.overdue => write(pod, Launch::Rejoin(own)),
        _ => Err(explain(facts, Wait::StaticPod)),
    }
}

fn without_data(facts: &Facts, pod: &StaticPod, for_start: Decision) -> Decision {
    if let (Manifest::FirstStart(seat), Disk::Empty) = (pod.manifest, &facts.disk) {
        let stands = match &for_start {
            Ok(Step::Launch(launch)) => launch.identity() == seat,
            Ok(_) | Err(Wait::NoPermit(_)) => false,
            Err(_) => true,
        };
        return match (pod.overdue, stands || pod.running) {
            // It has started well, in another folder than the one that is mounted here.
            (true, _) if !pod.running && is_port_taken(facts)? => Err(Wait::Unseen),
            (true, _) => stop("its first start has timed out"),
            (false, true) => Err(explain(facts, Wait::StaticPod)),
            (false, false) => stop("its first start no longer fits the cluster"),
        };
    }
    if facts.disk.identity().is_none() && pod.manifest != Manifest::Absent {
        // With the wrong folder mounted, every anchor would take its healthy member for a lost one.
        if is_port_taken(facts)? {
            return Err(Wait::Unseen);
        }
        if !matches!(pod.manifest, Manifest::Current | Manifest::Outdated) {
            return stop("it could found or join on a disk without data");
        }
    }
    has_sources(pod)?;
    match for_start? {
        note @ Step::Note(_) => Ok(note),
        step => once_stopped(facts, pod, step),
    }
}

/// `start` takes its steps while no etcd runs, and none can start.
fn once_stopped(facts: &Facts, pod: &StaticPod, step: Step) -> Decision {
    has_sources(pod)?;
    if pod.manifest != Manifest::Absent {
        return stop(&format!("the next step is to {step}"));
    }
    if pod.running || pod.lingering || is_port_taken(facts)? {
        return Err(Wait::Stopping);
    }
    match step {
        Step::Launch(launch) => write(pod, launch),
        step => Ok(step),
    }
}

fn is_port_taken(facts: &Facts) -> Result<bool, Wait> {
    match facts.peers.iter().find(|peer| peer.is_local()).map(|peer| &peer.answer) {
        Some(Answer::Pending) => Err(Wait::Looking),
        Some(Answer::Silent(_)) | None => Ok(false),
        Some(_) => Ok(true),
    }
}

fn has_sources(pod: &StaticPod) -> Result<(), Wait> {
    pod.fault.clone().map_or(Ok(()), |fault| Err(Wait::Sources(fault)))
}

fn write(pod: &StaticPod, launch: Launch) -> Decision {
    has_sources(pod).map(|()| Step::Anchor(AnchorStep::Write(launch)))
}

fn stop(why: &str) -> Decision {
    Ok(Step::Anchor(AnchorStep::Stop(why.to_owned())))
}
