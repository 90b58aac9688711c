//! The steps that only `anchor` and `handoff` take.

use std::fmt;
use std::path::PathBuf;

use super::{Launch, Proof};
use crate::cluster::{Address, ClusterId, Retirement};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PodStep {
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

    Mark(PathBuf, Retirement),
    /// Set a retiree's data aside, and perhaps delete it there.
    Clear {
        dir: PathBuf,
        delete: bool,
        proof: Proof,
    },
    /// Remove the retirees' manifest.
    Delete(PathBuf),
}

impl fmt::Display for PodStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Copy => f.write_str("copy the files that have changed"),
            Self::Write(launch) => write!(f, "write the manifest, to {launch}"),
            Self::Restore => f.write_str("restore the manifest, which was deleted or altered"),
            Self::Stop(why) => write!(f, "remove the manifest, because {why}"),
            Self::TakeTurn { .. } => f.write_str("ask for the turn to restart this member"),
            Self::EndTurn { .. } => f.write_str("pass on the turn to restart"),
            Self::Mark(dir, _) => write!(f, "mark {dir:?} as retired"),
            Self::Clear { dir, delete: true, proof } => {
                write!(f, "delete the data in {dir:?}, because {}", proof.0)
            }
            Self::Clear { dir, proof, .. } => write!(f, "set the data in {dir:?} aside, because {}", proof.0),
            Self::Delete(manifest) => write!(f, "remove the manifest {manifest:?}"),
        }
    }
}
