//! Keeps a Pod to the nodes that have its networks.

use std::collections::BTreeMap;

use super::{NetworkSetting, request::Attached};
use crate::{
    model::{json::items, names, objects::Network, text::quoted},
    review::report::{Issue, Report},
    subject::{edit::Edit, path::Path, pod::PodView},
};

pub(super) fn provide(pod: PodView<'_>, networks: &[Attached<'_>], by: NetworkSetting<'_>, report: &mut Report) {
    // By label: the first network that needs it, and the value.
    let mut wanted = BTreeMap::new();
    for Attached { attachment, network } in networks {
        let Some(term) = network.annotation(Network::NODE_SELECTOR) else {
            continue;
        };
        let (key, value) = term.split_once('=').unwrap_or((term, ""));
        let (key, value) = (key.trim(), value.trim());
        let (first, first_value) = *wanted.entry(key).or_insert((attachment, value));
        if !names::is_qualified_name(key) || !names::is_label_value(value) {
            let problem = format!("network {attachment} has the nodeSelector {}", quoted(term));
            let issue = Issue::in_pod("badSelector", problem).about(attachment.to_string());
            report.deny(by, issue.remedy("make that one label, as key=value"));
        } else if first_value != value {
            let problem = format!("networks {first} and {attachment} need different values of the node label {key}");
            let issue = Issue::in_pod("conflict", problem).about(attachment.to_string());
            report.deny(by, issue.remedy("use only one of them"));
        }
    }

    for (key, (attachment, value)) in wanted {
        let issue = Issue::in_pod("nodeLabel", format!("network {attachment} is only on some nodes")).about(key);
        let issue = issue.remedy(format!("set nodeSelector {} to {}", quoted(key), quoted(value)));
        let edit = Edit::Set(Path::spec(&["nodeSelector", key]), value.into());
        match pod.spec()["nodeSelector"][key].as_str() {
            None => report.fill(by, issue, edit),
            Some(own) if own != value => report.overrule(by, issue, edit),
            Some(_) => continue,
        }
        if is_of_daemon_set(pod) {
            let problem = format!(
                "network {attachment} is only on some nodes, so on the others this DaemonSet's Pods stay Pending"
            );
            let remedy = format!("set nodeSelector {} to {} in the DaemonSet", quoted(key), quoted(value));
            report.warn(by, Issue::in_pod("daemonSet", problem).about(key).remedy(remedy));
        }
    }
}

/// Its controller has tied such a Pod to one node, by the template's selector and not by the one that is added here.
fn is_of_daemon_set(pod: PodView<'_>) -> bool {
    let mut owners = items(&pod.metadata()["ownerReferences"]).iter();
    owners.any(|owner| owner["kind"] == "DaemonSet" && owner["controller"] == true)
}
