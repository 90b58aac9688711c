//! The slot's log.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::Write;

use super::Pod;
use crate::harness::{report, until};

impl Pod {
    /// What this slot's containers have written since [`Pod::clear_log`], and the harness's `---` lines.
    pub fn log(&self) -> String {
        let start = self.state().log_start;
        String::from_utf8_lossy(&fs::read(&self.0.log).unwrap()[start..]).into_owned()
    }

    /// Hides what was said so far from [`Pod::log`]. A failing test still shows it.
    pub fn clear_log(&self) {
        self.state().log_start = fs::metadata(&self.0.log).unwrap().len() as usize;
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        until(&format!("{} logs {text:?}", self.id()), || self.log().contains(text));
    }

    pub(super) fn open_log(&self) -> File {
        File::options().append(true).open(&self.0.log).unwrap()
    }

    pub(super) fn note(&self, what: impl Display) {
        report::event(self.id(), &what);
        self.open_log().write_all(format!("--- {what}\n").as_bytes()).unwrap();
    }
}
