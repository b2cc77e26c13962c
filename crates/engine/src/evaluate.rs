//! The two evaluations: what the mutating webhook changes, and what the validating webhook refuses.

use std::{borrow::Cow, collections::BTreeSet};

use json_patch::PatchOperation;
use podusher_api::{APPLIED_ANNOTATION, Mode};
use serde_json::Value;

use crate::{
    Decision, Effect, Facts, Finding, Mismatch, Missing, Operation, Policy, Request, Snapshot,
    edit::Edit,
    features::{self, Feature},
    matching::{Matched, Scene},
    pod,
    review::{Report, Review},
};

impl Snapshot {
    /// Applies the enforcing policies to `pod`, in place. After a denial or an error it may be half changed.
    pub fn mutate(&self, request: Request<'_>, pod: &mut Value, facts: &Facts) -> Result<Decision, Missing> {
        if self.passes_over(&request, pod).is_some() || matches!(request.operation, Operation::Update(_)) {
            return Ok(Decision::default());
        }
        let scene = Scene::new(request, facts)?;
        let (mut report, mut patch) = (Report::default(), Vec::new());
        let policies = self.enforcing(&scene, pod, &mut report.findings);
        let mut result = Cow::Owned(pod.take());
        apply(&scene, &policies, &[], &mut result, &mut report, &mut patch);
        *pod = result.into_owned();

        let mut decision = report.missing.or(Decision { findings: report.findings, patch })?;
        if decision.is_denied() {
            decision.findings.retain(|finding| !finding.effect.is_change());
            decision.patch.clear();
        } else if !decision.patch.is_empty() && matches!(request.operation, Operation::Create) {
            self.sign(pod, &mut decision);
        }
        Ok(decision)
    }

    /// Checks the final Pod against the enforcing policies, and works out what the others would have done.
    pub fn validate(&self, request: Request<'_>, pod: &Value, facts: &Facts) -> Result<Decision, Missing> {
        if self.passes_over(&request, pod).is_some() {
            return Ok(Decision::default());
        }
        let scene = Scene::new(request, facts)?;
        let mut report = self.check(&scene, pod);
        if let Operation::Update(stored) = request.operation {
            let before = self.check(&scene, stored);
            report.missing.0.extend(before.missing.0);
            self.excuse(&mut report.findings, &before.findings, stored, pod);
        }
        for finding in report.findings.iter_mut().filter(|finding| finding.effect.is_change()) {
            match request.operation {
                Operation::Update(_) => {}
                _ if finding.mode != Mode::Enforce => continue,
                _ => {
                    finding.remedy = format!("{}, or mend the mutating webhook that undoes this", finding.remedy).into()
                }
            }
            finding.effect = Effect::Deny;
        }
        report.missing.or(Decision { findings: report.findings, patch: Vec::new() })
    }

    pub(crate) fn passes_over(&self, request: &Request<'_>, pod: &Value) -> Option<Mismatch<'static>> {
        // Anyone can write the annotation. Of an existing Pod, only its owner hints at who did.
        let by_node =
            || request.user.map_or(pod["metadata"]["ownerReferences"][0]["kind"] == "Node", crate::User::is_node);
        let is_mirror = matches!(request.operation, Operation::Create)
            && pod::annotation(pod, "kubernetes.io/config.mirror").is_some()
            && by_node();
        self.protected
            .contains(request.namespace)
            .then_some(Mismatch::Protected)
            .or(is_mirror.then_some(Mismatch::Mirror))
    }

    pub(crate) fn enforcing(&self, scene: &Scene<'_>, pod: &Value, findings: &mut Vec<Finding>) -> Vec<Matched<'_>> {
        let policies = self.policies.iter().filter(|policy| policy.mode == Mode::Enforce);
        policies.filter_map(|policy| scene.select(policy, pod, findings)).collect()
    }

    fn check(&self, scene: &Scene<'_>, pod: &Value) -> Report {
        let mut report = Report::default();
        let enforcing = self.enforcing(scene, pod, &mut report.findings);
        backstop(scene, &enforcing, &[], pod, &mut report);
        if !matches!(scene.request.operation, Operation::Update(_)) {
            // The mutating webhook has given these warnings.
            report.findings.retain(|finding| finding.effect != Effect::Warn);
        }
        for policy in self.policies.iter().filter(|policy| policy.mode != Mode::Enforce) {
            try_out(scene, policy, &enforcing, pod, &mut report);
        }
        report
    }

    /// Drops what was as true before an update, so that a Pod older than its policy can still be changed.
    fn excuse(&self, findings: &mut Vec<Finding>, before: &[Finding], stored: &Value, pod: &Value) {
        fn identity(finding: &Finding) -> (&str, Option<&str>, &str, Option<&str>) {
            (&finding.policy, finding.container.as_deref(), &finding.problem, finding.evidence.as_deref())
        }
        // Whoever created the Pod may have had an exemption for its image that this requester lacks.
        let swapped: Vec<_> =
            pod::containers(stored).zip(pod::containers(pod)).filter(|(old, new)| old.image() != new.image()).collect();
        let owed_to_image = |finding: &Finding| {
            let policy = self.policies.iter().find(|policy| policy.name == finding.policy);
            let mut exemptions = policy.into_iter().flat_map(|policy| &policy.exemptions);
            let concerned =
                || swapped.iter().filter(|(old, _)| finding.container.as_deref().is_none_or(|name| name == old.name()));
            exemptions.any(|exemption| {
                exemption.lifts(&finding.feature)
                    && concerned()
                        .any(|(old, new)| exemption.fits_image(old.image()) && !exemption.fits_image(new.image()))
            })
        };
        let known: BTreeSet<_> = before.iter().map(identity).collect();
        findings.retain(|finding| {
            finding.effect.is_error() || !known.contains(&identity(finding)) || owed_to_image(finding)
        });
    }

    /// Records who changed the Pod, keeping what an earlier pass recorded.
    fn sign(&self, pod: &mut Value, decision: &mut Decision) {
        let earlier = pod::annotation(pod, APPLIED_ANNOTATION).unwrap_or_default();
        let is_ours = |pair: &&str| {
            pair.split_once('/').is_some_and(|(policy, feature)| {
                self.policies.iter().any(|known| &*known.name == policy && known.features().contains(&feature))
            })
        };
        let changes = decision.findings.iter().filter(|finding| finding.effect.is_change());
        let mut pairs: BTreeSet<_> = changes.map(|finding| format!("{}/{}", finding.policy, finding.feature)).collect();
        pairs.extend(earlier.split(',').take(256).filter(is_ours).map(str::to_owned));
        let value = Vec::from_iter(pairs).join(",");
        // The annotation only informs, so it must not be what makes a Pod invalid.
        if value != earlier && APPLIED_ANNOTATION.len() + value.len() <= pod::annotation_room(pod) {
            Edit::Set(pod::annotation_path(APPLIED_ANNOTATION), value.into()).apply(pod, &mut decision.patch);
        }
    }
}

/// Runs each feature on the Pod as the one before left it.
fn apply(
    scene: &Scene<'_>,
    policies: &[Matched<'_>],
    peers: &[Matched<'_>],
    pod: &mut Cow<'_, Value>,
    report: &mut Report,
    patch: &mut Vec<PatchOperation>,
) {
    for feature in features::ALL {
        let step =
            if matches!(scene.request.operation, Operation::Create) { Some(feature.apply) } else { feature.guard() };
        run(feature, step, Review { feature: feature.name, scene, pod, policies, peers }, report);
        for edit in report.edits.drain(..) {
            edit.apply(pod.to_mut(), patch);
        }
    }
}

/// Runs the checks that must hold of the final Pod.
fn backstop(scene: &Scene<'_>, policies: &[Matched<'_>], peers: &[Matched<'_>], pod: &Value, report: &mut Report) {
    for feature in features::ALL {
        let step =
            if matches!(scene.request.operation, Operation::Debug(_)) { feature.guard() } else { feature.backstop };
        run(feature, step, Review { feature: feature.name, scene, pod, policies, peers }, report);
    }
    report.edits.clear();
}

fn run(feature: &Feature, step: Option<features::Step>, review: Review<'_>, report: &mut Report) {
    if let Some(step) = step.filter(|_| review.policies.iter().any(|matched| (feature.is_on)(&matched.policy.settings)))
    {
        report.feature = feature.name;
        step(review, report);
    }
}

/// Works out what one policy would do if it were enforced.
pub(crate) fn try_out(scene: &Scene<'_>, policy: &Policy, peers: &[Matched<'_>], pod: &Value, report: &mut Report) {
    let Some(matched) = scene.select(policy, pod, &mut report.findings) else { return };
    match scene.request.operation {
        Operation::Create => apply(scene, &[matched], peers, &mut Cow::Borrowed(pod), report, &mut Vec::new()),
        Operation::Debug(_) | Operation::Update(_) => backstop(scene, &[matched], peers, pod, report),
    }
}
