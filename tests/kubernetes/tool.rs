//! Running commands, and waiting for their answers to change.

use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Far beyond what any step needs, so that only a hang runs into it.
const PATIENCE: Duration = Duration::from_secs(240);

/// The start of a shell command line, such as `kubectl --context kind-kind`.
pub struct Tool(String);

impl Tool {
    pub fn new(line: impl Into<String>) -> Self {
        Self(line.into())
    }

    /// Returns standard output. The shell never interprets `args`.
    pub fn run(&self, args: &[&str]) -> Result<String> {
        let output = Command::new("timeout")
            .arg(PATIENCE.as_secs().to_string())
            .args(["sh", "-c", &format!("{} \"$@\"", self.0), "sh"])
            .args(args)
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot run {}", self.0))?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "{} {}: {}\n{stdout}{stderr}",
            self.0,
            args.join(" "),
            output.status
        );
        Ok(stdout.into_owned())
    }
}

/// Repeats `attempt` until it succeeds. Its last error tells why it never did.
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(error) if Instant::now() > deadline => return Err(error.context("gave up waiting")),
            Err(_) => thread::sleep(Duration::from_secs(1)),
        }
    }
}

pub fn text(path: &Path) -> &str {
    path.to_str().expect("the suite's paths are UTF-8")
}
