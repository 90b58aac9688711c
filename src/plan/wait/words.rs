//! What a wait says: why, for whom, and what a person can do.

use std::fmt;

use super::Wait;
use crate::cluster::text::{join, seconds, size};
use crate::plan::rollout;

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Looking => write!(f, "the peers have not answered yet"),
            Self::Discovery(error) => {
                write!(f, "the peers cannot be looked up: {error}. Check cluster DNS and USHER_SERVICE")
            }
            Self::Unlisted(url) => write!(
                f,
                "DNS does not yet give this pod's own address for {}. If that lasts, check that USHER_SERVICE \
                 is the headless Service, and that it sets publishNotReadyAddresses",
                url.host()
            ),
            Self::Peers(peers) => write!(
                f,
                "no cluster can be joined, and none is founded until every pod answers that it is empty: {}. \
                 Check those pods, and the network to their peer port",
                join(peers, "; ")
            ),
            Self::Founders { have, need } => write!(
                f,
                "{have} of the {need} pods that found the cluster are here. Start more, or lower USHER_SIZE"
            ),
            Self::SameName(name) => {
                write!(f, "two pods call themselves {name}. Give each an ETCD_NAME of its own")
            }
            Self::FirstOrdinal { lowest, will_assume } => write!(
                f,
                "no pod below ordinal {lowest} is listed, and one of them may hold data{}. If the StatefulSet \
                 starts at {lowest}, set USHER_FIRST_ORDINAL",
                if *will_assume { "; giving them time to appear" } else { "" }
            ),
            Self::Steady(time) => {
                write!(f, "more pods may appear, so DNS must list the same ones for {} first", seconds(*time))
            }
            Self::NotAFounder(founders) => write!(
                f,
                "the cluster is founded by {}, and this pod joins afterwards. If that lasts, read their logs",
                founders.join(", ")
            ),
            Self::FoundingOff => write!(
                f,
                "no cluster answers, and USHER_FOUND is never. Bring a member back, or set USHER_FOUND=auto \
                 for a first install"
            ),
            Self::NoPermit(path) => write!(
                f,
                "no cluster answers, and the permit {path:?} does not exist. Bring a member back, or create \
                 that file for a first install"
            ),
            Self::Agreement(names) => write!(
                f,
                "the same founding plan is still to come from {}. If that lasts, read their logs, and compare \
                 USHER_SIZE, USHER_FOUND, the cluster token, and any snapshot to restore",
                names.join(", ")
            ),
            Self::OldPlan(names) => write!(
                f,
                "an earlier founding with {} could still be running. Bring those pods back; if they are gone \
                 for good, empty this pod's volume",
                names.join(", ")
            ),
            Self::Founding(cluster) => {
                write!(
                    f,
                    "cluster {cluster} is starting, and no member has served yet. If that lasts, check that its pods reach each other"
                )
            }
            Self::NoQuorum { cluster, absent, cause, .. } if absent.is_empty() => write!(
                f,
                "cluster {cluster} shows no quorum, though every voter runs: {cause}. If that lasts, check that \
                 they reach each other, and see `etcd-usher status` and `etcd-usher recover`"
            ),
            Self::NoQuorum { cluster, absent, voters, cause } => write!(
                f,
                "cluster {cluster} shows no quorum, and {} of {voters} voters are not heard: {}; {cause}. Bring \
                 them back; if a majority of the disks is lost, run `etcd-usher recover` in a surviving pod",
                absent.len(),
                join(absent, ", ")
            ),
            Self::Moved { cluster, moved, voters } => write!(
                f,
                "cluster {cluster} shows no quorum, and {moved} of {voters} voters run at new addresses. Raft \
                 messages are relayed between them, but a snapshot cannot be. If that lasts, bring the other \
                 voters back, or run `etcd-usher recover` in a surviving pod"
            ),
            Self::Credentials(peer) => write!(
                f,
                "{peer}. Check ETCDCTL_USER, ETCDCTL_PASSWORD or USHER_PASSWORD_FILE, and ETCDCTL_CACERT, \
                 ETCDCTL_CERT and ETCDCTL_KEY"
            ),
            Self::Unproven(peer) => write!(
                f,
                "{peer}, but nothing shows that the cluster is this workload's, and the address may be a \
                 recycled one. Check what the Service selects"
            ),
            Self::TwoClusters(one, other) => write!(
                f,
                "clusters {one} and {other} both claim this workload, so nothing is touched. Find out with \
                 `etcd-usher status` which holds your data, and move the other's volumes away"
            ),
            Self::Damaged(cause) => write!(
                f,
                "the data is damaged ({cause}), and stays untouched until the other voters hold quorum. Bring \
                 them back, run `etcd-usher recover` in a surviving pod, or restore a snapshot"
            ),
            Self::Twin(url) => write!(
                f,
                "the member on this disk already runs at {url}, so this volume is a copy. Empty it, and this \
                 pod joins as a new member"
            ),
            Self::Removed => write!(
                f,
                "this member's log holds its own removal, and no quorum has confirmed that yet. Bring the \
                 other members back. If they are, and have no quorum, run `etcd-usher recover` in one of them"
            ),
            Self::OldEtcd(version) => {
                write!(
                    f,
                    "the cluster runs etcd {version}, which has no learners. Upgrade it to 3.4 or later"
                )
            }
            Self::SeatTaken(member) => write!(
                f,
                "{member} has this pod's name or URL, and may still be running. Stop it, or give this pod \
                 another name"
            ),
            Self::OtherLearner(member) => write!(
                f,
                "{member} is joining, and members join one at a time. If that lasts, read its log, or remove \
                 it with etcdctl"
            ),
            Self::StandBy(limit) => {
                write!(
                    f,
                    "all {limit} seats are taken, so this pod stands by. Raise USHER_MAX_VOTERS for more"
                )
            }
            Self::Moving => write!(
                f,
                "no voter answers yet at the URL that the cluster has for it. If that lasts, read their logs"
            ),
            Self::OwnUrl(answer) => write!(
                f,
                "this pod's peer URL does not lead to its etcd yet: {answer}. If that lasts, check DNS and the \
                 names in the peer certificate"
            ),
            Self::Majority { removing, absent } if absent.is_empty() => {
                write!(f, "removing {removing} would leave no voter that stays. Scale up first")
            }
            Self::Majority { removing, absent } => write!(
                f,
                "removing {removing} could cost quorum while {} does not serve reads. Bring that back first",
                join(absent, " or ")
            ),
            Self::Turn(absent) => write!(
                f,
                "members leave in turn while {} does not serve reads, and this one's turn is seconds away",
                join(absent, " or ")
            ),
            Self::Departed { member, after } => write!(
                f,
                "{member} is silent, and is removed once that has lasted {}. Bring it back, or remove it \
                 sooner with etcdctl",
                seconds(*after)
            ),
            Self::Leader => write!(
                f,
                "the leader does not answer this pod. If that lasts, check the network to its client port, \
                 and the credentials"
            ),
            Self::Loading => {
                write!(f, "etcd does not answer on its peer port yet. If that lasts, read its log")
            }
            Self::RollCall(names) => {
                write!(
                    f,
                    "the recovery's roll call lacks {}. Start those pods; in one that runs etcd, run `etcd-usher \
                 recover` as well. For one that will never run again, run it here with --gone NAME --yes",
                    names.join(", ")
                )
            }
            Self::Yielding(names) => write!(
                f,
                "this log wins the recovery once {} has yielded. If that lasts, read its log",
                names.join(" and ")
            ),
            Self::LearnerAhead(learner) => write!(
                f,
                "member {learner} has the best log, but is no voter of this roll call, and cannot win. To give \
                 up its last writes, copy its volume away, empty it, and restart its pod"
            ),
            Self::Yielded(winner) => {
                write!(f, "member {winner} is to rebuild the cluster. If that lasts, read its log")
            }
            Self::Unwell(members) => write!(
                f,
                "defragmentation waits for {} to serve reads. If that lasts, read its log",
                join(members, " and ")
            ),
            Self::DefragAfter(member) => {
                write!(f, "{member} is defragmented first. If that lasts, read its log for the reason")
            }
            Self::DefragSoon => write!(f, "this member is defragmented next, unless another has just begun"),
            Self::DefragSnapshot => write!(
                f,
                "defragmentation waits for a snapshot that is being read from this member. If that lasts, end \
                 its client"
            ),
            Self::NoRoom { free, needed } => write!(
                f,
                "defragmentation needs {} on the volume, and {} is free. Enlarge the volume",
                size(*needed),
                size(*free)
            ),
            Self::NoSpace => write!(
                f,
                "etcd is over its quota, and has too little waste to win back. Compact its history, delete \
                 keys, or raise --quota-backend-bytes"
            ),
            Self::Endpoints(why) => write!(
                f,
                "ETCDCTL_ENDPOINTS lead to no cluster: {why}. Check them and etcdctl's credentials, or bring a \
                 member back. A first member needs the permit of USHER_FOUND=file:PATH"
            ),
            Self::Paused(why) => write!(f, "{why}, so the anchor changes nothing"),
            Self::Sources(error) => {
                write!(f, "{error}. The files on the node stay as they are until that is mended")
            }
            Self::StaticPod => write!(
                f,
                "the manifest is in place, and no etcd that was started from it answers yet. If that lasts, \
                 read the static pod's log, and kubelet's. If etcd dies over its data, move member/ away, \
                 and it joins again"
            ),
            Self::Stopping => write!(
                f,
                "the manifest is gone, and its etcd must end first. If that lasts, check kubelet, and what else \
                 uses this member's peer port or data dir"
            ),
            Self::Unseen => write!(
                f,
                "something answers at this member's peer URL, yet the data dir holds no WAL. Check that \
                 ETCD_DATA_DIR is the static pod's folder; if it was wiped, stop that etcd"
            ),
            Self::Rollout(absent) if absent.is_empty() => write!(
                f,
                "the new manifest would restart this member, and the others alone are no quorum. Grow the \
                 cluster to three voters, or delete the manifest and usher/manifest.json to accept the gap"
            ),
            Self::Rollout(absent) => write!(
                f,
                "the new manifest would restart this member, while {} does not serve reads. If that lasts, \
                 bring it back or remove it",
                join(absent, " or ")
            ),
            Self::RolloutTurn => write!(
                f,
                "a new manifest reaches one node at a time, and it is another's turn. That lapses after {}",
                seconds(rollout::TURN)
            ),
            Self::Forgotten(members) => write!(
                f,
                "the manifest stays, since it may run {}. Name each member with --retire or --successors",
                join(members, " and ")
            ),
            Self::Successors(names) => write!(
                f,
                "no voter named {} serves reads. Start those members, or check --successors",
                names.join(" or ")
            ),
            Self::Settling(name, time) => write!(
                f,
                "{name} has not yet served reads throughout {}. If that lasts, read its log",
                humantime::format_duration(*time)
            ),
            Self::WrongDir { dir, holds } => {
                write!(f, "{dir:?} {holds}, so nothing is touched. Check --retire and the mounts")
            }
            Self::InUse(dir) => write!(
                f,
                "an etcd still runs on {dir:?}, though its member is removed. If that lasts, stop it"
            ),
            Self::Retired => write!(
                f,
                "handoff has retired this data dir, so it joins no cluster. To use it again, delete \
                 usher/retired.json in it"
            ),
            Self::Failed { step, error } => write!(f, "could not {step}: {error}. Trying again"),
        }
    }
}
