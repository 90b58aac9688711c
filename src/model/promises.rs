//! The promises, as checks on what really happened. None of them asks the planner.

use super::cast::Kind;
use super::raft::{Origin, Raft, Request, Seat};
use super::world::{End, Intent, Life, Pod, Wal, World};
use crate::cluster::{Identity, quorum};
use crate::plan::{Decision, Launch, Step, Wait};

/// No volume needs more nonces or seats than this, unless pods chase each other in circles.
const RESTLESS: u8 = 30;

impl World {
    pub fn break_promise(&mut self, how: impl Into<String>) {
        self.end.get_or_insert(End::Broken(how.into()));
    }

    fn pass_limit(&mut self, limit: &'static str) {
        self.end.get_or_insert(End::PastALimit(limit));
    }

    fn wals(&self) -> impl Iterator<Item = &Wal> + Clone {
        self.pods.iter().filter_map(|pod| pod.volume.whole_wal())
    }

    /// Whether most of a history's voters still have their data, in pods that pass the test.
    fn has_disks_for_quorum(&self, raft: usize, passes: impl Fn(&Pod) -> bool) -> bool {
        quorum::holds(self.rafts[raft].members.voters(), |voter| {
            let holds_it = |wal: &Wal| wal.raft == raft && wal.member == voter.id;
            self.pods.iter().any(|pod| passes(pod) && pod.volume.whole_wal().is_some_and(holds_it))
        })
    }

    /// Whether one volume is a founder of both. One that has been set aside in between is free to be.
    fn share_a_disk(&self, a: usize, b: usize) -> bool {
        let volumes = |raft: &Raft| match &raft.origin {
            Origin::Founded { founders, .. } => founders
                .iter()
                .filter(|(_, id)| raft.members.get(*id).is_some())
                .map(|(volume, _)| *volume)
                .collect(),
            Origin::Forced { .. } => Vec::new(),
        };
        volumes(&self.rafts[a]).iter().any(|volume| volumes(&self.rafts[b]).contains(volume))
    }

    /// Promise 1, whenever a history has quorum.
    pub fn check_one_cluster(&mut self, raft: usize) {
        for other in (0..self.rafts.len()).filter(|other| *other != raft) {
            if !self.rafts[other].has_served || self.wals().all(|wal| wal.raft != other) {
                continue;
            }
            let could_serve = self.has_disks_for_quorum(other, |_| true);
            // Two clusters are judged by how they were founded, and two histories of one by how they parted.
            let founding =
                |n: usize| self.rafts.iter().position(|first| first.cluster == self.rafts[n].cluster);
            let (a, b) = match (founding(raft), founding(other)) {
                (Some(a), Some(b)) if a != b => (a, b),
                _ => (raft, other),
            };
            match (&self.rafts[a.min(b)].origin, &self.rafts[a.max(b)].origin) {
                (_, Origin::Forced { .. }) if !could_serve => {}
                (_, Origin::Forced { blind: true }) => self.pass_limit("volumes return after a recovery"),
                (_, Origin::Forced { .. }) => {
                    self.break_promise("promise 1: a recovery has split the cluster")
                }
                (_, Origin::Founded { warned: true, .. }) => self.break_promise(
                    "promise 1: a cluster was founded although a listed pod held another's data",
                ),
                _ if could_serve && self.share_a_disk(a, b) => {
                    self.break_promise("promise 1: two plans that share a disk both have quorum")
                }
                _ => self.pass_limit("pods that discovery does not list cannot object to a founding"),
            }
        }
    }

    /// Promise 2, before data is set aside.
    pub fn check_set_aside(&mut self, at: usize, intent: &Intent) {
        let Some(own) = self.pods[at].volume.wal.clone() else { return };
        let cluster = self.rafts[own.raft].cluster;
        let newest = self.rafts.iter().rfind(|raft| raft.cluster == cluster).expect("its own");
        if !own.damaged && newest.members.get(own.member).is_some() {
            return self.break_promise("promise 2: the whole data of a member is set aside");
        }
        let has_copy = |wal: &Wal| {
            self.rafts[wal.raft].cluster == cluster && wal.member != own.member && wal.last >= own.last
        };
        if !intent.overtaken && !self.wals().any(has_copy) {
            self.break_promise("promise 2: the last copy of a write is set aside");
        }
    }

    /// Promise 2, before a new cluster is forced.
    pub fn check_winner(&mut self, at: usize) {
        let own = self.pods[at].volume.wal.as_ref().expect("a survivor");
        let is_better =
            |wal: &Wal| self.rafts[wal.raft].cluster == self.rafts[own.raft].cluster && wal.last > own.last;
        let better = self.pods.iter().filter(|pod| pod.volume.whole_wal().is_some_and(is_better));
        match better.map(|pod| self.records().any(|record| record.address == pod.address)).max() {
            Some(true) => self.break_promise("promise 2: a recovery drops writes that a listed pod holds"),
            Some(false) => self.pass_limit("a recovery cannot ask a pod that nothing names"),
            None => {}
        }
    }

    /// Promise 3, after a change. A fault that strikes between a look and its step might as well have
    /// struck just after the step, so it excuses a loss of quorum.
    pub fn check_change(&mut self, raft: usize, request: Request, intent: &Intent) {
        let members = &self.rafts[raft].members;
        if members.voters().next().is_none() {
            self.break_promise("promise 3: the last voter has left");
        } else if matches!(request, Request::Move(id, _) if members.get(id).is_some_and(|seat| seat.learner))
        {
            // Rule 7: etcd would list it as a voter.
            self.break_promise("promise 3: a learner's URL is updated");
        } else if matches!(request, Request::Move(..)) {
            // It changes no majority. If it breaks a link, the relay must mend that, or the world is stuck.
        } else if self.rafts[raft].leader.is_none() && !intent.overtaken {
            self.break_promise(format!("promise 3: it costs quorum to {}", *intent.step));
        }
    }

    /// Promise 4, before etcd starts on an empty disk.
    pub fn check_seat(&mut self, at: usize, launch: &Launch) {
        let (volume, own) = (&self.pods[at].volume, launch.identity());
        let is_made_for_it = match launch {
            Launch::Found(_, plan) => {
                plan.founders.iter().any(|f| volume.has_made(f.nonce.0) && plan.identity(f) == own)
            }
            _ => volume.has_made(own.member.0),
        };
        if !is_made_for_it {
            self.break_promise(format!("promise 4: an empty disk takes up {own}"));
        }
    }

    /// Promise 4, when etcd writes its first WAL.
    pub fn check_memory(&mut self, raft: usize, own: Identity) {
        if self.rafts[raft].members.get(own.member).is_some_and(|seat| seat.started) {
            self.break_promise(format!(
                "promise 4: {own} has run before, and has forgotten its votes and its log"
            ));
        }
    }

    /// Promise 5: whether a pod with data is kept waiting without cause.
    pub fn is_held_back(&self, at: usize, decision: &Decision) -> bool {
        let volume = &self.pods[at].volume;
        let Some(own) = volume.whole_wal().filter(|_| volume.notes.recovery.is_none()) else { return false };
        match decision {
            Ok(step) => !matches!(step, Step::Launch(Launch::Rejoin(_)) | Step::SetAside(_)),
            Err(Wait::TwoClusters(..)) => {
                self.rafts.iter().all(|raft| raft.cluster == self.rafts[own.raft].cluster)
            }
            Err(_) => true,
        }
    }

    pub fn check_progress(&mut self) {
        if self.pods.iter().any(|pod| pod.volume.nonces.max(pod.volume.seats) > RESTLESS) {
            self.break_promise("promise 6: the pods never come to rest");
        }
    }

    /// Promise 6, in a whole world where nothing more will happen. Kills are among the faults that led here.
    pub fn verdict(&self) -> End {
        let is_up = |pod: &Pod| pod.life == Life::Up;
        let present = || self.pods.iter().filter(|pod| is_up(pod)).filter_map(|pod| pod.volume.wal.as_ref());
        let Some(raft) = present().map(|wal| wal.raft).max() else { return self.verdict_without_data() };
        if present().any(|wal| self.rafts[wal.raft].cluster != self.rafts[raft].cluster) {
            return End::NeedsAPerson("a volume holds another cluster's data");
        }
        let members = &self.rafts[raft].members;
        let is_seated = |at: usize| {
            let seat = self.pods[at].etcd().and_then(|wal| members.get(wal.member));
            self.serves(at) && seat.is_some_and(|seat| seat.place == Some(self.place(at)))
        };
        let is_vacant = |seat: &&Seat| present().all(|wal| wal.member != seat.id);
        let prunes = self.workload.api || self.workload.kind == Kind::Dns;
        let vacant = members.seats.iter().filter(is_vacant);
        let is_kept =
            |seat: &Seat| !prunes && !seat.learner && seat.place.is_none_or(|place| place >= self.replicas);
        if self.rafts[raft].leader.is_some() && vacant.clone().all(is_kept) {
            if self.up().all(is_seated) {
                return End::Converged;
            }
            if vacant.count() > 0 {
                return End::NeedsAPerson("nothing shows that a voter was scaled away");
            }
        }
        if !self.has_disks_for_quorum(raft, is_up) {
            let is_voter = |wal: &Wal| !wal.damaged && wal.view.voters().any(|voter| voter.id == wal.member);
            let is_away = |pod: &Pod| !is_up(pod) || pod.detached.is_some();
            if !present().any(is_voter) || self.pods.iter().any(is_away) {
                return End::NeedsAPerson("too few of the disks are here for quorum or for a recovery");
            }
        }
        End::Broken("promise 6: the world is whole, and the pods are stuck".into())
    }

    fn verdict_without_data(&self) -> End {
        let withdraws =
            |pod: &Pod| pod.volume.notes.first_start.as_ref().is_some_and(|note| note.withdrawn.is_some());
        if self.replicas < self.workload.size {
            End::NeedsAPerson("there are too few pods to found a cluster")
        } else if self.pods.iter().any(withdraws) && self.pods.iter().any(|pod| pod.life == Life::Absent) {
            End::NeedsAPerson("the founders of an earlier plan were scaled away")
        } else {
            End::Broken("promise 6: the world is whole, and no cluster is founded".into())
        }
    }
}
