//! `recover`: whether a person may order a roll call, after the loss of a majority of the disks.

use std::fmt;
use std::time::Duration;

use super::roll_call::{is_called_for, speaks_for};
use crate::cluster::text::{by_name, join};
use crate::cluster::{
    Answer, ClusterId, Data, Disk, Facts, Hello, Holds, Identity, Member, Peer, Position, Recovery, RollCall,
    Running, Url, Voter, quorum,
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
        .filter(|peer| is_unnamed(facts, peer))
        .map(|peer| peer.address.url.clone())
        .collect();
    let entry = |(member, _): &(Member, Fate)| Voter {
        id: member.id,
        name: member.label(),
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
    let have_moved = facts.strays(own.cluster).next().is_some() || facts.has_moved();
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
    match unknown.map(|(member, _)| member.label()).collect::<Vec<_>>() {
        names if names.len() <= unnamed => Ok(()),
        names if unnamed == 0 => Err(Refusal::Unaccounted(names)),
        _ => Err(Refusal::NameTheGone { unnamed }),
    }
}

fn is_called(member: &Member, name: &str) -> bool {
    member.name == name || member.id.to_string() == name
}

/// Another survivor that does not say who it is, and whose address does not tell. Once this pod has moved,
/// the others may have too, and stand at each other's old addresses.
fn is_unnamed(facts: &Facts, peer: &Peer) -> bool {
    peer.address.url.ip().is_some()
        && !facts.me.peer_urls.contains(&peer.address.url)
        && peer.running().is_some_and(|running| running.id.is_none() && !running.roster.0.is_empty())
        && (facts.has_moved() || peer.member().is_none())
}

fn fate(facts: &Facts, data: &Data, voter: &Member, named_gone: bool) -> Fate {
    if voter.id == data.identity.member {
        return Fate::Survivor(Some(data.log.last));
    }
    // This pod, or another that has moved, may stand at the voter's old address.
    let found = facts
        .find(data.identity.cluster, voter.id)
        .filter(|peer| !facts.me.peer_urls.contains(&peer.address.url) && !is_unnamed(facts, peer));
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
