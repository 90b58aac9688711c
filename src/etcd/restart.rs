//! What anchors need to restart members one at a time.

use std::fs;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::change::CHANGE;
use super::{Error, Etcd};
use crate::cluster::{Address, ClusterId};
use crate::net::within;
use crate::plan::rollout::TURN;

/// "usher" in ASCII, which `etcdctl lease list` shows as 0000007573686572.
const LEASE: i64 = 0x75_73_68_65_72;

impl Etcd {
    /// Whether the turn was free.
    pub async fn take_turn(&self, cluster: ClusterId, via: &Address) -> Result<bool, Error> {
        let options = || Some(etcd_client::LeaseGrantOptions::new().with_id(LEASE));
        let granted = within(CHANGE, async {
            let client = self.connect_to(cluster, via, None).await?;
            client
                .call(|mut grpc| async move { grpc.lease_grant(TURN.as_secs() as i64, options()).await })
                .await
        });
        match granted.await {
            Err(Error::Etcd(why)) if why.contains("lease already exists") => Ok(false),
            Err(Error::Etcd(why)) if why.contains("space exceeded") => Err(Error::Etcd(format!(
                "{why}. The turn is a lease: compact, defragment and disarm the alarm first"
            ))),
            other => other.map(|_| true),
        }
    }

    pub async fn end_turn(&self, cluster: ClusterId, via: &Address) -> Result<(), Error> {
        within(CHANGE, async {
            let client = self.connect_to(cluster, via, None).await?;
            client.call(|mut grpc| async move { grpc.lease_revoke(LEASE).await }).await.map(drop)
        })
        .await
    }

    /// When an etcd on this host began.
    pub async fn start_time(&self, client: &Address) -> Option<SystemTime> {
        let metrics = self.get(client, "/metrics").await.ok()?.body;
        let seconds = number(std::str::from_utf8(&metrics).ok()?, "process_start_time_seconds ")?;
        UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds + boot_fraction().unwrap_or(0.0)).ok()?)
    }
}

/// Go counts from the kernel's boot time in whole seconds. This is the part that it drops.
fn boot_fraction() -> Option<f64> {
    let whole = number(&fs::read_to_string("/proc/stat").ok()?, "btime ")?;
    let uptime = number(&fs::read_to_string("/proc/uptime").ok()?, "")?;
    Some((UNIX_EPOCH.elapsed().ok()?.as_secs_f64() - uptime - whole).clamp(0.0, 1.0))
}

/// The first word after a label that begins a line.
fn number(text: &str, label: &str) -> Option<f64> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split(' ').next()?.parse().ok()
}
