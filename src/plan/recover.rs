//! Recovery from the loss of a majority of the disks. Only a person begins it.
//!
//! The survivors stop etcd, so that their logs stand still, and hold a roll call. All yield to the best
//! log, and only then is a new cluster forced from it. The others' data is set aside as any removed
//! member's is: once a quorum-backed list lacks it.

use std::fmt;

use super::{Decision, Launch, Step, Wait, explain, settle};
use crate::cluster::text::join;
use crate::cluster::{
    Answer, Data, Disk, Facts, Hello, Holds, Identity, Member, MemberId, Position, Recovery, RollCall, Url,
    Voter, quorum,
};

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
        let logs = self.voters.iter().filter_map(|(voter, fate)| match fate {
            Fate::Survivor(last) => Some((voter, (*last)?)),
            _ => None,
        });
        logs.max_by_key(|(voter, last)| (*last, voter.id))
    }
}

pub fn assess(facts: &Facts, gone: &[String]) -> Assessment {
    let (Disk::Data(data), Some(local)) = (&facts.disk, facts.local()) else {
        return Assessment { voters: Vec::new(), unnamed: Vec::new(), outcome: Err(Refusal::NotASurvivor) };
    };
    let is_called = |voter: &Member, name: &String| voter.name == *name || voter.id.to_string() == *name;
    let voters: Vec<(Member, Fate)> = (local.roster.voters())
        .map(|voter| {
            (voter.clone(), fate(facts, data, voter, gone.iter().any(|name| is_called(voter, name))))
        })
        .collect();
    let unnamed: Vec<Url> = (facts.running_in(data.identity.cluster).map(|(peer, _)| peer))
        .filter(|peer| peer.member().is_none() && !facts.me.peer_urls.contains(&peer.address.url))
        .map(|peer| peer.address.url.clone())
        .collect();

    let names = |wanted: fn(&Fate) -> bool| -> Vec<String> {
        voters.iter().filter(|(_, fate)| wanted(fate)).map(|(voter, _)| name_of(voter)).collect()
    };
    let known = names(|fate| matches!(fate, Fate::Survivor(_)));
    let unknown = names(|fate| matches!(fate, Fate::Unknown(_)));
    let survivors = known.len() + unnamed.len();
    let named = |name: &String| voters.iter().find(|(voter, _)| is_called(voter, name));
    let refusal = if facts.has_quorum(data.identity.cluster) {
        Some(Refusal::HasQuorum)
    } else if !voters.iter().any(|(voter, _)| voter.id == data.identity.member) {
        Some(Refusal::NotASurvivor)
    } else if let Some(name) = gone.iter().find(|name| named(name).is_none()) {
        Some(Refusal::NoSuchVoter(name.clone()))
    } else if let Some(name) = gone.iter().find(|name| matches!(named(name), Some((_, Fate::Survivor(_))))) {
        Some(Refusal::NotGone(name.clone()))
    } else if survivors >= quorum::majority(voters.len()) {
        Some(Refusal::MajoritySurvives { survivors, voters: voters.len() })
    } else if unknown.len() > unnamed.len() {
        Some(if unnamed.is_empty() {
            Refusal::Unaccounted(unknown)
        } else {
            Refusal::NameTheGone { unnamed: unnamed.len() }
        })
    } else {
        None
    };
    let roll = |(voter, fate): &(Member, Fate)| Voter {
        id: voter.id,
        name: name_of(voter),
        peer_urls: voter.peer_urls.clone(),
        gone: matches!(fate, Fate::Gone | Fate::Empty | Fate::Damaged),
    };
    let call = RollCall {
        id: facts.random,
        cluster: data.identity.cluster,
        voters: voters.iter().map(roll).collect(),
    };
    Assessment { outcome: refusal.map_or(Ok(call), Err), voters, unnamed }
}

fn name_of(voter: &Member) -> String {
    if voter.name.is_empty() { voter.id.to_string() } else { voter.name.clone() }
}

fn fate(facts: &Facts, data: &Data, voter: &Member, named_gone: bool) -> Fate {
    if voter.id == data.identity.member {
        return Fate::Survivor(Some(data.log.last));
    }
    // This pod may stand at the voter's old address.
    let found =
        facts.find(data.identity.cluster, voter.id).filter(|p| !facts.me.peer_urls.contains(&p.address.url));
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
        Holds::Unknown => false,
    }
}

/// A roll call that a fellow member is holding.
fn call_in_progress(facts: &Facts, own: Identity) -> Option<&RollCall> {
    facts.waiting().find_map(|hello| match &hello.holds {
        Holds::Data { call: Some(call), .. } if call.cluster == own.cluster => Some(call),
        _ => None,
    })
}

/// The companion's part: bring this member back into `start` for a roll call.
pub(super) fn summon(facts: &Facts, own: Identity) -> Option<Step> {
    if facts.has_quorum(own.cluster) {
        return None;
    }
    match &facts.notes.recovery {
        Some(note) if note.forced => None,
        Some(_) => facts.is_complete().then_some(Step::StopEtcd("this member takes part in a recovery")),
        None => {
            // After a recovery, a loser may still show the old call.
            let roster = &facts.local()?.roster;
            let is_current =
                |call: &&RollCall| call.voters.iter().all(|voter| roster.get(voter.id).is_some());
            call_in_progress(facts, own)
                .filter(is_current)
                .filter(|_| facts.is_complete())
                .cloned()
                .map(Step::Enrol)
        }
    }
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
    settle(facts)?;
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
    if note.forced {
        return Ok(Step::Launch(Launch::Force(own)));
    }

    // A voter that was yielded to may force a cluster at any time, so it must answer even if called gone.
    let is_missing = |voter: &&Voter| {
        voter.id != own.member
            && (!voter.gone || note.yielded_to == Some(voter.id))
            && !facts.waiting().any(|hello| speaks_for(hello, voter.id, &voter.name))
    };
    let missing: Vec<String> = note.call.voters.iter().filter(is_missing).map(|v| v.name.clone()).collect();
    if !missing.is_empty() {
        return Err(Wait::RollCall(missing));
    }

    let others = facts.waiting().filter_map(|hello| match hello.holds {
        Holds::Data { identity, last, yielded_to, .. } if identity.cluster == own.cluster => {
            Some(Survivor { id: identity.member, name: &hello.name, last, yielded_to })
        }
        _ => None,
    });
    // etcd cannot force a cluster from a learner.
    let logs = others.clone().map(|other| (other.last, other.id)).chain([(data.log.last, own.member)]);
    let best = logs.filter(|(_, id)| note.call.voters.iter().any(|voter| voter.id == *id)).max();
    let winner = best.map(|(_, id)| id).ok_or_else(|| Wait::RollCall(vec!["a voter with data".into()]))?;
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
    if holdouts.is_empty() { Ok(Step::Launch(Launch::Force(own))) } else { Err(Wait::Yielding(holdouts)) }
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
