//! The records that CoreDNS makes for a headless Service that publishes unready pods.

use std::collections::HashMap;
use std::net::IpAddr;

use hickory_resolver::proto::op::{Query, ResponseCode};
use hickory_resolver::proto::rr::rdata::{PTR, SOA, SRV};
use hickory_resolver::proto::rr::{Name, RData, Record};

use super::Spec;

const TTL: u32 = 5;

/// Records by their name. They are made once, since a server that falls behind answers nobody in time.
#[derive(Clone, Default)]
pub struct Zone(HashMap<String, Vec<Record>>);

impl Zone {
    fn add(&mut self, record: Record) {
        let held = self.0.entry(key(&record.name)).or_default();
        if !held.contains(&record) {
            held.push(record);
        }
    }

    fn at(&self, name: &Name) -> &[Record] {
        self.0.get(&key(name)).map_or(&[], Vec::as_slice)
    }
}

impl FromIterator<Record> for Zone {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        let mut zone = Self::default();
        records.into_iter().for_each(|record| zone.add(record));
        zone
    }
}

fn key(name: &Name) -> String {
    name.to_ascii().to_ascii_lowercase()
}

/// One pod behind a Service.
#[derive(Clone)]
pub struct Endpoint {
    pub pod: String,
    pub service: String,
    /// A StatefulSet's pods have one. The others go by their address, with dashes.
    pub host: Option<String>,
    pub ips: Vec<IpAddr>,
    pub ports: Vec<(String, u16)>,
}

impl Endpoint {
    pub fn new(pod: &str, spec: &Spec, host: Option<&str>, ips: Vec<IpAddr>) -> Self {
        let (service, ports) = (spec.service_fqdn(), spec.service_ports.clone());
        Self { pod: pod.to_owned(), service, host: host.map(str::to_owned), ips, ports }
    }

    pub fn records(&self) -> Vec<Record> {
        let service = &self.service;
        let mut records = Vec::new();
        for &ip in &self.ips {
            let label = self.host.clone().unwrap_or_else(|| ip.to_string().replace(['.', ':'], "-"));
            let own = format!("{label}.{service}");
            records.extend([address(service, ip), address(&own, ip)]);
            records.push(Record::from_rdata(ip.into(), TTL, RData::PTR(PTR(name(&own)))));
            for (port_name, port) in &self.ports {
                let target = RData::SRV(SRV::new(0, 100, *port, name(&own)));
                for owner in [service, &own, &format!("_{port_name}._tcp.{service}")] {
                    records.push(Record::from_rdata(name(owner), TTL, target.clone()));
                }
            }
        }
        records
    }
}

pub fn address(owner: &str, ip: IpAddr) -> Record {
    let data = match ip {
        IpAddr::V4(ip) => RData::A(ip.into()),
        IpAddr::V6(ip) => RData::AAAA(ip.into()),
    };
    Record::from_rdata(name(owner), TTL, data)
}

fn name(text: &str) -> Name {
    Name::from_ascii(format!("{}.", text.trim_end_matches('.'))).unwrap()
}

#[derive(Clone)]
pub struct Answer {
    pub code: ResponseCode,
    pub records: Vec<Record>,
    pub authority: Vec<Record>,
    pub additional: Vec<Record>,
}

impl Answer {
    pub fn failure() -> Self {
        Self { code: ResponseCode::ServFail, records: vec![], authority: vec![], additional: vec![] }
    }

    pub fn look_up(zone: &Zone, query: &Query) -> Self {
        let held = zone.at(&query.name);
        let records: Vec<_> =
            held.iter().filter(|one| one.record_type() == query.query_type).cloned().collect();
        let mut additional = Vec::new();
        for record in &records {
            let RData::SRV(srv) = &record.data else { continue };
            for address in zone.at(&srv.target).iter().filter(|one| one.record_type().is_ip_addr()) {
                if !additional.contains(address) {
                    additional.push(address.clone());
                }
            }
        }
        // Resolvers cache a negative answer only when an SOA says for how long.
        let soa = RData::SOA(SOA::new(Name::root(), Name::root(), 1, 7200, 1800, 86400, TTL));
        let authority = records.is_empty().then(|| Record::from_rdata(query.name.trim_to(2), TTL, soa));
        let code = if held.is_empty() { ResponseCode::NXDomain } else { ResponseCode::NoError };
        Self { code, records, authority: authority.into_iter().collect(), additional }
    }
}
