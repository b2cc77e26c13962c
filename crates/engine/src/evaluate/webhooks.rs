//! Calls the webhooks for a Pod in turn, as the API server would.

use std::borrow::Cow;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    attempt::{Effort, Interruption},
    create, debug,
    decision::Decision,
    mutate::{Mutated, Turn, mutate_in_turn},
    partial::drop_what_rests_on_absence,
    resize, update,
    validation::Advisor,
};
use crate::{
    model::{
        json::{fill, text},
        review::{Operation, Review},
    },
    policy::snapshot::Snapshot,
    review::attributes::Attributes,
    subject::{
        RANDOM_SUFFIX,
        defaults::{fill_api_defaults, give_first_status},
        pod::PodView,
        presets::Presets,
    },
};

/// What becomes of a request.
#[derive(Debug)]
pub struct Admitted {
    /// The findings and the patch of all the webhooks together.
    pub decision: Decision,
    /// As the mutating webhooks leave it. If it is denied, it may be half changed. Null for any other object.
    pub pod: Value,
    /// The sharing schemes whose own webhooks were taken to have changed it.
    pub imitated: Vec<&'static str>,
}

/// How far the Pod of a review has come.
#[derive(Clone, Copy)]
pub enum Progress<'a> {
    /// It is as the first webhook would get it: see [`Presets::fill`].
    Manifest(&'a Presets),
    /// It has been through the other products' webhooks.
    Admitted,
}

/// The changes stay in the decision even if the Pod is denied.
pub(super) fn run(
    snapshot: &Snapshot,
    review: &Review<'_>,
    progress: Progress<'_>,
    effort: Effort,
    advisor: Advisor,
) -> Result<Admitted, Interruption> {
    let admit = |pod: &Value| {
        let mut whole = review.about(Cow::Borrowed(pod));
        whole.partial_template = None;
        call_each(snapshot, &whole, progress, effort, advisor)
    };
    let mut admitted = admit(&review.object)?;
    if let Some(template) = &review.partial_template {
        let findings_in = |pod: &Value| Ok(admit(pod)?.decision.findings);
        drop_what_rests_on_absence(
            &mut admitted.decision.findings,
            snapshot,
            template,
            &review.object,
            findings_in,
        )?;
    }
    Ok(admitted)
}

fn call_each(
    snapshot: &Snapshot,
    review: &Review<'_>,
    progress: Progress<'_>,
    effort: Effort,
    advisor: Advisor,
) -> Result<Admitted, Interruption> {
    let early = mutate_in_turn(Turn::Early, snapshot, review.knowing(&review.facts), effort);
    let Mutated { mut decision, mut pod } = early.answer()?;
    let mut imitated = Vec::new();
    if !decision.is_denied() {
        if matches!(progress, Progress::Manifest(_)) && review.operation == Operation::Create {
            let namespace = Attributes::new(review, PodView::new(&pod))?.namespace;
            imitated = snapshot.imitate_webhooks(&mut pod, &namespace);
        }
        fill_api_defaults(&mut pod);
        let mutated = mutate_in_turn(Turn::Main, snapshot, review.about(Cow::Owned(pod)), effort).answer()?;
        add(&mut decision, mutated.decision);
        pod = mutated.pod;
    }
    if !decision.is_denied() {
        fill_api_defaults(&mut pod);
        // After a webhook's change the API server's own plugins run again, for a new class or a new container.
        if let Progress::Manifest(presets) = progress
            && snapshot.has_expressions()
            && !decision.patch.is_empty()
        {
            presets.fill(&mut pod, &review.namespace);
        }
        let mut last = review.about(Cow::Owned(about_to_be_stored(&pod, review.time)));
        if review.operation != Operation::Create {
            last.stored = Cow::Owned(about_to_be_stored(&review.stored, review.time));
        }
        add(&mut decision, check(snapshot, &last, effort, advisor)?);
    }
    Ok(Admitted {
        decision,
        pod,
        imitated,
    })
}

/// The validating webhook.
pub(super) fn check(
    snapshot: &Snapshot,
    review: &Review<'_>,
    effort: Effort,
    advisor: Advisor,
) -> Result<Decision, Interruption> {
    if snapshot
        .passes_over(&review.request(), PodView::new(&review.object))
        .is_some()
    {
        return Ok(Decision::default());
    }
    match review.operation {
        Operation::Create => create::check(snapshot, review, effort, advisor),
        Operation::Debug => debug::check(snapshot, review, effort, advisor),
        Operation::Update => update::check(snapshot, review, effort, advisor),
        Operation::Resize => resize::check(snapshot, review, effort, advisor),
    }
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
    decision.lifted.append(&mut later.lifted);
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
