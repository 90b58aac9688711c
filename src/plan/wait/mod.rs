//! Every reason to wait. `docs/on-call.md` explains each.

mod diagnosis;
mod words;

use std::path::PathBuf;
use std::time::Duration;

use crate::cluster::{ClusterId, Member, MemberId, Peer, Url};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Wait {
    /// Answers are still coming in. This is never shown.
    Looking,

    Discovery(String),
    Unlisted(Url),
    Peers(Vec<Peer>),
    Founders {
        have: usize,
        need: usize,
    },
    SameName(String),
    FirstOrdinal {
        lowest: u32,
        will_assume: bool,
    },
    Steady(Duration),
    NotAFounder(Vec<String>),
    FoundingOff,
    NoPermit(PathBuf),
    Agreement(Vec<String>),
    OldPlan(Vec<String>),
    Founding(ClusterId),

    NoQuorum {
        cluster: ClusterId,
        absent: Vec<Member>,
        voters: usize,
        cause: String,
    },
    Moved {
        cluster: ClusterId,
        moved: usize,
        voters: usize,
    },
    Credentials(Box<Peer>),
    Unproven(Box<Peer>),
    TwoClusters(ClusterId, ClusterId),
    Damaged(String),
    Twin(Url),
    Removed,

    OldEtcd(String),
    SeatTaken(Member),
    OtherLearner(Member),
    StandBy(usize),
    Moving,
    OwnUrl(String),
    Majority {
        removing: Member,
        absent: Vec<Member>,
    },
    Turn(Vec<Member>),
    Departed {
        member: Member,
        after: Duration,
    },
    Leader,
    Loading,

    RollCall(Vec<String>),
    Yielding(Vec<String>),
    Yielded(MemberId),
    LearnerAhead(MemberId),

    Unwell(Vec<Member>),
    DefragAfter(Member),
    DefragSoon,
    DefragSnapshot,
    NoRoom {
        free: u64,
        needed: u64,
    },
    NoSpace,

    Endpoints(String),
    Paused(String),
    Sources(String),
    StaticPod,
    Stopping,
    Unseen,
    Rollout(Vec<Member>),
    RolloutTurn,
    Successors(Vec<String>),
    Forgotten(Vec<Member>),
    Settling(String, Duration),
    WrongDir {
        dir: PathBuf,
        holds: String,
    },
    InUse(PathBuf),
    Retired,

    /// A step was tried, and will be tried again.
    Failed {
        step: String,
        error: String,
    },
}

impl Wait {
    /// A stable word for this reason, for logs, `status` and the on-call page.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Looking => "looking",
            Self::Discovery(_) => "discovery",
            Self::Unlisted(_) => "unlisted",
            Self::Peers(_) => "peers",
            Self::Founders { .. } => "founders",
            Self::SameName(_) => "same-name",
            Self::FirstOrdinal { .. } => "first-ordinal",
            Self::Steady(_) => "steady",
            Self::NotAFounder(_) => "not-a-founder",
            Self::FoundingOff => "founding-off",
            Self::NoPermit(_) => "no-permit",
            Self::Agreement(_) => "agreement",
            Self::OldPlan(_) => "old-plan",
            Self::Founding(_) => "founding",
            Self::NoQuorum { .. } | Self::Moved { .. } => "no-quorum",
            Self::Credentials(_) => "credentials",
            Self::Unproven(_) => "unproven",
            Self::TwoClusters(..) => "two-clusters",
            Self::Damaged(_) => "damaged",
            Self::Twin(_) => "twin",
            Self::Removed => "removed",
            Self::OldEtcd(_) => "old-etcd",
            Self::SeatTaken(_) => "seat-taken",
            Self::OtherLearner(_) => "other-learner",
            Self::StandBy(_) => "stand-by",
            Self::Moving => "moving",
            Self::OwnUrl(_) => "own-url",
            Self::Majority { .. } => "majority",
            Self::Turn(_) => "turn",
            Self::Departed { .. } => "departed",
            Self::Leader => "leader",
            Self::Loading => "loading",
            Self::RollCall(_) => "roll-call",
            Self::Yielding(_) => "yielding",
            Self::Yielded(_) => "yielded",
            Self::LearnerAhead(_) => "learner-ahead",
            Self::Unwell(_) => "defrag-unwell",
            Self::DefragAfter(_) => "defrag-after",
            Self::DefragSoon => "defrag-soon",
            Self::DefragSnapshot => "defrag-snapshot",
            Self::NoRoom { .. } => "defrag-no-room",
            Self::NoSpace => "no-space",
            Self::Endpoints(_) => "endpoints",
            Self::Paused(_) => "paused",
            Self::Sources(_) => "sources",
            Self::StaticPod => "static-pod",
            Self::Stopping => "stopping",
            Self::Unseen => "unseen",
            Self::Rollout(_) => "rollout",
            Self::RolloutTurn => "rollout-turn",
            Self::Successors(_) | Self::Forgotten(_) => "successors",
            Self::Settling(..) => "settling",
            Self::WrongDir { .. } => "wrong-dir",
            Self::InUse(_) => "in-use",
            Self::Retired => "retired",
            Self::Failed { .. } => "step-failed",
        }
    }

    /// Whether the wait may end only once more pods exist, or once this one is in DNS. Under
    /// `OrderedReady`, neither happens until this pod is ready.
    pub fn needs_more_pods(&self) -> bool {
        matches!(
            self,
            Self::Discovery(_)
                | Self::Unlisted(_)
                | Self::Peers(_)
                | Self::Founders { .. }
                | Self::FirstOrdinal { .. }
                | Self::NotAFounder(_)
                | Self::FoundingOff
                | Self::NoPermit(_)
                | Self::NoQuorum { .. }
                | Self::Moved { .. }
                | Self::Damaged(_)
                | Self::RollCall(_)
                | Self::Yielded(_)
        )
    }
}
