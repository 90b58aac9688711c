//! What was found at one address.

use std::fmt;

use super::{ClusterId, Hello, MemberId, Position, Roster, Url};

/// A URL, and the way to it. A certificate is always checked against the URL's host.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub url: Url,
    pub route: Route,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    Direct,
    /// Through another host than the URL's, as when DNS still gives a pod's last address.
    Via(String),
    /// To this pod's own listener, which needs no DNS.
    Local,
}

impl Address {
    /// This pod's own port, whose certificate is for this URL.
    pub fn local(url: &Url) -> Self {
        Self { url: url.clone(), route: Route::Local }
    }
}

impl From<Url> for Address {
    fn from(url: Url) -> Self {
        Self { url, route: Route::Direct }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Peer {
    pub address: Address,
    pub answer: Answer,
}

/// Only the first two say anything about a disk. The others all mean "unknown".
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Answer {
    /// etcd-usher, which has not started etcd yet.
    Waiting(Box<Hello>),
    Running(Box<Running>),
    /// Something is alive there, and will not talk to us.
    Refused(String),
    Silent(String),
    Pending,
}

/// A running etcd.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Running {
    pub cluster: ClusterId,
    /// Its own view, from the peer port. It may be stale, and never justifies a change.
    pub roster: Roster,
    /// The workload that its command line names.
    pub workload: Option<String>,
    /// Where its client port answered.
    pub client: Option<Address>,
    /// Only the client port tells which member is speaking.
    pub id: Option<MemberId>,
    pub status: Option<Status>,
    pub read: Read,
}

/// The outcome of a linearizable read, followed by MemberList on the same member.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Read {
    Backed(Roster),
    /// The read went through, and the list was not asked for.
    Served,
    /// The read went through, and the list needs other credentials.
    Denied(String),
    /// The client port will not talk to us.
    Refused(String),
    Failed(String),
    Pending,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Status {
    pub version: String,
    pub leader: Option<MemberId>,
    pub committed: Position,
    pub applied: u64,
    pub db_size: u64,
    pub db_in_use: u64,
    pub alarms: Vec<String>,
    /// A client is reading a snapshot from it. Only this pod's own etcd is asked, and only for defragmentation.
    pub streams_a_snapshot: bool,
}

impl Peer {
    pub fn running(&self) -> Option<&Running> {
        match &self.answer {
            Answer::Running(running) => Some(running),
            _ => None,
        }
    }

    pub fn hello(&self) -> Option<&Hello> {
        match &self.answer {
            Answer::Waiting(hello) => Some(hello),
            _ => None,
        }
    }

    pub fn is_local(&self) -> bool {
        self.address.route == Route::Local
    }

    pub fn is_pending(&self) -> bool {
        self.answer == Answer::Pending || self.running().is_some_and(|running| running.read == Read::Pending)
    }

    /// The member that runs here: by its own word, else by its URL.
    pub fn member(&self) -> Option<MemberId> {
        let running = self.running()?;
        running.id.or_else(|| running.roster.at(&self.address.url).map(|member| member.id))
    }
}

impl Running {
    /// With the client port still to be asked.
    pub fn unasked(cluster: ClusterId, roster: Roster) -> Self {
        Self { cluster, roster, workload: None, client: None, id: None, status: None, read: Read::Pending }
    }
}

impl Read {
    pub fn shows_quorum(&self) -> bool {
        matches!(self, Self::Backed(_) | Self::Served | Self::Denied(_))
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.address.url, self.answer)
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting(hello) => write!(f, "waits as {} with {}", hello.name, hello.holds),
            Self::Running(running) => write!(f, "runs etcd in cluster {}, {}", running.cluster, running.read),
            Self::Refused(why) => write!(f, "refuses us ({why})"),
            Self::Silent(why) => write!(f, "is silent ({why})"),
            Self::Pending => f.write_str("has not answered yet"),
        }
    }
}

impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Backed(_) | Self::Served => f.write_str("with quorum"),
            Self::Denied(why) => write!(f, "with quorum, and denies us its member list ({why})"),
            Self::Refused(why) => write!(f, "and its client port refuses us ({why})"),
            Self::Failed(why) => write!(f, "and serves no linearizable read ({why})"),
            Self::Pending => f.write_str("and has not served a linearizable read yet"),
        }
    }
}
