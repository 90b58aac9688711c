//! The things that a plan can ask for.

use std::fmt;

use super::{AnchorStep, HandoffStep};
use crate::cluster::text::join;
use crate::cluster::{
    Address, ClusterId, FirstStart, Identity, Member, MemberId, Plan, RollCall, Roster, Url,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// Become etcd.
    Launch(Launch),
    /// Run etcd as a child for a moment, to learn why it keeps dying.
    Trial,
    Note(FirstStart),
    /// Read the snapshot that a founding would restore.
    CheckSnapshot,
    /// End `start` with this error about the snapshot.
    Refuse(String),
    SetAside(Proof),
    /// Ask one member to change the cluster.
    Change {
        cluster: ClusterId,
        via: Address,
        change: Change,
    },
    /// Take part in a roll call, with the log as it is now.
    Enrol(RollCall),
    /// Promise not to start etcd, in favour of a better log; or take that back.
    Yield(Option<MemberId>),
    DropRecovery(&'static str),
    /// Send etcd SIGTERM, so that `start` decides again.
    StopEtcd(&'static str),
    Anchor(AnchorStep),
    Handoff(HandoffStep),
    /// There is nothing to do, for this reason.
    Done(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Launch {
    Rejoin(Identity),
    Found(Identity, Plan),
    Join(Identity, Roster),
    /// Raise the commit index, and force a new cluster of this member alone.
    Force(Identity),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    /// Add this pod as a learner. etcd refuses while voters are `absent`.
    Add {
        peer_urls: Vec<Url>,
        absent: Vec<Member>,
    },
    Promote(Member),
    Remove(Member, Proof),
    Move(Member, Vec<Url>),
    HandOver(Member),
    EnableAuth,
    Defragment,
    ClearNoSpace,
    /// Make etcd measure its waste again, which it does only when it writes.
    Remeasure,
}

/// Why a destructive step is safe. Only the planner can make one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Proof(pub(super) String);

impl Step {
    /// A stable word for this kind of step, for metrics.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Launch(Launch::Rejoin(_)) => "rejoin",
            Self::Launch(Launch::Found(_, Plan { seed: Some(_), .. })) => "restore",
            Self::Launch(Launch::Found(..)) => "found",
            Self::Launch(Launch::Join(..)) => "join",
            Self::Launch(Launch::Force(_)) => "force",
            Self::Change { change, .. } => change.code(),
            Self::SetAside(_) => "set-aside",
            Self::StopEtcd(_) => "stop-etcd",
            Self::Enrol(_) | Self::Yield(_) | Self::DropRecovery(_) => "roll-call",
            _ => "prepare",
        }
    }
}

impl Change {
    /// The codes of the changes to the member list.
    pub const OF_MEMBERSHIP: [&str; 4] = ["add", "promote", "remove", "move"];

    fn code(&self) -> &'static str {
        match self {
            Self::Add { .. } => "add",
            Self::Promote(_) => "promote",
            Self::Remove(..) => "remove",
            Self::Move(..) => "move",
            Self::HandOver(_) => "hand-over",
            Self::EnableAuth => "enable-auth",
            Self::Defragment => "defragment",
            Self::ClearNoSpace => "clear-nospace",
            Self::Remeasure => "remeasure",
        }
    }
}

impl Launch {
    pub fn identity(&self) -> Identity {
        let (Self::Rejoin(identity)
        | Self::Found(identity, _)
        | Self::Join(identity, _)
        | Self::Force(identity)) = self;
        *identity
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launch(launch) => launch.fmt(f),
            Self::Trial => f.write_str("try etcd on this data, to learn why it died in its last starts"),
            Self::Note(FirstStart { plan: Some(plan), .. }) => {
                let founders = join(plan.founders.iter().map(|founder| &founder.name), ", ");
                write!(f, "agree to found cluster {} with {founders}", plan.cluster_id())
            }
            Self::Note(FirstStart { withdrawn: Some(plan), .. }) => {
                write!(f, "withdraw from founding cluster {}", plan.cluster_id())
            }
            Self::Note(note) => write!(f, "mark this empty disk with nonce {}", note.nonce),
            Self::SetAside(proof) => write!(f, "set this data aside, because {}", proof.0),
            Self::Change { change, .. } => change.fmt(f),
            Self::Enrol(call) => write!(f, "take part in the roll call to recover cluster {}", call.cluster),
            Self::Yield(Some(winner)) => write!(f, "yield to member {winner}, which has the best log"),
            Self::Yield(None) => f.write_str("stop yielding, because this is now the best log"),
            Self::DropRecovery(why) => write!(f, "end the recovery, because {why}"),
            Self::StopEtcd(why) => write!(f, "stop etcd, because {why}"),
            Self::CheckSnapshot => f.write_str("check the snapshot to restore"),
            Self::Refuse(why) => write!(f, "found nothing, because {why}"),
            Self::Anchor(step) => step.fmt(f),
            Self::Handoff(step) => step.fmt(f),
            Self::Done(why) => f.write_str(why),
        }
    }
}

impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejoin(identity) => write!(f, "rejoin as {identity}"),
            Self::Found(identity, Plan { seed: Some(seed), .. }) => {
                write!(f, "restore the snapshot with SHA-256 {}, and found as {identity}", seed.sha256)
            }
            Self::Found(identity, _) => write!(f, "found as {identity}"),
            Self::Join(identity, _) => write!(f, "join as {identity}"),
            Self::Force(identity) => write!(f, "recover: force a new cluster from {identity}"),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Add { peer_urls, absent } => {
                write!(f, "add {} as a learner", join(peer_urls, ","))?;
                if !absent.is_empty() {
                    write!(
                        f,
                        " (etcd refuses while a voter is down; no read was served by {})",
                        join(absent, " or ")
                    )?;
                }
                Ok(())
            }
            Self::Promote(member) => write!(f, "promote {member}"),
            Self::Remove(member, proof) => write!(f, "remove {member}, because {}", proof.0),
            Self::Move(member, urls) => write!(f, "move {member} to {}", join(urls, ",")),
            Self::HandOver(member) => write!(f, "hand leadership to {member}"),
            Self::EnableAuth => f.write_str("create the root user and enable authentication"),
            Self::Defragment => f.write_str("defragment this member"),
            Self::ClearNoSpace => f.write_str("clear the NOSPACE alarm, as every member has room again"),
            Self::Remeasure => f.write_str("have etcd measure its waste again"),
        }
    }
}
