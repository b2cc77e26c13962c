//! Counts the devices that a Pod's networks need, and has one container ask for what is lacking.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Config, annotation::Attachment};
use crate::{
    Network, Policy,
    edit::Edit,
    names,
    pod::{self, Container},
    quantity::Quantity,
    quoted,
    review::{Issue, Report, Setting},
};

/// Records what `honorExistingResources` has added, as `resource=count,...`, so that it is added once.
pub(super) const RECORD: &str = "podusher.dev/network-resources";
const CHOSEN: &str = "podusher.dev/network-container";
const KUBECTL_DEFAULT: &str = "kubectl.kubernetes.io/default-container";

pub(super) fn needs<'a>(
    networks: &[(&Attachment, &'a Network)],
    policy: &Policy,
    config: &Config,
    report: &mut Report,
) -> BTreeMap<&'a str, i64> {
    let mut needs = BTreeMap::new();
    for (attachment, network) in networks {
        for resource in config
            .resource_name_keys
            .iter()
            .filter_map(|key| network.annotation(key))
            .collect::<BTreeSet<_>>()
        {
            if is_extended_resource(resource) {
                *needs.entry(resource).or_default() += 1;
            } else {
                let problem = format!("network {attachment} names the resource {}", quoted(resource));
                report.deny(
                    policy,
                    Issue::in_pod(problem, "make that an extended resource, such as intel.com/sriov"),
                );
            }
        }
    }
    needs
}

fn is_extended_resource(name: &str) -> bool {
    name.contains('/')
        && !name.contains("kubernetes.io/")
        && !name.starts_with("requests.")
        && names::is_qualified_name(&format!("requests.{name}"))
}

fn amount(container: Container<'_>, resource: &str) -> Option<i64> {
    let resources = &container.json["resources"];
    ["limits", "requests"]
        .iter()
        .find_map(|kind| Quantity::from_json(&resources[kind][resource]))
        .map(Quantity::whole)
}

/// Adds the resources, and returns the new value of [`RECORD`] if that changes.
pub(super) fn provide<'a>(
    pod: &Value,
    annotation: &dyn Fn(&str) -> Option<&'a str>,
    needs: &BTreeMap<&str, i64>,
    (policy, config): Setting<'_, Config>,
    report: &mut Report,
) -> Option<String> {
    let containers = || pod::containers_in(pod, pod::REGULAR);
    let named = |key| annotation(key).map(|name| containers().find(|container| container.name() == name).ok_or(name));
    let chosen = named(CHOSEN).transpose().inspect_err(|name| {
        let problem = format!(
            "annotation {CHOSEN} names {}, which is not a regular container",
            quoted(name)
        );
        report.deny(policy, Issue::in_pod(problem, "correct it"));
    });
    let chosen = chosen.ok()?;
    let record = annotation(RECORD)
        .unwrap_or_default()
        .split(',')
        .filter_map(|pair| pair.split_once('='));
    let record: BTreeMap<_, i64> = record
        .filter_map(|(resource, count)| Some((resource, count.parse::<u16>().ok()?.into())))
        .collect();

    let mut record_is_due = false;
    for (&resource, &need) in needs {
        let total = containers()
            .filter_map(|container| amount(container, resource))
            .fold(0, i64::saturating_add);
        let on_top = if config.honor_existing_resources {
            need - record.get(resource).unwrap_or(&0)
        } else {
            0
        };
        record_is_due |= on_top > 0;
        let lacking = need.saturating_sub(total).max(on_top);
        let asking = || containers().find(|container| amount(*container, resource).is_some_and(|amount| amount > 0));
        let target = chosen
            .or_else(asking)
            .or_else(|| named(KUBECTL_DEFAULT)?.ok())
            .or_else(|| containers().next())?;
        if lacking > 0 {
            let count = amount(target, resource)
                .unwrap_or(0)
                .saturating_add(lacking)
                .to_string();
            let set = |kind| Edit::Set(target.path(&["resources", kind, resource]), count.as_str().into());
            let issue = Issue::new(
                target,
                format!("lacks {resource} for the Pod's networks"),
                format!("request {count}"),
            );
            report.fill(policy, issue, set("limits"));
            report.edits.push(set("requests"));
        }
    }
    record_is_due.then(|| {
        needs
            .iter()
            .map(|(resource, need)| format!("{resource}={need}"))
            .collect::<Vec<_>>()
            .join(",")
    })
}
