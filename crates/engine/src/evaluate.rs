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
        let scene = Scene::new(request, pod, facts)?;
        let (mut report, mut patch) = (Report::default(), Vec::new());
        let mut result = Cow::Owned(pod.take());
        if matches!(request.operation, Operation::Create) {
            // A rule may add the label that a later policy selects.
            for policy in
                self.candidates(&scene, None).filter(|policy| policy.mode == Mode::Enforce && !policy.rules.is_empty())
            {
                // What keeps a policy from being evaluated is reported below, once.
                if let Ok(matched) = scene.select(policy, &result, &mut Vec::new()) {
                    apply_rules(&scene, &matched, &mut result, &mut report.findings, &mut patch);
                }
            }
        }
        let policies = self.enforcing(&scene, &result, &mut report.findings);
        apply(&scene, &policies, &[], &mut result, &mut report, &mut patch);
        *pod = result.into_owned();
        if report.findings.iter().any(Finding::denies) {
            // The validating webhook will not be called, and a denial lists every violation.
            policies.iter().for_each(|matched| check_rules(&scene, matched, pod, &mut report.findings));
            report.findings.dedup();
        }

        let mut decision =
            report.missing.or(Decision { findings: report.findings, patch, unfinished: scene.was_cut_short() })?;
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
        let scene = Scene::new(request, pod, facts)?;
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
        report.missing.or(Decision { findings: report.findings, patch: Vec::new(), unfinished: scene.was_cut_short() })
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
        let policies = self.candidates(scene, Some(pod)).filter(|policy| policy.mode == Mode::Enforce);
        policies.filter_map(|policy| scene.select(policy, pod, findings).ok()).collect()
    }

    fn check(&self, scene: &Scene<'_>, pod: &Value) -> Report {
        let mut report = Report::default();
        let enforcing = self.enforcing(scene, pod, &mut report.findings);
        backstop(scene, &enforcing, &[], pod, &mut report);
        enforcing.iter().for_each(|matched| check_rules(scene, matched, pod, &mut report.findings));
        if !matches!(scene.request.operation, Operation::Update(_)) {
            // The mutating webhook has given these warnings.
            report.findings.retain(|finding| finding.effect != Effect::Warn);
        }
        for policy in self.candidates(scene, Some(pod)).filter(|policy| policy.mode != Mode::Enforce) {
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
        // A rule has `oldObject`, and can make such allowances itself.
        let is_of_feature = |finding: &Finding| features::ALL.iter().any(|feature| feature.name == finding.feature);
        let known: BTreeSet<_> = before.iter().filter(|finding| is_of_feature(finding)).map(identity).collect();
        findings.retain(|finding| {
            finding.effect.is_error() || !known.contains(&identity(finding)) || owed_to_image(finding)
        });
    }

    /// Records who changed the Pod, keeping what an earlier pass recorded.
    fn sign(&self, pod: &mut Value, decision: &mut Decision) {
        let earlier = pod::annotation(pod, APPLIED_ANNOTATION).unwrap_or_default();
        let is_ours = |pair: &&str| {
            pair.split_once('/').is_some_and(|(policy, feature)| {
                self.policies.iter().any(|known| {
                    &*known.name == policy
                        && known.features().into_iter().chain(known.rules()).any(|name| name == feature)
                })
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

fn apply_rules(
    scene: &Scene<'_>,
    matched: &Matched<'_>,
    pod: &mut Cow<'_, Value>,
    findings: &mut Vec<Finding>,
    patch: &mut Vec<PatchOperation>,
) {
    for rule in matched.rules(pod).into_iter().filter(|rule| rule.mutates()) {
        let outcome = rule.mutate(scene, pod).transpose().map(|changed| {
            let changed = changed?;
            let operations = json_patch::diff(pod, &changed).0;
            // The API server refuses a patch of more than 10,000 operations.
            if patch.len() + operations.len() > 5000 {
                return Err(crate::cel::Error::OverLimit("5,000 changes to a Pod"));
            }
            let paths: Vec<_> = operations.iter().take(5).map(|operation| operation.path().as_str()).collect();
            let text = format!(
                "changes {}{}",
                paths.join(", "),
                if operations.len() > paths.len() { " and more" } else { "" }
            );
            patch.extend(operations);
            *pod = Cow::Owned(changed);
            Ok((Effect::Fill, text))
        });
        findings.extend(outcome.map(|outcome| matched.policy.ruling(rule, outcome)));
    }
}

fn check_rules(scene: &Scene<'_>, matched: &Matched<'_>, pod: &Value, findings: &mut Vec<Finding>) {
    for rule in matched.rules(pod).into_iter().filter(|rule| rule.validates()) {
        let outcomes =
            rule.validate(scene, pod).into_iter().map(|outcome| outcome.map(|message| (Effect::Deny, message)));
        findings.extend(outcomes.map(|outcome| matched.policy.ruling(rule, outcome)));
    }
}

/// Works out what one policy would do if it were enforced, or says why it does not match.
pub(crate) fn try_out<'p>(
    scene: &Scene<'_>,
    policy: &'p Policy,
    peers: &[Matched<'_>],
    pod: &Value,
    report: &mut Report,
) -> Option<Mismatch<'p>> {
    let matched = match scene.select(policy, pod, &mut report.findings) {
        Ok(matched) => [matched],
        Err(mismatch) => return mismatch,
    };
    let mut pod = Cow::Borrowed(pod);
    if matches!(scene.request.operation, Operation::Create) {
        apply_rules(scene, &matched[0], &mut pod, &mut report.findings, &mut Vec::new());
        apply(scene, &matched, peers, &mut pod, report, &mut Vec::new());
    } else {
        backstop(scene, &matched, peers, &pod, report);
    }
    check_rules(scene, &matched[0], &pod, &mut report.findings);
    None
}
