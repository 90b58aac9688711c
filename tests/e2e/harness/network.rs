//! The pods' network: one bridge, with no link to the machine's own.

use std::fs::File;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::sync::atomic::{AtomicU16, Ordering};

use super::tool;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    V4,
    V6,
    /// Dual stack, with IPv4 as the pod's first address.
    Dual,
}

/// A place on the network, which stands for one IPv4 and one IPv6 address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address(u16);

impl Address {
    /// The test's own address, which serves DNS and is where pods expect the Kubernetes API.
    pub const GATEWAY: Self = Self(1);

    /// An address that nobody has had.
    pub fn unused() -> Self {
        static NEXT: AtomicU16 = AtomicU16::new(10);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    pub fn v4(self) -> IpAddr {
        let [high, low] = self.0.to_be_bytes();
        Ipv4Addr::new(10, 244, high, low).into()
    }

    pub fn v6(self) -> IpAddr {
        Ipv6Addr::new(0xfd00, 0x244, 0, 0, 0, 0, 0, self.0).into()
    }

    pub fn ips(self, family: Family) -> Vec<IpAddr> {
        match family {
            Family::V4 => vec![self.v4()],
            Family::V6 => vec![self.v6()],
            Family::Dual => vec![self.v4(), self.v6()],
        }
    }

    /// The MAC follows the address, so that neighbour caches stay right when an address is recycled.
    fn mac(self) -> String {
        let [high, low] = self.0.to_be_bytes();
        format!("02:00:00:00:{high:02x}:{low:02x}")
    }

    fn port_on_bridge(self) -> String {
        format!("veth{}", self.0)
    }

    fn bring_up(self, device: &str, family: Family) -> String {
        let assign = |ip| match ip {
            IpAddr::V4(_) => format!("address add {ip}/16 dev {device}\n"),
            IpAddr::V6(_) => format!("address add {ip}/64 dev {device} nodad\n"),
        };
        let addresses: String = self.ips(family).into_iter().map(assign).collect();
        format!("{addresses}link set lo up\nlink set {device} up\n")
    }
}

pub fn build_bridge() {
    let (mac, up) = (Address::GATEWAY.mac(), Address::GATEWAY.bring_up("cni0", Family::Dual));
    tool::feed(
        &["ip", "-batch", "-"],
        &format!("link add cni0 address {mac} type bridge mcast_snooping 0\n{up}"),
    );
}

/// A pod's network and host name, which outlive its containers.
pub struct Link {
    pub address: Address,
    /// The `nsenter` flags that lead into the two namespaces.
    pub namespaces: [String; 2],
}

impl Link {
    pub fn plug(folder: &Path, host: &str, address: Address, family: Family) -> Self {
        let [net, uts] = ["net", "uts"].map(|kind| {
            File::create(folder.join(kind)).unwrap();
            format!("--{kind}={}", folder.join(kind).display())
        });
        tool::run(&["unshare", &net, &uts, "hostname", host]);
        let (port, mac, folder) = (address.port_on_bridge(), address.mac(), folder.display());
        let cable = format!(
            "link add {port} type veth peer name eth0 address {mac} netns {folder}/net\n\
             link set {port} master cni0 up\n"
        );
        tool::feed(&["ip", "-batch", "-"], &cable);
        tool::feed(&["nsenter", &net, "ip", "-batch", "-"], &address.bring_up("eth0", family));
        Self { address, namespaces: [net, uts] }
    }

    /// From now on not even a reset gets out, and the address is free.
    pub fn unplug(&self) {
        tool::run(&["ip", "link", "delete", &self.address.port_on_bridge()]);
    }
}
