//! Finds objects among those that were read, without going through them all.

use std::collections::{BTreeMap, BTreeSet};

use podusher_engine::{items, text};

use crate::input::Object;

type Lists<'a, K> = BTreeMap<K, Vec<&'a Object>>;

#[derive(Default)]
pub struct Index<'a> {
    by_kind: Lists<'a, &'a str>,
    by_name: Lists<'a, (&'a str, &'a str)>,
    /// By the kind and name of the policy that they bind.
    bindings: Lists<'a, (&'a str, &'a str)>,
    /// By the kind of constraint that they define.
    templates: Lists<'a, &'a str>,
    /// By the name of each policy that they lift.
    exceptions: Lists<'a, &'a str>,
}

impl<'a> Index<'a> {
    pub fn new(objects: &'a [Object]) -> Self {
        let mut index = Self::default();
        for object in objects {
            let (kind, spec) = (object.kind(), &object.json["spec"]);
            index.by_kind.entry(kind).or_default().push(object);
            index.by_name.entry((kind, object.name())).or_default().push(object);
            if let Some(bound) = kind.strip_suffix("Binding") {
                index
                    .bindings
                    .entry((bound, text(&spec["policyName"])))
                    .or_default()
                    .push(object);
            }
            if kind == "ConstraintTemplate" {
                index
                    .templates
                    .entry(text(&spec["crd"]["spec"]["names"]["kind"]))
                    .or_default()
                    .push(object);
            }
            if kind == "PolicyException" {
                let classic = items(&spec["exceptions"])
                    .iter()
                    .map(|entry| text(&entry["policyName"]));
                let in_cel = items(&spec["policyRefs"]).iter().map(|entry| text(&entry["name"]));
                for policy in classic.chain(in_cel).collect::<BTreeSet<_>>() {
                    index.exceptions.entry(policy).or_default().push(object);
                }
            }
        }
        index
    }

    pub fn of_kind(&self, kind: &'a str) -> &[&'a Object] {
        self.by_kind.get(kind).map_or(&[], Vec::as_slice)
    }

    pub fn named(&self, kind: &'a str, name: &'a str) -> &[&'a Object] {
        self.by_name.get(&(kind, name)).map_or(&[], Vec::as_slice)
    }

    pub fn bindings_of(&self, policy: &'a Object) -> &[&'a Object] {
        self.bindings
            .get(&(policy.kind(), policy.name()))
            .map_or(&[], Vec::as_slice)
    }

    pub fn exceptions_to(&self, policy: &str) -> &[&'a Object] {
        self.exceptions.get(policy).map_or(&[], Vec::as_slice)
    }

    pub fn template_of(&self, constraint: &'a Object) -> Option<&'a Object> {
        self.templates.get(constraint.kind())?.first().copied()
    }
}
