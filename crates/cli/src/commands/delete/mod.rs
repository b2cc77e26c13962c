//! `delete`: evicts the Pods, or deletes the policies, that a path names.

mod recheck;
mod target;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use self::{recheck::Wanted, target::Target};
use super::resolve;
use crate::{
    cluster::{Cluster, explain},
    options::{Delete, Global},
    output::{self, Exit, Outcome},
    path::Path,
};

/// How messages speak of one kind of target.
struct Wording {
    noun: &'static str,
    verb: &'static str,
    done: &'static str,
}

/// What is about to be deleted.
struct Listed<'a> {
    noun: &'static str,
    targets: &'a [Target],
}

impl Outcome for Listed<'_> {
    fn into_data(self) -> Value {
        json!(self.targets)
    }

    fn print(&self) -> Result<()> {
        output::lines(
            self.targets
                .iter()
                .map(|target| format!("{} {}", self.noun, target.describe())),
        );
        Ok(())
    }

    fn closing_notes(&self) -> Vec<&str> {
        Vec::from_iter(self.targets.is_empty().then_some("Nothing found."))
    }
}

pub async fn run(global: &Global, options: &Delete) -> Result<Exit> {
    let cluster = Cluster::connect(global).await?;
    let path = Path::parse(&options.path)?;
    let Wording { noun, verb, done } = wording_for(&path)?;
    let are_pods = path.kind == "Pod";
    let wanted = Wanted::new(&path, options);

    let mut exit = Exit::Success;
    let mut targets: Vec<Target> = resolve(&cluster, &path).await?;
    if are_pods && global.namespace.is_some() {
        targets.retain(|target| target.namespace == global.namespace);
    }
    if are_pods && !targets.is_empty() {
        exit = wanted.keep_violations(&cluster, &mut targets).await?;
    }
    output::present(
        Listed {
            noun,
            targets: &targets,
        },
        global.output,
    )?;
    if options.dry_run || targets.is_empty() {
        return Ok(exit);
    }
    if !options.yes {
        if !output::confirm(&format!("{verb} these {}? [y/N] ", targets.len()))? {
            output::note("Nothing was deleted. Answer y, or pass --yes.");
            return Ok(Exit::Failure);
        }
        // The question may have waited for long, and whoever read the list may have added an exemption.
        if are_pods && wanted.keep_violations(&cluster, &mut targets).await? == Exit::Failure {
            exit = Exit::Failure;
        }
    }

    for target in &targets {
        match target.remove(&cluster).await {
            Ok(()) => output::note(&format!("{noun} {}: {done}", target.id)),
            Err(error) => {
                output::note(&format!("{noun} {}: {}", target.id, explain(&error)));
                exit = Exit::Failure;
            }
        }
    }
    Ok(exit)
}

fn wording_for(path: &Path) -> Result<Wording> {
    match path.kind {
        "Pod" => Ok(Wording {
            noun: "pod",
            verb: "Evict",
            done: "evicted",
        }),
        "Policy" => Ok(Wording {
            noun: "admissionpolicy",
            verb: "Delete",
            done: "deleted",
        }),
        _ => bail!("only Pods and policies can be deleted; end the path at one, as in /policy:NAME/denied@all/pod"),
    }
}
