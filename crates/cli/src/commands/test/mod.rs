//! `test`: both webhooks' work, on files.

mod admission;
mod report;
mod workload;

use anyhow::{Context, Result, ensure};
use podusher_engine::{Protected, Snapshot, User};

use self::{
    admission::Admission,
    report::{Outcome, Report},
    workload::Workload,
};
use super::print_data;
use crate::{
    input,
    options::{Global, Test},
    output::Exit,
};

pub fn run(global: &Global, options: &Test) -> Result<Exit> {
    let namespace = global.namespace.as_deref().unwrap_or("default");
    let mut beside_policies = input::read(&options.policy)?;
    let policies = input::policies(&beside_policies)?;
    let protected = Protected::new(options.protected_namespaces.split(','))?;
    let mut objects = input::read(&options.files)?;

    // Facts may stand in any file, but a Pod among the policies is not tested.
    let mut admission = Admission::new(Snapshot::new(policies, protected));
    for object in beside_policies.iter_mut().chain(&mut objects) {
        admission.add_if_fact(object, namespace)?;
    }

    let mut outcomes = Vec::new();
    for object in &objects {
        let Some(workload) = Workload::from(object, namespace).context(object.place.clone())? else {
            continue;
        };
        let (decision, pod) = admission.admit(&workload, &requester(options, &workload));
        let mut outcome = Outcome::new(workload.title, object.place.clone(), decision, pod);
        if global.output.is_none() {
            outcome.replace_pod_with_diff(&workload.pod);
        }
        outcomes.push(outcome);
    }
    ensure!(!outcomes.is_empty(), "there is no Pod or workload in the files");

    let report = Report {
        outcomes,
        assumptions: admission.into_assumptions(),
    };
    let exit = if report.has_denial() {
        Exit::Failure
    } else {
        Exit::Success
    };
    match global.output {
        Some(format) => print_data(format, &report.into_data()),
        None => report.print(),
    }
    Ok(exit)
}

/// Whom `--as` names, or else the workload's controller. A bare Pod's requester has an empty name.
fn requester(options: &Test, workload: &Workload) -> User {
    let Some(username) = options.user.clone() else {
        return workload.creator.clone().unwrap_or_default();
    };
    let mut groups = options.groups.clone();
    groups.push("system:authenticated".into());
    User {
        username,
        groups,
        ..User::default()
    }
}
