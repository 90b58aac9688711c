//! Choosing the reason that best explains the facts.

use super::Wait;
use crate::cluster::{ClusterId, Discovery, Facts, Lookup, Member, Peer, Read};
use crate::plan::explain;

impl Wait {
    /// Why a cluster that answers gives no quorum-backed member list.
    pub fn for_list(facts: &Facts, cluster: ClusterId) -> Self {
        let views = facts.running_in(cluster);
        let shut =
            views.clone().find(|(_, running)| matches!(running.read, Read::Denied(_) | Read::Refused(_)));
        let roster = views.map(|(_, running)| &running.roster).max_by_key(|roster| roster.0.len());
        let voters = roster.into_iter().flat_map(|roster| roster.voters());
        let absent: Vec<Member> =
            voters.clone().filter(|v| facts.find(cluster, v.id).is_none()).cloned().collect();
        let moved = facts.strays(cluster).count();
        let reason = match shut {
            Some((peer, _)) => Self::Credentials(Box::new(peer.clone())),
            None if absent.is_empty() && voters.clone().all(|voter| !voter.started) => {
                Self::Founding(cluster)
            }
            None if moved > 0 => Self::Moved { cluster, moved, voters: voters.count() },
            None => {
                let unheard = absent.iter().flat_map(|voter| &voter.peer_urls).find_map(|url| facts.at(url));
                let witness = unheard.or_else(|| facts.running_in(cluster).next().map(|(peer, _)| peer));
                let cause = witness.map(Peer::to_string).unwrap_or_default();
                Self::NoQuorum { cluster, absent, voters: voters.count(), cause }
            }
        };
        explain(facts, reason)
    }

    /// Why discovery has failed.
    pub fn for_listing(facts: &Facts, error: &str) -> Self {
        match facts.policy.discovery {
            Discovery::Endpoints(_) => Self::Endpoints(error.to_owned()),
            _ => Self::Discovery(error.to_owned()),
        }
    }

    /// Why the endpoints lead to no cluster.
    pub fn for_endpoints(facts: &Facts) -> Self {
        Self::Endpoints(match &facts.listing {
            Lookup::Failed(error) => error.clone(),
            Lookup::Known(listed) if !listed.urls.is_empty() => "its members' peer ports are silent".into(),
            _ => "nothing answers".into(),
        })
    }
}
