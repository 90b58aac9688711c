//! What etcd-usher shows of itself in a pod.

use std::fs;

use serde_json::Value;

use super::Pod;
use crate::harness::process::Process;

impl Pod {
    /// Waits until the log gives this reason to wait.
    #[track_caller]
    pub fn wait_for_reason_code(&self, code: &str) {
        self.wait_for_log(&format!("reason=\"{code}\""));
    }

    /// What `status --json` prints.
    #[track_caller]
    pub fn usher_status(&self) -> Value {
        serde_json::from_str(&self.usher(&["status", "--json"]).assert_code(0).stdout).unwrap()
    }

    /// The numbers of the copies that were set aside, oldest first.
    pub fn copies_aside(&self) -> Vec<u32> {
        let entries = fs::read_dir(self.data_dir().join("usher/aside")).into_iter().flatten();
        let mut numbers: Vec<u32> =
            entries.map(|entry| entry.unwrap().file_name().to_str().unwrap().parse().unwrap()).collect();
        numbers.sort();
        numbers
    }

    #[track_caller]
    pub fn companion_process(&self) -> Process {
        let is_companion = |process: &Process| process.arguments().get(1).is_some_and(|word| word == "tend");
        self.processes().into_iter().find(is_companion).expect("the companion runs")
    }
}
