//! What an evaluation may cost, in CEL's steps.
//!
//! Rules count their steps as they go. Features do not, so where they run once for each policy, their cost is
//! estimated beforehand from the Pod's size.

use super::attempt::{Effort, Interruption};
use crate::{
    cel::Steps,
    model::exemption::Exemption,
    model::{json::entries, regex::Regex, size},
    policy::Policy,
    subject::pod::PodView,
};

/// About a millisecond of work.
pub(super) const QUICK_STEPS: u64 = 20_000;
/// Past this, the regular expressions of one request's policies may push each other out of their cache.
const QUICK_STEPS_TO_COMPILE: usize = 100_000;

/// The steps that the enforcing policies have for one request.
pub(super) struct Allowance {
    effort: Effort,
    pub(super) steps: Steps,
}

impl Allowance {
    pub(super) fn new(effort: Effort, enforcing: &[&Policy]) -> Result<Self, Interruption> {
        if effort == Effort::Full {
            return Ok(Self {
                effort,
                steps: Steps::enforced(),
            });
        }
        if enforcing.iter().copied().map(steps_to_compile_patterns).sum::<usize>() > QUICK_STEPS_TO_COMPILE {
            return Err(Interruption::Time);
        }
        Ok(Self {
            effort,
            steps: Steps::at_most(QUICK_STEPS, "steps for a quick answer"),
        })
    }

    /// Fails if rules were cut short, or `further` steps would not be quick. Their findings are then worthless.
    pub(super) fn check(&self, further: usize) -> Result<(), Interruption> {
        if self.effort == Effort::Quick && self.steps.left() <= further as u64 {
            return Err(Interruption::Time);
        }
        Ok(())
    }
}

pub(super) fn steps_to_compile_patterns(policy: &Policy) -> usize {
    policy.parts.expressions.patterns.steps_to_compile()
}

/// The measures of a Pod that the cost of features grows with.
pub(super) struct PodSize {
    steps_to_copy: usize,
    image_bytes: usize,
    extended_resource_bytes: usize,
}

impl PodSize {
    pub(super) fn of(pod: PodView<'_>) -> Self {
        let mut size = Self {
            steps_to_copy: size::steps_to_copy(pod.json()),
            image_bytes: 0,
            extended_resource_bytes: 0,
        };
        for container in pod.containers() {
            size.image_bytes += container.image().len();
            for (resource, _) in entries(&container.json["resources"]["limits"]) {
                if resource.contains('/') {
                    size.extended_resource_bytes += resource.len();
                }
            }
        }
        size
    }

    /// One pass of a policy's features and exemptions over the Pod.
    pub(super) fn steps_for(&self, policy: &Policy) -> usize {
        const GLOB_BYTES_PER_STEP: usize = 64;
        let globs: usize = policy.exemptions().map(Exemption::count_globs).sum();
        let pattern_bytes: usize = policy.parts.features.iter().map(|feature| feature.pattern_bytes).sum();
        self.steps_to_copy
            + self.image_bytes.saturating_mul(globs) / GLOB_BYTES_PER_STEP
            + Regex::steps_to_search(self.extended_resource_bytes, pattern_bytes)
    }
}
