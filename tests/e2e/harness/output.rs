//! What a command in a pod said, and assertions on it.

use std::fmt;

#[derive(Debug)]
pub struct Output {
    /// As a shell reports it: 137 for a command that was killed, and 126 if there was no container.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub(super) fn no_container() -> Self {
        Self { code: 126, stdout: String::new(), stderr: "the container is not running".into() }
    }

    pub fn ok(&self) -> bool {
        self.code == 0
    }

    /// Whether either stream holds the text.
    pub fn says(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn assert_code(&self, code: i32) -> &Self {
        assert!(self.code == code, "expected exit {code}, got {self}");
        self
    }

    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Self {
        assert!(self.says(text), "expected {text:?}, got {self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "exit {}\n{}{}", self.code, self.stdout, self.stderr)
    }
}
