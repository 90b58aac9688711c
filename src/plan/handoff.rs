//! `handoff`: the members that padded a first node give way to their successors.
//!
//! Each step follows from the member list and the files as they are, so a new run carries on anywhere.

use std::time::Duration;

use super::{Change, Decision, HandoffStep, Proof, Step, Wait, anchor, change};
use crate::cluster::{Answer, Backed, Dir, Facts, Genesis, Hello, Holds, Member, Read, Retirement, quorum};

/// The facts must be complete.
pub fn plan(facts: &Facts, genesis: &Genesis) -> Decision {
    let backed = anchor::at_the_endpoints(facts)?;
    genesis.dirs.iter().try_for_each(|dir| is_the_retirees(facts, backed, dir))?;
    // etcd adds nobody while a voter is down, so a successor may be waiting for this very removal.
    if let Some(lost) = backed.roster.iter().find(|member| is_lost(facts, backed, genesis, member)) {
        return change::remove(facts, backed, lost, "it is marked as retired, and its data is lost".into());
    }
    let successors = successors(facts, backed, genesis)?;
    let unmarked = genesis.dirs.iter().find(|dir| dir.mark.is_none());
    let retiree = next_retiree(facts, backed, genesis);
    if unmarked.is_some() || retiree.is_some() {
        have_settled(genesis, &successors)?;
    }
    if let Some(dir) = unmarked {
        let client_urls = successors.iter().flat_map(|member| member.client_urls.clone()).collect();
        let mark = Retirement { cluster: backed.cluster, client_urls };
        return Ok(Step::Handoff(HandoffStep::Mark(dir.path.clone(), mark)));
    }
    match retiree {
        Some(retiree) => retire(facts, backed, retiree, &successors),
        None => nobody_is_forgotten(backed, genesis).and_then(|()| clear_away(genesis)),
    }
}

/// Every decision from here to the end or the first wait, if the successors go on serving.
pub fn rehearse(mut facts: Facts, mut genesis: Genesis) -> Vec<Decision> {
    genesis.settle = Duration::ZERO;
    let mut decisions = Vec::new();
    loop {
        let decision = plan(&facts, &genesis);
        let goes_on = decision.as_ref().is_ok_and(|step| imagine(step, &mut facts, &mut genesis));
        decisions.push(decision);
        if !goes_on {
            return decisions;
        }
    }
}

/// A slip in DIR must not mark, move or delete another member's data.
fn is_the_retirees(facts: &Facts, backed: Backed<'_>, dir: &Dir) -> Result<(), Wait> {
    let running =
        |member: &&Member| member.name == dir.name && facts.find(backed.cluster, member.id).is_some();
    let cluster = dir.identity.map(|own| own.cluster).or(dir.mark.as_ref().map(|mark| mark.cluster));
    let holder = dir.identity.and_then(|own| backed.roster.get(own.member));
    let holds = match (cluster, holder, backed.roster.iter().find(running)) {
        (Some(cluster), ..) if cluster != backed.cluster => format!("belongs to cluster {cluster}"),
        (_, Some(holder), _) if holder.name != dir.name => format!("holds the data of {holder}"),
        (_, None, Some(retiree)) => format!("does not hold the data that {retiree} runs on"),
        _ => return Ok(()),
    };
    Err(Wait::WrongDir { dir: dir.path.clone(), holds })
}

/// A retiree that will never run again, since `start` repairs nothing in a marked data dir.
fn is_lost(facts: &Facts, backed: Backed<'_>, genesis: &Genesis, member: &Member) -> bool {
    let is_damaged =
        |hello: &Hello| hello.name == member.name && matches!(hello.holds, Holds::Damaged { .. });
    let mut dirs = genesis.dirs.iter().filter(|dir| dir.name == member.name && dir.mark.is_some());
    dirs.any(|dir| dir.identity.is_none() || facts.waiting().any(is_damaged))
        && facts.is_silent(backed.cluster, member)
}

fn successors<'a>(facts: &Facts, backed: Backed<'a>, genesis: &Genesis) -> Result<Vec<&'a Member>, Wait> {
    let find = |name: &String| {
        let mut voters = backed.roster.voters();
        voters.find(|voter| voter.name == *name && facts.serving(backed.cluster, voter.id).is_some())
    };
    let missing: Vec<String> =
        genesis.successors.iter().filter(|name| find(name).is_none()).cloned().collect();
    match missing.is_empty() {
        true => Ok(genesis.successors.iter().filter_map(find).collect()),
        false => Err(Wait::Successors(missing)),
    }
}

fn have_settled(genesis: &Genesis, successors: &[&Member]) -> Result<(), Wait> {
    let served = |member: &Member| genesis.served.get(&member.id).copied().unwrap_or_default();
    match successors.iter().find(|member| served(member) < genesis.settle) {
        Some(member) => Err(Wait::Settling(member.name.clone(), genesis.settle)),
        None => Ok(()),
    }
}

/// One that is down goes first, since it adds nothing to a quorum. One behind an endpoint goes last.
fn next_retiree<'a>(facts: &Facts, backed: Backed<'a>, genesis: &Genesis) -> Option<&'a Member> {
    let speakers = facts.listing.known().map_or(&[][..], |listed| &listed.speakers);
    let is_endpoint = |member: &Member| speakers.iter().any(|speaker| speaker.member == member.id);
    let named = backed.roster.iter().filter(|member| genesis.retirees.contains(&member.name));
    named.min_by_key(|member| (facts.serving(backed.cluster, member.id).is_some(), is_endpoint(member)))
}

fn retire(facts: &Facts, backed: Backed<'_>, retiree: &Member, successors: &[&Member]) -> Decision {
    let leader = facts.leader(backed.cluster).ok_or(Wait::Leader)?;
    match successors.first() {
        Some(heir) if successors.iter().all(|successor| successor.id != leader) => {
            let via = facts.serving(backed.cluster, leader).ok_or(Wait::Leader)?.clone();
            Ok(Step::Change { cluster: backed.cluster, via, change: Change::HandOver((*heir).clone()) })
        }
        _ => change::remove(facts, backed, retiree, "its successors have taken over".into()),
    }
}

/// A slip in a name must not take the manifest away from under a member that still votes.
fn nobody_is_forgotten(backed: Backed<'_>, genesis: &Genesis) -> Result<(), Wait> {
    let succeeds = |member: &Member| genesis.successors.contains(&member.name);
    let is_safe = quorum::holds(backed.roster.voters(), succeeds);
    let is_at_risk =
        |member: &&Member| !succeeds(member) && (!is_safe || genesis.manifest_words.contains(&member.name));
    let at_risk: Vec<Member> = backed.roster.iter().filter(is_at_risk).cloned().collect();
    if genesis.manifest.is_none() || at_risk.is_empty() { Ok(()) } else { Err(Wait::Forgotten(at_risk)) }
}

/// A quorum-backed list lacks every retiree. The manifest goes last, since `handoff` itself may run from it.
fn clear_away(genesis: &Genesis) -> Decision {
    let is_due = |dir: &&Dir| dir.has_data || (genesis.delete_data && dir.has_aside);
    let Some(dir) = genesis.dirs.iter().find(is_due) else {
        return Ok(match &genesis.manifest {
            Some(manifest) => Step::Handoff(HandoffStep::Delete(manifest.clone())),
            None => Step::Done(format!("handed off: no member is named {}", genesis.retirees.join(" or "))),
        });
    };
    if dir.in_use {
        return Err(Wait::InUse(dir.path.clone()));
    }
    let proof = Proof(format!("a quorum has removed {}", dir.name));
    Ok(Step::Handoff(HandoffStep::Clear { dir: dir.path.clone(), delete: genesis.delete_data, proof }))
}

/// Whether the step has changed anything.
fn imagine(step: &Step, facts: &mut Facts, genesis: &mut Genesis) -> bool {
    let views = facts.peers.iter_mut().filter_map(|peer| match &mut peer.answer {
        Answer::Running(running) => Some(running),
        _ => None,
    });
    let dirs = genesis.dirs.iter_mut();
    match step {
        Step::Handoff(HandoffStep::Mark(path, mark)) => {
            dirs.filter(|dir| dir.path == *path).for_each(|dir| dir.mark = Some(mark.clone()));
        }
        Step::Change { change: Change::HandOver(heir), .. } => {
            views.filter_map(|view| view.status.as_mut()).for_each(|status| status.leader = Some(heir.id));
        }
        Step::Change { change: Change::Remove(removed, _), .. } => {
            for view in views {
                if let Read::Backed(roster) = &mut view.read {
                    roster.0.retain(|member| member.id != removed.id);
                }
            }
            dirs.filter(|dir| dir.name == removed.name).for_each(|dir| dir.in_use = false);
        }
        Step::Handoff(HandoffStep::Clear { dir: path, .. }) => {
            dirs.filter(|dir| dir.path == *path)
                .for_each(|dir| (dir.has_data, dir.has_aside) = (false, false));
        }
        Step::Handoff(HandoffStep::Delete(_)) => genesis.manifest = None,
        _ => return false,
    }
    true
}
