//! A folder to mount in pods, like a Secret or a ConfigMap.

use std::fs;
use std::path::{Path, PathBuf};

use super::sandbox;

#[derive(Clone, Debug, PartialEq)]
pub struct Files(PathBuf);

impl Files {
    pub fn empty() -> Self {
        Self(sandbox::scratch("files"))
    }

    /// Replaces the file in one step, as the kubelet does. Running pods see the change.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let draft = self.0.join(format!("..{name}"));
        fs::write(&draft, content).unwrap();
        fs::rename(draft, self.0.join(name)).unwrap();
        self
    }

    /// Where the test itself finds the folder.
    pub fn path(&self) -> &Path {
        &self.0
    }
}
