//! Judges an update of a Pod by what it brings in, so that a Pod older than its policy can still be changed.
//!
//! Each policy is judged on its own. Judged together, a finding has the name of only one of them, and that one's
//! exemptions would decide for the others.

use std::collections::{BTreeMap, BTreeSet};

use super::evaluator::Evaluator;
use crate::{
    features::reviewed_annotations,
    model::{
        finding::{Check, Finding},
        text::quoted,
    },
    policy::{Policy, matching::Matched},
    subject::pod::{Container, PodView},
};

/// Whether an update changes an image, or an annotation that a feature reads. The API server may call for others.
pub(super) fn is_reviewed(stored: PodView<'_>, pod: PodView<'_>) -> bool {
    let same_images = stored
        .containers()
        .map(Container::image)
        .eq(pod.containers().map(Container::image));
    !same_images || annotations_under_review(stored).ne(annotations_under_review(pod))
}

/// Whether an update changes an annotation in which a sharing scheme records an allocation, and the policy guards it.
pub(super) fn changes_allocations(policy: &Policy, changed_keys: &[&str]) -> bool {
    let needs = policy.needs();
    let mut patterns = needs.allocation_annotations.union(&needs.tenant_annotations);
    patterns.any(|pattern| changed_keys.iter().any(|key| pattern.matches(key)))
}

/// Whether a policy cannot be evaluated even for the stored Pod, which must not keep it from losing its finalizers.
pub(super) fn fails_already(evaluator: &Evaluator<'_>, policy: &Policy, stored: PodView<'_>) -> bool {
    let mut before = evaluator.fork();
    // A namespace that cannot be read, or steps that have run out, say nothing of the Pod.
    before.select(policy, stored).is_err()
        && before.report.findings().iter().any(|finding| finding.effect.is_error())
        && evaluator.attributes.namespace_error.is_none()
        && evaluator.has_steps_left()
}

fn annotations_under_review(pod: PodView<'_>) -> impl Iterator<Item = (&str, &str)> {
    pod.annotations().filter(|(key, _)| is_reviewed_annotation(key))
}

pub(super) fn is_reviewed_annotation(key: &str) -> bool {
    let domain = key.split_once('/').map_or(key, |(domain, _)| domain);
    reviewed_annotations().any(|reviewed| reviewed == key || reviewed == domain)
}

/// Reports what the features of `policies` find in the updated Pod, and did not in the stored one.
pub(super) fn check_features(
    evaluator: &mut Evaluator<'_>,
    policies: &[Matched<'_>],
    peers: &[Matched<'_>],
    stored: PodView<'_>,
    pod: PodView<'_>,
) {
    let swaps = swapped_images(stored, pod);
    let mut reported = BTreeSet::new();
    for matched in policies {
        if let Some(keys) = &evaluator.attributes.routine_update
            && !changes_allocations(matched.policy, keys)
        {
            continue;
        }
        let mut now = evaluator.fork();
        now.check_features(std::slice::from_ref(matched), peers, pod);
        let findings = now.report.into_findings(&mut evaluator.report.missing);
        if findings.is_empty() {
            continue;
        }

        let mut before = evaluator.fork();
        if let Ok(matched) = before.select(matched.policy, stored) {
            before.check_features(&[matched], peers, stored);
        }
        let before = before.report.into_findings(&mut evaluator.report.missing);
        let known: BTreeSet<_> = before.iter().map(Finding::identity).collect();

        for mut finding in findings {
            let identity = finding.identity();
            // An error or a limit says nothing of the Pod, so the same one before excuses nothing.
            let was_already_so = matches!(finding.check, Check::Feature(_)) && known.contains(&identity);
            match lost_exemption(matched.policy, &finding, &swaps) {
                Some(name) => finding.add_to_remedy(&format!("the new image leaves the exemption {}", quoted(name))),
                None if was_already_so => continue,
                None => {}
            }
            // Several policies that find the same say it once.
            if !evaluator.report.is_full() && reported.insert((finding.effect, identity)) {
                evaluator.report.push(finding);
            }
        }
    }
}

struct Swap<'a> {
    old: &'a str,
    new: &'a str,
}

/// By the name of each container whose image changes.
fn swapped_images<'a>(stored: PodView<'a>, pod: PodView<'a>) -> BTreeMap<&'a str, Swap<'a>> {
    let mut swaps = BTreeMap::new();
    for (old, new) in stored.containers().zip(pod.containers()) {
        if old.image() != new.image() {
            swaps.insert(
                old.name(),
                Swap {
                    old: old.image(),
                    new: new.image(),
                },
            );
        }
    }
    swaps
}

/// An exemption that may have lifted the finding for the sake of an image that the update replaces. Its other
/// conditions do not count: whoever created the Pod may have met those that this requester does not.
fn lost_exemption<'p>(policy: &'p Policy, finding: &Finding, swaps: &BTreeMap<&str, Swap<'_>>) -> Option<&'p str> {
    for exemption in &policy.parts.exemptions {
        if !exemption.lifts_source_of(finding) {
            continue;
        }
        let leaves_it = |swap: &Swap<'_>| exemption.fits_image(swap.old) && !exemption.fits_image(swap.new);
        let is_lost = match &finding.container {
            Some(name) => swaps.get(name.as_str()).is_some_and(leaves_it),
            None => swaps.values().any(leaves_it),
        };
        if is_lost {
            return Some(&exemption.source.name);
        }
    }
    None
}
