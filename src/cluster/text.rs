//! Small helpers for the lines that people read.

use std::fmt::Display;
use std::time::Duration;

/// The items with a separator between them.
pub fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Somebody else's words, made fit for one line of a log.
pub fn tidy(text: &str) -> String {
    const LONGEST: usize = 600;
    text.trim().chars().take(LONGEST).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// A value for an error, in quotes, and without the login that a URL in it may hold.
pub fn quoted(value: &str) -> String {
    let shown = match value.rsplit_once('@') {
        Some((before, after)) if before.contains(':') => format!("***@{after}"),
        _ => value.to_owned(),
    };
    format!("{shown:?}")
}

/// A duration in whole seconds, as in `1m 30s`.
pub fn seconds(duration: Duration) -> impl Display {
    humantime::format_duration(Duration::from_secs(duration.as_secs()))
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1_048_576 => format!("{} KiB", bytes >> 10),
        _ => format!("{:.1} MiB", bytes as f64 / 1_048_576.0),
    }
}

/// Splits `etcd-10` into `etcd-` and 10. As a sort key, it puts `etcd-2` before `etcd-10`.
pub fn numbered(name: &str) -> (&str, Option<u32>) {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem, name[stem.len()..].parse().ok())
}

/// The order in which pods found a cluster.
pub fn by_name(a: &str, b: &str) -> std::cmp::Ordering {
    (numbered(a), a).cmp(&(numbered(b), b))
}

/// Whether a member's name can stand in `--initial-cluster` as it is.
pub fn is_plain(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-._:/@".contains(c);
    (1..=253).contains(&name.len()) && name.chars().all(plain)
}
