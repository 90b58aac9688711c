//! One process, told apart from any that later gets its PID.

use std::fs;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

/// It stays the same across exec, so `start` and its etcd are one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pid: u32,
    /// In clock ticks since boot.
    started: String,
    namespace: String,
}

impl Process {
    pub fn with_pid(pid: u32) -> Self {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        // The name in parentheses may hold spaces. The start time is the 20th field after it.
        let started =
            stat.rsplit_once(')').and_then(|(_, rest)| rest.split_whitespace().nth(19)).unwrap_or_default();
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default().to_string_lossy().into_owned();
        Self { pid, started: started.to_owned(), namespace }
    }

    pub fn is_running(&self) -> bool {
        *self == Self::with_pid(self.pid)
    }

    pub fn terminate(&self) -> Result<()> {
        ensure!(self.is_running(), "etcd has already ended");
        kill(Pid::from_raw(i32::try_from(self.pid)?), Signal::SIGTERM).context("cannot signal etcd")
    }
}
