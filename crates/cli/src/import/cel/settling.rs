//! Podusher asks more of a mutation than its source did: run again on its own result, it must change nothing. So each is
//! tried on sample Pods, since one that always failed would deny them all.

use anyhow::{Result, bail};
use podusher_engine::{Policy, Presets, Protected, Snapshot, User};
use serde_json::{Value, json};

use super::draft::{Draft, MAX_NAME, Operation, dns_label};
use crate::offline::{Admission, creation};

enum Trial {
    Untouched,
    Changed,
    Failed { sample: &'static str, problem: String },
}

pub fn ensure(draft: &mut Draft) -> Result<()> {
    let appends = draft
        .expressions_mut()
        .iter()
        .any(|cel| cel.contains("/-\"") || cel.contains("/-'"));
    let failure = match try_on_samples(draft) {
        Trial::Changed => return Ok(()),
        Trial::Untouched if !appends => {
            draft.note("it now fails for a Pod where it changes its own result, or merges a list without keys; try it with --check");
            return Ok(());
        }
        Trial::Untouched => None,
        Trial::Failed { sample, problem } => Some(format!("it would fail for {sample}: {problem}")),
    };

    let marked = running_once(draft.clone());
    // Its validations would run only once too.
    let can_be_marked = draft.validations.is_empty() && !marked.operations.is_empty();
    if can_be_marked && !matches!(try_on_samples(&marked), Trial::Failed { .. }) {
        *draft = marked;
    } else if let Some(failure) = failure {
        // With selectors, it may be meant for other Pods than the samples.
        if draft.spec()["match"]["podSelector"].is_null() {
            bail!("here {failure}");
        }
        draft.note(format!("{failure}; try it with --check"));
    }
    Ok(())
}

fn running_once(mut draft: Draft) -> Draft {
    let key = json!(format!("imported.podusher.dev/{}", dns_label(&draft.name, MAX_NAME)));
    draft.require("once", &format!("!object.metadata.?annotations[?{key}].hasValue()"));
    let mark = format!("Object{{metadata: Object.metadata{{annotations: {{{key}: \"applied\"}}}}}}");
    draft
        .mutations
        .push(json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": mark}}));
    // `kubectl debug` cannot add an annotation.
    draft.operations.retain(|operation| *operation == Operation::Create);
    draft.note(format!(
        "it might change its own result, so it now marks a new Pod with the annotation {key} and passes over a Pod that \
         has it; a Pod's author can set that too"
    ));
    draft
}

fn try_on_samples(draft: &Draft) -> Trial {
    let mut spec = draft.spec();
    json_patch::merge(
        &mut spec,
        &json!({"mode": "Enforce", "match": null, "exemptions": null}),
    );
    let mut admission = Admission::new(Snapshot::new(
        [Policy::compile("draft", &spec).into()],
        Protected::default(),
    ));
    let mut trial = Trial::Untouched;
    for (sample, pod) in [("a plain Pod", plain_pod()), ("a Pod with a GPU", gpu_pod())] {
        let decision = admission.admit(&creation("default", &User::default()), &pod).decision;
        if let Some(failure) = decision.findings.iter().find(|finding| finding.effect.is_error()) {
            return Trial::Failed {
                sample,
                problem: failure.problem.to_string(),
            };
        }
        if !decision.patch.is_empty() {
            trial = Trial::Changed;
        }
    }
    trial
}

fn plain_pod() -> Value {
    pod_with(&json!({}))
}

fn gpu_pod() -> Value {
    let amounts = json!({"cpu": "1", "memory": "1Gi", "nvidia.com/gpu": "1"});
    pod_with(&json!({"requests": amounts, "limits": amounts}))
}

fn pod_with(resources: &Value) -> Value {
    let metadata = json!({"name": "sample", "namespace": "default", "labels": {"app": "sample"}, "annotations": {"app": "sample"}});
    let containers = json!([{"name": "main", "image": "app:1", "resources": resources}]);
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": containers}});
    Presets::default().fill(&mut pod, "default");
    pod
}
