//! Runs the system tools that build the sandbox. Their failure is the harness's, so it panics.

use std::io::Write;
use std::process::{Command, Stdio};

/// Where `ip` and `nft` live, which is often not on an ordinary user's PATH.
pub const SYSTEM_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";

pub fn run(argv: &[&str]) {
    feed(argv, "");
}

pub fn feed(argv: &[&str], input: &str) {
    let mut child = Command::new(argv[0])
        .args(&argv[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("the end-to-end tests need `{}`: {error}", argv[0]));
    let written = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && written.is_ok(), "`{}` failed: {complaint}{input}", argv.join(" "));
}
