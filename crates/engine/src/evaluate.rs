//! The two evaluations: what the mutating webhook changes, and what the validating webhook refuses.

use std::{borrow::Cow, collections::BTreeSet};

use json_patch::PatchOperation;
use podusher_api::{APPLIED_ANNOTATION, Mode};
use serde_json::Value;

use crate::{
    Decision, Effect, Facts, Finding, Mismatch, Missing, Operation, Request, Snapshot,
    cel::{Error, Steps},
    edit::Edit,
    features::{self, Feature},
    matching::{Matched, Scene},
    pod,
    review::{Report, Review},
    size, trial, update,
};

/// About a millisecond of work.
const HURRIED_STEPS: u64 = 20_000;
/// The API server refuses a longer patch, with an error that names no policy.
const MAX_OPERATIONS: usize = 10_000;
const MAX_RULE_OPERATIONS: usize = 5000;
/// What all rules together may add to a Pod, in memory.
const MAX_RULE_BYTES: usize = 16 << 20;

fn steps_for_enforcing(facts: &Facts) -> Steps {
    if facts.hurry {
        Steps::at_most(HURRIED_STEPS, "steps for a quick answer")
    } else {
        Steps::enforced()
    }
}

impl Snapshot {
    /// Applies the enforcing policies to `pod`, in place. After a denial or an error it may be half changed.
    pub fn mutate(&self, request: Request<'_>, pod: &mut Value, facts: &Facts) -> Result<Decision, Missing> {
        if self.passes_over(&request, pod).is_some() || matches!(request.operation, Operation::Update(_)) {
            return Ok(Decision::default());
        }
        let scene = Scene::new(request, pod, facts)?;
        let steps = steps_for_enforcing(facts);
        let (mut report, mut patch) = (Report::default(), Vec::new());
        let mut result = Cow::Owned(pod.take());
        if matches!(request.operation, Operation::Create) {
            // A rule may add the label that a later policy selects.
            for policy in self
                .candidates(&scene, None)
                .filter(|policy| policy.mode == Mode::Enforce && !policy.rules.is_empty())
            {
                // What keeps a policy from being evaluated is reported below, once.
                if let Ok(matched) = scene.select(policy, &result, &steps, &mut Report::default()) {
                    apply_rules(&scene, &matched, &mut result, &steps, &mut report, &mut patch);
                }
            }
        }
        let policies = self.enforcing(&scene, &result, &steps, &mut report);
        apply(&scene, &policies, &[], &mut result, &mut report, &mut patch);
        *pod = result.into_owned();
        // One more operation is kept for our annotation.
        if patch.len() >= MAX_OPERATIONS
            && let Some(last) = report.findings.iter().rfind(|finding| finding.effect.is_change())
        {
            report.push(Finding::over_limit(last.policy.clone(), last.mode, "10,000 changes"));
        }
        if report.findings.iter().any(Finding::denies) {
            // The validating webhook will not be called, and a denial lists every violation.
            policies
                .iter()
                .for_each(|matched| check_rules(&scene, matched, pod, &steps, &mut report));
            report.findings.dedup();
        }

        let unfinished = facts.hurry && steps.left() == 0;
        let mut decision = report.missing.or(Decision {
            findings: report.findings,
            patch,
            unfinished,
        })?;
        if decision.is_denied() {
            decision.findings.retain(|finding| !finding.effect.is_change());
            decision.patch.clear();
        } else if !decision.patch.is_empty() && matches!(request.operation, Operation::Create) {
            self.sign(pod, &mut decision);
        }
        Ok(decision)
    }

    /// Checks the final Pod against the enforcing policies, and works out what the others would have done.
    ///
    /// An update is judged only if it changes an image or one of the [`reviewed_annotations`](crate::reviewed_annotations).
    pub fn validate(&self, request: Request<'_>, pod: &Value, facts: &Facts) -> Result<Decision, Missing> {
        let is_harmless = matches!(request.operation, Operation::Update(stored) if !update::is_reviewed(stored, pod));
        if is_harmless || self.passes_over(&request, pod).is_some() {
            return Ok(Decision::default());
        }
        let scene = Scene::new(request, pod, facts)?;
        let steps = steps_for_enforcing(facts);
        let mut report = Report::default();
        let enforcing = self.enforcing(&scene, pod, &steps, &mut report);
        if let Operation::Update(stored) = request.operation {
            update::check(&scene, &enforcing, &enforcing, stored, pod, &steps, &mut report);
        } else {
            backstop(&scene, &enforcing, &[], pod, &mut report);
            // The mutating webhook has given these warnings.
            report.findings.retain(|finding| finding.effect != Effect::Warn);
        }
        enforcing
            .iter()
            .for_each(|matched| check_rules(&scene, matched, pod, &steps, &mut report));

        // The enforcing policies have their facts and their time first, so that no other can take those from them.
        let unfinished = facts.hurry && steps.left() == 0;
        let mut findings = report.missing.or(report.findings)?;
        if !unfinished {
            let unenforced = self
                .candidates(&scene, Some(pod))
                .filter(|policy| policy.mode != Mode::Enforce);
            findings.extend(trial::of_unenforced(&scene, unenforced, &enforcing, pod)?);
        }
        for finding in findings.iter_mut().filter(|finding| finding.effect.is_change()) {
            match request.operation {
                Operation::Update(_) => {}
                _ if finding.mode != Mode::Enforce => continue,
                _ => {
                    finding.remedy = format!("{}, or mend the mutating webhook that undoes this", finding.remedy).into()
                }
            }
            finding.effect = Effect::Deny;
        }
        Ok(Decision {
            findings,
            patch: Vec::new(),
            unfinished,
        })
    }

    pub(crate) fn passes_over(&self, request: &Request<'_>, pod: &Value) -> Option<Mismatch<'static>> {
        // Anyone can write the annotation. Of an existing Pod, only its owner hints at who did.
        let by_node = || {
            request.user.map_or(
                pod["metadata"]["ownerReferences"][0]["kind"] == "Node",
                crate::User::is_node,
            )
        };
        let is_mirror = matches!(request.operation, Operation::Create)
            && pod::annotation(pod, "kubernetes.io/config.mirror").is_some()
            && by_node();
        self.protected
            .contains(request.namespace)
            .then_some(Mismatch::Protected)
            .or(is_mirror.then_some(Mismatch::Mirror))
    }

    pub(crate) fn enforcing(
        &self,
        scene: &Scene<'_>,
        pod: &Value,
        steps: &Steps,
        report: &mut Report,
    ) -> Vec<Matched<'_>> {
        let policies = self
            .candidates(scene, Some(pod))
            .filter(|policy| policy.mode == Mode::Enforce);
        policies
            .filter_map(|policy| scene.select(policy, pod, steps, report).ok())
            .collect()
    }

    /// Records who changed the Pod, keeping what an earlier pass recorded.
    fn sign(&self, pod: &mut Value, decision: &mut Decision) {
        let earlier = pod::annotation(pod, APPLIED_ANNOTATION).unwrap_or_default();
        let is_ours = |pair: &&str| {
            pair.split_once('/').is_some_and(|(policy, feature)| {
                self.policies.iter().any(|known| {
                    &*known.name == policy
                        && known
                            .features()
                            .into_iter()
                            .chain(known.rules())
                            .any(|name| name == feature)
                })
            })
        };
        let changes = decision.findings.iter().filter(|finding| finding.effect.is_change());
        let mut pairs: BTreeSet<_> = changes
            .map(|finding| format!("{}/{}", finding.policy, finding.feature))
            .collect();
        pairs.extend(earlier.split(',').take(256).filter(is_ours).map(str::to_owned));
        let value = Vec::from_iter(pairs).join(",");
        // The annotation only informs, so it must not be what makes a Pod invalid.
        if value != earlier && APPLIED_ANNOTATION.len() + value.len() <= pod::annotation_room(pod) {
            Edit::Set(pod::annotation_path(APPLIED_ANNOTATION), value.into()).apply(pod, &mut decision.patch);
        }
    }
}

/// Runs each feature on the Pod as the one before left it.
pub(crate) fn apply(
    scene: &Scene<'_>,
    policies: &[Matched<'_>],
    peers: &[Matched<'_>],
    pod: &mut Cow<'_, Value>,
    report: &mut Report,
    patch: &mut Vec<PatchOperation>,
) {
    for feature in features::ALL {
        let step = if matches!(scene.request.operation, Operation::Create) {
            Some(feature.apply)
        } else {
            feature.guard()
        };
        run(
            feature,
            step,
            Review {
                feature: feature.name,
                scene,
                pod,
                policies,
                peers,
            },
            report,
        );
        for edit in report.edits.drain(..) {
            edit.apply(pod.to_mut(), patch);
        }
    }
}

/// Runs the checks that must hold of the final Pod.
pub(crate) fn backstop(
    scene: &Scene<'_>,
    policies: &[Matched<'_>],
    peers: &[Matched<'_>],
    pod: &Value,
    report: &mut Report,
) {
    for feature in features::ALL {
        let step = if matches!(scene.request.operation, Operation::Debug(_)) {
            feature.guard()
        } else {
            feature.backstop
        };
        run(
            feature,
            step,
            Review {
                feature: feature.name,
                scene,
                pod,
                policies,
                peers,
            },
            report,
        );
    }
    report.edits.clear();
}

fn run(feature: &Feature, step: Option<features::Step>, review: Review<'_>, report: &mut Report) {
    if let Some(step) = step.filter(|_| {
        review
            .policies
            .iter()
            .any(|matched| (feature.is_on)(&matched.policy.settings))
    }) {
        report.feature = feature.name;
        step(review, report);
    }
}

pub(crate) fn apply_rules(
    scene: &Scene<'_>,
    matched: &Matched<'_>,
    pod: &mut Cow<'_, Value>,
    steps: &Steps,
    report: &mut Report,
    patch: &mut Vec<PatchOperation>,
) {
    for rule in matched.rules(pod).into_iter().filter(|rule| rule.mutates()) {
        let outcome = rule.mutate(scene, pod, steps).transpose().map(|changed| {
            let changed = changed?;
            let operations = json_patch::diff(pod, &changed).0;
            if patch.len() + operations.len() > MAX_RULE_OPERATIONS {
                return Err(Error::OverLimit("5,000 changes to a Pod"));
            }
            if patch.iter().chain(&operations).map(bytes_added).sum::<usize>() > MAX_RULE_BYTES {
                return Err(Error::OverLimit("16 MiB of changes to a Pod"));
            }
            let paths: Vec<_> = operations
                .iter()
                .take(5)
                .map(|operation| operation.path().as_str())
                .collect();
            let text = format!(
                "changes {}{}",
                paths.join(", "),
                if operations.len() > paths.len() {
                    " and more"
                } else {
                    ""
                }
            );
            patch.extend(operations);
            *pod = Cow::Owned(changed);
            Ok((Effect::Fill, text))
        });
        if let Some(outcome) = outcome {
            report.push(matched.policy.ruling(rule, outcome));
        }
    }
}

fn bytes_added(operation: &PatchOperation) -> usize {
    const OBJECT_BYTES: usize = 640;
    let value = match operation {
        PatchOperation::Add(add) => &add.value,
        PatchOperation::Replace(replace) => &replace.value,
        _ => &Value::Null,
    };
    operation.path().as_str().len() + size::bytes(value, OBJECT_BYTES)
}

pub(crate) fn check_rules(scene: &Scene<'_>, matched: &Matched<'_>, pod: &Value, steps: &Steps, report: &mut Report) {
    for rule in matched.rules(pod).into_iter().filter(|rule| rule.validates()) {
        for outcome in rule.validate(scene, pod, steps) {
            report.push(
                matched
                    .policy
                    .ruling(rule, outcome.map(|message| (Effect::Deny, message))),
            );
        }
    }
}
