//! A node's files, as its administrator would reach them. The images have no shell, so this executable does it,
//! in a pod that mounts the node's folders.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, bail};
use serde_json::json;

use crate::namespace::Namespace;
use crate::tool::eventually;

/// The first argument that makes this executable that tool.
pub const MODE: &str = "--node-files";

pub fn run(args: &[&str]) -> Result<()> {
    match *args {
        ["wait"] => thread::sleep(Duration::from_secs(3600)),
        ["read", path] => print!("{}", fs::read_to_string(path)?),
        ["write", path, content] => {
            let folder = Path::new(path).parent().context("no parent folder")?;
            fs::create_dir_all(folder)?;
            fs::write(folder.join(".draft"), content)?;
            fs::rename(folder.join(".draft"), path)?;
        }
        ["remove", ref paths @ ..] => {
            for path in paths.iter().map(Path::new).filter(|path| path.exists()) {
                if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
            }
        }
        _ => bail!("{MODE} takes wait, read, write or remove"),
    }
    Ok(())
}

pub struct NodeFiles<'a> {
    namespace: &'a Namespace<'a>,
    pod: String,
}

impl<'a> NodeFiles<'a> {
    /// Each folder has the same path in the pod as on the node.
    pub fn open(namespace: &'a Namespace<'a>, node: &str, folders: &[&str]) -> Result<Self> {
        let pod = format!("files-{node}");
        let named = || folders.iter().enumerate().map(|(n, path)| (format!("folder-{n}"), path));
        let mounts = named().map(|(name, path)| json!({"name": name, "mountPath": path}));
        let volumes = named().map(
            |(name, path)| json!({"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}}),
        );
        namespace.create(&json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": pod},
            "spec": {
                "nodeName": node, "terminationGracePeriodSeconds": 1, "volumes": volumes.collect::<Vec<_>>(),
                "containers": [{
                    "name": "files", "image": namespace.suite.images.writer,
                    "command": ["writer", MODE, "wait"], "volumeMounts": mounts.collect::<Vec<_>>(),
                    "resources": {"requests": {"cpu": "50m"}},
                }],
            },
        }))?;
        Ok(Self { namespace, pod })
    }

    pub fn read(&self, path: &str) -> Result<String> {
        self.exec(&["read", path])
    }

    /// Waits for the pod, if need be.
    pub fn write(&self, path: &str, content: &str) -> Result<()> {
        eventually(|| self.exec(&["write", path, content])).map(drop)
    }

    pub fn remove(&self, paths: &[&str]) -> Result<()> {
        self.exec(&[&["remove"], paths].concat()).map(drop)
    }

    fn exec(&self, args: &[&str]) -> Result<String> {
        self.namespace.kubectl(&[&["exec", &self.pod, "--", "writer", MODE], args].concat())
    }
}
