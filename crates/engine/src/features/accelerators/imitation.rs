//! What a sharing scheme's own webhook gives a Pod before the guard sees it.
//!
//! A manifest has yet to pass that webhook. Judged as it is, it would seem to lose a device that it will have.

use serde_json::json;

use super::{
    kai,
    schemes::{HAMI, Scheme, Writes},
    settings::{Accelerators, Sharing},
    vendors::NVIDIA,
};
use crate::{
    model::{
        json::{entries, text},
        key_pattern::matches_any,
        objects::Namespace,
    },
    subject::{Subject, edit::Edit, path::Path, pod::PodView},
};

/// Changes a Pod as the webhooks of a policy's schemes would, and names the schemes that changed it.
pub(super) fn imitate_webhooks(
    settings: &Accelerators,
    subject: &mut Subject<'_>,
    namespace: &Namespace,
) -> Vec<&'static str> {
    let mut names = Vec::new();
    for sharing in settings.all_sharing() {
        let edits = match sharing.scheme.writes {
            Writes::VariableFromConfigMap => point_at_config_map(subject.pod(), sharing),
            _ if (sharing.scheme.key, sharing.scheme.vendor) == (HAMI.key, HAMI.vendor) => {
                add_device_beside_shares(subject.pod(), sharing.scheme, namespace)
            }
            _ => Vec::new(),
        };
        if !edits.is_empty() {
            names.push(sharing.scheme.name);
        }
        for edit in edits {
            subject.edit(edit);
        }
    }
    names
}

/// KAI replaces an entry that is already there.
fn point_at_config_map(pod: PodView<'_>, sharing: &Sharing) -> Vec<Edit> {
    let Some(container) = pod.containers().find(|container| kai::gets_fraction(*container)) else {
        return Vec::new();
    };
    if kai::has_nv_fraction(container) || text(&pod.spec()["schedulerName"]) != sharing.scheduler {
        return Vec::new();
    }
    let generated = format!("generated{}", kai::PROTECTED_ENDING);
    let prefix = pod.annotation(kai::PREFIX).unwrap_or(&generated);
    let reference = json!({"name": kai::config_map(prefix, container), "key": NVIDIA.variable});
    let entry = json!({"name": NVIDIA.variable, "valueFrom": {"configMapKeyRef": reference}});
    let mut env = container.items("env").to_vec();
    match env.iter_mut().find(|own| own["name"] == NVIDIA.variable) {
        Some(own) if *own == entry => return Vec::new(),
        Some(own) => *own = entry,
        None => env.push(entry),
    }
    vec![
        Edit::Set(Path::annotation(kai::PREFIX), prefix.into()),
        Edit::Set(container.path(&["env"]), env.into()),
    ]
}

fn add_device_beside_shares(pod: PodView<'_>, scheme: &Scheme, namespace: &Namespace) -> Vec<Edit> {
    const IGNORE: &str = "hami.io/webhook";
    const SHARES: &[&str] = &["nvidia.com/gpumem*", "nvidia.com/gpucores"];
    let mut edits = Vec::new();
    let Some(device) = scheme.shares_need else { return edits };
    let has_other_scheduler = !matches!(
        text(&pod.spec()["schedulerName"]),
        "" | "default-scheduler" | "hami-scheduler"
    );
    if has_other_scheduler || [pod.label(IGNORE), namespace.label(IGNORE)].contains(&Some("ignore")) {
        return edits;
    }
    for container in pod.containers() {
        let mut limits = entries(&container.json["resources"]["limits"]);
        if container.limit(device).is_null() && limits.any(|(resource, _)| matches_any(SHARES, resource)) {
            edits.push(Edit::Set(container.path(&["resources", "limits", device]), "1".into()));
        }
    }
    edits
}
