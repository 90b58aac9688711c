//! `recover`

use anyhow::anyhow;

use super::exit::{Exit, Fatal, OrExit};
use super::log::print;
use super::table;
use crate::cluster::Member;
use crate::plan::recover::{self, Assessment, Fate};
use crate::settings::Inputs;

pub async fn run(inputs: Inputs, yes: bool, gone: &[String]) -> Result<Exit, Fatal> {
    let (settings, mut engine) = super::visit(inputs)?;
    if settings.manifest.is_some() {
        let why = "a manifest cannot carry a recovery. Pause the anchors, run the members with `etcd-usher start`, \
                   and recover there";
        return Err(anyhow!("refusing to recover: {why}")).or_exit(Exit::Refused);
    }
    let mut facts = engine.survey().await.clone();
    facts.disk = settings.setup.volume.inspect(&facts.notes).or_exit(Exit::BadDataDir)?;
    let assessment = recover::assess(&facts, gone);
    print_voters(&assessment);
    let call = assessment
        .outcome
        .as_ref()
        .map_err(|why| anyhow!("refusing to recover: {why}"))
        .or_exit(Exit::Refused)?;
    print_prospect(&assessment);
    if !yes {
        print("\nNothing was changed. To do it, run this again with --yes.");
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

fn print_voters(assessment: &Assessment) {
    let row = |(voter, fate): &(Member, Fate)| {
        let holds = match fate {
            Fate::Survivor(Some(last)) => format!("its data, up to {last}"),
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
    print(format_args!("\n{winner} would win, with its log up to {last}{proviso}."));
    print(
        "Could be lost: any write that was acknowledged by the lost disks and has reached no survivor.\n\
         Could appear: writes in the winner's log that were never acknowledged.\n\
         The other members' data is set aside, and they join again.",
    );
}
