//! Judges an object that Pods refer to, such as a claim. Each policy judges it alone, since nothing is changed.

use serde_json::Value;

use super::{
    attempt::{Attempt, Interruption, Purpose, attempt},
    decision::Decision,
};
use crate::{
    features::pipeline::Pipeline,
    model::{exemption::Images, facts::Missing, finding::Finding, review::Review},
    policy::{Policy, matching::Matched, snapshot::Snapshot},
    review::{
        attributes::Attributes,
        needs::Call,
        report::Report,
        scope::{MatchedPolicy, Policies},
    },
    subject::pod::PodView,
};

/// What the policies, in every mode, make of a write. For an object that exists, what they would make of its creation.
pub fn judge_referred(snapshot: &Snapshot, pipeline: &Pipeline, review: &Review<'_>) -> Attempt<Decision> {
    if snapshot.protected().contains(&review.namespace) {
        return Attempt::Decided(Decision::default());
    }
    attempt(judge(snapshot, pipeline, review))
}

fn judge(snapshot: &Snapshot, pipeline: &Pipeline, review: &Review<'_>) -> Result<Decision, Interruption> {
    let attributes = Attributes::new(review, PodView::new(&Value::Null))?;
    let mut policies = snapshot.candidates(&attributes, None);
    policies.retain(|policy| policy.needs().has(Call::referred(pipeline.name)));

    let mut decision = Decision::default();
    // The enforcing policies get their facts first, so that no other lookup is ahead of theirs.
    for (is_enforced, purpose) in [(true, Purpose::Answer), (false, Purpose::Advice)] {
        let mut missing = Missing::default();
        for policy in policies.iter().filter(|policy| policy.is_enforced() == is_enforced) {
            let Some(matched) = select(policy, &attributes, &mut decision.findings) else {
                continue;
            };
            let mut run = |matched: &Matched<'_>| {
                let mut report = Report::default();
                let policies = Policies {
                    deciding: &[matched as &dyn MatchedPolicy],
                    peers: &[],
                };
                (pipeline.check)(&review.object, &attributes, policies, &mut report);
                report.drop_findings(|finding| matched.lifts_check(finding, &Images::new()));
                report.into_findings(&mut missing)
            };
            for mut finding in run(&matched) {
                finding.is_of_referred = true;
                finding.help.clone_from(&policy.help);
                decision.findings.push(finding);
            }
            if is_enforced && !matched.exemptions.is_empty() {
                let lifted = run(&Matched::bare(policy));
                for exemption in &matched.exemptions {
                    if lifted.iter().any(|finding| exemption.lifts_source_of(finding)) {
                        decision.note_exemption(policy.name(), exemption, &lifted);
                    }
                }
            }
        }
        Interruption::unless_complete(missing, purpose)?;
    }
    Ok(decision)
}

fn select<'p>(policy: &'p Policy, attributes: &Attributes<'_>, findings: &mut Vec<Finding>) -> Option<Matched<'p>> {
    if let Some(error) = &attributes.namespace_error
        && policy.reads_namespace()
    {
        findings.push(policy.info.total_failure(error));
        return None;
    }
    let (namespaces, _) = policy.selectors()?;
    let is_selected = namespaces.matches(|key| attributes.namespace.label(key));
    is_selected.then(|| Matched::by_namespace(policy, attributes))
}
