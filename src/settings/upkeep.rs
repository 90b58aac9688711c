//! Restore, defragmentation and metrics. Each is off unless it is set.

use anyhow::{Context, Result, ensure};

use super::etcd::EtcdSettings;
use super::place::Place;
use super::variables::{Variables, list, number};
use crate::cluster::{Defrag, Restore, Url, Waste};

/// What etcd takes for a quota of zero.
const DEFAULT_QUOTA: u64 = 2 << 30;

pub fn restore(variables: &Variables) -> Result<Option<Restore>> {
    let optional = variables.switch("USHER_RESTORE_OPTIONAL")?;
    Ok(variables.get("USHER_RESTORE_FROM").map(|from| Restore { from: from.into(), optional }))
}

pub fn defrag(variables: &Variables, etcd: &EtcdSettings) -> Result<Option<Defrag>> {
    let Some(above) = variables.parse(&["USHER_DEFRAG_ABOVE"], waste)? else { return Ok(None) };
    let given = etcd
        .parse("quota-backend-bytes", |text| text.parse::<i64>().context("it must be a number of bytes"))?;
    let quota = match given {
        None => {
            super::legacy::quota_bytes(variables)?.filter(|_| etcd.takes_flags()).unwrap_or(DEFAULT_QUOTA)
        }
        Some(0) => DEFAULT_QUOTA,
        Some(bytes) => u64::try_from(bytes).unwrap_or(u64::MAX),
    };
    Ok(Some(Defrag { above, quota }))
}

fn waste(text: &str) -> Result<Waste> {
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let bytes = |unit: u64| Ok(Waste::Bytes(u64::from(number(count, 1..=1 << 20)?) * unit));
    match unit.trim().to_ascii_lowercase().trim_end_matches('b') {
        "%" => Ok(Waste::Percent(number(count, 1..=99)?.into())),
        "mi" => bytes(1 << 20),
        "gi" => bytes(1 << 30),
        "m" => bytes(1_000_000),
        "g" => bytes(1_000_000_000),
        _ => anyhow::bail!("it must be a share of the db, such as 50%, or a size, such as 256MiB"),
    }
}

/// `start` takes the port before etcd takes its own, so it must be none of those.
pub fn metrics_url(variables: &Variables, etcd: &EtcdSettings, place: &Place) -> Result<Option<Url>> {
    variables.parse(&["USHER_METRICS_PORT"], |text| {
        let port = number(text, 1..=65535)? as u16;
        let extra = ["listen-metrics-urls", "listen-client-http-urls"]
            .into_iter()
            .flat_map(|key| list(etcd.get(key).unwrap_or("")));
        let is_extra = extra.into_iter().any(|url| url.trim_end_matches('/').ends_with(&format!(":{port}")));
        let is_main =
            place.peer.listening.iter().chain(&place.client.listening).any(|url| url.port() == port);
        ensure!(!is_main && !is_extra, "etcd listens on that port");
        Ok(Url::new(false, if place.me.url().is_local() { place.me.url().host() } else { "0.0.0.0" }, port))
    })
}
