//! `start`: found, join, rejoin, or wait.

use std::time::Duration;

use super::{Claim, Decision, Launch, Proof, STALE_DNS, Step, Wait, explain, found, join, roll_call, settle};
use crate::cluster::{Answer, Backed, ClusterId, Data, Disk, Facts, FirstStart, Identity, Peer, Running};

/// A member with data looks at its peers for no longer than this, unless etcd would only die.
const LONGEST_LOOK: Duration = Duration::from_millis(900);
/// How long it waits for a peer that disagrees, once one has vouched for it.
const SHORT_LOOK: Duration = Duration::from_millis(100);
/// How many failed starts in a row call for a trial.
pub(super) const STRIKES: u32 = 2;

pub fn plan(facts: &Facts) -> Decision {
    match &facts.disk {
        Disk::Data(data) => with_data(facts, data),
        _ if facts.notes.retired => Err(Wait::Retired),
        Disk::Damaged { identity, cause } => when_damaged(facts, *identity, cause),
        Disk::Empty => when_empty(facts),
    }
}

fn with_data(facts: &Facts, data: &Data) -> Decision {
    let own = data.identity;
    if let Some(decision) = roll_call::resume(facts, data) {
        return decision;
    }
    let backed = facts.backed(own.cluster);
    if backed.is_some_and(|backed| backed.roster.get(own.member).is_none()) {
        // Until it is removed, a retired member still counts towards quorum. Then its data is `handoff`'s.
        let set_aside = Step::SetAside(Proof(format!("a quorum has removed {own}")));
        return if facts.notes.retired { Err(Wait::Retired) } else { Ok(set_aside) };
    }
    if backed.is_none() {
        let is_rival =
            |c: &ClusterId| *c != own.cluster && facts.has_quorum(*c) && facts.claim(*c) == Claim::Ours;
        if let Some(rival) = facts.clusters().into_iter().find(is_rival) {
            return Err(Wait::TwoClusters(own.cluster, rival));
        }
        // etcd would exit once it has replayed that, and kubelet would back off.
        if data.log.is_of_a_removed_member() && facts.clock.waited < STALE_DNS {
            return Err(explain(facts, Wait::Removed));
        }
        if !has_seen_enough(facts, own) {
            return Err(Wait::Looking);
        }
    }
    has_no_twin(facts, own)?;
    Ok(if facts.notes.strikes >= STRIKES { Step::Trial } else { Step::Launch(Launch::Rejoin(own)) })
}

/// A copy of a running member's volume would vote, and acknowledge writes, in that member's name.
fn has_no_twin(facts: &Facts, own: Identity) -> Result<(), Wait> {
    let seats = facts.running_in(own.cluster).filter_map(|(_, running)| running.roster.get(own.member));
    for seat in seats {
        let elsewhere = seat.peer_urls.iter().filter(|url| !facts.me.peer_urls.contains(url));
        for peer in elsewhere.filter_map(|url| facts.at(url)) {
            let patience = if peer.running().is_some() { LONGEST_LOOK } else { SHORT_LOOK };
            if peer
                .running()
                .is_some_and(|there| there.cluster == own.cluster && there.id == Some(own.member))
            {
                return Err(Wait::Twin(peer.address.url.clone()));
            } else if peer.is_pending() && facts.clock.looked < patience {
                return Err(Wait::Looking);
            }
        }
    }
    Ok(())
}

/// After a full restart no client port answers, so the look ends early unless a peer casts doubt.
fn has_seen_enough(facts: &Facts, own: Identity) -> bool {
    let vouches = |(_, running): (&Peer, &Running)| {
        running.cluster == own.cluster && running.roster.get(own.member).is_some()
    };
    let heard_all =
        facts.listing.known().is_some() && facts.peers.iter().all(|p| p.answer != Answer::Pending);
    let vouched = facts.running().any(vouches) && facts.clock.looked >= SHORT_LOOK;
    // A removed member's etcd only exits, so the proof is worth waiting for, however slow a login is.
    let disowned = facts.running_in(own.cluster).any(|(_, running)| !running.roster.0.is_empty())
        && !facts.running().any(vouches);
    let is_quick =
        facts.clock.looked >= LONGEST_LOOK || (facts.running().all(vouches) && (heard_all || vouched));
    facts.is_complete() || (is_quick && !disowned && facts.notes.strikes < STRIKES)
}

fn when_damaged(facts: &Facts, identity: Option<Identity>, cause: &str) -> Decision {
    settle(facts)?;
    match (our_cluster(facts)?, identity) {
        (Some(backed), Some(own)) if backed.cluster != own.cluster => {
            Err(Wait::TwoClusters(own.cluster, backed.cluster))
        }
        (Some(backed), _) => Ok(Step::SetAside(Proof(format!(
            "it is damaged ({cause}), and cluster {} holds quorum without it",
            backed.cluster
        )))),
        (None, _) => Err(explain(facts, Wait::Damaged(cause.to_owned()))),
    }
}

fn when_empty(facts: &Facts) -> Decision {
    let Some(note) = &facts.notes.first_start else {
        return Ok(Step::Note(FirstStart::new(facts.random)));
    };
    if let Some(step) = found::late_founder(facts, note) {
        return settle(facts).map(|()| step);
    }
    settle(facts)?;
    if let Some(backed) = our_cluster(facts)? {
        return join::plan(facts, note, backed);
    }
    // With `dns`, a cluster without quorum at unknown addresses is more likely ours, after a power loss.
    let is_a_stranger = |running: &Running| {
        let is_settled = running.read.shows_quorum() || !facts.policy.discovery.is_by_address();
        facts.claim(running.cluster) == Claim::Unproven && is_settled && !running.roster.0.is_empty()
    };
    match facts.running().find(|(_, running)| facts.claim(running.cluster) != Claim::Theirs) {
        Some((peer, running)) if is_a_stranger(running) => {
            Err(explain(facts, Wait::Unproven(Box::new(peer.clone()))))
        }
        Some((_, running)) => Err(Wait::for_list(facts, running.cluster)),
        None => found::plan(facts, note),
    }
}

/// The one cluster of this workload that has quorum.
pub(super) fn our_cluster(facts: &Facts) -> Result<Option<Backed<'_>>, Wait> {
    // A second cluster is never a straggler.
    if facts.clusters().len() > 1 && facts.running().any(|(peer, _)| peer.is_pending()) {
        return Err(Wait::Looking);
    }
    let is_ours = |cluster: &ClusterId| facts.has_quorum(*cluster) && facts.claim(*cluster) == Claim::Ours;
    match facts.clusters().into_iter().filter(is_ours).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [cluster] => facts.backed(cluster).map(Some).ok_or_else(|| Wait::for_list(facts, cluster)),
        [one, other, ..] => Err(Wait::TwoClusters(one, other)),
    }
}
