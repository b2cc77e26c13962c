//! Warns an author who seems to expect a device, in a container that is about to be told to ask for none.

use super::{
    kai,
    runtime::Exposure,
    schemes::{self, Scheme, Writes},
};
use crate::{
    model::{facts::Lookup, finding::Effect, key_pattern::matches_any, text::quoted},
    review::{
        attributes::Attributes,
        report::{Issue, Report},
    },
    subject::{
        networks::{self, DEFAULT_NETWORK, NETWORKS},
        pod::{Container, PodView},
    },
};

/// `resources` are those of its limits, none of which counts as a device.
pub(super) fn warn_of_limits(
    container: Container<'_>,
    resources: &[&str],
    exposure: &Exposure<'_>,
    attributes: &Attributes<'_>,
    report: &mut Report,
) {
    let variable = exposure.runtime.variable;
    // Whoever wrote the entry has said what the container gets.
    if container.has_variable(variable) {
        return;
    }
    for resource in resources {
        let Some(remedy) = remedy_for(resource, exposure) else {
            continue;
        };
        // A Pod that is refused needs no advice, and one that breaks isolation must cause no lookup of a network.
        if report.findings().iter().any(|finding| finding.effect == Effect::Deny) {
            return;
        }
        if is_nic(resource, container.pod(), attributes, report) {
            continue;
        }
        let problem = format!(
            "gets {variable}={}, as its limit on {} counts as no {}",
            exposure.strictest.row.no_devices,
            quoted(resource),
            exposure.runtime.vendor.device
        );
        let issue = Issue::in_container("unmatched", container, problem).about(*resource);
        return report.warn(exposure.strictest.by, issue.remedy(remedy));
    }
}

/// Whether one of the Pod's networks names the resource. NVIDIA's NICs share their domain with its GPUs.
fn is_nic(resource: &str, pod: PodView<'_>, attributes: &Attributes<'_>, report: &mut Report) -> bool {
    let mut is_named = false;
    for (key, home) in [
        (NETWORKS, attributes.request.namespace),
        (DEFAULT_NETWORK, "kube-system"),
    ] {
        let Some(value) = pod.annotation(key) else { continue };
        for attachment in networks::parse(key, value, home).unwrap_or_default() {
            if let Lookup::Found(network) =
                attributes
                    .facts
                    .network(&attachment.namespace, &attachment.name, &mut report.missing)
            {
                is_named |= network.names_resource(resource);
            }
        }
    }
    is_named
}

fn remedy_for(resource: &str, exposure: &Exposure<'_>) -> Option<String> {
    let vendor = exposure.runtime.vendor;
    if let Some(scheme) = schemes::serving(vendor).find(|scheme| matches_any(scheme.shares, resource)) {
        return remedy_for_share(scheme, exposure);
    }
    let may_be_renamed = resource.starts_with(vendor.renamed_within?);
    may_be_renamed.then(|| "if it is one, the policy needs a resourceRegex that matches it".to_owned())
}

fn remedy_for_share(scheme: &Scheme, exposure: &Exposure<'_>) -> Option<String> {
    let is_on = exposure
        .guards
        .iter()
        .any(|guard| guard.row.sharing_by(scheme).is_some());
    match (scheme.shares_need, is_on) {
        (Some(device), true) => Some(format!("request {device} beside it")),
        (Some(device), false) => Some(format!("request {device} beside it. {}", scheme.hint())),
        // The scheme hands the device over whatever the variable says.
        (None, true) => None,
        (None, false) => Some(format!("remove the limit. {}", scheme.hint())),
    }
}

/// For a container that has no entry for the variable, although its Pod asks for a fraction.
pub(super) fn warn_of_fraction(
    container: Container<'_>,
    exposure: &Exposure<'_>,
    attributes: &Attributes<'_>,
    report: &mut Report,
) {
    let mut sharing = exposure.strictest.row.sharing.iter();
    let Some(sharing) = sharing.find(|sharing| sharing.scheme.writes == Writes::VariableFromConfigMap) else {
        return;
    };
    // If the webhook has seen the Pod and written no entry, the cluster runs NvFractions, which needs none.
    let was_seen = attributes.sent_scheduler == sharing.scheduler || kai::has_nv_fraction(container);
    if was_seen || !kai::gets_fraction(container) {
        return;
    }
    let issue = Issue::in_container(
        "fraction",
        container,
        "gets no GPU, as KAI's webhook has not seen its fraction",
    );
    let remedy = "name KAI's scheduler in the Pod, or in the defaultScheduler of a policy with early: true";
    report.warn(exposure.strictest.by, issue.remedy(remedy));
}
