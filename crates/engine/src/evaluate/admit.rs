//! What every webhook together answers to one request.

use serde_json::Value;

use super::{
    attempt::{Attempt, Effort, attempt},
    forecast::advise,
    referred::judge_referred,
    webhooks::{self, Admitted, Progress},
};
use crate::{
    features::pipeline::Pipeline, model::review::Review, policy::snapshot::Snapshot, subject::presets::Presets,
};

/// The review's object is as the first webhook gets it; see [`Presets::fill`].
pub fn admit(snapshot: &Snapshot, review: &Review<'_>, presets: &Presets, effort: Effort) -> Attempt<Admitted> {
    if let Some(pipeline) = Pipeline::of_object(&review.object) {
        return judge_referred(snapshot, pipeline, review).map(|decision| Admitted {
            decision,
            pod: Value::Null,
            imitated: Vec::new(),
        });
    }
    attempt(webhooks::run(
        snapshot,
        review,
        Progress::Manifest(presets),
        effort,
        advise,
    ))
    .map(|mut admitted| {
        admitted.decision.drop_changes_if_denied();
        admitted
    })
}
