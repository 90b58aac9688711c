//! `prestop`: leave only on evidence, and never at the cost of quorum.

use std::time::Duration;

use super::{Change, Decision, Step, Wait, change, explain, settle};
use crate::cluster::text::numbered;
use crate::cluster::{Backed, Discovery, Facts, Leave, Lookup, Member, Roster, quorum};

/// Without the API, this many pods always stay, however few founded the cluster.
const CORE: usize = 3;
/// Time for one member to leave.
const TURN: Duration = Duration::from_secs(1);

pub fn plan(facts: &Facts) -> Decision {
    let stay = |why: &str| Ok(Step::Done(format!("staying a member: {why}")));
    let Some(own) = facts.disk.identity() else {
        return Ok(Step::Done("nothing to leave: this pod is not a member".into()));
    };
    if let Some(why) = reason_to_stay(facts, &Roster::default())? {
        return stay(&why);
    }
    settle(facts)?;
    let backed = facts.backed(own.cluster).ok_or_else(|| Wait::for_list(facts, own.cluster))?;
    let Some(me) = backed.roster.get(own.member) else {
        return Ok(Step::Done(format!("left: {own} is removed")));
    };
    if let Some(why) = reason_to_stay(facts, backed.roster)? {
        return stay(&why);
    }
    if backed.roster.voters().all(|voter| voter.id == me.id) {
        return stay("it is the last voter");
    }
    let removal = change::remove(facts, backed, me, "its pod is leaving for good".into())?;
    if me.learner {
        return Ok(removal);
    }
    let heir = heir(facts, backed, me)?;
    match facts.serving(own.cluster, me.id) {
        Some(via) if facts.leader(own.cluster) == Some(me.id) => Ok(Step::Change {
            cluster: own.cluster,
            via: via.clone(),
            change: Change::HandOver(heir.clone()),
        }),
        _ => Ok(removal),
    }
}

/// The hook also runs for a drain, a rollout and a liveness kill.
fn reason_to_stay(facts: &Facts, roster: &Roster) -> Result<Option<String>, Wait> {
    let core = facts.policy.size.max(CORE);
    let why = match (facts.policy.leave, &facts.policy.discovery) {
        (Leave::Never, _) => "USHER_LEAVE is never".into(),
        (Leave::Always, _) | (Leave::Auto, Discovery::Dns { .. }) => return Ok(None),
        (Leave::Auto, Discovery::Endpoints(_)) => "only USHER_LEAVE=always retires it".into(),
        (Leave::Auto, Discovery::Ordinals(set)) if facts.policy.kube_api => match &facts.replicas {
            Lookup::Pending => return Err(Wait::Looking),
            Lookup::Failed(error) => format!("the Kubernetes API does not show a scale-down: {error}"),
            Lookup::Known(replicas) if replicas.has_dropped(set.ordinal) => return Ok(None),
            Lookup::Known(replicas) if replicas.deleting => "the whole StatefulSet is being deleted".into(),
            Lookup::Known(replicas) if replicas.count == 0 => "the StatefulSet is scaled to zero".into(),
            Lookup::Known(replicas) => format!("its pod is one of the {} replicas", replicas.count),
        },
        (Leave::Auto, _) if own_rank(facts, roster) >= core => return Ok(None),
        (Leave::Auto, _) => format!("its pod is among the first {core}"),
    };
    Ok(Some(why))
}

/// How many pods come before this one. Where the first ordinal is not given, the members tell.
fn own_rank(facts: &Facts, roster: &Roster) -> usize {
    match &facts.policy.discovery {
        Discovery::Ordinals(set) => {
            set.ordinal.saturating_sub(lowest_members_ordinal(facts, roster)) as usize
        }
        Discovery::Static(list) => {
            let mut before: Vec<&String> = list
                .iter()
                .map(|(name, _)| name)
                .filter(|name| numbered(name) < numbered(&facts.me.name))
                .collect();
            before.sort();
            before.dedup();
            before.len()
        }
        Discovery::Dns { .. } | Discovery::Endpoints(_) => 0,
    }
}

fn lowest_members_ordinal(facts: &Facts, roster: &Roster) -> u32 {
    let Discovery::Ordinals(set) = &facts.policy.discovery else { return 0 };
    set.first.or_else(|| roster.iter().filter_map(|member| facts.ordinal_of(member)).min()).unwrap_or(0)
}

/// The voter that should lead afterwards. Other pods may be leaving at this moment, so this also checks
/// that those known to stay hold quorum among themselves.
fn heir<'a>(facts: &Facts, backed: Backed<'a>, me: &Member) -> Result<&'a Member, Wait> {
    let may_leave_too = |voter: &Member| match (facts.ordinal_of(voter), facts.replicas.known()) {
        (Some(ordinal), Some(replicas)) => replicas.has_dropped(ordinal),
        _ => false,
    };
    let stayers = backed.roster.voters().filter(|voter| voter.id != me.id && !may_leave_too(voter));
    let serves = |voter: &Member| facts.serving(backed.cluster, voter.id).is_some();
    let absent = change::absent(facts, backed, Some(me));
    let heir = stayers.clone().filter(|voter| serves(voter)).min_by_key(|voter| numbered(&voter.name));
    let Some(heir) = heir.filter(|_| quorum::holds(stayers, serves)) else {
        return Err(explain(facts, Wait::Majority { removing: me.clone(), absent }));
    };
    // With a voter down, two removals that are each safe can cost quorum together.
    let ahead =
        backed.roster.voters().filter(|voter| numbered(&voter.name) > numbered(&me.name) && serves(voter));
    if !absent.is_empty() && facts.clock.waited < TURN * ahead.count() as u32 {
        return Err(explain(facts, Wait::Turn(absent)));
    }
    Ok(heir)
}
