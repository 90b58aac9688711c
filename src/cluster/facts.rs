//! Everything that a decision may rest on. It may be partial, and it may be stale.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{
    Address, Answer, ClusterId, Disk, Hello, Holds, Identity, Me, Member, MemberId, Nonce, Notes, Peer,
    Policy, Read, Roster, Running, Snapshot, Url,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Facts {
    pub me: Me,
    pub policy: Policy,
    pub disk: Disk,
    pub notes: Notes,
    /// Whether the file of `USHER_FOUND=file:PATH` exists.
    pub permit: bool,
    pub snapshot: Snapshot,
    /// The bytes that are free on the volume. It is measured only for defragmentation.
    pub free_space: u64,
    pub listing: Lookup<Listed>,
    pub replicas: Lookup<Replicas>,
    pub peers: Vec<Peer>,
    pub clock: Clock,
    /// A fresh random number, for a plan that needs one.
    pub random: Nonce,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Lookup<T> {
    Known(T),
    Failed(String),
    Pending,
}

/// The pods that discovery gives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Listed {
    pub urls: Vec<Url>,
    /// Whether it gives this very pod: with DNS, at this pod's own address.
    pub includes_me: bool,
    /// With `endpoints`: the clusters whose members these are, and the members that answer at an endpoint.
    pub clusters: Vec<ClusterId>,
    pub speakers: Vec<Identity>,
}

/// The StatefulSet, as the Kubernetes API shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Replicas {
    pub first: u32,
    pub count: u32,
    pub deleting: bool,
}

/// Time, as an argument.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Clock {
    /// Since this command began.
    pub waited: Duration,
    /// Since this pod's `start` began.
    pub uptime: Duration,
    /// Since these questions went out.
    pub looked: Duration,
    /// Since the listing last changed.
    pub steady: Duration,
    /// How long each member has been silent.
    pub silence: BTreeMap<MemberId, Duration>,
    /// The code of the last decision, if it was to wait, and for how long it has been that.
    pub same_wait: Option<(&'static str, Duration)>,
    /// Since this member's defragmentation was last tried.
    pub since_defrag: Option<Duration>,
}

impl Clock {
    pub fn has_waited(&self, code: &str, time: Duration) -> bool {
        self.same_wait.is_some_and(|(reason, waited)| reason == code && waited >= time)
    }
}

/// A member list that a quorum stands behind, and the member that gave it.
#[derive(Clone, Copy, Debug)]
pub struct Backed<'a> {
    pub cluster: ClusterId,
    pub roster: &'a Roster,
    pub via: &'a Address,
}

impl<T> Lookup<T> {
    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Known(value) => Some(value),
            _ => None,
        }
    }
}

impl Replicas {
    /// Whether a scale-down has left this ordinal behind. A scale to zero and an uninstall leave nobody.
    pub fn has_dropped(&self, ordinal: u32) -> bool {
        self.count > 0 && !self.deleting && ordinal >= self.first.saturating_add(self.count)
    }
}

impl Facts {
    pub fn is_listed(&self, url: &Url) -> bool {
        self.listing.known().is_some_and(|listed| listed.urls.contains(url))
    }

    pub fn lists_me(&self) -> bool {
        self.listing.known().is_some_and(|listed| listed.includes_me)
    }

    pub fn is_complete(&self) -> bool {
        self.listing != Lookup::Pending && !self.peers.iter().any(Peer::is_pending)
    }

    /// What answers at a URL, perhaps by a detour that etcd takes only through the relay.
    pub fn at(&self, url: &Url) -> Option<&Peer> {
        self.peers.iter().find(|peer| !peer.is_local() && peer.address.url == *url)
    }

    /// Whether a person would want to hear of it. Pods that were only guessed at need not exist.
    pub fn is_of_note(&self, peer: &Peer) -> bool {
        let url = &peer.address.url;
        let is_expected =
            self.is_listed(url) || self.running().any(|(_, running)| running.roster.at(url).is_some());
        let is_missed = is_expected && !self.me.peer_urls.contains(url);
        !peer.is_local() && (is_missed || !matches!(peer.answer, Answer::Silent(_)))
    }

    /// This pod's own etcd.
    pub fn local(&self) -> Option<&Running> {
        self.peers.iter().find(|peer| peer.is_local())?.running()
    }

    /// Whether this pod's own etcd has its member at another URL than the pod's.
    pub fn has_moved(&self) -> bool {
        let seat = self.disk.identity().and_then(|own| self.local()?.roster.get(own.member));
        seat.is_some_and(|me| !me.is_at_any(&self.me.peer_urls))
    }

    pub fn running(&self) -> impl Iterator<Item = (&Peer, &Running)> + Clone {
        self.peers.iter().filter_map(|peer| Some((peer, peer.running()?)))
    }

    pub fn running_in(&self, cluster: ClusterId) -> impl Iterator<Item = (&Peer, &Running)> + Clone {
        self.running().filter(move |(_, running)| running.cluster == cluster)
    }

    pub fn clusters(&self) -> Vec<ClusterId> {
        let mut clusters: Vec<ClusterId> = self.running().map(|(_, running)| running.cluster).collect();
        clusters.sort();
        clusters.dedup();
        clusters
    }

    /// How many peers run in another cluster than this disk's, or than most of them do.
    pub fn foreign_peers(&self) -> usize {
        let own = self.disk.identity().map(|own| own.cluster);
        let home = own.or_else(|| self.clusters().into_iter().max_by_key(|c| self.running_in(*c).count()));
        self.running().filter(|(_, running)| Some(running.cluster) != home).count()
    }

    pub fn has_quorum(&self, cluster: ClusterId) -> bool {
        self.running_in(cluster).any(|(_, running)| running.read.shows_quorum())
    }

    /// The other waiting pods of this workload. A pod with two addresses appears twice.
    pub fn waiting(&self) -> impl Iterator<Item = &Hello> + Clone {
        let is_me = |hello: &Hello| hello.name == self.me.name && hello.peer_urls == self.me.peer_urls;
        self.peers.iter().filter_map(Peer::hello).filter(move |h| h.workload == self.me.workload && !is_me(h))
    }

    /// The freshest quorum-backed member list of a cluster.
    pub fn backed(&self, cluster: ClusterId) -> Option<Backed<'_>> {
        let lists = self.running_in(cluster).filter_map(|(_, running)| {
            let Read::Backed(roster) = &running.read else { return None };
            let applied = running.status.as_ref().map(|status| status.applied);
            Some((applied, Backed { cluster, roster, via: running.client.as_ref()? }))
        });
        lists.max_by_key(|(applied, _)| *applied).map(|(_, backed)| backed)
    }

    /// The client port of a member that has just served a linearizable read, and has said who it is.
    pub fn serving(&self, cluster: ClusterId, id: MemberId) -> Option<&Address> {
        let mut views = self.running_in(cluster).map(|(_, running)| running);
        views.find(|running| running.id == Some(id) && running.read.shows_quorum())?.client.as_ref()
    }

    pub fn leader(&self, cluster: ClusterId) -> Option<MemberId> {
        let statuses = self.running_in(cluster).filter_map(|(_, running)| running.status.as_ref());
        statuses.filter(|status| status.leader.is_some()).max_by_key(|status| status.committed)?.leader
    }

    pub fn serving_leader(&self, cluster: ClusterId) -> Option<&Address> {
        self.serving(cluster, self.leader(cluster)?)
    }

    /// Where a member's etcd answers, at its own URL or not.
    pub fn find(&self, cluster: ClusterId, id: MemberId) -> Option<&Peer> {
        let candidates =
            self.running_in(cluster).map(|(peer, _)| peer).filter(|peer| peer.member() == Some(id));
        candidates.max_by_key(|peer| peer.running().map(|running| (running.id, running.read.shows_quorum())))
    }

    /// The members that run at an address which they do not know themselves by, this pod's among them.
    pub fn strays(&self, cluster: ClusterId) -> impl Iterator<Item = &Peer> + Clone {
        let peers = self.running_in(cluster).filter(|(peer, running)| {
            !peer.is_local() && peer.address.url.ip().is_some() && !running.roster.0.is_empty()
        });
        peers.filter(|(peer, running)| running.roster.at(&peer.address.url).is_none()).map(|(peer, _)| peer)
    }

    /// Whether nothing speaks for a member. A refusal is not silence, and nor is an open question.
    pub fn is_silent(&self, cluster: ClusterId, member: &Member) -> bool {
        let unclear = |url: &Url| {
            self.at(url).is_none_or(|peer| matches!(peer.answer, Answer::Refused(_) | Answer::Pending))
        };
        let holds_it = |hello: &Hello| matches!(hello.holds, Holds::Data { identity, .. } if identity.member == member.id);
        self.find(cluster, member.id).is_none()
            && !member.peer_urls.iter().any(unclear)
            && !self.waiting().any(holds_it)
    }

    /// How long a member has been silent, if it still is.
    pub fn silent_for(&self, cluster: ClusterId, member: &Member) -> Option<Duration> {
        self.is_silent(cluster, member)
            .then(|| self.clock.silence.get(&member.id).copied().unwrap_or_default())
    }
}
