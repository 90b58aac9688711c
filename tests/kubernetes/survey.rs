//! Asking every member what it holds. This runs in the writer's pod, which has a client's credentials,
//! so that one `kubectl exec` serves for all members.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};
use etcd_client::GetOptions;
use futures_util::future::try_join_all;
use http::Uri;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::writer::{self, KEY_PREFIX};

/// The first argument that makes this executable the surveyor.
pub const MODE: &str = "--survey";

const TIMEOUT: Duration = Duration::from_secs(20);

/// What one member holds, by a linearizable read.
#[derive(Serialize, Deserialize)]
pub struct Replica {
    pub cluster_id: u64,
    pub member_id: u64,
    pub voters: BTreeSet<u64>,
    pub learners: BTreeSet<u64>,
    pub revisions: BTreeMap<String, i64>,
}

/// Prints a `Replica` for each address. `url` is the Service's, whose name the certificates have.
#[tokio::main(flavor = "current_thread")]
pub async fn run(url: &str, addresses: &[&str]) -> Result<()> {
    let url: Uri = url.parse()?;
    let ask =
        async |address: &&str| timeout(TIMEOUT, read(&url, address)).await?.context(address.to_string());
    println!("{}", serde_json::to_string(&try_join_all(addresses.iter().map(ask)).await?)?);
    Ok(())
}

async fn read(url: &Uri, address: &str) -> Result<Replica> {
    let mut client = writer::connect(url, address).await?;
    // The read comes first: it brings the member's own list up to date.
    let held = client.get(KEY_PREFIX, Some(GetOptions::new().with_prefix().with_keys_only())).await?;
    let list = client.member_list().await?;
    let header = held.header().context("a response without a header")?;
    let ids = |learner| list.members().iter().filter(|m| m.is_learner() == learner).map(|m| m.id()).collect();
    let revisions = held.kvs().iter().map(|pair| Ok((pair.key_str()?.to_owned(), pair.mod_revision())));
    Ok(Replica {
        cluster_id: header.cluster_id(),
        member_id: header.member_id(),
        voters: ids(false),
        learners: ids(true),
        revisions: revisions.collect::<Result<_>>()?,
    })
}
