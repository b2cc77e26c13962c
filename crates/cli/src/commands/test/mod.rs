//! `test`: the webhooks' work, on files.

mod report;

use anyhow::Result;
use podusher_engine::{Protected, Snapshot};

use self::report::{Report, Tested};
use crate::{
    input::{self, Remarks},
    offline::{Admission, Online, Tried},
    options::{Global, Test},
    output,
};

pub fn run(global: &Global, options: &Test) -> Result<Report> {
    let namespace = global.namespace.as_deref().unwrap_or("default");
    let beside_policies = input::read(&options.policy)?;
    let policies = input::policies(&beside_policies, options.mode)?;
    let has_doubtful_policy = policies.iter().any(|policy| !policy.warnings().is_empty());
    let protected = Protected::new(options.protected_namespaces.split(','))?;
    let mut admission = Admission::new(Snapshot::new(policies, protected));
    if options.online {
        admission.online = Some(Online::new(&global.registries)?);
    }

    // Facts may stand in any file, but a Pod among the policies is not tested.
    for object in &beside_policies {
        admission.add_if_fact(object, namespace)?;
    }
    let mut remarks = Remarks::default();
    let mut objects = input::read_what_can_be(&options.files, &mut remarks);
    objects.retain(|object| remarks.keep_error(admission.add_if_fact(object, namespace)) == Some(false));
    let policies = admission.snapshot.policies();
    let is_listed = |group: &str, resource: &str| policies.iter().any(|policy| policy.lists_workload(group, resource));
    let mut submissions = input::submissions(&objects, namespace, is_listed, &mut remarks);
    let stored = input::read(options.old.as_slice())?;
    if options.old.is_some() {
        input::pair_with_stored(&mut submissions, &stored, namespace, options.operation.map(Into::into))?;
    }

    let mut outcomes = Vec::new();
    for submission in &submissions {
        let tried = admission.submit(submission, global.user.as_deref(), &global.groups);
        let Some(Tried {
            sent, admitted, doubt, ..
        }) = remarks.keep_error(tried)
        else {
            continue;
        };
        if submission.is_incidental() && admitted.decision.findings.is_empty() && doubt.is_none() {
            remarks.pass_over(submission.object.kind());
            continue;
        }
        let mut outcome = Tested::new(submission, admitted, doubt);
        if global.output.is_none() {
            outcome.replace_pod_with_diff((!options.quiet).then_some(&sent));
        }
        outcomes.push(outcome);
        output::progress_of(outcomes.len(), "templates tested");
    }
    output::progress("");
    if outcomes.is_empty() && remarks.errors.is_empty() {
        remarks
            .errors
            .push("there is no Pod or workload to test in the files".into());
    }

    remarks.warnings.append(&mut admission.warnings);
    remarks.print_problems();
    let mut report = Report {
        outcomes,
        assumptions: admission.assumptions,
        remarks,
        only_denials: options.quiet,
        fails_strictly: false,
    };
    let is_doubtful = has_doubtful_policy || admission.has_unsettled_policy || report.has_caveats();
    report.fails_strictly = options.strict && is_doubtful;
    Ok(report)
}
