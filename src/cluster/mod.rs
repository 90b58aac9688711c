//! The vocabulary that every other part speaks: IDs, members, facts, policy and quorum arithmetic.

mod disk;
mod facts;
mod founding;
mod hello;
mod ids;
mod notes;
mod peer;
mod policy;
pub mod quorum;
mod roster;
mod static_pod;
pub mod text;
mod url;

pub use disk::{Data, Disk, Log, Position};
pub use facts::{Backed, Clock, Facts, Listed, Lookup, Replicas};
pub use founding::{Founder, Plan, Seed, Snapshot, token_for, workload_in};
pub use hello::{Hello, Holds};
pub use ids::{ClusterId, Identity, MemberId, Nonce};
pub use notes::{FirstStart, Notes, Recovery, RollCall, Voter};
pub use peer::{Address, Answer, Peer, Read, Route, Running, Status};
pub use policy::{Defrag, Discovery, Found, Leave, Me, Policy, Restore, StatefulSet, Waste};
pub use roster::{Member, Roster};
pub use static_pod::{Dir, Genesis, Hold, Manifest, Retirement, Retiring, StaticPod, Turn, Written};
pub use url::Url;
