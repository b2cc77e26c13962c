//! Works out what one policy would do if it were enforced.
//!
//! At admission, `Warn` and `Audit` policies share a small budget of their own. It is small enough for the thread that
//! read the review, so their cost can neither delay an answer nor use up what the enforcing policies need.

use std::borrow::Cow;

use serde_json::Value;

use crate::{
    Finding, Mismatch, Missing, Operation, Policy,
    cel::{Budget, Steps},
    evaluate::{apply, apply_rules, backstop, check_rules},
    matching::{Matched, Scene},
    review::Report,
    size, update,
};

const STEPS_FOR_ONE: u64 = 50_000;
const STEPS_FOR_ALL: u64 = 250_000;
/// Findings are paid for too, which bounds their memory.
const STEPS_PER_FINDING: u64 = 25;

/// What the policies that are not enforced find in a Pod. Each that the budget cannot pay for records a skip.
pub(crate) fn of_unenforced<'p>(
    scene: &Scene<'_>,
    policies: impl Iterator<Item = &'p Policy>,
    peers: &[Matched<'_>],
    pod: &Value,
) -> Result<Vec<Finding>, Missing> {
    let mut policies = policies
        .filter(|policy| scene.mismatch(policy, pod).is_none())
        .peekable();
    if policies.peek().is_none() {
        return Ok(Vec::new());
    }
    let cost_of_pod = size::steps_to_copy(pod);
    let mut left = STEPS_FOR_ALL;
    let mut all = Report::default();
    for policy in policies {
        let steps = if left >= STEPS_FOR_ONE {
            Steps::at_most(STEPS_FOR_ONE, "50,000 steps for a policy that is not enforced")
        } else {
            Steps::at_most(left, "250,000 steps for all policies that are not enforced")
        };
        let granted = steps.left();
        let mut report = Report::default();
        match Budget::new(&steps).step(cost_of_pod + policy.steps_to_compile_patterns) {
            Ok(()) => drop(try_out(scene, policy, peers, pod, &steps, &mut report)),
            Err(error) => report.push(policy.failure("", &error.to_string())),
        }
        let spent = granted - steps.left() + STEPS_PER_FINDING * report.findings.len() as u64;
        left = left.saturating_sub(spent);
        all.findings.append(&mut report.findings);
        all.missing.0.append(&mut report.missing.0);
    }
    all.missing.or(all.findings)
}

/// Reports what one policy would do beside the enforcing `peers`, or says why it does not match.
pub(crate) fn try_out<'p>(
    scene: &Scene<'_>,
    policy: &'p Policy,
    peers: &[Matched<'_>],
    pod: &Value,
    steps: &Steps,
    report: &mut Report,
) -> Option<Mismatch<'p>> {
    let matched = match scene.select(policy, pod, steps, report) {
        Ok(matched) => [matched],
        Err(mismatch) => return mismatch,
    };
    let mut pod = Cow::Borrowed(pod);
    match scene.request.operation {
        Operation::Create => {
            apply_rules(scene, &matched[0], &mut pod, steps, report, &mut Vec::new());
            apply(scene, &matched, peers, &mut pod, report, &mut Vec::new());
        }
        Operation::Debug(_) => backstop(scene, &matched, peers, &pod, report),
        Operation::Update(stored) => update::check(scene, &matched, peers, stored, &pod, steps, report),
    }
    check_rules(scene, &matched[0], &pod, steps, report);
    None
}
