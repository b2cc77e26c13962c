//! An object of the input, and the kinds that commands read.

use anyhow::{Result, bail, ensure};
use podusher_engine::{quoted, text};
use serde_json::Value;

/// The kinds that some command reads, by group.
const KINDS: [(&str, &[&str]); 8] = [
    (
        "",
        &[
            "Pod",
            "Namespace",
            "Node",
            "ConfigMap",
            "List",
            "ReplicationController",
            "LimitRange",
            "ServiceAccount",
        ],
    ),
    ("scheduling.k8s.io", &["PriorityClass"]),
    ("node.k8s.io", &["RuntimeClass"]),
    ("apps", &["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"]),
    ("batch", &["Job", "CronJob"]),
    ("podusher.dev", &["AdmissionPolicy", "PolicyTest"]),
    ("k8s.cni.cncf.io", &["NetworkAttachmentDefinition"]),
    ("admissionregistration.k8s.io", &["MutatingWebhookConfiguration"]),
];

/// An object, and where it stands.
pub struct Object {
    pub place: String,
    pub json: Value,
}

impl Object {
    pub fn kind(&self) -> &str {
        text(&self.json["kind"])
    }

    pub fn name(&self) -> &str {
        text(&self.json["metadata"]["name"])
    }

    pub fn namespace_or<'a>(&'a self, default: &'a str) -> &'a str {
        match text(&self.json["metadata"]["namespace"]) {
            "" => default,
            own => own,
        }
    }

    pub fn group(&self) -> &str {
        match text(&self.json["apiVersion"]).split_once('/') {
            Some((group, _)) => group,
            None => "",
        }
    }

    /// The group and kind, among those that we read, that this one is or is meant to be.
    pub fn known_kind(&self) -> Option<(&'static str, &'static str)> {
        let letters: String = self.kind().chars().filter(char::is_ascii_alphanumeric).collect();
        // A custom kind's group has a dot, and may reuse a name. Any other group is built in, or a mistake.
        let is_custom = self.group().contains('.');
        for (group, kinds) in KINDS {
            if is_custom && group != self.group() {
                continue;
            }
            if let Some(kind) = kinds.iter().find(|kind| kind.eq_ignore_ascii_case(&letters)) {
                return Some((group, kind));
            }
        }
        None
    }

    /// Other kinds are passed over, so a misspelt Pod would go untested without a word.
    pub(super) fn check_spelling(&self) -> Result<()> {
        let place = &self.place;
        if let Some((group, kind)) = self.known_kind() {
            ensure!(
                self.kind() == kind,
                "{place}: kind: {} is misspelt; write {kind}",
                quoted(self.kind())
            );
            ensure!(
                self.group() == group,
                "{place}: apiVersion: the group of {kind} is {group:?}"
            );
        }
        // So would one that was typed in full-width letters.
        if self.json["apiVersion"].is_string() && !self.kind().is_ascii() {
            bail!(
                "{place}: kind: {} may hold only ASCII letters and digits",
                quoted(self.kind())
            );
        }
        Ok(())
    }
}
