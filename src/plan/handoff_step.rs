//! The steps that only `handoff` takes.

use std::fmt;
use std::path::PathBuf;

use super::Proof;
use crate::cluster::Retirement;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum HandoffStep {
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

impl fmt::Display for HandoffStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mark(dir, _) => write!(f, "mark {dir:?} as retired"),
            Self::Clear { dir, delete: true, proof } => {
                write!(f, "delete the data in {dir:?}, because {}", proof.0)
            }
            Self::Clear { dir, proof, .. } => write!(f, "set the data in {dir:?} aside, because {}", proof.0),
            Self::Delete(manifest) => write!(f, "remove the manifest {manifest:?}"),
        }
    }
}
