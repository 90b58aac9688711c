//! What etcd-usher writes down, so that the next start can carry on where this one was killed.

use serde::{Deserialize, Serialize};

use super::{ClusterId, Identity, MemberId, Nonce, Plan, Position};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Notes {
    pub first_start: Option<FirstStart>,
    pub recovery: Option<Recovery>,
    /// How many starts in a row etcd has not survived.
    pub strikes: u32,
    /// This disk founded a cluster whose authentication is still to be enabled.
    pub auth_due: bool,
    /// `handoff` has marked this data dir, so it never joins or founds again.
    pub retired: bool,
}

/// An empty disk's way into a cluster. It is spent once etcd has made a WAL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FirstStart {
    pub nonce: Nonce,
    /// Earlier nonces. This disk will never run a plan that holds one of them.
    pub spent: Vec<Nonce>,
    /// The founding that this disk has agreed to.
    pub plan: Option<Plan>,
    /// A plan that this disk has left, and that others might still run.
    pub withdrawn: Option<Plan>,
    /// The learner that was added for this disk.
    pub seat: Option<Identity>,
    /// etcd has been started here, so a db without a WAL is its unfinished work.
    pub launched: bool,
}

impl FirstStart {
    pub fn new(nonce: Nonce) -> Self {
        Self { nonce, spent: Vec::new(), plan: None, withdrawn: None, seat: None, launched: false }
    }
}

/// A person's order to rebuild a cluster from its survivors.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RollCall {
    pub id: Nonce,
    pub cluster: ClusterId,
    pub voters: Vec<Voter>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Voter {
    pub id: MemberId,
    pub name: String,
    pub peer_urls: Vec<super::Url>,
    /// A learner must answer too, since its log may be the best. It cannot win.
    #[serde(default)]
    pub learner: bool,
    /// A person has vouched that it will not come back. Nothing else excuses it from answering.
    pub gone: bool,
}

/// This disk's part in a roll call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recovery {
    pub call: RollCall,
    /// The note holds only while the log's last normal entry is this one.
    pub bound_to: Position,
    pub yielded_to: Option<MemberId>,
    /// This disk has won, and etcd has been started to force a new cluster.
    pub forced: bool,
}
