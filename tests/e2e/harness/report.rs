//! What a person reads when a test fails: what the harness did, and what the pods said.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

const LAST_OWN_LINES: usize = 50;
const LAST_ETCD_LINES: usize = 12;
const LINE_WIDTH: usize = 400;

static LOGS: Mutex<Vec<(String, PathBuf)>> = Mutex::new(Vec::new());

/// Notes a step of the story, on the clock that the pods' logs use.
pub fn event(who: &str, what: impl Display) {
    println!("{} {who}: {what}", humantime::format_rfc3339_millis(SystemTime::now()));
}

pub fn watch_log(name: &str, path: &Path) {
    LOGS.lock().unwrap().push((name.to_owned(), path.to_owned()));
}

/// Prints the end of each pod's log, and keeps all of it under `target/`.
pub fn show_logs(test: &str) {
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("e2e").join(test.replace("::", "."));
    fs::create_dir_all(&kept).unwrap();
    for (name, path) in LOGS.lock().unwrap().iter() {
        let log = fs::read(path).unwrap();
        if !log.is_empty() {
            let copy = kept.join(format!("{name}.log"));
            fs::write(&copy, &log).unwrap();
            println!("\n===== {name} (in full: {})", copy.display());
            excerpt(&String::from_utf8_lossy(&log)).for_each(|line| println!("{line:.LINE_WIDTH$}"));
        }
    }
}

/// etcd says so much that a plain tail would hide every line of its entrypoint.
fn excerpt(log: &str) -> impl Iterator<Item = &str> {
    let (mut own, mut etcds) = (0, 0);
    let mut lines: Vec<_> = log.lines().rev().collect();
    lines.retain(|line| {
        let (seen, limit) =
            if is_from_etcd(line) { (&mut etcds, LAST_ETCD_LINES) } else { (&mut own, LAST_OWN_LINES) };
        *seen += 1;
        *seen <= limit
    });
    lines.into_iter().rev()
}

fn is_from_etcd(line: &str) -> bool {
    let zap = line.starts_with(r#"{"level":"#) && line.contains(r#""caller":"#);
    let before_3_5 = line.starts_with("raft20") || line.get(28..31) == Some(" | ");
    zap || before_3_5
}
