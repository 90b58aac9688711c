//! Clearing away members that will not come back.

use std::time::Duration;

use super::{Decision, Wait, change};
use crate::cluster::{Backed, Discovery, Facts, Member};

/// Nothing, unless a member is to be removed now or soon.
pub(super) fn plan(facts: &Facts, backed: Backed<'_>) -> Option<Decision> {
    let silent = backed.roster.iter().filter_map(|member| {
        Some((member, patience(facts, member)?, facts.silent_for(backed.cluster, member)?))
    });
    let (member, after, silent) = silent.min_by_key(|(_, after, silent)| after.saturating_sub(*silent))?;
    if silent < after {
        return Some(Err(Wait::Departed { member: member.clone(), after }));
    }
    let why = if member.learner {
        "it is a learner that stays silent"
    } else {
        "its pod is gone, and it stays silent"
    };
    Some(change::remove(facts, backed, member, why.into()))
}

/// How long a member may be silent before it is removed. Most may be silent for ever.
pub(super) fn patience(facts: &Facts, member: &Member) -> Option<Duration> {
    if !facts.owns(member) {
        return None;
    }
    if member.learner {
        return Some(facts.policy.learner_timeout);
    }
    let departed = match facts.policy.discovery {
        Discovery::Ordinals(_) => {
            facts.replicas.known().zip(facts.ordinal_of(member)).is_some_and(|(set, n)| set.has_dropped(n))
        }
        Discovery::Dns { .. } => facts.lists_me() && !facts.stands_here(member),
        Discovery::Static(_) | Discovery::Endpoints(_) => false,
    };
    facts.policy.prune_after.filter(|_| departed)
}
