//! Reading the Kubernetes API through one `kubectl proxy`. A kubectl for each poll would cost more CPU
//! than the cluster under test.

use std::fs::Permissions;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::tool::{PATIENCE, Tool, eventually, text};

pub struct Api {
    socket: PathBuf,
    /// Private, because whoever reaches the socket has kubectl's rights.
    _folder: TempDir,
}

impl Api {
    pub fn through(kubectl: &Tool) -> Result<Self> {
        // A cluster that cannot be reached fails here, with kubectl's own words.
        kubectl.run(&["get", "--raw=/version"])?;
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
        let api = Self { socket: folder.path().join("api"), _folder: folder };
        kubectl.leave_running(&["proxy", "--unix-socket", text(&api.socket)])?;
        eventually(|| api.get("/version"))?;
        Ok(api)
    }

    pub fn get(&self, path: &str) -> Result<String> {
        let mut stream = UnixStream::connect(&self.socket).context("kubectl proxy")?;
        stream.set_read_timeout(Some(PATIENCE))?;
        // In HTTP/1.0 the body is simply all that follows the head.
        stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").as_bytes())?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).with_context(|| format!("GET {path}"))?;
        let (head, body) = reply.split_once("\r\n\r\n").with_context(|| format!("GET {path}: no answer"))?;
        ensure!(head.split(' ').nth(1) == Some("200"), "GET {path}: {body}");
        Ok(body.to_owned())
    }
}
