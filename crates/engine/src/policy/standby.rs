//! What one MutatingAdmissionPolicy must do to stand in for the mutating webhook.
//!
//! It makes a policy's fills only where that policy certainly applies in full. A Pod that it passes over is no danger:
//! it is not settled, so the validating entry, which fails closed, refuses it.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Policy,
    in_tree::{all_of, any_of, may_fit, passes},
    snapshot::Snapshot,
};
use crate::{
    features::{default_scheduler::DefaultScheduler, feature::Feature},
    review::{
        fill::Fill,
        settled::{ANNOTATIONS, List, has_small_containers},
    },
    subject::defaults::MIRROR_ANNOTATION,
};

/// For the tests of all policies together. The API server reads no expression of over 100,000 characters.
const MAX_BYTES: usize = 64 << 10;
/// The API server writes and reads the whole Pod for each.
const MAX_FILLS: usize = 32;

const NAMESPACE_LABELS: &str = "variables.namespaceLabels";
const POD_LABELS: &str = "variables.podLabels";

/// The parts of a MutatingAdmissionPolicy for the creation of Pods.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standby {
    /// The policies that it serves: those that ask and can be served, while there is room.
    pub policies: BTreeSet<String>,
    /// By name, in order.
    pub variables: Vec<(String, String)>,
    /// Each gives a list of `JSONPatch`.
    pub mutations: Vec<String>,
}

impl Standby {
    /// It serves nothing if no policy asks.
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut standby = Self {
            variables: shared_variables(),
            ..Self::default()
        };
        let mut tests_by_fill = BTreeMap::<Fill, Vec<String>>::new();
        let mut bytes = 0;
        for (position, policy) in snapshot.policies().iter().enumerate() {
            if !policy.can_stand_by() {
                continue;
            }
            let variable = format!("policy{}", standby.policies.len());
            let applies = applies_in_full(policy);
            let earlier = snapshot.policies()[..position].iter().map(AsRef::as_ref);
            let fills = fills_of(policy, &format!("variables.{variable}"), earlier);

            let own_bytes = applies.len() + fills.iter().map(|(_, test)| test.len()).sum::<usize>();
            let new_fills = fills.iter().filter(|(fill, _)| !tests_by_fill.contains_key(fill));
            if bytes + own_bytes > MAX_BYTES || tests_by_fill.len() + new_fills.count() > MAX_FILLS {
                continue;
            }
            bytes += own_bytes;
            standby.policies.insert(policy.name().to_owned());
            standby.variables.push((variable, applies));
            for (fill, test) in fills {
                tests_by_fill.entry(fill).or_default().push(test);
            }
        }
        for (fill, tests) in tests_by_fill {
            let (applies, patch) = (any_of(&tests), fill.expression());
            standby
                .mutations
                .push(format!("variables.isOrdinary && {applies} ? ({patch}) : []"));
        }
        standby
    }
}

fn shared_variables() -> Vec<(String, String)> {
    let is_small = has_small_containers(&[List::Env, List::Limits].into());
    vec![
        (
            "namespaceLabels".into(),
            "namespaceObject.metadata.?labels.orValue({})".into(),
        ),
        ("podLabels".into(), "object.metadata.?labels.orValue({})".into()),
        (
            "isOrdinary".into(),
            format!(r#"{is_small} && !("{MIRROR_ANNOTATION}" in {ANNOTATIONS})"#),
        ),
    ]
}

/// Each of a policy's fills, with the test of whether to make it. `earlier` are the policies that come before it.
fn fills_of<'a>(policy: &Policy, applies: &str, earlier: impl Iterator<Item = &'a Policy>) -> Vec<(Fill, String)> {
    // The first policy that has a say chooses the scheduler, whether or not it has a standby.
    let rivals: Vec<_> = earlier.filter(|other| is_rival(other, policy)).map(may_apply).collect();
    let mut fills = Vec::new();
    for feature in &policy.parts.features {
        let mut test = applies.to_owned();
        if feature.name == DefaultScheduler::NAME && !rivals.is_empty() {
            test = format!("{applies} && !{}", any_of(&rivals));
        }
        for fill in (feature.fills)(feature).unwrap_or_default() {
            fills.push((fill, test.clone()));
        }
    }
    fills
}

/// Whether `other` can send one of the policy's Pods to another scheduler.
fn is_rival(other: &Policy, policy: &Policy) -> bool {
    let (Some(theirs), Some(own)) = (other.scheduler(), policy.scheduler()) else {
        return false;
    };
    let (Some((their_namespaces, _)), Some((own_namespaces, _))) = (other.selectors(), policy.selectors()) else {
        return false;
    };
    other.is_enforced() && theirs.name != own.name && their_namespaces.intersection(own_namespaces).is_some()
}

fn selects(policy: &Policy) -> String {
    match policy.selectors() {
        Some((namespaces, pods)) => all_of(&[passes(namespaces, NAMESPACE_LABELS), passes(pods, POD_LABELS)]),
        None => "false".into(),
    }
}

/// CEL has no clock, so an exemption counts whether or not it has expired.
fn applies_in_full(policy: &Policy) -> String {
    let mut exemptions = Vec::new();
    for exemption in &policy.parts.exemptions {
        exemptions.push(may_fit(exemption, NAMESPACE_LABELS, POD_LABELS));
    }
    format!("{} && !{}", selects(policy), any_of(&exemptions))
}

fn may_apply(policy: &Policy) -> String {
    let mut exemptions = Vec::new();
    for exemption in policy.lasting_exemptions() {
        let mut tests = vec![passes(&exemption.namespaces, NAMESPACE_LABELS)];
        tests.extend(exemption.requests);
        exemptions.push(all_of(&tests));
    }
    format!("{} && !{}", selects(policy), any_of(&exemptions))
}
