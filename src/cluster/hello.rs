//! The handshake: what a waiting pod tells its peers.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Disk, Facts, Identity, MemberId, Nonce, Peer, Plan, Position, RollCall, Url};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hello {
    pub workload: String,
    pub name: String,
    pub peer_urls: Vec<Url>,
    /// The pods that its discovery lists, so that pods with different DNS answers learn of each other.
    pub sees: Vec<Url>,
    pub holds: Holds,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Holds {
    Empty {
        nonce: Nonce,
        spent: Vec<Nonce>,
        plan: Option<Plan>,
        withdrawn: Option<Plan>,
    },
    Data {
        identity: Identity,
        last: Position,
        call: Option<RollCall>,
        yielded_to: Option<MemberId>,
    },
    Damaged {
        identity: Option<Identity>,
    },
    /// The data of a member whose own log has committed its removal. etcd cannot run on it.
    Removed {
        identity: Identity,
        last: Position,
    },
    /// A state that only a later release knows. It is not empty.
    #[serde(other)]
    Unknown,
}

impl Hello {
    /// Nothing, until an empty disk has stored its nonce.
    pub fn of(facts: &Facts) -> Option<Self> {
        let holds = match &facts.disk {
            Disk::Empty => {
                let note = facts.notes.first_start.clone()?;
                Holds::Empty {
                    nonce: note.nonce,
                    spent: note.spent,
                    plan: note.plan,
                    withdrawn: note.withdrawn,
                }
            }
            Disk::Data(data) if data.log.is_of_a_removed_member() && facts.notes.recovery.is_none() => {
                Holds::Removed { identity: data.identity, last: data.log.last }
            }
            Disk::Data(data) => {
                let note = facts.notes.recovery.as_ref();
                Holds::Data {
                    identity: data.identity,
                    last: data.log.last,
                    call: note.map(|note| note.call.clone()),
                    yielded_to: note.and_then(|note| note.yielded_to),
                }
            }
            Disk::Damaged { identity, .. } => Holds::Damaged { identity: *identity },
        };
        Some(Self {
            workload: facts.me.workload.clone(),
            name: facts.me.name.clone(),
            peer_urls: facts.me.peer_urls.clone(),
            sees: worth_asking(facts),
            holds,
        })
    }
}

/// Once the workload's cluster serves, its members are what stops a founding. The empty pods are then left
/// out, or a hundred that stand by would each read a hundred lists of a hundred.
fn worth_asking(facts: &Facts) -> Vec<Url> {
    let mut urls = facts.listing.known().map(|listed| listed.urls.clone()).unwrap_or_default();
    let members =
        facts.running().filter(|(_, running)| running.workload.as_ref() == Some(&facts.me.workload));
    if members.clone().any(|(_, running)| running.read.shows_quorum()) {
        let is_empty = |hello: &Hello| matches!(hello.holds, Holds::Empty { .. });
        urls.retain(|url| !facts.at(url).and_then(Peer::hello).is_some_and(is_empty));
        urls.extend(members.map(|(peer, _)| peer.address.url.clone()));
        urls.sort();
        urls.dedup();
    }
    urls
}

impl fmt::Display for Holds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty { .. } => f.write_str("an empty disk"),
            Self::Data { identity, yielded_to: Some(winner), .. } => {
                write!(f, "the data of {identity}, and has yielded to {winner}")
            }
            Self::Data { identity, last, .. } => write!(f, "the data of {identity}, up to {last}"),
            Self::Damaged { .. } => f.write_str("damaged data"),
            Self::Removed { identity, last } => write!(f, "the data of the removed {identity}, up to {last}"),
            Self::Unknown => f.write_str("a disk in a state that this release does not know"),
        }
    }
}
