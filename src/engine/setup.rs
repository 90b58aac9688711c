//! All that the loop needs to know, already checked.

use std::net::IpAddr;
use std::sync::Arc;

use crate::cluster::{Me, Policy, Url};
use crate::etcd::{Credentials, Etcd};
use crate::kubernetes::Api;
use crate::launch::{Board, Program};
use crate::net::{Dialer, Dns};
use crate::tls::Tls;
use crate::volume::Volume;

#[derive(Clone, Debug)]
pub struct Setup {
    pub me: Me,
    pub policy: Policy,
    pub volume: Volume,
    pub program: Program,
    pub board: Board,
    pub api: Option<Api>,
    pub pod_ip: Option<IpAddr>,
    pub listen_peer_urls: Vec<Url>,
    /// Never empty.
    pub client_urls: Vec<Url>,
    /// Where this pod reaches its own two ports.
    pub local_peer_url: Url,
    pub local_client_url: Url,
    pub peer_tls: Tls,
    pub client_tls: Tls,
    pub credentials: Option<Credentials>,
    pub enable_auth: bool,
}

impl Setup {
    pub fn etcd(&self, pod_is_new: bool) -> Etcd {
        let dns = Arc::new(Dns::new(pod_is_new));
        let peer_port = Dialer {
            dns: dns.clone(),
            tls: self.peer_tls.clone(),
            local: self.local_peer_url.clone(),
            rejection: "etcd wants it signed by its peer CA, and wants DNS (A, or PTR for a wildcard) to tie a \
                        name in it to this pod's address, which takes a new pod a moment",
        };
        let client_port = Dialer {
            dns,
            tls: self.client_tls.clone(),
            local: self.local_client_url.clone(),
            rejection: "etcd wants it signed by its trusted CA, with the clientAuth usage. Reissue it so, or set \
                        ETCDCTL_CERT and ETCDCTL_KEY",
        };
        let (client_url, credentials) = (self.client_urls[0].clone(), self.credentials.clone());
        Etcd { peer_port, client_port, client_url, credentials, tokens: Default::default() }
    }
}
