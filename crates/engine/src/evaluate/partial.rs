//! A custom controller adds to its templates: an image, a label, a GPU. So only what the author wrote can be denied.
//!
//! Whether a finding rests on that is told by trying two other Pods. One has nothing but the containers' names, and
//! whatever is found there too was found for an absence. The other has a GPU, the one addition that mends what is written.

use serde_json::{Value, json};

use super::attempt::Interruption;
use crate::{
    model::{
        finding::{Check, Effect, Finding},
        json::{fill, insert, items, items_mut},
    },
    policy::snapshot::Snapshot,
    schema::{AUTHORED_CONTAINERS, CONTAINERS},
    subject::presets::fill_defaults,
};

const GPU: &str = "nvidia.com/gpu";

/// `findings` are those in `pod`, which was made of `template`.
pub(super) fn drop_what_rests_on_absence(
    findings: &mut Vec<Finding>,
    snapshot: &Snapshot,
    template: &Value,
    pod: &Value,
    findings_in: impl Fn(&Value) -> Result<Vec<Finding>, Interruption>,
) -> Result<(), Interruption> {
    let may_rest_on_absence = |finding: &Finding| {
        let compiles = snapshot
            .named(&finding.policy)
            .is_some_and(|policy| policy.problems().is_empty());
        (finding.would_deny() || finding.effect == Effect::Skip)
            && compiles
            && !matches!(finding.check, Check::Lookup(_))
    };
    if !findings.iter().any(may_rest_on_absence) {
        return Ok(());
    }
    let in_skeleton = findings_in(&skeleton(pod))?;
    let with_gpu = findings_in(&given_a_gpu(pod))?;
    findings.retain(|finding| {
        let is_same = |other: &Finding| finding.repeats(other) && finding.effect == other.effect;
        match finding.check {
            _ if !may_rest_on_absence(finding) => true,
            Check::Validation(position) if reads_only_what_is_in(template, snapshot, finding, position) => true,
            Check::Validation(_) => !in_skeleton.iter().any(is_same) && with_gpu.iter().any(is_same),
            // A feature says whether a field is wrong or is absent.
            Check::Feature(_) => !in_skeleton.contains(finding),
            _ => !in_skeleton.iter().any(is_same),
        }
    });
    Ok(())
}

fn reads_only_what_is_in(template: &Value, snapshot: &Snapshot, finding: &Finding, position: usize) -> bool {
    let mut rules = snapshot
        .named(&finding.policy)
        .into_iter()
        .flat_map(|policy| &policy.parts.rules);
    rules.any(|rule| rule.name == finding.feature && rule.reads_only_what_is_in(position, template))
}

/// It keeps its labels, by which policies select it.
fn skeleton(pod: &Value) -> Value {
    let mut skeleton = json!({"apiVersion": "v1", "kind": "Pod", "metadata": pod["metadata"], "spec": {}});
    json_patch::merge(&mut skeleton, &json!({"metadata": {"annotations": null}}));
    for list in AUTHORED_CONTAINERS
        .into_iter()
        .filter(|list| pod["spec"][list].is_array())
    {
        let names = items(&pod["spec"][list])
            .iter()
            .map(|container| json!({"name": container["name"]}));
        skeleton["spec"][list] = names.collect();
    }
    fill_defaults(&mut skeleton);
    skeleton
}

fn given_a_gpu(pod: &Value) -> Value {
    let mut pod = pod.clone();
    let containers = items_mut(&mut pod["spec"], CONTAINERS);
    if containers
        .iter()
        .all(|container| container["resources"]["limits"][GPU].is_null())
        && let Some(first) = containers.first_mut()
    {
        fill(first, "resources", json!({}));
        if let Some(resources) = first.get_mut("resources") {
            insert(resources, "limits", GPU, "1");
        }
    }
    pod
}
