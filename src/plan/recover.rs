//! Recovery from the loss of a majority of the disks. Only a person begins it.
//!
//! The survivors stop etcd, so that their logs stand still, and hold a roll call. All yield to the best
//! log, and only then is a new cluster forced from it. The others' data is set aside as any removed
//! member's is: once a quorum-backed list lacks it.

use std::fmt;
use std::time::Duration;

use super::start::STRIKES;
use super::{Decision, Launch, Step, Wait, explain};
use crate::cluster::text::{by_name, join};
use crate::cluster::{
    Answer, ClusterId, Data, Disk, Facts, Hello, Holds, Identity, Member, MemberId, Peer, Position, Recovery,
    RollCall, Running, Url, Voter, quorum,
};

/// A relay that can bring quorum back has done so by this time.
const RELAY_HAS_TRIED: Duration = Duration::from_secs(20);

/// What `recover` finds of one voter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It has its data. Its log's end is known if it can be asked.
    Survivor(Option<Position>),
    Empty,
    Damaged,
    /// Named with `--gone`.
    Gone,
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assessment {
    pub voters: Vec<(Member, Fate)>,
    /// Survivors that run at a new address and do not say who they are.
    pub unnamed: Vec<Url>,
    pub outcome: Result<RollCall, Refusal>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotASurvivor,
    HasQuorum,
    MajoritySurvives { survivors: usize, voters: usize },
    Unaccounted(Vec<String>),
    NoSuchVoter(String),
    NotGone(String),
    NameTheGone { unnamed: usize },
}

impl Assessment {
    pub fn survivors(&self) -> usize {
        self.voters.iter().filter(|(_, fate)| matches!(fate, Fate::Survivor(_))).count() + self.unnamed.len()
    }

    /// The best of the logs that are known so far.
    pub fn favourite(&self) -> Option<(&Member, Position)> {
        let logs =
            self.voters.iter().filter(|(member, _)| !member.learner).filter_map(|(voter, fate)| match fate {
                Fate::Survivor(last) => Some((voter, (*last)?)),
                _ => None,
            });
        // A running etcd tells its present term, and not its last entry's, so only the index compares.
        logs.max_by_key(|(voter, last)| (last.index, voter.id))
    }
}

pub fn assess(facts: &Facts, gone: &[String]) -> Assessment {
    let (Disk::Data(data), Some(_)) = (&facts.disk, facts.local()) else {
        return Assessment { voters: Vec::new(), unnamed: Vec::new(), outcome: Err(Refusal::NotASurvivor) };
    };
    let cluster = data.identity.cluster;
    let is_gone = |member: &Member| gone.iter().any(|name| is_called(member, name));
    let fated = |member: Member| (fate(facts, data, &member, is_gone(&member)), member);
    let voters: Vec<(Member, Fate)> =
        roll(facts, cluster).into_iter().map(fated).map(|(f, m)| (m, f)).collect();
    let unnamed: Vec<Url> = (facts.running_in(cluster).map(|(peer, _)| peer))
        .filter(|peer| is_unnamed(facts, data.identity, peer))
        .map(|peer| peer.address.url.clone())
        .collect();
    let entry = |(member, _): &(Member, Fate)| Voter {
        id: member.id,
        name: name_of(member),
        peer_urls: member.peer_urls.clone(),
        learner: member.learner,
        gone: is_gone(member),
    };
    let call = RollCall { id: facts.random, cluster, voters: voters.iter().map(entry).collect() };
    let outcome = refuse(facts, data.identity, &voters, unnamed.len(), gone).map(|()| call);
    Assessment { outcome, voters, unnamed }
}

/// Everybody who may hold data. This pod's own list may be stale, so every view counts, and a member that
/// any of them has as a voter is one.
fn roll(facts: &Facts, cluster: ClusterId) -> Vec<Member> {
    let views = facts.running_in(cluster).flat_map(|(_, running)| running.roster.iter());
    let mut members: Vec<Member> =
        views.filter(|member| member.started || !member.learner).cloned().collect();
    members.sort_by_key(|member| (member.id, member.learner, !member.started));
    members.dedup_by_key(|member| member.id);
    members.sort_by(|a, b| by_name(&a.name, &b.name));
    members
}

fn refuse(
    facts: &Facts,
    own: Identity,
    members: &[(Member, Fate)],
    unnamed: usize,
    gone: &[String],
) -> Result<(), Refusal> {
    if facts.has_quorum(own.cluster) {
        return Err(Refusal::HasQuorum);
    }
    if !members.iter().any(|(member, _)| member.id == own.member && !member.learner) {
        return Err(Refusal::NotASurvivor);
    }
    for name in gone {
        match members.iter().find(|(member, _)| is_called(member, name)) {
            None => return Err(Refusal::NoSuchVoter(name.clone())),
            Some((_, Fate::Survivor(_))) => return Err(Refusal::NotGone(name.clone())),
            Some(_) => {}
        }
    }
    // Members that have moved may be past the relay's help, or stand at a lost voter's URL and pass for it.
    // Then quorum cannot return by itself.
    let have_moved = facts.strays(own.cluster).next().is_some() || has_moved(facts, own);
    let is_stuck = have_moved && facts.clock.uptime >= RELAY_HAS_TRIED;
    let survives = |voter: &&Member| {
        members.iter().any(|(m, fate)| m.id == voter.id && matches!(fate, Fate::Survivor(_)))
    };
    let counts = facts
        .running_in(own.cluster)
        .map(|(_, Running { roster, .. })| {
            (roster.voters().filter(survives).count() + unnamed, roster.voters().count())
        })
        .filter(|(_, voters)| *voters > 0);
    if !is_stuck
        && !is_called_for(facts, own.cluster)
        && counts.clone().all(|(survivors, voters)| survivors >= quorum::majority(voters))
        && let Some((survivors, voters)) = counts.min()
    {
        return Err(Refusal::MajoritySurvives { survivors, voters });
    }
    let unknown = members.iter().filter(|(_, fate)| matches!(fate, Fate::Unknown(_)));
    match unknown.map(|(member, _)| name_of(member)).collect::<Vec<_>>() {
        names if names.len() <= unnamed => Ok(()),
        names if unnamed == 0 => Err(Refusal::Unaccounted(names)),
        _ => Err(Refusal::NameTheGone { unnamed }),
    }
}

/// Whether a waiting pod shows a roll call for this cluster.
pub(super) fn is_called_for(facts: &Facts, cluster: ClusterId) -> bool {
    facts
        .waiting()
        .any(|hello| matches!(&hello.holds, Holds::Data { call: Some(call), .. } if call.cluster == cluster))
}

fn is_called(member: &Member, name: &str) -> bool {
    member.name == name || member.id.to_string() == name
}

fn name_of(voter: &Member) -> String {
    if voter.name.is_empty() { voter.id.to_string() } else { voter.name.clone() }
}

/// Another survivor that does not say who it is, and whose address does not tell. Once this pod has moved,
/// the others may have too, and stand at each other's old addresses.
fn is_unnamed(facts: &Facts, own: Identity, peer: &Peer) -> bool {
    peer.address.url.ip().is_some()
        && !facts.me.peer_urls.contains(&peer.address.url)
        && peer.running().is_some_and(|running| running.id.is_none() && !running.roster.0.is_empty())
        && (has_moved(facts, own) || peer.member().is_none())
}

fn has_moved(facts: &Facts, own: Identity) -> bool {
    let seat = facts.local().and_then(|local| local.roster.get(own.member));
    seat.is_some_and(|me| !me.is_at_any(&facts.me.peer_urls))
}

fn fate(facts: &Facts, data: &Data, voter: &Member, named_gone: bool) -> Fate {
    if voter.id == data.identity.member {
        return Fate::Survivor(Some(data.log.last));
    }
    // This pod, or another that has moved, may stand at the voter's old address.
    let found = facts.find(data.identity.cluster, voter.id).filter(|peer| {
        !facts.me.peer_urls.contains(&peer.address.url) && !is_unnamed(facts, data.identity, peer)
    });
    if let Some(running) = found.and_then(|peer| peer.running()) {
        return Fate::Survivor(running.status.as_ref().map(|status| status.committed));
    }
    match facts.waiting().find(|hello| speaks_for(hello, voter.id, &voter.name)).map(|hello| &hello.holds) {
        Some(Holds::Data { last, .. }) => Fate::Survivor(Some(*last)),
        Some(Holds::Empty { .. }) => Fate::Empty,
        Some(Holds::Damaged { .. }) => Fate::Damaged,
        _ if named_gone => Fate::Gone,
        _ => {
            let peer = voter.peer_urls.iter().find_map(|url| facts.at(url));
            Fate::Unknown(peer.map_or_else(|| Answer::Pending.to_string(), ToString::to_string))
        }
    }
}

fn speaks_for(hello: &Hello, id: MemberId, name: &str) -> bool {
    match &hello.holds {
        Holds::Data { identity, .. } | Holds::Damaged { identity: Some(identity) } => identity.member == id,
        Holds::Empty { .. } | Holds::Damaged { identity: None } => hello.name == name,
        Holds::Removed { .. } | Holds::Unknown => false,
    }
}

/// A roll call's note, with more members named as gone. This is a person's word, so it also frees this disk
/// from a yield to one of them.
pub fn amend(facts: &Facts, note: &Recovery, gone: &[String]) -> Result<Recovery, Refusal> {
    let mut note = note.clone();
    for name in gone {
        let voter =
            note.call.voters.iter_mut().find(|voter| voter.name == *name || voter.id.to_string() == *name);
        let voter = voter.ok_or_else(|| Refusal::NoSuchVoter(name.clone()))?;
        let has_data = |hello: &Hello| matches!(hello.holds, Holds::Data { identity, .. } if identity.member == voter.id);
        let is_me = facts.disk.identity().is_some_and(|own| own.member == voter.id);
        if is_me || facts.waiting().any(has_data) || facts.find(note.call.cluster, voter.id).is_some() {
            return Err(Refusal::NotGone(name.clone()));
        }
        voter.gone = true;
        note.yielded_to = note.yielded_to.filter(|winner| *winner != voter.id);
    }
    Ok(note)
}

/// The companion's part: bring this member back into `start` for a roll call.
pub(super) fn summon(facts: &Facts) -> Option<Step> {
    let own = facts.disk.identity().filter(|own| facts.is_complete() && !facts.has_quorum(own.cluster))?;
    if let Some(note) = &facts.notes.recovery {
        return (!note.forced).then_some(Step::StopEtcd("this member takes part in a recovery"));
    }
    let roster = &facts.local()?.roster;
    // A pod may show a call long after it was made. The person's consent was for the members of that day.
    let is_current = |call: &RollCall| {
        call.cluster == own.cluster
            && call.voters.iter().all(|voter| roster.get(voter.id).is_some())
            && roster.voters().all(|member| call.voters.iter().any(|voter| voter.id == member.id))
    };
    facts.waiting().find_map(|hello| match &hello.holds {
        Holds::Data { call: Some(call), .. } if is_current(call) => Some(Step::Enrol(call.clone())),
        _ => None,
    })
}

/// `start`'s part. Nothing, if no recovery concerns this member.
pub(super) fn resume(facts: &Facts, data: &Data) -> Option<Decision> {
    let own = data.identity;
    let note = facts.notes.recovery.as_ref()?;
    if note.call.cluster != own.cluster || note.bound_to != data.log.last_normal {
        return Some(Ok(Step::DropRecovery("the log has moved on since it was ordered")));
    }
    match facts.backed(own.cluster) {
        Some(backed) if backed.roster.get(own.member).is_none() => None,
        Some(_) => Some(Ok(Step::DropRecovery("the cluster has quorum again"))),
        None => Some(roll_call(facts, data, note)),
    }
}

struct Survivor<'a> {
    id: MemberId,
    name: &'a str,
    last: Position,
    yielded_to: Option<MemberId>,
}

fn roll_call(facts: &Facts, data: &Data, note: &Recovery) -> Decision {
    let own = data.identity;
    // A running etcd may yet change its log, or be the winner at work.
    if let Some((peer, _)) = facts.running_in(own.cluster).next() {
        let reason = match note.yielded_to {
            _ if facts.has_quorum(own.cluster) => Wait::for_list(facts, own.cluster),
            Some(winner) if peer.member() == Some(winner) => Wait::Yielded(winner),
            _ => Wait::RollCall(vec![peer.address.url.to_string()]),
        };
        return Err(explain(facts, reason));
    }
    if !facts.is_complete() {
        return Err(Wait::Looking);
    }
    // A winner that dies over its data then shows as damaged, and the next best log wins.
    let force = if note.forced && facts.notes.strikes >= STRIKES {
        Step::Trial
    } else {
        Step::Launch(Launch::Force(own))
    };
    if note.forced {
        return Ok(force);
    }

    // A person may name another as gone later, in any one pod.
    let shown = facts.waiting().filter_map(|hello| match &hello.holds {
        Holds::Data { call: Some(call), .. } if call.id == note.call.id => Some(&call.voters),
        _ => None,
    });
    let is_excused =
        |voter: &Voter| voter.gone || shown.clone().flatten().any(|v| v.id == voter.id && v.gone);
    // A voter that was yielded to may force a cluster at any time, so it must answer even if called gone.
    let is_missing = |voter: &&Voter| {
        voter.id != own.member
            && (!is_excused(voter) || note.yielded_to == Some(voter.id))
            && !facts.waiting().any(|hello| speaks_for(hello, voter.id, &voter.name))
    };
    // Founders that still show the plan may be starting at this moment, and could make a quorum.
    let may_found = |hello: &&Hello| matches!(&hello.holds, Holds::Empty { plan: Some(plan), .. } if plan.cluster_id() == own.cluster);
    let voters = note.call.voters.iter().filter(is_missing).map(|voter| &voter.name);
    let missing: Vec<String> =
        voters.chain(facts.waiting().filter(may_found).map(|hello| &hello.name)).cloned().collect();
    if !missing.is_empty() {
        return Err(Wait::RollCall(missing));
    }

    let others = facts.waiting().filter_map(|hello| match hello.holds {
        Holds::Data { identity, last, yielded_to, .. } if identity.cluster == own.cluster => {
            Some(Survivor { id: identity.member, name: &hello.name, last, yielded_to })
        }
        _ => None,
    });
    // etcd cannot force a cluster from a learner, and a learner's writes are not given up unasked.
    let shown = facts.waiting().filter_map(|hello| match &hello.holds {
        Holds::Data { call: Some(call), .. } if call.cluster == own.cluster => Some(call),
        _ => None,
    });
    let calls = shown.chain([&note.call]);
    let votes =
        |id| calls.clone().flat_map(|call| &call.voters).any(|voter| voter.id == id && !voter.learner);
    let logs = others.clone().map(|other| (other.last, votes(other.id), other.id));
    let (_, can_win, winner) = logs.fold((data.log.last, votes(own.member), own.member), Ord::max);
    if !can_win || (winner == own.member && data.log.own_removal.is_some()) {
        return Err(Wait::LearnerAhead(winner));
    }
    let should_yield = Some(winner).filter(|winner| *winner != own.member);
    if note.yielded_to != should_yield {
        return Ok(Step::Yield(should_yield));
    }
    if winner != own.member {
        return Err(Wait::Yielded(winner));
    }
    let holdouts: Vec<String> = others
        .filter(|other| other.yielded_to != Some(own.member))
        .map(|other| other.name.to_owned())
        .collect();
    if holdouts.is_empty() { Ok(force) } else { Err(Wait::Yielding(holdouts)) }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotASurvivor => {
                write!(f, "this pod runs no voter with data. Run recover in a pod whose etcd is running")
            }
            Self::HasQuorum => write!(f, "the cluster has quorum, and replaces lost members by itself"),
            Self::MajoritySurvives { survivors, voters } => write!(
                f,
                "{survivors} of {voters} voters still have their data, so quorum can return without force. Check \
                 that they reach each other"
            ),
            Self::Unaccounted(names) => write!(
                f,
                "{} may still have data, and could form a second cluster. Bring each back, or, if it will never \
                 run again, add {}",
                names.join(" and "),
                join(names.iter().map(|name| format!("--gone {name}")), " ")
            ),
            Self::NoSuchVoter(name) => write!(f, "--gone {name:?} names no voter of this cluster"),
            Self::NotGone(name) => write!(f, "--gone {name:?} names a voter that answers with its data"),
            Self::NameTheGone { unnamed } => write!(
                f,
                "only {unnamed} of the unaccounted voters run at a new address, and the rest may still have data. \
                 Bring each back, or name those that will never run again with --gone"
            ),
        }
    }
}
