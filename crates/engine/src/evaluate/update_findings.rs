//! Finds what an update brings in, so that a Pod older than its policy can still be changed.
//!
//! Each policy is judged on its own. Judged together, a finding has the name of only one of them, and that one's
//! exemptions would decide for the others.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::evaluator::Evaluator;
use crate::{
    features::feature::Stage,
    model::{
        exemption::Exemption,
        finding::{Check, Finding},
        text::quoted,
    },
    policy::matching::Matched,
    subject::pod::PodView,
};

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
        let mut features = matched.policy.parts.features.iter();
        if !features.any(|feature| evaluator.attributes.difference.concerns(&feature.needs)) {
            continue;
        }
        let mut now = evaluator.fork();
        now.check_features(Stage::ALL, std::slice::from_ref(matched), peers, pod);
        let findings = now.report.into_findings(&mut evaluator.report.missing);
        if findings.is_empty() {
            continue;
        }

        let mut before = evaluator.fork();
        if let Some(matched) = before.select(matched.policy, stored).matched() {
            before.check_features(Stage::ALL, &[matched], peers, stored);
        }
        let before = before.report.into_findings(&mut evaluator.report.missing);
        let known: BTreeSet<_> = before.iter().map(Finding::identity).collect();

        for mut finding in findings {
            let identity = finding.identity();
            // An error or a limit says nothing of the Pod, so the same one before excuses nothing.
            let was_already_so = matches!(finding.check, Check::Feature(_)) && known.contains(&identity);
            match lost_exemption(matched.policy.exemptions_for(evaluator.attributes), &finding, &swaps) {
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
fn lost_exemption<'p>(
    exemptions: impl Iterator<Item = &'p Arc<Exemption>>,
    finding: &Finding,
    swaps: &BTreeMap<&str, Swap<'_>>,
) -> Option<&'p str> {
    for exemption in exemptions {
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
