//! The guards on every change to the member list.

use std::net::Ipv4Addr;

use super::{Change, Decision, Proof, Step, Wait, explain};
use crate::cluster::{Backed, Facts, Member, Url, quorum};

pub(super) fn ask(backed: Backed<'_>, change: Change) -> Step {
    Step::Change { cluster: backed.cluster, via: backed.via.clone(), change }
}

/// The voters, apart from one, that have not just served a linearizable read.
pub(super) fn absent(facts: &Facts, backed: Backed<'_>, apart_from: Option<&Member>) -> Vec<Member> {
    let is_absent =
        |voter: &&Member| Some(*voter) != apart_from && facts.serving(backed.cluster, voter.id).is_none();
    backed.roster.voters().filter(is_absent).cloned().collect()
}

/// A majority of the remaining voters must serve now: etcd's own check counts a vanished node as
/// connected for 40 s. The request goes to one of them, so it dies if they are all removed first, and
/// members that leave at once cannot take the last voter with them.
pub(super) fn remove(facts: &Facts, backed: Backed<'_>, member: &Member, why: String) -> Decision {
    let remaining = backed.roster.voters().filter(|voter| voter.id != member.id);
    let serving = |voter: &Member| facts.serving(backed.cluster, voter.id);
    let leader = facts.leader(backed.cluster);
    let via = remaining.clone().filter(|v| serving(v).is_some()).max_by_key(|voter| Some(voter.id) == leader);
    match via.and_then(serving) {
        Some(via) if member.learner || quorum::holds(remaining, |voter| serving(voter).is_some()) => {
            Ok(Step::Change {
                cluster: backed.cluster,
                via: via.clone(),
                change: Change::Remove(member.clone(), Proof(why)),
            })
        }
        _ => {
            let absent = absent(facts, backed, Some(member));
            Err(explain(facts, Wait::Majority { removing: member.clone(), absent }))
        }
    }
}

/// A learner that has started, and that answers now at its own URL. etcd would promote a dead one.
pub(super) fn is_promotable(facts: &Facts, backed: Backed<'_>, learner: &Member) -> bool {
    let answers = |url: &Url| {
        facts.at(url).is_some_and(|peer| {
            peer.running().is_some_and(|running| running.cluster == backed.cluster)
                && peer.member() == Some(learner.id)
        })
    };
    learner.started && learner.peer_urls.iter().any(answers)
}

/// Only the leader is asked: with auth on, a follower's forwarding times out (3.4, 3.5.16).
pub(super) fn promote(facts: &Facts, backed: Backed<'_>, learner: &Member) -> Decision {
    has_a_seat(facts, backed)?;
    let via = facts.serving_leader(backed.cluster).ok_or_else(|| explain(facts, Wait::Leader))?.clone();
    Ok(Step::Change { cluster: backed.cluster, via, change: Change::Promote(learner.clone()) })
}

pub(super) fn has_a_seat(facts: &Facts, backed: Backed<'_>) -> Result<(), Wait> {
    match facts.policy.max_voters {
        Some(limit) if backed.roster.voters().count() >= limit => Err(Wait::StandBy(limit)),
        _ => Ok(()),
    }
}

/// Frees this pod's URL from a member that once had its address. That member may be alive elsewhere, so
/// a voter keeps its seat, at a loopback URL that leads nowhere, until it moves itself or is pruned.
pub(super) fn vacate(facts: &Facts, backed: Backed<'_>, holder: &Member) -> Decision {
    if holder.learner {
        return remove(facts, backed, holder, "its address is now this pod's".into());
    }
    let [.., a, b, c] = holder.id.0.to_be_bytes();
    let nowhere = Url::new(facts.me.url().tls(), &Ipv4Addr::new(127, a, b, c).to_string(), Url::NOWHERE);
    Ok(ask(backed, Change::Move(holder.clone(), vec![nowhere])))
}
