//! `status`

use std::fmt;

use serde::Serialize;

use super::exit::{Exit, Fatal, OrExit};
use super::log::print;
use super::table;
use crate::cluster::text::{by_name, join, size};
use crate::cluster::{ClusterId, Facts, Lookup, Member, MemberId, Peer, Read, Url};
use crate::plan::{Claim, Wait};
use crate::settings::Inputs;

/// The JSON output. Fields may be added, and are never changed.
#[derive(Serialize)]
struct Report {
    name: String,
    disk: String,
    waiting: Option<Waiting>,
    cluster_id: Option<ClusterId>,
    /// Every cluster that answers at this workload's addresses.
    cluster_ids: Vec<ClusterId>,
    quorum: bool,
    healthy: bool,
    members: Vec<Row>,
    /// The pods that run no member of that cluster.
    others: Vec<Other>,
    problems: Vec<String>,
}

#[derive(Serialize)]
struct Waiting {
    reason: String,
    message: String,
}

#[derive(Serialize)]
struct Row {
    name: String,
    id: MemberId,
    role: &'static str,
    leader: bool,
    health: &'static str,
    lag: Option<u64>,
    db_size: Option<u64>,
    version: Option<String>,
    alarms: Vec<String>,
    peer_urls: Vec<Url>,
}

#[derive(Serialize)]
struct Other {
    url: Url,
    answer: String,
}

pub async fn run(inputs: Inputs, json: bool) -> Result<Exit, Fatal> {
    let (settings, mut engine) = super::visit(inputs)?;
    let waiting = settings.setup.board.progress().and_then(|progress| progress.waiting);
    let report =
        Report::of(engine.survey().await, waiting.map(|(reason, message)| Waiting { reason, message }));
    match json {
        true => print(serde_json::to_string_pretty(&report).map_err(Into::into).or_exit(Exit::Failure)?),
        false => print(report),
    }
    Ok(Exit::Success)
}

impl Report {
    fn of(facts: &Facts, waiting: Option<Waiting>) -> Self {
        let cluster_ids = facts.clusters();
        let own = facts.disk.identity().map(|own| own.cluster);
        let rank = |c: &ClusterId| (Some(*c) == own, facts.claim(*c) == Claim::Ours, facts.has_quorum(*c));
        let cluster_id = cluster_ids.iter().copied().max_by_key(rank);
        let members = cluster_id.map(|cluster| rows(facts, cluster)).unwrap_or_default();
        let is_other = |peer: &&Peer| {
            facts.is_of_note(peer) && peer.running().is_none_or(|r| Some(r.cluster) != cluster_id)
        };
        let other = |peer: &Peer| Other { url: peer.address.url.clone(), answer: peer.answer.to_string() };

        let mut problems = Vec::new();
        let mut all_ids: Vec<ClusterId> = cluster_ids.iter().copied().chain(own).collect();
        all_ids.sort();
        all_ids.dedup();
        if all_ids.len() > 1 {
            problems.push(format!(
                "there are {} cluster IDs, where one belongs: {}",
                all_ids.len(),
                join(&all_ids, ", ")
            ));
        }
        if let Lookup::Failed(error) = &facts.listing {
            problems.push(Wait::for_listing(facts, error).to_string());
        }
        match cluster_id {
            None => problems.push("no etcd answers".into()),
            Some(cluster) if facts.backed(cluster).is_none() => {
                problems.push(Wait::for_list(facts, cluster).to_string())
            }
            Some(_) => {}
        }
        problems.extend(
            members
                .iter()
                .filter(|row| row.health != "healthy")
                .map(|row| format!("{} is {}", row.name, row.health)),
        );
        let alarms = members.iter().map(|row| &row.alarms).find(|alarms| !alarms.is_empty());
        problems.extend(alarms.map(|alarms| format!("etcd has raised the alarm {}", alarms.join(", "))));
        Self {
            name: facts.me.name.clone(),
            disk: facts.disk.to_string(),
            waiting,
            cluster_id,
            cluster_ids: all_ids,
            quorum: cluster_id.is_some_and(|cluster| facts.has_quorum(cluster)),
            healthy: problems.is_empty(),
            members,
            others: facts.peers.iter().filter(is_other).map(other).collect(),
            problems,
        }
    }
}

/// Without quorum, the list is one member's own view.
fn rows(facts: &Facts, cluster: ClusterId) -> Vec<Row> {
    let views = facts.running_in(cluster);
    let own_view =
        views.clone().max_by_key(|(peer, running)| (!running.roster.0.is_empty(), peer.is_local()));
    let roster =
        facts.backed(cluster).map(|backed| backed.roster).or(own_view.map(|(_, running)| &running.roster));
    let newest = views.filter_map(|(_, running)| Some(running.status.as_ref()?.committed.index)).max();
    let row = |member: &Member| {
        let running = facts.find(cluster, member.id).and_then(Peer::running);
        let status = running.and_then(|running| running.status.as_ref());
        Row {
            name: member.label(),
            id: member.id,
            role: if member.learner { "learner" } else { "voter" },
            leader: facts.leader(cluster) == Some(member.id),
            health: match running.map(|running| &running.read) {
                Some(read) if read.shows_quorum() => "healthy",
                Some(Read::Refused(_)) => "refusing",
                Some(_) if member.learner => "learning",
                Some(_) => "without quorum",
                None if !member.started => "unstarted",
                None if facts.is_silent(cluster, member) => "down",
                None => "refusing",
            },
            lag: status.zip(newest).map(|(status, newest)| newest.saturating_sub(status.applied)),
            db_size: status.map(|status| status.db_size),
            version: status.map(|status| status.version.clone()),
            alarms: status.map(|status| status.alarms.clone()).unwrap_or_default(),
            peer_urls: member.peer_urls.clone(),
        }
    };
    let mut rows: Vec<Row> = roster.into_iter().flat_map(|roster| roster.iter()).map(row).collect();
    rows.sort_by(|a, b| by_name(&a.name, &b.name));
    rows
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "This pod: {}, whose disk is {}", self.name, self.disk)?;
        if let Some(waiting) = &self.waiting {
            write!(f, "\nWaiting ({}): {}", waiting.reason, waiting.message)?;
        }
        if let Some(cluster) = self.cluster_id {
            let head = ["NAME", "ID", "ROLE", "LEADER", "HEALTH", "LAG", "DB SIZE", "VERSION", "PEER URL"]
                .map(String::from);
            let rows: Vec<_> = [head].into_iter().chain(self.members.iter().map(Row::cells)).collect();
            let quorum = if self.quorum { "has quorum" } else { "shows no quorum" };
            write!(f, "\nCluster {cluster} {quorum}\n\n{}", table::render(&rows))?;
        }
        let others = self.others.iter().map(|other| format!("{} {}", other.url, other.answer));
        let lines: Vec<String> =
            others.chain(self.problems.iter().map(|problem| format!("PROBLEM: {problem}"))).collect();
        if lines.is_empty() { Ok(()) } else { write!(f, "\n\n{}", lines.join("\n")) }
    }
}

impl Row {
    fn cells(&self) -> [String; 9] {
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());

        [
            self.name.clone(),
            self.id.to_string(),
            self.role.into(),
            or_dash(self.leader.then(|| "yes".into())),
            self.health.into(),
            or_dash(self.lag.map(|lag| lag.to_string())),
            or_dash(self.db_size.map(size)),
            or_dash(self.version.clone()),
            join(&self.peer_urls, ","),
        ]
    }
}
