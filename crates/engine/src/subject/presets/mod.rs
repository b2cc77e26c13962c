//! What Kubernetes' own admission plugins give a Pod, before any webhook sees it.

mod limit_range;
mod service_account;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use self::{limit_range::LimitRange, service_account::ServiceAccount};
use super::{
    defaults::{MIRROR_ANNOTATION, fill_api_defaults, fill_recursively},
    pod::PodView,
};
use crate::{
    model::{
        json::{entries, fill, insert, items, push, text},
        names::is_dns_subdomain,
        text::quoted,
    },
    schema::POD,
};

const SYSTEM_PRIORITIES: [(&str, i64); 2] = [
    ("system-cluster-critical", 2_000_000_000),
    ("system-node-critical", 2_000_001_000),
];
const DEFAULT_PREEMPTION: &str = "PreemptLowerPriority";

/// The LimitRanges, ServiceAccounts, PriorityClasses and RuntimeClasses that a Pod is filled in from.
#[derive(Debug, Default)]
pub struct Presets {
    /// By namespace, and then by name.
    limit_ranges: BTreeMap<String, BTreeMap<String, LimitRange>>,
    accounts: BTreeMap<(String, String), ServiceAccount>,
    priority_classes: BTreeMap<String, PriorityClass>,
    runtime_classes: BTreeMap<String, RuntimeClass>,
    pub(crate) is_incomplete: bool,
}

#[derive(Debug)]
struct PriorityClass {
    value: i64,
    is_default: bool,
    preemption_policy: String,
}

#[derive(Debug)]
struct RuntimeClass {
    overhead: Value,
    scheduling: Value,
}

/// One request to the API server for presets. It gives an object, or a list of them.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PresetLookup {
    /// The kind, which the items of a list lack.
    pub kind: &'static str,
    /// What to get.
    pub path: String,
}

/// Gives a Pod from a file the defaults that it would have at admission, apart from the volume of its token.
pub fn fill_defaults(pod: &mut Value) {
    fill_api_defaults(pod);
    if pod["spec"].is_object() {
        name_account(pod);
        Presets::default().set_priority(&mut pod["spec"]);
        tolerate_outages(&mut pod["spec"]);
    }
}

impl Presets {
    /// The kinds that [`Self::add`] takes.
    pub const KINDS: [&str; 4] = ["LimitRange", "ServiceAccount", "PriorityClass", "RuntimeClass"];

    /// Keeps what is needed of an object. `namespace` is its own, if it has one.
    pub fn add(&mut self, kind: &str, namespace: &str, object: &Value) {
        let name = text(&object["metadata"]["name"]).to_owned();
        match kind {
            "LimitRange" => {
                let in_namespace = self.limit_ranges.entry(namespace.to_owned()).or_default();
                in_namespace.insert(name, LimitRange::new(object));
            }
            "ServiceAccount" => {
                self.accounts
                    .insert((namespace.to_owned(), name), ServiceAccount::new(object));
            }
            "PriorityClass" => {
                let class = PriorityClass {
                    value: object["value"].as_i64().unwrap_or_default(),
                    is_default: object["globalDefault"] == true,
                    preemption_policy: object["preemptionPolicy"].as_str().unwrap_or(DEFAULT_PREEMPTION).into(),
                };
                self.priority_classes.insert(name, class);
            }
            "RuntimeClass" => {
                let class = RuntimeClass {
                    overhead: object["overhead"]["podFixed"].clone(),
                    scheduling: object["scheduling"].clone(),
                };
                self.runtime_classes.insert(name, class);
            }
            _ => {}
        }
    }

    /// Records that some could not be read, so that nothing is denied for the lack of them.
    pub fn note_failed_lookup(&mut self) {
        self.is_incomplete = true;
    }

    /// Where to find those that concern a Pod.
    pub(crate) fn lookups(namespace: &str, pod: PodView<'_>) -> Vec<PresetLookup> {
        let mut lookups = Vec::new();
        let mut add = |kind, path: String| lookups.push(PresetLookup { kind, path });
        add(
            "PriorityClass",
            "/apis/scheduling.k8s.io/v1/priorityclasses?limit=500".into(),
        );
        // Only a valid name is safe in a URL.
        if is_dns_subdomain(namespace) {
            add(
                "LimitRange",
                format!("/api/v1/namespaces/{namespace}/limitranges?limit=16"),
            );
            let account = pod.service_account();
            if is_dns_subdomain(account) {
                let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}");
                add("ServiceAccount", path);
            }
        }
        let class = text(&pod.spec()["runtimeClassName"]);
        if is_dns_subdomain(class) {
            add("RuntimeClass", format!("/apis/node.k8s.io/v1/runtimeclasses/{class}"));
        }
        lookups
    }

    /// Makes a Pod what the first webhook gets. Returns the classes that it names and that are not here.
    pub fn fill(&self, pod: &mut Value, namespace: &str) -> Vec<String> {
        fill_api_defaults(pod);
        if !pod["spec"].is_object() {
            return Vec::new();
        }
        for limit_range in self.limit_ranges.get(namespace).into_iter().flat_map(BTreeMap::values) {
            limit_range.apply(pod);
        }
        if let Some(name) = name_account(pod) {
            let account = self.accounts.get(&(namespace.to_owned(), name));
            account.unwrap_or(&ServiceAccount::default()).apply(&mut pod["spec"]);
        }

        let spec = &mut pod["spec"];
        let mut unknown = Vec::new();
        unknown.extend(self.set_priority(spec));
        tolerate_outages(spec);
        unknown.extend(self.apply_runtime_class(spec));
        unknown
    }

    /// Names the class if it is not known.
    fn set_priority(&self, spec: &mut Value) -> Option<String> {
        let defaults = self.priority_classes.iter().filter(|(_, class)| class.is_default);
        if let Some((name, _)) = defaults.min_by_key(|(_, class)| class.value) {
            fill(spec, "priorityClassName", name.as_str());
        }
        let name = text(&spec["priorityClassName"]);
        let system = SYSTEM_PRIORITIES.iter().find(|(own, _)| *own == name);
        let (value, preemption_policy) = match (self.priority_classes.get(name), system) {
            (Some(class), _) => (class.value, class.preemption_policy.as_str()),
            (None, Some((_, value))) => (*value, DEFAULT_PREEMPTION),
            (None, None) if name.is_empty() => (0, DEFAULT_PREEMPTION),
            (None, None) => return Some(format!("PriorityClass {}", quoted(name))),
        };
        fill(spec, "priority", value);
        fill(spec, "preemptionPolicy", preemption_policy);
        None
    }

    /// Names the class if it is not known.
    fn apply_runtime_class(&self, spec: &mut Value) -> Option<String> {
        let name = spec["runtimeClassName"].as_str()?;
        let Some(RuntimeClass { overhead, scheduling }) = self.runtime_classes.get(name) else {
            return Some(format!("RuntimeClass {}", quoted(name)));
        };
        if overhead.is_object() {
            fill(spec, "overhead", overhead.clone());
            fill_recursively(&mut spec["overhead"], POD.field("spec").field("overhead"));
        }
        for (key, value) in entries(&scheduling["nodeSelector"]) {
            insert(spec, "nodeSelector", key, value.clone());
        }
        for toleration in items(&scheduling["tolerations"]) {
            if !items(&spec["tolerations"]).contains(toleration) {
                push(spec, "tolerations", toleration.clone());
            }
        }
        None
    }
}

/// The name of its ServiceAccount. A mirror Pod has none.
fn name_account(pod: &mut Value) -> Option<String> {
    if PodView::new(pod).annotation(MIRROR_ANNOTATION).is_some() {
        return None;
    }
    let name = PodView::new(pod).service_account().to_owned();
    fill(&mut pod["spec"], "serviceAccountName", name.as_str());
    fill(&mut pod["spec"], "serviceAccount", name.as_str());
    Some(name)
}

/// What the plugin DefaultTolerationSeconds does.
fn tolerate_outages(spec: &mut Value) {
    for taint in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let covers_it = |toleration: &Value| {
            ["", taint].contains(&text(&toleration["key"])) && ["", "NoExecute"].contains(&text(&toleration["effect"]))
        };
        if !items(&spec["tolerations"]).iter().any(covers_it) {
            let toleration =
                json!({"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
            push(spec, "tolerations", toleration);
        }
    }
}
