//! What one MutatingAdmissionPolicy must do to stand in for the mutating webhook.
//!
//! It makes a policy's fills only where that policy certainly applies in full. A Pod that it passes over is no danger:
//! it is not settled, so the validating entry, which fails closed, refuses it.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    selection::{all_of, any_of, may_fit, passes},
    settled::has_small_containers,
};
use crate::{
    policy::{Policy, snapshot::Snapshot},
    review::{
        fill::Fill,
        settled::{ANNOTATIONS, List},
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
pub struct Standby {
    /// The policies that it serves: those that ask and can be served, while there is room.
    pub policies: BTreeSet<String>,
    /// Each variable's name and expression, in order.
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
        let policies = snapshot.policies();
        if !policies.iter().any(|policy| policy.can_stand_by()) {
            return standby;
        }
        let mut enforced = Vec::new();
        for policy in policies.iter().filter(|policy| policy.is_enforced()) {
            enforced.push(Filling::of(policy));
        }
        let mut tests_by_fill = BTreeMap::<Fill, Vec<String>>::new();
        let mut bytes = 0;
        for (position, Filling { policy, .. }) in enforced.iter().enumerate() {
            if !policy.can_stand_by() {
                continue;
            }
            let variable = format!("policy{}", standby.policies.len());
            let applies = applies_in_full(policy);
            let fills = fills_among(&enforced, position, &format!("variables.{variable}"));

            let mut own_bytes = applies.len();
            let mut new_fills = 0;
            for (fill, test) in &fills {
                own_bytes += test.len();
                if !tests_by_fill.contains_key(fill) {
                    // Its patch holds it once for each list of containers.
                    own_bytes += 2 * fill.size();
                    new_fills += 1;
                }
            }
            if bytes + own_bytes > MAX_BYTES || tests_by_fill.len() + new_fills > MAX_FILLS {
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

/// A policy, and its fills.
struct Filling<'a> {
    policy: &'a Policy,
    fills: Vec<Fill>,
}

impl<'a> Filling<'a> {
    fn of(policy: &'a Policy) -> Self {
        let mut fills = Vec::new();
        for feature in &policy.parts.features {
            fills.extend(feature.settings.fills().unwrap_or_default());
        }
        Self { policy, fills }
    }
}

/// One policy's fills, each with the test of whether to make it. The other policies have their usual say, whether or
/// not they have a standby.
fn fills_among(all: &[Filling<'_>], position: usize, applies: &str) -> Vec<(Fill, String)> {
    let policy = all[position].policy;
    let mut fills = Vec::new();
    for own in all[position].fills.iter().filter(|fill| fill.is_ever_made()) {
        let mut fill = own.clone();
        for other in all {
            for theirs in &other.fills {
                if own.can_be_vetoed_by(theirs) && fill.size() <= MAX_BYTES && overlap(other.policy, policy) {
                    fill.heed(theirs, &may_apply(other.policy));
                }
            }
        }
        let mut tests = vec![applies.to_owned()];
        for earlier in &all[..position] {
            if earlier.fills.iter().any(|theirs| own.gives_way_to(theirs)) && overlap(earlier.policy, policy) {
                tests.push(format!("!({})", may_apply(earlier.policy)));
            }
        }
        fills.push((fill, all_of(&tests)));
    }
    fills
}

/// Whether a namespace can be under both.
fn overlap(other: &Policy, policy: &Policy) -> bool {
    let both = other.selectors().zip(policy.selectors());
    both.is_some_and(|((theirs, _), (own, _))| theirs.intersection(own).is_some())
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
