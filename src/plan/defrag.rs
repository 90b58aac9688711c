//! Defragmentation, which stops a member for as long as it takes.
//!
//! There is no lock, since etcd grants none under NOSPACE. Each companion treats its own member, and all
//! derive one order from the same facts. A member at work serves no reads, which holds up the others.

use std::time::Duration;

use super::{Change, Decision, Step, Wait, change};
use crate::cluster::{Backed, Defrag, Facts, Member, Status, Waste};

/// Less waste than this is never worth it.
const LEAST: u64 = 1 << 20;
/// Under NOSPACE this share of the db is worth it, whatever the setting says.
const IN_NEED: Waste = Waste::Percent(10);
/// Beside the copy of the db, etcd must be able to begin a WAL segment.
const HEADROOM: u64 = 64 << 20;
/// Longer than a look. A member that began while the order was different has stopped serving by then.
const NOTICE: Duration = Duration::from_secs(3);
/// A defragmentation that fails, or does not help, must not keep a member from its work.
const REST: Duration = Duration::from_secs(60);

pub(super) fn is_due(defrag: &Defrag, status: &Status) -> bool {
    has_no_space(status) || is_wasteful(defrag, status)
}

fn has_no_space(status: &Status) -> bool {
    status.alarms.iter().any(|alarm| alarm == "NOSPACE")
}

fn is_wasteful(defrag: &Defrag, status: &Status) -> bool {
    let waste = status.db_size.saturating_sub(status.db_in_use);
    let passes = |threshold| match threshold {
        Waste::Percent(share) => waste >= status.db_size / 100 * share,
        Waste::Bytes(bytes) => waste >= bytes,
    };
    // etcd 3.3 and older do not tell what is in use.
    status.db_in_use > 0
        && waste >= LEAST
        && (passes(defrag.above) || (has_no_space(status) && passes(IN_NEED)))
}

/// Nothing, unless this member is wasteful, or leads under NOSPACE.
pub(super) fn plan(facts: &Facts, backed: Backed<'_>, me: &Member) -> Option<Decision> {
    let defrag = facts.policy.defrag.as_ref()?;
    let own = status(facts, backed, me)?;
    let leads = facts.leader(backed.cluster) == Some(me.id);
    (is_wasteful(defrag, own) || (leads && has_no_space(own)))
        .then(|| take_turn(facts, backed, me, defrag, own))
}

fn status<'a>(facts: &'a Facts, backed: Backed<'_>, member: &Member) -> Option<&'a Status> {
    facts.find(backed.cluster, member.id)?.running()?.status.as_ref()
}

fn take_turn(facts: &Facts, backed: Backed<'_>, me: &Member, defrag: &Defrag, own: &Status) -> Decision {
    let healthy =
        |member: &Member| status(facts, backed, member).zip(facts.serving(backed.cluster, member.id));
    let unwell: Vec<Member> =
        backed.roster.iter().filter(|member| healthy(member).is_none()).cloned().collect();
    let (Some((_, via)), true) = (healthy(me), unwell.is_empty()) else { return Err(Wait::Unwell(unwell)) };
    let at_home = |change| Ok(Step::Change { cluster: backed.cluster, via: via.clone(), change });
    let after_notice = |wait: Wait, change| match facts.clock.has_waited(wait.code(), NOTICE) {
        true => at_home(change),
        false => Err(wait),
    };

    let leader = facts.leader(backed.cluster);
    let statuses = backed.roster.iter().filter_map(|member| Some((member, status(facts, backed, member)?)));
    let wasteful =
        statuses.clone().filter(|(_, status)| is_wasteful(defrag, status)).map(|(member, _)| member);
    let Some(first) = wasteful.min_by_key(|member| (Some(member.id) == leader, member.id)) else {
        if statuses.clone().all(|(_, status)| status.db_size < defrag.quota / 10 * 9) {
            return Ok(change::ask(backed, Change::ClearNoSpace));
        }
        return after_notice(Wait::NoSpace, Change::Remeasure);
    };
    if first.id != me.id {
        return Err(Wait::DefragAfter(first.clone()));
    }
    let needed = own.db_in_use + own.db_in_use / 10 + HEADROOM;
    if facts.free_space < needed {
        return Err(Wait::NoRoom { free: facts.free_space, needed });
    }
    // etcd would stop serving at once, and then wait for the stream to end.
    if facts.local().and_then(|local| local.status.as_ref()).is_some_and(|local| local.streams_a_snapshot) {
        return Err(Wait::DefragSnapshot);
    }
    match backed.roster.voters().find(|voter| leader == Some(me.id) && voter.id != me.id) {
        Some(heir) => at_home(Change::HandOver(heir.clone())),
        None if facts.clock.since_defrag.is_some_and(|since| since < REST) => Err(Wait::DefragSoon),
        None => after_notice(Wait::DefragSoon, Change::Defragment),
    }
}
