//! KAI's fractions: which container gets one, and from which ConfigMap.
//!
//! KAI's webhook points a container's variable at a ConfigMap, and its binder fills that in just before it binds the
//! Pod. The entry is sound only if the binder will do so. Nobody else may write its key, as for
//! any [source](super::sources), and no other container may read it.

use crate::{
    model::json::text,
    schema::CONTAINERS,
    subject::pod::{Container, PodView},
};

const FRACTIONS: [&str; 2] = ["gpu-fraction", "gpu-memory"];
/// Patterns for the annotations that ask for a fraction of either kind.
pub(super) const ASKS_FOR_FRACTION: &[&str] = &[FRACTIONS[0], FRACTIONS[1], "nvidia.com/container.*"];
const CONTAINER_NAME: &str = "gpu-fraction-container-name";
/// What the names of a Pod's ConfigMaps start with. The webhook keeps one that the author wrote.
pub(super) const PREFIX: &str = "runai/shared-gpu-configmap";
pub(super) const PROTECTED_ENDING: &str = "-shared-gpu";

pub(super) const IN_NAME_OF_SOURCE: &str = "-shared-gpu-";

pub(super) fn is_fractions_source(name: &str) -> bool {
    name.contains(IN_NAME_OF_SOURCE)
}

pub(super) fn asks_for_fraction(pod: PodView<'_>) -> bool {
    FRACTIONS.iter().any(|key| pod.annotation(key).is_some())
}

pub(super) fn gets_fraction(container: Container<'_>) -> bool {
    let pod = container.pod();
    if !asks_for_fraction(pod) || container.is_ephemeral() {
        return false;
    }
    match pod.annotation(CONTAINER_NAME) {
        Some(name) => container.name() == name,
        None => container.name() == text(&pod.spec()[CONTAINERS][0]["name"]),
    }
}

/// Whether it has a fraction of the newer kind, which needs no ConfigMap: a node plugin reads the Pod's annotations.
pub(super) fn has_nv_fraction(container: Container<'_>) -> bool {
    let pod = container.pod();
    let asks_for = |bound| {
        pod.annotation(&format!("nvidia.com/container.{}.gpu-memory.{bound}", container.name()))
            .is_some()
    };
    pod.annotations().next().is_some() && (asks_for("request") || asks_for("limit"))
}

/// The ConfigMap that the binder fills for the container that [gets the fraction](gets_fraction).
pub(super) fn config_map(prefix: &str, container: Container<'_>) -> String {
    let kind = if container.is_init() { "i" } else { "" };
    format!("{prefix}-{kind}{}", container.index())
}

/// The one that the webhook adds under `envFrom`.
pub(super) fn env_from_config_map(config_map: &str) -> String {
    format!("{config_map}-evar")
}
