//! A new manifest restarts a member, so the nodes take turns.
//!
//! The turn is an etcd lease with a fixed ID. Only one grant of it can succeed, it writes no key, and it
//! lapses by itself if its holder dies.

use std::time::Duration;

use super::{AnchorStep, Decision, Launch, Step, Wait, change, explain};
use crate::cluster::{Backed, Facts, Identity, Member, StaticPod, Turn, quorum};

/// How long the lease lasts.
pub const TURN: Duration = Duration::from_secs(180);
/// For how many periods a new etcd must serve before the turn passes. A bad liveness probe takes a while.
pub const PROBATION: u32 = 6;
/// kubelet sees a new manifest within 20 s, and gives the old pod 30 s to end. One that changes nothing
/// that kubelet cares about restarts nothing.
pub const RESTART: Duration = Duration::from_secs(60);
/// A restart that begins later might outlast the turn.
const IN_TIME: Duration = Duration::from_secs(30);

/// The manifest is to be replaced.
pub(super) fn plan(facts: &Facts, pod: &StaticPod, own: Identity) -> Decision {
    let Some(backed) = facts.backed(own.cluster) else {
        // The quorum for a turn may need this very member, and a dead one has nothing to lose.
        return match pod.is_dead && facts.is_complete() && !facts.has_quorum(own.cluster) {
            true => Ok(Step::Anchor(AnchorStep::Write(Launch::Rejoin(own)))),
            false => Err(Wait::for_list(facts, own.cluster)),
        };
    };
    let (cluster, via) = (backed.cluster, backed.via.clone());
    let step = match (can_be_spared(facts, backed, own), pod.turn) {
        (Ok(()), Turn::Open) => AnchorStep::TakeTurn { cluster, via },
        (Ok(()), Turn::Theirs) => return Err(Wait::RolloutTurn),
        (Ok(()), Turn::Mine(held)) if held < IN_TIME => AnchorStep::Write(Launch::Rejoin(own)),
        (_, Turn::Mine(_)) if !facts.is_complete() => return Err(Wait::Looking),
        (_, Turn::Mine(_)) if !pod.restarting => AnchorStep::EndTurn { cluster, via },
        (spared, _) => return Err(explain(facts, spared.err().unwrap_or(Wait::StaticPod))),
    };
    Ok(Step::Anchor(step))
}

/// Ends this node's turn, once its new etcd has served for a while.
pub(super) fn finish(facts: &Facts, pod: &StaticPod, own: Identity) -> Option<Step> {
    let via = facts.serving(own.cluster, own.member)?.clone();
    (matches!(pod.turn, Turn::Mine(_)) && !pod.restarting && !pod.on_probation)
        .then_some(Step::Anchor(AnchorStep::EndTurn { cluster: own.cluster, via }))
}

/// A serving member waits for every other voter, so a template that breaks etcd gets no further than one
/// node. One that is down needs only their quorum, so the mended template reaches it.
fn can_be_spared(facts: &Facts, backed: Backed<'_>, own: Identity) -> Result<(), Wait> {
    let serves = |member: &Member| facts.serving(own.cluster, member.id).is_some();
    let me = backed.roster.get(own.member);
    let absent = change::absent(facts, backed, me);
    let survives = quorum::holds(backed.roster.voters(), |voter| voter.id != own.member && serves(voter));
    match survives && (absent.is_empty() || (facts.is_complete() && !me.is_some_and(serves))) {
        true => Ok(()),
        false => Err(Wait::Rollout(absent)),
    }
}
