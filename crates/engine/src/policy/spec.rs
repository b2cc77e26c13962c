//! Repeats the API server's checks of a spec by reading the CRD's own schema, so that the two cannot drift.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{LazyLock, Mutex, PoisonError},
};

use regex::Regex;
use serde_json::{Map, Value};

use crate::model::{
    json::{entries, items, positions, text},
    problem::{Problem, Problems},
    text::quoted,
};

const DATE_TIME: &str = r"^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)$";

/// Checks a spec, and returns it without its nulls, as the API server would store it.
pub(super) fn check(spec: &Value, problems: &mut Problems) -> Value {
    check_against(spec, podusher_api::spec_schema(), problems)
}

pub(super) fn check_against(spec: &Value, schema: &'static Value, problems: &mut Problems) -> Value {
    let mut spec = spec.clone();
    check_value(&mut spec, schema, "spec", problems);
    spec
}

/// The fields of a spec that the schema lacks, which `kubectl apply` refuses.
pub fn unknown_fields(spec: &Value) -> Vec<Problem> {
    let mut problems = Problems::default();
    find_unknown(spec, podusher_api::spec_schema(), "spec", &mut problems);
    problems.into_vec()
}

pub(super) fn find_unknown(value: &Value, schema: &Value, path: &str, problems: &mut Problems) {
    for (index, item) in items(value).iter().enumerate() {
        find_unknown(item, &schema["items"], &format!("{path}[{index}]"), problems);
    }
    let Some(known) = schema["properties"].as_object() else {
        return;
    };
    for (key, value) in entries(value) {
        let path = format!("{path}.{key}");
        if let Some(schema) = known.get(key) {
            find_unknown(value, schema, &path, problems);
        } else {
            let names: Vec<_> = known.keys().map(String::as_str).collect();
            problems.add(&path, format!("unknown field; expected one of {}", names.join(", ")));
        }
    }
}

/// The nulls of a spec that must not pass for absent. `kubectl apply` drops them before the API server sees them.
pub fn refused_nulls(spec: &Value, schema: &Value) -> Vec<Problem> {
    let mut problems = Problems::default();
    find_nulls(spec, schema, "spec", &mut problems);
    problems.into_vec()
}

fn find_nulls(value: &Value, schema: &Value, path: &str, problems: &mut Problems) {
    if schema.is_null() {
        return;
    }
    if value.is_null() && schema["nullable"] == true {
        problems.add(path, advice_on_null(path));
    }
    for (index, item) in items(value).iter().enumerate() {
        find_nulls(item, &schema["items"], &format!("{path}[{index}]"), problems);
    }
    for (key, value) in entries(value) {
        find_nulls(value, field_of(schema, key), &format!("{path}.{key}"), problems);
    }
}

fn advice_on_null(path: &str) -> &'static str {
    if path.starts_with("spec.features.") {
        "is null; write {} to turn the feature on with its defaults, or leave it out"
    } else {
        "is null, which would drop the condition; give it a value, or leave it out"
    }
}

fn field_of<'a>(schema: &'a Value, key: &str) -> &'a Value {
    schema["properties"].get(key).unwrap_or(&schema["additionalProperties"])
}

/// The parts of a spec that a newer version wrote. A key that is unknown here may narrow its rule or exemption, so
/// neither can be used without it.
pub(super) struct NotUnderstood {
    /// By name, which exemptions may mention.
    pub(super) features: Vec<String>,
    /// By position.
    pub(super) rules: Vec<usize>,
    pub(super) exemptions: Vec<usize>,
    pub(super) grants: bool,
}

impl NotUnderstood {
    pub(super) fn find(spec: &Value) -> Self {
        let fields = &podusher_api::spec_schema()["properties"];
        let mut features = Vec::new();
        for (name, _) in entries(&spec["features"]) {
            if fields["features"]["properties"][name].is_null() {
                features.push(name.to_owned());
            }
        }
        Self {
            features,
            grants: has_unknown_key(&spec["grants"], &fields["grants"]),
            rules: positions(&spec["rules"], |rule| has_unknown_key(rule, &fields["rules"]["items"])),
            exemptions: positions(&spec["exemptions"], |exemption| {
                has_unknown_key(exemption, &fields["exemptions"]["items"])
            }),
        }
    }
}

fn has_unknown_key(value: &Value, schema: &Value) -> bool {
    let mut unknown = Problems::default();
    find_unknown(value, schema, "", &mut unknown);
    unknown.count() > 0
}

fn check_value(value: &mut Value, schema: &'static Value, path: &str, problems: &mut Problems) {
    match (text(&schema["type"]), value) {
        ("", _) | ("boolean", Value::Bool(_)) => {}
        ("object", Value::Object(fields)) => check_object(fields, schema, path, problems),
        ("array", Value::Array(items)) => check_list(items, schema, path, problems),
        ("string", Value::String(text)) => check_string(text, schema, path, problems),
        ("integer", Value::Number(number)) if !number.is_f64() => {
            if let (Some(least), Some(most)) = (schema["minimum"].as_f64(), schema["maximum"].as_f64())
                && number.as_f64().is_some_and(|number| number < least || number > most)
            {
                problems.add(path, format!("must be between {least} and {most}"));
            }
        }
        (_, Value::Null) if schema["nullable"] == true => problems.add(path, advice_on_null(path)),
        (expected, _) => problems.add(path, format!("must be of type {expected}")),
    }
}

/// The keys under which a schema bounds one kind of size, and what is counted.
struct Bounds {
    least: &'static str,
    most: &'static str,
    unit: &'static str,
}

const ENTRIES: Bounds = Bounds {
    least: "minProperties",
    most: "maxProperties",
    unit: "entries",
};
const ITEMS: Bounds = Bounds {
    least: "minItems",
    most: "maxItems",
    unit: "items",
};
const CHARACTERS: Bounds = Bounds {
    least: "minLength",
    most: "maxLength",
    unit: "characters",
};

impl Bounds {
    /// Returns whether the size is within them.
    fn check(&self, size: usize, schema: &Value, path: &str, problems: &mut Problems) -> bool {
        let size = size as u64;
        if schema[self.least].as_u64().is_some_and(|least| size < least) {
            problems.add(path, "must not be empty");
            return false;
        }
        if let Some(most) = schema[self.most].as_u64()
            && size > most
        {
            problems.add(path, format!("must have at most {most} {}", self.unit));
            return false;
        }
        true
    }
}

fn check_object(fields: &mut Map<String, Value>, schema: &'static Value, path: &str, problems: &mut Problems) {
    fields.retain(|key, value| !value.is_null() || field_of(schema, key)["nullable"] == true);
    ENTRIES.check(fields.len(), schema, path, problems);
    for key in items(&schema["required"]).iter().map(text) {
        if !fields.contains_key(key) {
            problems.add(&format!("{path}.{key}"), "is required");
        }
    }
    // Parameters may hold anything.
    for (key, value) in fields
        .iter_mut()
        .filter(|_| schema["x-kubernetes-preserve-unknown-fields"] != true)
    {
        check_value(value, field_of(schema, key), &format!("{path}.{key}"), problems);
    }
}

fn check_list(items: &mut [Value], schema: &'static Value, path: &str, problems: &mut Problems) {
    if !ITEMS.check(items.len(), schema, path, problems) {
        return;
    }
    let mut seen = BTreeSet::new();
    for (index, item) in items.iter_mut().enumerate() {
        let path = format!("{path}[{index}]");
        let identity = match text(&schema["x-kubernetes-list-type"]) {
            "set" => item.as_str(),
            "map" => item[text(&schema["x-kubernetes-list-map-keys"][0])].as_str(),
            _ => None,
        };
        if let Some(identity) = identity
            && !seen.insert(identity.to_owned())
        {
            problems.add(&path, format!("repeats {}", quoted(identity)));
        }
        check_value(item, &schema["items"], &path, problems);
    }
}

fn check_string(value: &str, schema: &'static Value, path: &str, problems: &mut Problems) {
    if !CHARACTERS.check(value.chars().count(), schema, path, problems) {
        return;
    }
    let choices: Vec<_> = items(&schema["enum"]).iter().map(text).collect();
    if !choices.is_empty() && !choices.contains(&value) {
        problems.add(path, format!("{} is not one of {}", quoted(value), choices.join(", ")));
    }
    if let Some(pattern) = schema["pattern"].as_str()
        && !matches(pattern, value)
    {
        problems.add(path, format!("{} does not match {pattern}", quoted(value)));
    }
    if schema["format"] == "date-time" && !matches(DATE_TIME, value) {
        problems.add(
            path,
            format!("{} is not a time such as 2030-01-01T00:00:00Z", quoted(value)),
        );
    }
}

/// The schema has only a few patterns, so each stays compiled.
fn matches(pattern: &'static str, text: &str) -> bool {
    static COMPILED: LazyLock<Mutex<HashMap<&str, Option<Regex>>>> = LazyLock::new(Mutex::default);
    let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    let regex = compiled.entry(pattern).or_insert_with(|| Regex::new(pattern).ok());
    regex.as_ref().is_some_and(|regex| regex.is_match(text))
}
