//! Three nodes, and the ConfigMap and Secret of their anchors.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, ensure};

use super::kubelet::{self, Container, Kubelet};
use crate::harness::*;

/// In the style of the templates that the shell anchor fills.
pub const TEMPLATE: &str = r#"---
apiVersion: v1
kind: Pod
spec:
  containers:
    - name: etcd
      command: [etcd, --snapshot-count=1000]
      env:
        - {name: ETCD_DATA_DIR, value: /node/etcd}
        - {name: ETCD_LISTEN_CLIENT_URLS, value: "https://$(POD_IP):2379"}
        - {name: ETCD_ADVERTISE_CLIENT_URLS, value: "https://$(POD_IP):2379"}
        - {name: ETCD_LISTEN_PEER_URLS, value: "https://$(POD_IP):2380"}
        - {name: ETCD_INITIAL_ADVERTISE_PEER_URLS, value: "https://$(POD_IP):2380"}
        - {name: ETCD_CLIENT_CERT_AUTH, value: "true"}
        - {name: ETCD_TRUSTED_CA_FILE, value: /node/tls/client-ca.pem}
        - {name: ETCD_CERT_FILE, value: /node/tls/client.pem}
        - {name: ETCD_KEY_FILE, value: /node/tls/client-key.pem}
        - {name: ETCD_PEER_CLIENT_CERT_AUTH, value: "true"}
        - {name: ETCD_PEER_TRUSTED_CA_FILE, value: /node/tls/peer-ca.pem}
        - {name: ETCD_PEER_CERT_FILE, value: /node/tls/peer.pem}
        - {name: ETCD_PEER_KEY_FILE, value: /node/tls/peer-key.pem}
        - name: ETCD_INITIAL_CLUSTER
          value: _ETCD_INITIAL_CLUSTER_
        - name: ETCD_INITIAL_CLUSTER_STATE
          value: _ETCD_INITIAL_CLUSTER_STATE_
        - name: ETCD_INITIAL_CLUSTER_TOKEN
          value: _ETCD_INITIAL_CLUSTER_TOKEN_
"#;

pub const CERTIFICATES: [&str; 6] =
    ["client-ca.pem", "client.pem", "client-key.pem", "peer-ca.pem", "peer.pem", "peer-key.pem"];
pub const ETCDCTL: [(&str, &str); 3] = [
    ("ETCDCTL_CACERT", "/config/client-ca.pem"),
    ("ETCDCTL_CERT", "/config/client.pem"),
    ("ETCDCTL_KEY", "/config/client-key.pem"),
];
pub const PEER_TLS: [(&str, &str); 3] = [
    ("ETCD_PEER_TRUSTED_CA_FILE", "/config/peer-ca.pem"),
    ("ETCD_PEER_CERT_FILE", "/config/peer.pem"),
    ("ETCD_PEER_KEY_FILE", "/config/peer-key.pem"),
];

pub struct Site {
    pub cluster: Cluster,
    pub nodes: [Node; 3],
    /// Every node has it at `/config`.
    pub config: Files,
    /// How often a kubelet has stopped a container while another node's etcd served no read.
    pub overlaps: Arc<AtomicUsize>,
    authorities: [Ca; 2],
}

pub struct Node {
    pub pod: Pod,
    pub kubelet: Kubelet,
    pub endpoints: String,
}

impl Site {
    /// No anchor runs yet.
    pub fn new() -> Self {
        let (config, authorities) = (Files::empty(), [Ca::new("clients"), Ca::new("peers")]);
        let cluster = Spec::host_network_daemon_set()
            .unset("USHER_DISCOVERY")
            .unset("USHER_SERVICE")
            .command(&["sh", "-c", "while :; do sleep 1000 & wait; done"])
            .prestop(&[])
            .volume_at("/node")
            .mount(&config, "/config")
            .connect_with_tls(Some(&authorities[0].issue("test", &[])))
            .deploy();
        cluster.create(0..3);
        let pods: [Pod; 3] = cluster.pods();
        let endpoints = pods.each_ref().map(|pod| format!("https://{}:2379", pod.ip())).join(",");
        let overlaps = Arc::new(AtomicUsize::new(0));
        let nodes = pods.clone().map(|pod| {
            let (folder, counted, ordinal) =
                (pod.volume().join("manifests"), overlaps.clone(), pod.ordinal());
            fs::create_dir(&folder).unwrap();
            let others: Vec<Pod> = pods.iter().filter(|other| other.ordinal() != ordinal).cloned().collect();
            let watch = move || {
                // A leader that changes may cost a read, which is no outage.
                let is_down = |other: &Pod| (0..2).all(|_| other.get("any").is_err());
                counted.fetch_add(usize::from(others.iter().any(is_down)), Ordering::SeqCst);
            };
            Node { kubelet: Kubelet::start(pod.clone(), folder, watch), pod, endpoints: endpoints.clone() }
        });
        let site = Self { cluster, nodes, config, overlaps, authorities };
        site.config.write("etcd.yaml", TEMPLATE);
        site.issue_certificates();
        site
    }

    /// The first `size` nodes are anchored, and some writes are acknowledged.
    pub fn of(size: usize) -> Self {
        let site = Self::new();
        site.nodes[0].permit();
        site.nodes[..size].iter().for_each(|node| node.start_anchor(&[]));
        site.settle(size);
        site.cluster.write(10);
        site
    }

    pub fn issue_certificates(&self) {
        let ips = self.nodes.each_ref().map(|node| node.pod.ip().to_string());
        for (port, ca) in ["client", "peer"].into_iter().zip(&self.authorities) {
            let Identity { cert, key, ca } = ca.issue("etcd", &ips.each_ref().map(String::as_str));
            self.config.write(&format!("{port}-ca.pem"), ca);
            self.config.write(&format!("{port}.pem"), cert).write(&format!("{port}-key.pem"), key);
        }
    }

    /// The first `size` nodes are the voters, and their first starts are over.
    #[track_caller]
    pub fn settle(&self, size: usize) {
        until("the permit is spent", || !self.nodes[0].path("permit").exists());
        self.cluster.settle_among(&self.first(size), size);
    }

    #[track_caller]
    pub fn verify(&self, size: usize) {
        self.cluster.verify_on(&self.first(size));
    }

    pub fn first(&self, size: usize) -> Vec<&Pod> {
        self.nodes[..size].iter().map(|node| &node.pod).collect()
    }

    pub fn starts(&self) -> [usize; 3] {
        self.nodes.each_ref().map(|node| node.kubelet.starts("etcd"))
    }
}

impl Node {
    pub fn path(&self, name: &str) -> PathBuf {
        self.pod.volume().join(name)
    }

    pub fn permit(&self) {
        fs::write(self.path("permit"), "").unwrap();
    }

    pub fn manifest(&self) -> Option<String> {
        fs::read_to_string(self.path("manifests/etcd.yaml")).ok()
    }

    pub fn env(&self) -> Vec<(&str, &str)> {
        let own = [
            ("ETCDCTL_ENDPOINTS", &*self.endpoints),
            ("ETCD_DATA_DIR", "/node/etcd"),
            ("ETCD_INITIAL_ADVERTISE_PEER_URLS", "https://$(POD_IP):2380"),
            ("USHER_FOUND", "file:/node/permit"),
            ("USHER_PROBE_TIMEOUT", "10s"),
        ];
        [&own[..], &ETCDCTL, &PEER_TLS].concat()
    }

    pub fn start_anchor(&self, flags: &[&str]) {
        self.start_anchor_with(&self.env(), flags);
    }

    pub fn start_anchor_with(&self, env: &[(&str, &str)], flags: &[&str]) {
        with_command(flags, |command| Container::new("anchor", env, command).start(&self.pod));
    }

    pub fn anchor_once(&self) -> Output {
        with_command(&["--once"], |command| self.pod.exec_with(&self.env(), command))
    }

    pub fn stop(&self, container: &str, signal: Signal) {
        kubelet::stop(&self.pod, container, signal);
    }

    pub fn runs(&self, container: &str) -> bool {
        !kubelet::pids(&self.pod, container).is_empty()
    }

    /// Waits until `status`, run beside the anchor with no settings of its own, gives this reason.
    #[track_caller]
    pub fn waits_for(&self, reason: &str) -> String {
        eventually(&format!("the anchor waits for {reason}"), || {
            let status: serde_json::Value =
                serde_json::from_str(&self.pod.usher(&["status", "--json"]).stdout)?;
            ensure!(status["waiting"]["reason"] == reason, "it says {}", status["waiting"]);
            status["waiting"]["message"].as_str().map(str::to_owned).context("no message")
        })
    }
}

fn with_command<T>(flags: &[&str], run: impl FnOnce(&[&str]) -> T) -> T {
    let copies = CERTIFICATES.map(|name| format!("--copy=/config/{name}=/node/tls/{name}"));
    let anchor =
        ["etcd-usher", "anchor", "--manifest=/config/etcd.yaml=/node/manifests/etcd.yaml", "--period=1s"];
    run(&[&anchor[..], &copies.each_ref().map(String::as_str), flags].concat())
}
