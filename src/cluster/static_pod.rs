//! What `anchor` and `handoff` see of their node, beside the [`Facts`](super::Facts).

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ClusterId, Identity, MemberId, Url};

/// The pod that kubelet runs from the anchor's manifest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StaticPod {
    /// Why the anchor is to keep still.
    pub pause: Option<String>,
    /// Why the template or a file to copy cannot be used.
    pub fault: Option<String>,
    pub copies_due: bool,
    pub manifest: Manifest,
    /// The data dir holds a copy of the last manifest, and that was a sealed one.
    pub has_copy: bool,
    /// The manifest is the sealed one, but that copy is of another, or others can read the file.
    pub is_unkept: bool,
    /// A first start has had its time.
    pub overdue: bool,
    /// An etcd holds the db.
    pub running: bool,
    /// The manifest is gone so recently that kubelet may not have noticed.
    pub lingering: bool,
    /// The manifest is new, and no etcd is known to have started from it.
    pub restarting: bool,
    /// etcd has not served for long enough to vouch for its manifest.
    pub on_probation: bool,
    /// No etcd runs, and none has served for as long as a first start may take.
    pub is_dead: bool,
    pub turn: Turn,
}

/// A manifest is sealed when it names no other member and founds nothing, so that etcd can only rejoin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Manifest {
    #[default]
    Absent,
    /// It founds or joins as this member.
    FirstStart(Identity),
    /// Sealed, and from the present template.
    Current,
    /// Sealed, and from an earlier template.
    Outdated,
    /// Somebody else has written or changed it.
    Foreign,
}

/// A manifest as the anchor renders it. The data dir keeps a copy of the last.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Written {
    pub text: String,
    /// The template's checksum.
    pub template: u32,
    /// The member that it founds or joins as, unless it is sealed.
    pub first_start: Option<Identity>,
}

impl Manifest {
    /// While the template cannot be read there is no `sealed`, and the last manifest passes for a current one.
    pub fn of(placed: Option<&[u8]>, copy: Option<&Written>, sealed: Option<&Written>) -> Self {
        let Some(placed) = placed else { return Self::Absent };
        let Some(known) = sealed.into_iter().chain(copy).find(|known| known.text.as_bytes() == placed) else {
            return Self::Foreign;
        };
        match known.first_start {
            Some(seat) if sealed.is_none_or(|sealed| sealed.template == known.template) => {
                Self::FirstStart(seat)
            }
            Some(_) => Self::Foreign,
            None if sealed.is_none_or(|sealed| sealed.text == known.text) => Self::Current,
            None => Self::Outdated,
        }
    }
}

/// How far `prestop` has come in retiring a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retiring {
    pub hold: Option<Hold>,
    pub has_manifest: bool,
}

/// For how long `prestop` keeps the anchor still.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hold {
    /// Until `prestop` ends.
    WhileLeaving,
    /// Until the anchor ends.
    ForGood,
}

/// The right to restart a member, which one node holds at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Turn {
    #[default]
    Open,
    Theirs,
    /// It was taken this long ago.
    Mine(Duration),
}

/// What `handoff` was told, and what it has seen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Genesis {
    pub retirees: Vec<String>,
    pub dirs: Vec<Dir>,
    pub successors: Vec<String>,
    pub settle: Duration,
    pub delete_data: bool,
    /// The retirees' manifest, while it exists.
    pub manifest: Option<PathBuf>,
    /// The words in it. A member that it names would end with it.
    pub manifest_words: Vec<String>,
    /// For how long each member has served every read.
    pub served: BTreeMap<MemberId, Duration>,
}

/// A retiree's data dir.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dir {
    pub name: String,
    pub path: PathBuf,
    pub identity: Option<Identity>,
    pub mark: Option<Retirement>,
    pub has_data: bool,
    pub has_aside: bool,
    pub in_use: bool,
}

/// The mark on a retired data dir. It leads `handoff` back to the cluster once the endpoints are gone.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Retirement {
    pub cluster: ClusterId,
    pub client_urls: Vec<Url>,
}
