//! An object of the input, and the kinds that commands read.

use anyhow::{Result, bail, ensure};
use podusher_engine::{quoted, text};
use serde_json::Value;

const OUR_GROUP: &str = "podusher.dev";
const OUR_KINDS: &[&str] = &["AdmissionPolicy", "Exemption", "ExemptionRequest", "PolicyTest"];

/// The kinds that some command reads, by group.
const KINDS: [(&str, &[&str]); 9] = [
    (
        "",
        &[
            "Pod",
            "Namespace",
            "Node",
            "ConfigMap",
            "Secret",
            "List",
            "ReplicationController",
            "LimitRange",
            "ServiceAccount",
        ],
    ),
    ("scheduling.k8s.io", &["PriorityClass"]),
    ("resource.k8s.io", &["ResourceClaim", "ResourceClaimTemplate"]),
    ("node.k8s.io", &["RuntimeClass"]),
    ("apps", &["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"]),
    ("batch", &["Job", "CronJob"]),
    (OUR_GROUP, OUR_KINDS),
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

    pub fn is_exemption(&self) -> bool {
        self.known_kind() == Some((OUR_GROUP, "Exemption"))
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

    /// The kind of its group that is one slip of the finger away. Kubernetes has no two kinds that are so close.
    fn nearly_known_kind(&self) -> Option<&'static str> {
        let (_, kinds) = KINDS.iter().find(|(group, _)| *group == self.group())?;
        let is_near =
            |kind: &&str| kind.len().abs_diff(self.kind().len()) <= 1 && strsim::osa_distance(kind, self.kind()) == 1;
        kinds.iter().copied().find(is_near)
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
        } else if let Some(kind) = self.nearly_known_kind() {
            bail!("{place}: kind: {} is misspelt; write {kind}", quoted(self.kind()));
        } else if self.group() == OUR_GROUP {
            bail!(
                "{place}: kind: {} is not one of {}",
                quoted(self.kind()),
                OUR_KINDS.join(", ")
            );
        }
        ensure!(
            self.kind() == "PolicyTest" || !looks_like_test(&self.json),
            "{place}: kind: it has policies and cases, so write PolicyTest"
        );
        ensure!(
            !self.kind().ends_with("List")
                || self.json.get("items").is_some()
                || !has_field_in_any_case(&self.json, "items"),
            "{place}: write items in lower case"
        );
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

pub fn has_field_in_any_case(json: &Value, field: &str) -> bool {
    let mut fields = json.as_object().into_iter().flatten();
    fields.any(|(key, _)| key.eq_ignore_ascii_case(field))
}

/// A test that is passed over can never fail, so one is known by its fields too.
pub fn looks_like_test(json: &Value) -> bool {
    has_field_in_any_case(json, "cases") && has_field_in_any_case(json, "policies")
}
