//! What a test asks of one pod's etcd.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use etcd_client::{Client, Member, StatusResponse};

use super::Pod;
use crate::harness::eventually;

const CALL_LIMIT: Duration = Duration::from_secs(3);

impl Pod {
    /// Makes any request once, as in `pod.call(async |etcd| etcd.member_remove(id).await)`.
    pub fn call<T>(
        &self,
        request: impl AsyncFnOnce(&mut Client) -> Result<T, etcd_client::Error>,
    ) -> Result<T> {
        self.call_within(CALL_LIMIT, request)
    }

    pub fn call_within<T>(
        &self,
        limit: Duration,
        request: impl AsyncFnOnce(&mut Client) -> Result<T, etcd_client::Error>,
    ) -> Result<T> {
        // Its last address may be another pod's by now.
        ensure!(self.exists(), "{} does not exist", self.id());
        let spec = self.spec();
        let server = SocketAddr::new(self.ip(), spec.service_ports.first().map_or(2379, |(_, port)| *port));
        self.0.connection.call(server, spec.access, limit, request).with_context(|| self.id().to_owned())
    }

    pub fn put(&self, key: &str, value: &str) -> Result<()> {
        self.call(async |etcd| etcd.put(key, value, None).await).map(drop)
    }

    /// A linearizable read.
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        let answer = self.call(async |etcd| etcd.get(key, None).await)?;
        Ok(answer.kvs().first().map(|pair| String::from_utf8_lossy(pair.value()).into_owned()))
    }

    pub fn takes_writes(&self) -> bool {
        self.put("takes-writes", "").is_ok()
    }

    /// This member's own view, which needs no quorum.
    pub fn members(&self) -> Result<Vec<Member>> {
        Ok(self.call(async |etcd| etcd.member_list().await)?.members().to_vec())
    }

    pub fn status(&self) -> Result<StatusResponse> {
        self.call(async |etcd| etcd.status().await)
    }

    pub fn is_leader(&self) -> bool {
        self.status().is_ok_and(|status| status.leader() == status.header().unwrap().member_id())
    }

    /// Waits until etcd answers.
    #[track_caller]
    pub fn member_id(&self) -> u64 {
        eventually("etcd tells its member ID", || self.status()).header().unwrap().member_id()
    }

    /// Waits until etcd answers.
    #[track_caller]
    pub fn cluster_id(&self) -> u64 {
        eventually("etcd tells its cluster ID", || self.status()).header().unwrap().cluster_id()
    }
}
