//! Values as people type them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::options;
use crate::cluster::text::{join, quoted};

/// The environment with our flags laid over it. Values are trimmed, and an empty one is not set.
pub struct Variables {
    /// Under each variable: what to call it in an error, and its value.
    values: BTreeMap<String, (String, String)>,
}

impl Variables {
    pub fn new(environment: &BTreeMap<String, String>, flags: &BTreeMap<String, String>) -> Self {
        let variables = environment.iter().map(|(name, value)| (name, name.clone(), value));
        let flags =
            flags.iter().map(|(name, value)| (name, format!("--{} ({name})", options::flag(name)), value));
        let set = variables.chain(flags).filter(|(.., value)| !value.trim().is_empty());
        Self {
            values: set
                .map(|(name, label, value)| (name.clone(), (label, value.trim().to_owned())))
                .collect(),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(|(_, value)| value.as_str())
    }

    pub fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    /// Parses the first of these that is set. An error names it, and quotes its value.
    pub fn parse<T>(&self, names: &[&str], parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let found = names.iter().find_map(|name| self.values.get(*name));
        found
            .map(|(label, value)| parse(value).with_context(|| format!("{label} is {}", quoted(value))))
            .transpose()
    }

    pub fn switch(&self, name: &str) -> Result<bool> {
        Ok(self.parse(&[name], boolean)?.unwrap_or(false))
    }

    /// Whether Kubernetes has injected it for a Service.
    pub fn is_service_link(&self, name: &str) -> bool {
        ["_SERVICE_HOST", "_SERVICE_PORT", "_PORT_"].iter().any(|part| name.contains(part))
            || self.get(name).is_some_and(|value| value.starts_with("tcp://"))
    }

    pub fn state_dir(&self) -> PathBuf {
        self.get("USHER_STATE_DIR").unwrap_or("/dev/shm").into()
    }
}

pub fn boolean(text: &str) -> Result<bool> {
    let (yes, no) = (["true", "t", "yes", "y", "on", "1"], ["false", "f", "no", "n", "off", "0"]);
    let word = text.to_ascii_lowercase();
    ensure!(yes.contains(&&*word) || no.contains(&&*word), "it must be true or false");
    Ok(yes.contains(&&*word))
}

pub fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|(_, value)| *value);
    chosen.with_context(|| format!("it must be one of: {}", join(choices.iter().map(|(word, _)| word), ", ")))
}

pub fn number(text: &str, range: RangeInclusive<u32>) -> Result<u32> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.with_context(|| format!("it must be a whole number from {} to {}", range.start(), range.end()))
}

pub fn duration(text: &str) -> Result<Duration> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let duration = humantime::parse_duration(text).ok().filter(|time| !time.is_zero() && *time <= YEAR);
    duration.context("it must be a time with a unit, such as 800ms, 90s or 5m, above zero and up to a year")
}

/// A comma-separated list, in which spaces and a last comma do no harm.
pub fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}
