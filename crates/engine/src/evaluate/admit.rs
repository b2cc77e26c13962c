//! Calls every webhook for one request, as the API server would.

use std::borrow::Cow;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    attempt::{Attempt, Effort, Interruption, attempt},
    decision::Decision,
    mutate::{Mutated, mutate, mutate_early},
    referred::judge_referred,
    validate::validate,
};
use crate::{
    features::pipeline::Pipeline,
    model::{
        json::{fill, text},
        review::{Operation, Review},
    },
    policy::snapshot::Snapshot,
    subject::{
        RANDOM_SUFFIX,
        defaults::{fill_api_defaults, give_first_status},
        presets::Presets,
    },
};

/// What becomes of a request.
#[derive(Debug)]
pub struct Admitted {
    /// Of all the webhooks together.
    pub decision: Decision,
    /// As the mutating webhooks leave it. If it is denied, it may be half changed. Null for any other object.
    pub pod: Value,
    /// The sharing schemes whose own webhooks were taken to have changed it.
    pub imitated: Vec<&'static str>,
}

/// The review's Pod is as the first webhook gets it; see [`Presets::fill`].
pub fn admit(snapshot: &Snapshot, review: &Review<'_>, presets: &Presets, effort: Effort) -> Attempt<Admitted> {
    match Pipeline::of_object(&review.object) {
        Some(pipeline) => judge_referred(snapshot, pipeline, review).map(|decision| Admitted {
            decision,
            pod: Value::Null,
            imitated: Vec::new(),
        }),
        None => attempt(call_each(snapshot, review, presets, effort)),
    }
}

fn call_each(
    snapshot: &Snapshot,
    review: &Review<'_>,
    presets: &Presets,
    effort: Effort,
) -> Result<Admitted, Interruption> {
    let Mutated { mut decision, mut pod } = mutate_early(snapshot, review.knowing(&review.facts), effort).answer()?;
    let mut imitated = Vec::new();
    if !decision.is_denied() {
        if review.operation == Operation::Create {
            imitated = snapshot.imitate_webhooks(&mut pod);
        }
        fill_api_defaults(&mut pod);
        let mutated = mutate(snapshot, review.about(Cow::Owned(pod)), effort).answer()?;
        add(&mut decision, mutated.decision);
        pod = mutated.pod;
    }
    if decision.is_denied() {
        decision.findings.retain(|finding| !finding.effect.is_change());
        decision.patch.clear();
    } else {
        fill_api_defaults(&mut pod);
        // After a webhook's change the API server's own plugins run again, for a new class or a new container.
        if snapshot.has_expressions() && !decision.patch.is_empty() {
            presets.fill(&mut pod, &review.namespace);
        }
        let mut last = review.about(Cow::Owned(about_to_be_stored(&pod, review.time)));
        if review.operation != Operation::Create {
            last.stored = Cow::Owned(about_to_be_stored(&review.stored, review.time));
        }
        add(&mut decision, validate(snapshot, &last, effort).answer()?);
    }
    Ok(Admitted {
        decision,
        pod,
        imitated,
    })
}

/// As the API server does, it says once what two calls say.
fn add(decision: &mut Decision, mut later: Decision) {
    let earlier = &decision.findings;
    // A change is never a repeat. Most calls report nothing else, and so need no search.
    if earlier.iter().any(|finding| !finding.effect.is_change()) {
        later
            .findings
            .retain(|finding| finding.effect.is_change() || !earlier.contains(finding));
    }
    decision.findings.append(&mut later.findings);
    decision.patch.append(&mut later.patch);
    decision.exempted.append(&mut later.exempted);
    decision.exempted.sort();
    decision.exempted.dedup();
}

/// The API server names a Pod, and gives it a status, between the mutating webhooks and the validating ones.
fn about_to_be_stored(pod: &Value, now: Timestamp) -> Value {
    let mut pod = pod.clone();
    if let Some(metadata) = pod.get_mut("metadata") {
        let generated = format!("{}{RANDOM_SUFFIX}", text(&metadata["generateName"]));
        fill(metadata, "name", generated);
        fill(metadata, "uid", "00000000-0000-4000-8000-000000000000");
        fill(metadata, "creationTimestamp", format!("{now:.0}"));
        fill(metadata, "generation", 1);
    }
    give_first_status(&mut pod);
    pod
}
