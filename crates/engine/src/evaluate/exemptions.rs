//! What is said of exemptions: which ones a Pod needed, and which would have saved it had they not expired.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    decision::Decision,
    evaluator::Evaluator,
    trial::{Trials, run_alone},
};
use crate::{
    model::exemption::Exemption,
    model::{
        facts::Missing,
        finding::{Effect, Finding},
        review::{Change, Origin},
        text::quoted,
    },
    policy::{Policy, grants::Relief, matching::Matched},
    review::attributes::Attributes,
    subject::pod::PodView,
};

/// Notes the exemptions that a request needs. This is only recorded, so it has a small budget and asks for no facts.
pub(super) fn note_needed<'a>(
    decision: &mut Decision,
    attributes: &'a Attributes<'a>,
    policies: &[Matched<'_>],
    pod: PodView<'a>,
) {
    if matches!(attributes.request.change, Change::Update(_) | Change::Resize(_)) {
        return;
    }
    let mut trials = Trials::new(attributes, pod);
    for matched in policies.iter().filter(|matched| !matched.exemptions.is_empty()) {
        let mut missing = Missing::default();
        let findings = trials.run(matched.policy, &mut missing, |evaluator| {
            run_without_exemptions(evaluator, matched, policies, pod);
        });
        // Where the trial could not tell, a record too many is better than one too few.
        let is_unknown = !missing.0.is_empty() || findings.iter().any(|finding| finding.feature.is_empty());
        let exemptions = if is_unknown {
            matched.exemptions.clone()
        } else {
            that_lift(&findings, matched, pod)
        };
        for exemption in exemptions {
            decision.note_exemption(matched.policy.name(), &exemption, &findings);
        }
    }
}

pub(super) fn run_without_exemptions(
    evaluator: &mut Evaluator<'_>,
    matched: &Matched<'_>,
    peers: &[Matched<'_>],
    pod: PodView<'_>,
) {
    let bare = Matched::bare(matched.policy);
    run_alone(evaluator, &bare, peers, pod);
}

/// Those of the policy's exemptions in force that lift a change or a denial among `findings`.
pub(super) fn that_lift(findings: &[Finding], matched: &Matched<'_>, pod: PodView<'_>) -> Vec<Arc<Exemption>> {
    let images = pod.images();
    let mut exemptions = matched.exemptions.clone();
    exemptions.retain(|exemption| {
        let mut breaches = findings.iter().filter(|finding| finding.effect != Effect::Warn);
        breaches.any(|finding| exemption.lifts_finding(finding, &images))
    });
    exemptions
}

/// Gives each denial its policy's `help`, and names any expired exemption that would have lifted it.
pub(super) fn explain_denials(
    findings: &mut [Finding],
    policies: &[&Policy],
    attributes: &Attributes<'_>,
    pod: PodView<'_>,
) {
    let is_denial = |finding: &Finding| matches!(finding.effect, Effect::Deny | Effect::Fail);
    if !findings.iter().any(is_denial) {
        return;
    }
    let images = pod.images();
    let mut by_name = BTreeMap::new();
    for policy in policies {
        by_name.insert(policy.name(), (policy, expired_for(policy, attributes, pod)));
    }
    for finding in findings.iter_mut().filter(|finding| is_denial(finding)) {
        let Some((policy, expired)) = by_name.get(&*finding.policy) else {
            continue;
        };
        finding.help.clone_from(&policy.help);
        finding.can_be_granted = policy.relief_from(finding) != Relief::None;
        if let Some(exemption) = expired.iter().find(|expired| expired.lifts_finding(finding, &images)) {
            let (name, expiry) = (&exemption.source.name, exemption.source.expires.unwrap_or_default());
            let note = format!("the exemption {} expired at {expiry}", quoted(name));
            // A forecast has been through admission's own steps, and so through this one.
            if !finding.remedy.ends_with(&note) {
                finding.add_to_remedy(&note);
            }
        }
    }
}

fn expired_for<'p>(policy: &'p Policy, attributes: &'p Attributes<'_>, pod: PodView<'_>) -> Vec<&'p Arc<Exemption>> {
    let request = attributes.request;
    let mut expired = Vec::new();
    for exemption in policy.exemptions_for(attributes) {
        let may_fit_creator = matches!(request.origin, Origin::Existing) || exemption.fits_requester(request.origin);
        if exemption.has_expired(request.now)
            && may_fit_creator
            && exemption.fits_pod(attributes.trusted(pod), attributes)
        {
            expired.push(exemption);
        }
    }
    expired
}
