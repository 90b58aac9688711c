//! The companion: what must happen while etcd runs.

use std::time::Duration;

use super::{Change, Decision, STALE_DNS, Step, Wait, change, defrag, explain, prune, roll_call, settle};
use crate::cluster::{Backed, Discovery, Facts, Member, MemberId, Url};

/// An etcd that has loaded, and lived this long, did not die over its data.
const SURVIVED: Duration = Duration::from_secs(10);

/// Housekeeping in this pod alone. One that fails holds up no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chore {
    /// The WAL exists, so the note is spent.
    DropFirstStart,
    WriteMemberId(MemberId),
    /// From now on, silence on the peer port fails `probe live`.
    NoteAnswered,
    ClearStrikes,
    DropRecovery,
    DropPermit,
}

pub fn chores(facts: &Facts) -> Vec<Chore> {
    let Some(own) = facts.disk.identity() else { return Vec::new() };
    let healthy = facts.local().is_some_and(|local| local.read.shows_quorum());
    let has_survived = facts.local().is_some() && facts.clock.waited >= SURVIVED;
    let due = [
        (facts.notes.first_start.is_some(), Chore::DropFirstStart),
        (true, Chore::WriteMemberId(own.member)),
        (facts.local().is_some(), Chore::NoteAnswered),
        (facts.notes.strikes > 0 && (healthy || has_survived), Chore::ClearStrikes),
        (facts.notes.recovery.is_some() && healthy, Chore::DropRecovery),
        (facts.permit && healthy, Chore::DropPermit),
    ];
    due.into_iter().filter_map(|(is_due, chore)| is_due.then_some(chore)).collect()
}

/// Whether this pod's own etcd shows that the peers need not be asked.
pub fn all_is_well(facts: &Facts) -> bool {
    let (Some(own), Some(local)) = (facts.disk.identity(), facts.local()) else { return false };
    // A peer may need the relay for that long.
    let young = matches!(facts.policy.discovery, Discovery::Ordinals(_)) && facts.clock.waited < STALE_DNS;
    local.read.shows_quorum()
        && !young
        && !facts.notes.auth_due
        && facts
            .policy
            .defrag
            .zip(local.status.as_ref())
            .is_none_or(|(rule, status)| !defrag::is_due(&rule, status))
        && local.roster.get(own.member).is_some_and(|me| !me.learner && me.is_at_exactly(&facts.me.peer_urls))
        && local.roster.iter().all(|member| prune::patience(facts, member).is_none())
}

pub fn plan(facts: &Facts) -> Decision {
    if let Some(step) = roll_call::summon(facts) {
        return Ok(step);
    }
    let (Some(own), Some(_)) = (facts.disk.identity(), facts.local()) else {
        return Err(explain(facts, Wait::Loading));
    };
    settle(facts)?;
    let backed = facts.backed(own.cluster).ok_or_else(|| Wait::for_list(facts, own.cluster))?;
    // A member that was removed while its peers moved is never told so by etcd.
    let Some(me) = backed.roster.get(own.member) else {
        return Ok(Step::StopEtcd("a quorum has removed this member"));
    };
    if !me.is_at_exactly(&facts.me.peer_urls) {
        return relocate(facts, backed, me);
    }
    if facts.notes.auth_due {
        return Ok(change::ask(backed, Change::EnableAuth));
    }
    // An anchor restarts its learner once, and only it knows when that is over.
    let helps_others = !matches!(facts.policy.discovery, Discovery::Endpoints(_));
    let is_ready = |learner: &&Member| {
        (learner.id == me.id || (helps_others && facts.owns(learner)))
            && change::is_promotable(facts, backed, learner)
    };
    if let Some(learner) = backed.roster.learners().find(is_ready) {
        return change::promote(facts, backed, learner);
    }
    if me.learner {
        return Err(explain(facts, reachable(facts, backed).err().unwrap_or(Wait::Loading)));
    }
    if let Some(decision) = prune::plan(facts, backed) {
        return decision;
    }
    if !facts.is_complete() {
        return Err(Wait::Looking);
    }
    defrag::plan(facts, backed, me).unwrap_or_else(|| Ok(Step::Done("the membership is in order".into())))
}

fn relocate(facts: &Facts, backed: Backed<'_>, me: &Member) -> Decision {
    let is_twin = |url: &Url| {
        let there = facts.at(url).and_then(|peer| peer.running());
        facts.is_listed(url)
            && !facts.me.peer_urls.contains(url)
            && there.is_some_and(|there| there.id == Some(me.id))
    };
    if me.peer_urls.iter().any(is_twin) {
        return Ok(Step::StopEtcd("this volume is a copy of a member that runs in another pod"));
    }
    // MemberUpdate clears a learner's flag (before 3.5.31 and 3.6.12), so it joins again instead.
    if me.learner {
        return change::remove(facts, backed, me, "it has moved while it was a learner".into());
    }
    reachable(facts, backed)?;
    match backed.roster.iter().find(|member| member.id != me.id && member.is_at_any(&facts.me.peer_urls)) {
        Some(holder) => change::vacate(facts, backed, holder),
        None => Ok(change::ask(backed, Change::Move(me.clone(), facts.me.peer_urls.clone()))),
    }
}

/// This pod's URL really leads to this pod's etcd.
fn reachable(facts: &Facts, backed: Backed<'_>) -> Result<(), Wait> {
    let own = facts.disk.identity().map(|own| own.member);
    let there = facts.at(facts.me.url()).and_then(|peer| peer.running());
    if there.is_some_and(|there| there.cluster == backed.cluster && there.id.is_none_or(|id| Some(id) == own))
    {
        return Ok(());
    }
    let answer = facts.at(facts.me.url()).map(|peer| peer.to_string()).unwrap_or_default();
    Err(explain(facts, Wait::OwnUrl(answer)))
}
