//! Joining: an empty disk gets a seat of its own, as a learner.

use super::{Change, Decision, Launch, Step, Wait, change, explain, prune};
use crate::cluster::{Backed, Facts, FirstStart, Lookup, Member, Route, Url};

pub(super) fn plan(facts: &Facts, note: &FirstStart, backed: Backed<'_>) -> Decision {
    has_learners(facts, backed)?;
    match &facts.listing {
        Lookup::Pending => return Err(Wait::Looking),
        Lookup::Failed(error) => return Err(Wait::for_listing(facts, error)),
        Lookup::Known(listed) if !listed.includes_me => return Err(Wait::Unlisted(facts.me.url().clone())),
        Lookup::Known(_) => {}
    }
    can_be_reached(facts, backed)?;

    let seat = note.seat.filter(|seat| seat.cluster == backed.cluster);
    let is_mine = |member: &Member| !member.started && member.is_at_exactly(&facts.me.peer_urls);
    if let Some(seat) = seat.filter(|seat| backed.roster.get(seat.member).is_some_and(is_mine)) {
        return Ok(Step::Launch(Launch::Join(seat, backed.roster.clone())));
    }

    if let Some(former) = backed.roster.iter().find(|member| is_former_self(facts, member)) {
        if !facts.is_silent(backed.cluster, former) {
            return Err(explain(facts, Wait::SeatTaken(former.clone())));
        }
        return change::remove(facts, backed, former, "this pod takes its place with an empty disk".into());
    }
    if let Some(holder) = backed.roster.iter().find(|member| member.is_at_any(&facts.me.peer_urls)) {
        return change::vacate(facts, backed, holder);
    }
    let pruning = prune::plan(facts, backed);
    if let Some(Ok(step)) = pruning {
        return Ok(step);
    }
    if let Some(learner) = backed.roster.learners().next() {
        return Err(Wait::OtherLearner(learner.clone()));
    }
    change::has_a_seat(facts, backed)?;
    let absent = change::absent(facts, backed, None);
    // A voter that has just joined refuses for 5 s. From 3.5.30 an older one does not, as the leader mostly is.
    let backed = Backed { via: facts.serving_leader(backed.cluster).unwrap_or(backed.via), ..backed };
    Ok(change::ask(backed, Change::Add { peer_urls: facts.me.peer_urls.clone(), absent }))
}

/// With `dns` an address passes from pod to pod, so there only a name makes a member this pod's.
fn is_former_self(facts: &Facts, member: &Member) -> bool {
    let by_address = facts.policy.discovery.is_by_address();
    let has_my_url = member.is_at_any(&facts.me.peer_urls) && !(by_address && member.started);
    has_my_url || (member.name == facts.me.name && facts.owns(member))
}

/// etcd 3.3 and older add a voter when asked for a learner.
fn has_learners(facts: &Facts, backed: Backed<'_>) -> Result<(), Wait> {
    let statuses = facts.running_in(backed.cluster).filter_map(|(_, running)| running.status.as_ref());
    let is_old = |version: &&String| {
        let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).take(2).collect();
        numbers < vec![3, 4]
    };
    statuses.map(|status| &status.version).find(is_old).map_or(Ok(()), |old| Err(Wait::OldEtcd(old.clone())))
}

/// A joining etcd exits unless a member answers at a URL from the member list.
fn can_be_reached(facts: &Facts, backed: Backed<'_>) -> Result<(), Wait> {
    let answers = |url: &Url| {
        facts.at(url).is_some_and(|peer| {
            peer.address.route == Route::Direct && peer.running().is_some_and(|r| r.cluster == backed.cluster)
        })
    };
    let reached = backed.roster.voters().flat_map(|voter| &voter.peer_urls).any(answers);
    if reached { Ok(()) } else { Err(explain(facts, Wait::Moving)) }
}
