//! `recover`

use anyhow::anyhow;

use super::exit::{Exit, Fatal, OrExit};
use super::log::print;
use super::table;
use crate::cluster::Member;
use crate::cluster::text::join;
use crate::plan::recover::{self, Assessment, Fate};
use crate::settings::Inputs;

const UNCHANGED: &str = "\nNothing was changed. To do it, run this again with --yes.";

pub async fn run(inputs: Inputs, yes: bool, gone: &[String]) -> Result<Exit, Fatal> {
    let (settings, mut engine) = super::visit(inputs)?;
    if settings.manifest.is_some() {
        let why = "a manifest cannot carry a recovery. Pause the anchors, run the members with `etcd-usher start`, \
                   and recover there";
        return Err(refusal(why));
    }
    let mut facts = engine.survey().await.clone();
    facts.disk = settings.setup.volume.inspect(&facts.notes).or_exit(Exit::BadDataDir)?;
    if let Some(note) = facts.notes.recovery.as_ref().filter(|_| facts.local().is_none()) {
        let amended = recover::amend(&facts, note, gone).map_err(refusal)?;
        let gone = amended.call.voters.iter().filter(|voter| voter.gone).map(|voter| &voter.name);
        print(format_args!("A recovery is under way here. Named as gone: [{}].", join(gone, ", ")));
        if yes {
            settings.setup.volume.note_recovery(Some(&amended)).or_exit(Exit::BadDataDir)?;
        } else {
            print(UNCHANGED);
        }
        return Ok(Exit::Success);
    }
    let assessment = recover::assess(&facts, gone);
    print_voters(&assessment);
    let call = assessment.outcome.as_ref().map_err(refusal)?;
    print_prospect(&assessment);
    if !yes {
        print(UNCHANGED);
        return Ok(Exit::Success);
    }
    engine.enrol(call).or_exit(Exit::BadDataDir)?;
    // This command ends with the container.
    print(
        "\nThe recovery is ordered. etcd stops now, and the next start carries it out: follow this pod's log.",
    );
    engine.stop_etcd().await.or_exit(Exit::Failure)?;
    Ok(Exit::Success)
}

fn refusal(why: impl std::fmt::Display) -> Fatal {
    Fatal { exit: Exit::Refused, error: anyhow!("refusing to recover: {why}") }
}

fn print_voters(assessment: &Assessment) {
    let row = |(voter, fate): &(Member, Fate)| {
        let holds = match fate {
            Fate::Survivor(Some(last)) => format!("its data, up to index {}", last.index),
            Fate::Survivor(None) => "its data; the log's end shows at the roll call".into(),
            Fate::Empty => "an empty disk".into(),
            Fate::Damaged => "damaged data".into(),
            Fate::Gone => "nothing: you say that it is gone".into(),
            Fate::Unknown(_) if !assessment.unnamed.is_empty() => {
                "unknown: it is not at its old address".into()
            }
            Fate::Unknown(answer) => format!("unknown: {answer}"),
        };
        [voter.name.clone(), voter.id.to_string(), holds]
    };
    if !assessment.voters.is_empty() {
        let head = ["MEMBER", "ID", "HOLDS"].map(String::from);
        print(table::render(
            &[head].into_iter().chain(assessment.voters.iter().map(row)).collect::<Vec<_>>(),
        ));
    }
    for url in &assessment.unnamed {
        print(format_args!("One of them runs at {url}, with its data."));
    }
}

fn print_prospect(assessment: &Assessment) {
    let Some((winner, last)) = assessment.favourite() else { return };
    let proviso = if assessment.survivors() > 1 { ", unless the roll call finds a better log" } else { "" };
    print(format_args!("\n{winner} would win, with its log up to index {}{proviso}.", last.index));
    print(
        "Could be lost: any write that was acknowledged by the lost disks and has reached no survivor.\n\
         Could appear: writes in the winner's log that were never acknowledged.\n\
         The other members' data is set aside, and they join again.",
    );
}
