//! The CRD accepts all that each release's did, and gives it the same meaning.

use std::process::Command;

use podusher_e2e::{binary, items, release, run, text, yaml};
use serde_json::{Map, Value, json};

/// CEL rules, added since the release, that read only released fields. No program can tell whether such a rule refuses
/// a stored policy, so list it here once you have made sure that it does not.
const HARMLESS_RULES: &[&str] = &[
    // The API server wrote the former default into each.
    "has(self.schedulerName) || !self.enabled",
];

/// Fields whose default was unsafe, and has changed. The API server wrote it into every policy that a release stored, so only
/// a new policy sees the difference.
const CHANGED_DEFAULTS: &[&str] = &[
    ".spec.features.defaultScheduler.schedulerName",
    ".spec.features.networkResources.namespaceIsolation",
];

fn todays_crd() -> Value {
    yaml(&run(Command::new(binary("podusher")).args(["crd", "admissionpolicies"]), "").assert_ok())
}

fn released_version(crd: &Value) -> &Value {
    let found = items(&crd["spec"]["versions"])
        .iter()
        .find(|version| version["name"] == "v1alpha1");
    found.unwrap()
}

fn schema(crd: &Value) -> &Value {
    &released_version(crd)["schema"]["openAPIV3Schema"]
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flat_map(Map::iter)
}

fn includes(all: &Value, some: &Value) -> bool {
    items(some).iter().all(|item| items(all).contains(item))
}

/// Whether one keyword of a schema allows all that it did. A null stands for an absent keyword.
fn is_no_tighter(keyword: &str, old: &Value, new: &Value) -> bool {
    if old == new {
        return true;
    }
    match keyword {
        // Prose, and the keywords that `compare` looks into.
        "description" | "properties" | "items" | "additionalProperties" | "x-kubernetes-validations" => true,
        "maximum" | "maxLength" | "maxItems" | "maxProperties" => {
            new.is_null() || (old.is_number() && new.as_f64() >= old.as_f64())
        }
        "minimum" | "minLength" | "minItems" | "minProperties" => {
            new.is_null() || (old.is_number() && new.as_f64() <= old.as_f64())
        }
        "enum" => new.is_null() || (old.is_array() && includes(new, old)),
        "required" => includes(old, new),
        "pattern" => new.is_null(),
        "nullable" => *new == true,
        _ => false,
    }
}

fn names_a_new_field(rule: &str, old: &Value, new: &Value) -> bool {
    for (name, field) in entries(&new["properties"]) {
        let released = &old["properties"][name];
        if released.is_null() && rule.split(|c: char| !c.is_alphanumeric()).any(|word| word == name) {
            return true;
        }
        if names_a_new_field(rule, released, field) {
            return true;
        }
    }
    new["items"].is_object() && names_a_new_field(rule, &old["items"], &new["items"])
}

/// Lists each way in which `new` is tighter than `old`, or means something else.
fn compare(path: &str, old: &Value, new: &Value, faults: &mut Vec<String>) {
    if new.is_null() {
        faults.push(format!("{path} is gone"));
        return;
    }
    let added = entries(new).filter(|(keyword, _)| old.get(keyword).is_none());
    for (keyword, _) in entries(old).chain(added) {
        if keyword == "default" && CHANGED_DEFAULTS.contains(&path) {
            continue;
        }
        if !is_no_tighter(keyword, &old[keyword], &new[keyword]) {
            faults.push(format!(
                "{path}: {keyword} was {}, and is {}",
                old[keyword], new[keyword]
            ));
        }
    }
    for validation in items(&new["x-kubernetes-validations"]) {
        let rule = text(&validation["rule"]);
        let is_released = items(&old["x-kubernetes-validations"])
            .iter()
            .any(|known| known["rule"] == rule);
        if !is_released && !names_a_new_field(rule, old, new) && !HARMLESS_RULES.contains(&rule) {
            faults.push(format!("{path} has a new rule for released fields: {rule}"));
        }
    }
    for (name, field) in entries(&old["properties"]) {
        compare(&format!("{path}.{name}"), field, &new["properties"][name], faults);
    }
    for inner in ["items", "additionalProperties"] {
        if old[inner].is_object() {
            compare(&format!("{path}[]"), &old[inner], &new[inner], faults);
        }
    }
}

fn faults(old: &Value, new: &Value) -> Vec<String> {
    let mut faults = Vec::new();
    compare("", old, new, &mut faults);
    faults
}

#[test]
fn the_schema_is_no_tighter() {
    let today = todays_crd();
    for release in release::ALL {
        let released = release.value("crd.yaml");
        assert_eq!(faults(schema(&released), schema(&today)), [""; 0], "{release}");
    }
}

#[test]
fn the_comparison_passes_growth_and_fails_the_rest() {
    let old = json!({"properties": {"a": {"type": "string", "maxLength": 8, "enum": ["x", "y"], "default": "x"}}});
    let changes = [
        (true, "properties: {b: {type: string}}"),
        (
            true,
            "properties: {a: {maxLength: 9, enum: [x, 'y', z], description: New.}}",
        ),
        (
            true,
            "{properties: {b: {type: string}}, x-kubernetes-validations: [{rule: '!has(self.b) || has(self.a)'}]}",
        ),
        (false, "properties: {a: null}"),
        (false, "properties: {a: {type: integer}}"),
        (false, "properties: {a: {maxLength: 7}}"),
        (false, "properties: {a: {minLength: 1}}"),
        (false, "properties: {a: {pattern: x}}"),
        (false, "properties: {a: {enum: [x]}}"),
        (false, "properties: {a: {default: 'y'}}"),
        (false, "properties: {a: {default: null}}"),
        (false, "required: [a]"),
        (false, "x-kubernetes-validations: [{rule: has(self.a)}]"),
    ];
    for (passes, change) in changes {
        let mut new = old.clone();
        json_patch::merge(&mut new, &yaml(change));
        assert_eq!(faults(&old, &new).is_empty(), passes, "{change}");
    }
}

#[test]
fn the_kind_keeps_its_names_and_columns() {
    let today = todays_crd();
    for release in release::ALL {
        assert_names_and_columns_kept(&release.value("crd.yaml"), &today);
    }
}

fn assert_names_and_columns_kept(old: &Value, new: &Value) {
    for field in ["group", "scope", "names/kind", "names/plural", "names/singular"] {
        let pointer = format!("/spec/{field}");
        assert_eq!(new.pointer(&pointer), old.pointer(&pointer));
    }
    for list in ["shortNames", "categories"] {
        assert!(
            includes(&new["spec"]["names"][list], &old["spec"]["names"][list]),
            "{list}"
        );
    }
    let (old, new) = (released_version(old), released_version(new));
    assert_eq!(new["served"], true);
    assert!(new["subresources"]["status"].is_object());
    for column in items(&old["additionalPrinterColumns"]) {
        assert!(
            items(&new["additionalPrinterColumns"]).contains(column),
            "{column} is gone"
        );
    }
}

/// Lists the fields of `schema` that none of `values` has.
fn find_unused(path: &str, schema: &Value, values: &[&Value], unused: &mut Vec<String>) {
    if values.is_empty() {
        unused.push(path.to_owned());
        return;
    }
    for (name, field) in entries(&schema["properties"]) {
        let inner: Vec<_> = values.iter().filter_map(|value| value.get(name)).collect();
        find_unused(&format!("{path}.{name}"), field, &inner, unused);
    }
    if schema["items"].is_object() {
        let inner: Vec<_> = values.iter().flat_map(|value| items(value)).collect();
        find_unused(&format!("{path}[]"), &schema["items"], &inner, unused);
    }
}

#[test]
fn one_frozen_policy_has_every_field_of_the_frozen_crd() {
    for release in release::ALL {
        let policy = release.value("policies/every-field.yaml");
        let mut unused = Vec::new();
        find_unused("", schema(&release.value("crd.yaml")), &[&policy], &mut unused);
        assert_eq!(unused, [""; 0], "{release}");
    }
}
