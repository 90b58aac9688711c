//! The sandbox's processes, as `/proc` shows them.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

#[derive(Debug)]
pub struct Process {
    /// As the test sees it, not as the container does.
    pub pid: Pid,
    pub name: String,
    pub is_zombie: bool,
    parent: String,
    in_container: bool,
}

impl Process {
    pub fn arguments(&self) -> Vec<String> {
        self.strings("cmdline")
    }

    /// Each variable as `NAME=value`.
    pub fn environment(&self) -> Vec<String> {
        self.strings("environ")
    }

    /// A process that has ended meanwhile is left at that.
    pub fn signal(&self, signal: Signal) {
        let _ = kill(self.pid, signal);
    }

    /// Whether this is the runtime's child, past the programs that set its container up.
    pub(super) fn is_command_of(&self, runtime: &str) -> bool {
        self.parent == runtime && self.in_container && !["unshare", "env"].contains(&self.name.as_str())
    }

    fn strings(&self, file: &str) -> Vec<String> {
        let bytes = fs::read(format!("/proc/{}/{file}", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
    }

    fn read(pid: i32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        Some(Self {
            pid: Pid::from_raw(pid),
            name: field("Name:")?.to_owned(),
            is_zombie: field("State:")?.starts_with('Z'),
            parent: field("PPid:")?.to_owned(),
            in_container: field("NSpid:")?.contains('\t'),
        })
    }
}

pub fn processes() -> impl Iterator<Item = Process> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| Process::read(entry.file_name().to_str()?.parse().ok()?))
}
