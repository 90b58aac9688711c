//! When to found, leave and prune.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::etcd::EtcdSettings;
use super::variables::{Variables, choice, duration, number};
use super::{discovery, legacy, upkeep};
use crate::cluster::{Discovery, Found, Leave, Policy};

const MOST_FOUNDERS: usize = 9;
const DNS_VOTERS: usize = 7;

pub fn read(variables: &Variables, etcd: &EtcdSettings) -> Result<Policy> {
    let discovery = discovery::read(variables, etcd)?;
    let count = |names, most| {
        Ok::<_, anyhow::Error>(variables.parse(names, |n| number(n, 1..=most))?.map(|n| n as usize))
    };
    let size = count(&["USHER_SIZE", "INITIAL_CLUSTER_SIZE"], MOST_FOUNDERS as u32)?;
    let size = match &discovery {
        Discovery::Static(peers) => {
            let listed = peers.iter().map(|(name, _)| name).collect::<std::collections::BTreeSet<_>>().len();
            let size = size.unwrap_or(listed);
            ensure!(size <= listed, "USHER_SIZE is {size}, but USHER_PEERS names only {listed}");
            ensure!(
                size <= MOST_FOUNDERS,
                "USHER_PEERS names {listed}; set USHER_SIZE to at most {MOST_FOUNDERS}"
            );
            size
        }
        Discovery::Endpoints(_) => 1,
        _ => size.or_else(|| legacy::size(variables, etcd)).unwrap_or(3),
    };
    let by_default = discovery.is_by_address().then_some(size.max(DNS_VOTERS));
    let max_voters = count(&["USHER_MAX_VOTERS"], 99)?.or(by_default);
    ensure!(
        max_voters.is_none_or(|most| most >= size),
        "USHER_MAX_VOTERS is below USHER_SIZE, which is {size}"
    );

    let leaves = [("auto", Leave::Auto), ("always", Leave::Always), ("never", Leave::Never)];
    let leave = variables.parse(&["USHER_LEAVE"], |text| choice(text, &leaves))?;
    let prune_after =
        |text: &str| if text.eq_ignore_ascii_case("never") { Ok(None) } else { duration(text).map(Some) };
    // An anchor's learner is added before kubelet has pulled the image.
    let is_static_pod = matches!(discovery, Discovery::Endpoints(_));
    Ok(Policy {
        size,
        max_voters,
        found: match variables.parse(&["USHER_FOUND"], found)?.unwrap_or(Found::Auto) {
            // Silent endpoints say nothing about the disks behind them.
            Found::Auto if matches!(discovery, Discovery::Endpoints(_)) => Found::Never,
            found => found,
        },
        leave: leave.unwrap_or(if variables.switch("ETCD_DISABLE_PRESTOP")? {
            Leave::Never
        } else {
            Leave::Auto
        }),
        kube_api: variables.switch("USHER_KUBE_API")?,
        prune_after: variables
            .parse(&["USHER_PRUNE_AFTER"], prune_after)?
            .unwrap_or(Some(Duration::from_secs(300))),
        learner_timeout: variables
            .parse(&["USHER_LEARNER_TIMEOUT"], duration)?
            .unwrap_or(Duration::from_secs(if is_static_pod { 180 } else { 60 })),
        token: etcd.get("initial-cluster-token").unwrap_or_default().to_owned(),
        restore: upkeep::restore(variables)?,
        defrag: upkeep::defrag(variables, etcd)?,
        discovery,
    })
}

fn found(text: &str) -> Result<Found> {
    match (text.to_ascii_lowercase().as_str(), text.strip_prefix("file:").map(str::trim)) {
        ("auto", _) => Ok(Found::Auto),
        ("never", _) => Ok(Found::Never),
        (_, Some(path)) if !path.is_empty() => Ok(Found::Permit(path.into())),
        _ => bail!("it must be auto, never, or file:PATH"),
    }
}
