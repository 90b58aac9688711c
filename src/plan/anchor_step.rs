//! The steps that only `anchor`, and `prestop` beside it, take.

use std::fmt;

use super::Launch;
use crate::cluster::{Address, ClusterId, Hold};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AnchorStep {
    /// Bring the certificates up to date.
    Copy,
    Write(Launch),
    /// Put the last manifest back.
    Restore,
    /// Remove the manifest, for this reason.
    Stop(String),
    TakeTurn {
        cluster: ClusterId,
        via: Address,
    },
    EndTurn {
        cluster: ClusterId,
        via: Address,
    },
    Hold(Hold),
}

impl fmt::Display for AnchorStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Copy => f.write_str("copy the files that have changed"),
            Self::Write(launch) => write!(f, "write the manifest, to {launch}"),
            Self::Restore => f.write_str("restore the manifest, which was deleted or altered"),
            Self::Stop(why) => write!(f, "remove the manifest, because {why}"),
            Self::TakeTurn { .. } => f.write_str("ask for the turn to restart this member"),
            Self::EndTurn { .. } => f.write_str("pass on the turn to restart"),
            Self::Hold(Hold::WhileLeaving) => f.write_str("hold the anchor back while its member leaves"),
            Self::Hold(Hold::ForGood) => f.write_str("hold the anchor back for as long as it runs"),
        }
    }
}
