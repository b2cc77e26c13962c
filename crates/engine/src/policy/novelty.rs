//! What a policy can use that the release before this one does not know.
//!
//! Upgrades go one minor release at a time, so a replica meets only that one. Each replica states its [`LEVEL`], and each
//! key, value and function that is new states the level that it came with. A test holds the list to that release's CRD.

use std::{collections::BTreeSet, fmt};

use serde_json::Value;

use crate::model::json::{items, text};

/// What this release can do, as a number that grows with each.
pub const LEVEL: u32 = 2;

/// Something that a replica below some level does not know.
#[derive(Debug, PartialEq, Eq)]
pub struct Novelty {
    /// The level that it came with.
    pub since: u32,
    what: What,
}

/// A path starts under `spec`, and a list on the way stands for any of its items.
#[derive(Debug, PartialEq, Eq)]
enum What {
    Key {
        path: &'static str,
    },
    /// A key of a rule or an exemption, which an older replica would leave out whole or take for invalid.
    VitalKey {
        path: &'static str,
    },
    /// A check's id under an exemption's `from`.
    SingleCheck,
    Value {
        path: &'static str,
        value: &'static str,
    },
    Function {
        name: &'static str,
    },
}

const fn value(since: u32, path: &'static str, value: &'static str) -> Novelty {
    Novelty {
        since,
        what: What::Value { path, value },
    }
}

const fn key(since: u32, path: &'static str) -> Novelty {
    Novelty {
        since,
        what: What::Key { path },
    }
}

const fn vital_key(since: u32, path: &'static str) -> Novelty {
    Novelty {
        since,
        what: What::VitalKey { path },
    }
}

const fn function(since: u32, name: &'static str) -> Novelty {
    Novelty {
        since,
        what: What::Function { name },
    }
}

const ALL: &[Novelty] = &[
    function(2, "containers"),
    function(2, "includes"),
    function(2, "optional.unwrap"),
    function(2, "unwrapOpt"),
    Novelty {
        since: 2,
        what: What::SingleCheck,
    },
    vital_key(2, "exemptions.allow"),
    vital_key(2, "exemptions.params"),
    key(2, "features.accelerators.claims"),
    key(2, "features.images"),
    value(2, "features.podSecurity.allow.checks", "hostIPC"),
    value(2, "features.podSecurity.allow.checks", "hostNetwork"),
    value(2, "features.podSecurity.allow.checks", "hostPID"),
    value(2, "features.podSecurity.allow.checks", "procMount_restricted"),
    value(2, "features.podSecurity.version", "v1.35"),
    value(2, "features.podSecurity.version", "v1.36"),
    value(2, "features.podSecurity.version", "v1.37"),
    key(2, "grants"),
    vital_key(2, "rules.description"),
    key(2, "workloads.denyOnly"),
];

/// The schema does not list what `from` may name.
const EXEMPTION_FROM_IMAGES: Novelty = value(2, "exemptions.from", "images");
/// HAMi used to need `nvidia` among the vendors.
const HAMI_WITHOUT_NVIDIA: Novelty = value(2, "features.accelerators.sharing.scheme", "hami");

impl Novelty {
    /// Whether an older replica takes the policy for invalid, or leaves out a rule. Otherwise it passes over just this.
    pub fn breaks_older_replicas(&self) -> bool {
        !matches!(self.what, What::Key { .. })
    }

    fn is_in(&self, spec: &Value, functions: &BTreeSet<&str>) -> bool {
        match self.what {
            What::Value { path, value } => values_at(spec, path).iter().any(|own| *own == value),
            What::Key { path } | What::VitalKey { path } => !values_at(spec, path).is_empty(),
            What::SingleCheck => values_at(spec, "exemptions.from")
                .iter()
                .any(|name| text(name).contains('/')),
            What::Function { name } => functions.contains(name),
        }
    }
}

impl fmt::Display for Novelty {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.what {
            What::Value { path, value } => write!(out, "{value} under spec.{path}"),
            What::Key { path } | What::VitalKey { path } => write!(out, "spec.{path}"),
            What::SingleCheck => out.write_str("an exemption from a single check"),
            What::Function { name } => write!(out, "the function {name}"),
        }
    }
}

/// The novelties that a spec uses. `functions` are those that its expressions call.
pub(super) fn find(spec: &Value, functions: &BTreeSet<&str>) -> Vec<&'static Novelty> {
    let mut found: Vec<_> = ALL
        .iter()
        .chain([&EXEMPTION_FROM_IMAGES])
        .filter(|novelty| novelty.is_in(spec, functions))
        .collect();
    let vendors = values_at(spec, "features.accelerators.vendors");
    if HAMI_WITHOUT_NVIDIA.is_in(spec, functions)
        && !vendors.is_empty()
        && vendors.iter().all(|vendor| *vendor != "nvidia")
    {
        found.push(&HAMI_WITHOUT_NVIDIA);
    }
    found
}

fn values_at<'a>(spec: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut values = vec![spec];
    for key in path.split('.') {
        let mut next = Vec::new();
        for value in values {
            match &value[key] {
                Value::Null => {}
                list @ Value::Array(_) => next.extend(items(list)),
                other => next.push(other),
            }
        }
        values = next;
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::json::entries;

    fn added_since(old: &Value, new: &Value, path: &str, added: &mut Vec<String>) {
        for (key, schema) in entries(&new["properties"]) {
            let path = format!("{path}.{key}");
            match old["properties"].get(key) {
                Some(old) => added_since(old, schema, &path, added),
                None => added.push(path),
            }
        }
        for value in items(&new["enum"])
            .iter()
            .filter(|value| !items(&old["enum"]).contains(value))
        {
            added.push(format!("{} under {path}", text(value)));
        }
        if let Some(items) = new.get("items") {
            added_since(&old["items"], items, path, added);
        }
    }

    #[test]
    fn the_list_holds_every_key_and_value_that_the_former_release_lacks() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../e2e/released/0.2.0/crd.yaml");
        let crd = podusher_yaml::parse(&std::fs::read_to_string(file).unwrap()).unwrap();
        let released = &crd[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        let mut added = Vec::new();
        added_since(released, podusher_api::spec_schema(), "spec", &mut added);
        let listed: Vec<_> = ALL
            .iter()
            .map(Novelty::to_string)
            .filter(|name| name.contains("spec."))
            .collect();
        assert_eq!(added, listed);
    }
}
