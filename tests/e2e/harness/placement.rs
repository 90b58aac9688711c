//! One life of a pod: the name, address and `/dev/shm` that its containers share.

use std::fs::{self, Permissions};
use std::net::IpAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::network::{Address, Link};
use super::spec::Kind;
use super::{Spec, sandbox, tool};

pub struct Placement {
    pub ordinal: usize,
    pub host: String,
    pub ips: Vec<IpAddr>,
    pub link: Link,
    pub shm: PathBuf,
}

impl Placement {
    pub fn new(spec: &Spec, ordinal: usize, address: Address) -> Self {
        let folder = sandbox::scratch("pod");
        let serial = folder.to_str().unwrap().rsplit('-').next().unwrap();
        let host = match spec.kind {
            Kind::StatefulSet => format!("{}-{ordinal}", spec.name),
            Kind::DaemonSet => format!("{}-q{serial}x", spec.name),
            Kind::HostNetwork => node_name(ordinal),
        };
        let shm = folder.join("shm");
        fs::create_dir(&shm).unwrap();
        fs::set_permissions(&shm, Permissions::from_mode(0o1777)).unwrap();
        let link = Link::plug(&folder, &host, address, spec.family);
        Self { ordinal, host, ips: address.ips(spec.family), link, shm }
    }

    /// Replaces the references that [`Spec`] lists.
    pub fn expand(&self, spec: &Spec, text: &str) -> String {
        let ip = self.ips[0];
        text.replace("$(POD_NAME)", &self.host)
            .replace("$(POD_IP)", &ip.to_string())
            .replace("$(POD_HOST)", &if ip.is_ipv6() { format!("[{ip}]") } else { ip.to_string() })
            .replace("$(NODE_NAME)", &node_name(self.ordinal))
            .replace("$(ORDINAL)", &self.ordinal.to_string())
            .replace("$(SERVICE)", &spec.service)
            .replace("$(NAMESPACE)", &spec.namespace)
    }

    /// The container's variables, as `NAME=value`: the runtime's first, so that the spec's win.
    pub fn environment(&self, spec: &Spec) -> Vec<String> {
        let mut variables = vec![
            format!("PATH=/opt/bin:{}", tool::SYSTEM_PATH),
            format!("HOSTNAME={}", self.host),
            format!("KUBERNETES_SERVICE_HOST={}", Address::GATEWAY.ips(spec.family)[0]),
            "KUBERNETES_SERVICE_PORT=443".to_owned(),
        ];
        variables.extend(spec.env.iter().map(|(name, value)| format!("{name}={}", self.expand(spec, value))));
        variables
    }

    pub fn hosts_file(&self, spec: &Spec) -> String {
        let host = &self.host;
        let own = self.ips.iter().map(|ip| match spec.kind {
            Kind::StatefulSet => format!("{ip}\t{host}.{}\t{host}\n", spec.service_fqdn()),
            Kind::DaemonSet => format!("{ip}\t{host}\n"),
            // The node's own file, as Debian's installer writes it.
            Kind::HostNetwork => format!("127.0.1.1\t{host}\n"),
        });
        format!("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost\n{}", own.collect::<String>())
    }
}

pub fn node_name(ordinal: usize) -> String {
    format!("node-{ordinal}")
}
