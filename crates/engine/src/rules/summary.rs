//! Says what a rule changed as its author would, such as "adds the toleration nvidia.com/gpu".
//!
//! It names fields, keys and items, and no value: one could be a secret.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::model::{
    json::{entries, items, text},
    text::{printable, quoted},
};

const MAX_SHOWN: usize = 5;
const MAX_NAME: usize = 100;

/// A list or a map, what one of its members is called, and for a list the field that names that.
const NOUNS: &[(&str, &str, &str)] = &[
    ("annotations", "annotation", ""),
    ("containers", "container", "name"),
    ("env", "variable", "name"),
    ("ephemeralContainers", "ephemeral container", "name"),
    ("imagePullSecrets", "pull secret", "name"),
    ("initContainers", "init container", "name"),
    ("labels", "label", ""),
    ("limits", "limit on", ""),
    ("nodeSelector", "node selector", ""),
    ("requests", "request for", ""),
    ("resourceClaims", "claim", "name"),
    ("schedulingGates", "scheduling gate", "name"),
    ("tolerations", "toleration", "key"),
    ("volumeMounts", "mount", "mountPath"),
    ("volumes", "volume", "name"),
];

pub(super) fn summarise(before: &Value, after: &Value) -> String {
    let mut summary = Summary::default();
    for part in ["metadata", "spec"] {
        summary.compare_fields(&before[part], &after[part], "", "");
    }
    let Summary(mut phrases) = summary;
    let more = if phrases.len() > MAX_SHOWN { " and more" } else { "" };
    phrases.truncate(MAX_SHOWN);
    if phrases.is_empty() {
        return "changes the order or the form of some fields".into();
    }
    phrases.join(", ") + more
}

#[derive(Default)]
struct Summary(Vec<String>);

impl Summary {
    /// `path` leads to the two from the spec or a container, and `place` names that container.
    fn compare_fields(&mut self, before: &Value, after: &Value, path: &str, place: &str) {
        let fields: BTreeSet<_> = entries(before).chain(entries(after)).map(|(field, _)| field).collect();
        for field in fields {
            let (old, new) = (&before[field], &after[field]);
            if old == new || self.0.len() > MAX_SHOWN {
                continue;
            }
            let own_path = format!("{path}{}", printable(field, MAX_NAME));
            if let Some((_, noun, naming_field)) = NOUNS.iter().find(|(name, ..)| *name == field) {
                self.compare_members(&members(old, naming_field), &members(new, naming_field), noun, place);
            } else if entries(old).chain(entries(new)).next().is_some() {
                self.compare_fields(old, new, &format!("{own_path}."), place);
            } else {
                let verb = verb(!old.is_null(), !new.is_null(), "sets");
                self.0.push(format!("{verb} {own_path}{place}"));
            }
        }
    }

    fn compare_members(&mut self, before: &Members<'_>, after: &Members<'_>, noun: &str, place: &str) {
        let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        for name in names {
            match (before.get(name), after.get(name)) {
                (old, new) if old == new => {}
                (Some(old), Some(new)) if noun.ends_with("container") => {
                    self.compare_fields(old[0], new[0], "", &format!(" in container {}", quoted(name)));
                }
                (old, new) => {
                    let count = |members: Option<&Vec<_>>| members.map_or(0, Vec::len);
                    let verb = verb(count(old) >= count(new), count(new) >= count(old), "adds");
                    let name = if name.is_empty() {
                        "without a key".into()
                    } else {
                        printable(name, MAX_NAME)
                    };
                    self.0.push(format!("{verb} the {noun} {name}{place}"));
                }
            }
        }
    }
}

fn verb(was_there: bool, is_there: bool, if_new: &'static str) -> &'static str {
    match (was_there, is_there) {
        (false, _) => if_new,
        (true, true) => "changes",
        (true, false) => "removes",
    }
}

/// By name. Several items of a list can have the same.
type Members<'a> = BTreeMap<&'a str, Vec<&'a Value>>;

fn members<'a>(collection: &'a Value, naming_field: &str) -> Members<'a> {
    let mut members = Members::new();
    let named_items = items(collection).iter().map(|item| (text(&item[naming_field]), item));
    for (name, member) in named_items.chain(entries(collection)) {
        members.entry(name).or_default().push(member);
    }
    members
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_item_in_front_of_others_is_one_change_and_no_value_is_shown() {
        let before =
            json!({"spec": {"tolerations": [{"key": "a"}, {"key": "b"}], "containers": [{"name": "c", "image": "x"}]}});
        let container = json!({"name": "c", "image": "y", "env": [{"name": "TOKEN", "value": "secret"}]});
        let after = json!({
            "metadata": {"labels": {"team": "secret"}},
            "spec": {"tolerations": [{"key": "nvidia.com/gpu"}, {"key": "a"}, {"key": "b"}], "containers": [container]},
        });
        assert_eq!(
            summarise(&before, &after),
            "adds the label team, adds the variable TOKEN in container \"c\", changes image in container \"c\", \
             adds the toleration nvidia.com/gpu"
        );
    }
}
