//! Names, connections and HTTP, for every part that talks to another host.

mod dial;
mod dns;
pub mod host;
pub mod http;
mod page;

use std::fmt;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use dial::Dialer;
pub use dns::Dns;
pub use page::Page;

use crate::cluster::text::tidy;

/// Why a call came to nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The host is there, and nothing serves the port.
    Closed,
    /// No host is at any of the addresses that the name gives, if it gives any.
    Unreachable(Vec<IpAddr>, String),
    /// Nothing is known to be there.
    Silent(String),
    /// Something is alive there, and we cannot talk to it.
    Refused(String),
}

impl Failure {
    pub fn silent(why: impl fmt::Display) -> Self {
        Self::Silent(tidy(&format!("{why:#}")))
    }

    pub fn refused(why: impl fmt::Display) -> Self {
        Self::Refused(tidy(&format!("{why:#}")))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed => f.write_str("it refuses or closes the connection"),
            Self::Unreachable(_, why) | Self::Silent(why) | Self::Refused(why) => f.write_str(why),
        }
    }
}

impl std::error::Error for Failure {}

/// Gives a call its deadline.
pub async fn within<T, E: From<Failure>>(
    limit: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let late = || Failure::Silent(format!("no answer within {}", humantime::format_duration(limit))).into();
    tokio::time::timeout(limit, call).await.unwrap_or_else(|_| Err(late()))
}

/// Ends a task when its owner is dropped.
#[derive(Debug)]
pub struct Task(tokio::task::JoinHandle<()>);

impl Task {
    pub fn spawn(work: impl Future<Output: Send> + Send + 'static) -> Self {
        Self(tokio::spawn(async move { drop(work.await) }))
    }

    /// Ends the task, and waits until all that it holds is closed.
    pub async fn end(mut self) {
        self.0.abort();
        let _cancelled = (&mut self.0).await;
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// There is one thread, and a panic ends the process, so no lock is ever poisoned.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn random() -> u64 {
    use ring::rand::{SystemRandom, generate};
    // getrandom(2) cannot fail on any kernel that runs etcd, but a clock would still make IDs differ.
    let clock = || std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    generate(&SystemRandom::new()).map_or_else(|_| clock(), |random| u64::from_le_bytes(random.expose()))
}
