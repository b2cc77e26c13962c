//! Judges an update of a Pod by what it brings in, so that a Pod older than its policy can still be changed.
//!
//! Each policy is judged on its own. Judged together, a finding has the name of only one of them, and that one's
//! exemptions would decide for the others.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    Finding, Policy,
    cel::{Budget, Steps},
    evaluate::backstop,
    matching::{Matched, Scene},
    pod,
    review::Report,
    reviewed_annotations, size,
};

/// Whether an update changes an image, or an annotation that a feature reads. The API server may call for others.
pub(crate) fn is_reviewed(stored: &Value, pod: &Value) -> bool {
    let images = |pod| pod::containers(pod).map(pod::Container::image);
    let annotations = |pod| pod::annotations(pod).filter(|(key, _)| is_reviewed_annotation(key));
    images(stored).ne(images(pod)) || annotations(stored).ne(annotations(pod))
}

fn is_reviewed_annotation(key: &str) -> bool {
    let domain = key.split_once('/').map_or(key, |(domain, _)| domain);
    reviewed_annotations().any(|reviewed| reviewed == key || reviewed == domain)
}

/// Reports what the features of `policies` find in the updated Pod, and did not in the stored one.
pub(crate) fn check(
    scene: &Scene<'_>,
    policies: &[Matched<'_>],
    peers: &[Matched<'_>],
    stored: &Value,
    pod: &Value,
    steps: &Steps,
    report: &mut Report,
) {
    let swaps = swapped_images(stored, pod);
    let cost = size::steps_to_copy(pod);
    let mut reported = BTreeSet::new();
    for matched in policies.iter().filter(|matched| !matched.policy.features().is_empty()) {
        let mut now = Report::default();
        // However many policies there are, their passes over the Pod end with the steps.
        match Budget::new(steps).step(cost) {
            Ok(()) => backstop(scene, std::slice::from_ref(matched), peers, pod, &mut now),
            Err(error) => now.push(matched.policy.failure("", &error.to_string())),
        }
        let mut before = Report::default();
        if !now.findings.is_empty()
            && let Ok(matched_before) = scene.select(matched.policy, stored, steps, &mut Report::default())
        {
            backstop(scene, &[matched_before], peers, stored, &mut before);
        }
        report.missing.0.append(&mut now.missing.0);
        report.missing.0.append(&mut before.missing.0);

        let known: BTreeSet<_> = before.findings.iter().map(identity).collect();
        for finding in now.findings {
            let is_of_feature = !finding.feature.is_empty() && !finding.effect.is_error();
            if is_of_feature
                && known.contains(&identity(&finding))
                && !loses_exemption(matched.policy, &finding, &swaps)
            {
                continue;
            }
            // Several policies that find the same say it once.
            if !report.is_full() && reported.insert((finding.effect, identity(&finding))) {
                report.push(finding);
            }
        }
    }
}

fn identity(finding: &Finding) -> (Option<String>, String, Option<String>) {
    (
        finding.container.clone(),
        finding.problem.to_string(),
        finding.evidence.clone(),
    )
}

/// The old and the new image, by the name of each container whose image changes.
type Swaps<'a> = BTreeMap<&'a str, (&'a str, &'a str)>;

fn swapped_images<'a>(stored: &'a Value, pod: &'a Value) -> Swaps<'a> {
    let mut swaps = Swaps::new();
    for (old, new) in pod::containers(stored).zip(pod::containers(pod)) {
        if old.image() != new.image() {
            swaps.insert(old.name(), (old.image(), new.image()));
        }
    }
    swaps
}

/// Whether the finding may have been exempt for the sake of an image that the update replaces. The exemption's other
/// conditions do not count: whoever created the Pod may have met those that this requester does not.
fn loses_exemption(policy: &Policy, finding: &Finding, swaps: &Swaps<'_>) -> bool {
    let concerned: Vec<_> = match &finding.container {
        Some(name) => swaps.get(name.as_str()).into_iter().collect(),
        None => swaps.values().collect(),
    };
    let mut lifting = policy
        .exemptions
        .iter()
        .filter(|exemption| exemption.lifts(&finding.feature));
    lifting.any(|exemption| {
        concerned
            .iter()
            .any(|(old, new)| exemption.fits_image(old) && !exemption.fits_image(new))
    })
}
