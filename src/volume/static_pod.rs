//! What `anchor` and `handoff` keep in a data dir.

use std::fs;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Locked, Volume};
use crate::cluster::{Dir, Identity, Retirement};
use crate::files::{Survives, if_present};
use crate::plan::Proof;

const MANIFEST: &str = "manifest.json";
const RETIRED: &str = "retired.json";

/// The manifest that the anchor wrote last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    pub text: String,
    /// The template's checksum.
    pub template: u32,
    /// The member that it founds or joins as, unless it is sealed.
    pub first_start: Option<Identity>,
}

impl Volume {
    /// A garbled copy is as good as none.
    pub fn written(&self) -> Option<Written> {
        self.note(MANIFEST).ok().flatten()
    }

    pub fn note_written(&self, written: &Written) -> Result<()> {
        self.keep(MANIFEST, Some(written), Survives::PowerLoss)
    }

    pub fn is_retired(&self) -> bool {
        self.path(RETIRED).exists()
    }

    pub fn retire(&self, mark: &Retirement) -> Result<()> {
        self.keep(RETIRED, Some(mark), Survives::PowerLoss)
    }

    /// Whether an etcd holds the db.
    pub fn is_in_use(&self) -> Result<bool> {
        match self.check_db_lock() {
            Err(error) if error.is::<Locked>() => Ok(true),
            checked => checked.map(|()| false),
        }
    }

    pub fn as_retiree(&self, name: &str) -> Result<Dir> {
        Ok(Dir {
            name: name.to_owned(),
            path: self.data_dir.clone(),
            identity: self.glance()?.identity(),
            mark: self.note(RETIRED)?,
            has_data: self.data_dir.join("member").exists(),
            has_aside: self.path("aside").exists(),
            in_use: self.is_in_use()?,
        })
    }

    /// Deletes all data that was set aside. The mark stays.
    pub fn delete_aside(&self, _: &Proof) -> Result<()> {
        let shelf = self.path("aside");
        if_present(fs::remove_dir_all(&shelf)).map(drop).with_context(|| format!("cannot delete {shelf:?}"))
    }
}
