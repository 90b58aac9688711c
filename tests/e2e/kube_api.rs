//! `USHER_KUBE_API`: what the replica count decides, and what happens when it cannot be read.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::harness::*;

/// Long enough for a companion to read the API again (5 s) and then to outwait `USHER_PRUNE_AFTER`.
const TIME_TO_PRUNE: u64 = 8;

/// The fourth pod is not a founder, so only the API can keep it.
#[test]
fn the_hook_keeps_the_member_in_all_but_a_scale_down() {
    sandbox(|| {
        let api = Api::serve(4);
        let cluster = api.workload().found(4);
        let last = cluster.pod(3);
        let id = last.member_id();

        // A liveness kill: etcd hangs, the hook runs, and the container restarts in the same pod.
        eventually("the companion has heard etcd, which then hangs", || {
            last.signal(Signal::SIGSTOP);
            if last.usher(&["probe", "live", "--probe-timeout=1s"]).code == 1 {
                return Ok(());
            }
            last.signal(Signal::SIGCONT);
            anyhow::bail!("the probe passes")
        });
        last.usher(&["prestop"]).assert_code(0).assert_says("its pod is one of the 4 replicas");
        last.kill();
        cluster.settle(4);
        assert_eq!(last.member_id(), id);

        let uninstalled =
            json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}, "spec": {"replicas": 3}});
        let shifted = json!({"metadata": {}, "spec": {"replicas": 3, "ordinals": {"start": 1}}});
        for (stateful_set, why) in [
            (stateful_set(4), "one of the 4 replicas"),
            (stateful_set(0), "scaled to zero"),
            (uninstalled, "is being deleted"),
            (shifted, "one of the 3 replicas"),
            (json!({"metadata": {}, "spec": {}}), "does not show a scale-down"),
        ] {
            api.state().stateful_set = stateful_set;
            last.usher(&["prestop"]).assert_code(0).assert_says("staying a member").assert_says(why);
        }
        api.scale(3);
        api.account.write("ca.crt", Ca::new("another").cert());
        last.usher(&["prestop"]).assert_code(0).assert_says("staying a member").assert_says("certificate");
        cluster.settle(4);

        api.account.write("ca.crt", &api.identity.ca);
        // The hook's first call meets a busy API.
        last.companion_process().signal(Signal::SIGSTOP);
        api.fail(Fault::Busy);
        thread::scope(|scope| {
            let hook = scope.spawn(|| last.usher(&["prestop", "--prestop-timeout=60s"]));
            until("the hook is put off", || api.state().answered.contains(&(last.ip(), 429)));
            api.heal();
            hook.join().unwrap().assert_says("remove etcd-3");
        });
        last.stop();
        cluster.settle(3);
        cluster.verify();
    });
}

#[test]
fn an_api_that_is_down_blocks_no_start_and_removes_nobody() {
    sandbox(|| outlast(&Api::down(3), "refuses", Api::listen));
}

#[test]
fn an_api_that_hangs_blocks_no_start_and_removes_nobody() {
    sandbox(|| outlast(Api::serve(3).fail(Fault::Hanging), "3s", Api::heal));
}

#[test]
fn an_api_that_forbids_blocks_no_start_and_removes_nobody() {
    sandbox(|| outlast(Api::serve(3).fail(Fault::Forbidding), "403", Api::heal));
}

/// The StatefulSet is scaled down throughout, but nobody can know that until the end.
fn outlast(api: &Api, complaint: &str, mend: fn(&Api)) {
    // Three found, and one joins.
    let cluster = api.workload().found(4);
    let [first, .., last] = cluster.pods::<4>();
    let id = last.member_id();
    first.wait_for_log("the Kubernetes API cannot be read");

    let said = last.delete().unwrap();
    said.assert_code(0).assert_says("staying a member").assert_says(complaint);
    never("the member is pruned", TIME_TO_PRUNE, || first.members().is_ok_and(|members| members.len() != 4));
    last.create();
    cluster.settle(4);
    assert_eq!(last.member_id(), id);

    last.lose_node();
    mend(api);
    cluster.settle(3);
    cluster.verify();
}

/// The StatefulSet may have been scaled up again since.
#[test]
fn a_count_from_before_an_outage_removes_nobody() {
    sandbox(|| {
        let api = Api::serve(3);
        let cluster = api.workload().found(4);
        let [first, .., last] = cluster.pods::<4>();
        api.await_requests(&cluster, 200, 1);
        api.fail(Fault::Forbidding);
        // A pod asks again only after it has taken in the answer before.
        api.await_requests(&cluster, 403, 2);

        last.lose_node();
        never("the member is pruned", TIME_TO_PRUNE, || {
            first.members().is_ok_and(|members| members.len() != 4)
        });
        api.heal();
        cluster.settle(3);
    });
}

#[test]
fn a_member_whose_hook_never_ran_is_pruned_after_the_token_has_rotated() {
    sandbox(|| {
        let api = Api::serve(4);
        let cluster = api.workload().found(4);
        let [a, b, c, last] = cluster.pods();
        let companions = || [&a, &b, &c].map(|pod| pod.companion_process().pid);
        let before = companions();

        last.lose_node();
        never("a replica is pruned", TIME_TO_PRUNE, || a.members().is_ok_and(|members| members.len() != 4));

        api.state().token = "second-token";
        api.scale(3);
        api.await_requests(&cluster, 401, 1);
        api.account.write("token", "second-token");
        cluster.settle(3);
        cluster.verify();

        assert_eq!(companions(), before, "a new companion would have read the new token anyway");
        let logs = [&a, &b, &c].map(Pod::log).concat();
        assert!(logs.contains("its pod is gone"));
        assert!(!logs.contains("first-token") && !logs.contains("second-token"), "a token is in the log");
    });
}

/// A stand-in for the Kubernetes API, which knows one StatefulSet and one token.
struct Api {
    /// What the kubelet mounts for the service account.
    account: Files,
    identity: Identity,
    state: Arc<Mutex<State>>,
}

struct State {
    stateful_set: Value,
    token: &'static str,
    fault: Option<Fault>,
    /// Who asked, and the status that they got.
    answered: Vec<(IpAddr, u16)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Hanging,
    Busy,
    Forbidding,
}

impl Api {
    fn serve(replicas: u32) -> Self {
        let api = Self::down(replicas);
        api.listen();
        api
    }

    fn down(replicas: u32) -> Self {
        let identity = Ca::new("kubernetes").issue("kube-apiserver", &[&Address::GATEWAY.v4().to_string()]);
        let state = State {
            stateful_set: stateful_set(replicas),
            token: "first-token",
            fault: None,
            answered: Vec::new(),
        };
        let account = Files::empty();
        account.write("ca.crt", &identity.ca).write("namespace", "default").write("token", state.token);
        Self { account, identity, state: Arc::new(Mutex::new(state)) }
    }

    fn listen(&self) {
        let listener = TcpListener::bind((Address::GATEWAY.v4(), 443)).unwrap();
        let (tls, state) = (tls(&self.identity), self.state.clone());
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (tls, state) = (tls.clone(), state.clone());
                thread::spawn(move || answer(socket, tls, &state));
            }
        });
    }

    fn workload(&self) -> Spec {
        Spec::stateful_set()
            .env("USHER_KUBE_API", "true")
            .env("USHER_PRUNE_AFTER", "1s")
            .mount(&self.account, "/run/secrets/kubernetes.io/serviceaccount")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn scale(&self, replicas: u32) {
        self.state().stateful_set = stateful_set(replicas);
    }

    fn fail(&self, fault: Fault) -> &Self {
        self.state().fault = Some(fault);
        self
    }

    fn heal(&self) {
        self.state().fault = None;
    }

    /// Waits until each running pod has been given this status so many more times.
    #[track_caller]
    fn await_requests(&self, cluster: &Cluster, status: u16, times: usize) {
        self.state().answered.clear();
        let count =
            |pod: &Pod| self.state().answered.iter().filter(|one| **one == (pod.ip(), status)).count();
        until(&format!("every pod gets {status}"), || {
            cluster.running().iter().all(|pod| count(pod) >= times)
        });
    }
}

fn stateful_set(replicas: u32) -> Value {
    json!({"metadata": {}, "spec": {"replicas": replicas}})
}

fn answer(mut socket: TcpStream, tls: Arc<ServerConfig>, state: &Mutex<State>) -> io::Result<()> {
    let fault = state.lock().unwrap().fault;
    if fault == Some(Fault::Hanging) {
        return io::copy(&mut socket, &mut io::sink()).map(drop);
    }
    let asker = socket.peer_addr()?.ip();
    let mut stream = StreamOwned::new(ServerConnection::new(tls).unwrap(), socket);
    let lines = BufReader::new(&mut stream).lines();
    let head: Vec<_> =
        lines.take_while(|line| !line.as_ref().is_ok_and(String::is_empty)).collect::<Result<_, _>>()?;

    let mut state = state.lock().unwrap();
    let status = if !head.contains(&format!("authorization: Bearer {}", state.token)) {
        401
    } else if fault == Some(Fault::Forbidding) {
        403
    } else if fault == Some(Fault::Busy) {
        429
    } else if head[0] != "GET /apis/apps/v1/namespaces/default/statefulsets/etcd HTTP/1.1" {
        404
    } else {
        200
    };
    state.answered.push((asker, status));
    // A refusal has the object too, so that a client which overlooked the status would act on it.
    let body = state.stateful_set.to_string();
    write!(stream, "HTTP/1.1 {status} \r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    stream.flush()
}

fn tls(identity: &Identity) -> Arc<ServerConfig> {
    let cert = CertificateDer::from_pem_slice(identity.cert.as_bytes()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
    #[allow(deprecated, reason = "ring is the one provider that this package builds")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    builder.with_no_client_auth().with_single_cert(vec![cert], key).unwrap().into()
}
