//! Repeats the API server's checks by reading the CRD's own schema, so that the two cannot drift.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{LazyLock, Mutex, PoisonError},
};

use ::regex::Regex;
use serde_json::Value;

use super::{Problem, Problems};
use crate::{pod, quoted};

/// Checks a spec, and returns it without its nulls, as the API server would store it.
pub(super) fn check(spec: &Value, problems: &mut Problems) -> Value {
    let mut spec = spec.clone();
    node(&mut spec, podusher_api::spec_schema(), "spec", problems);
    spec
}

/// The fields of a spec that the schema lacks, which `kubectl apply` refuses.
pub fn unknown_fields(spec: &Value) -> Vec<Problem> {
    let mut problems = Problems::default();
    find_unknown(spec, podusher_api::spec_schema(), "spec", &mut problems);
    problems.kept
}

fn find_unknown(value: &Value, schema: &Value, path: &str, problems: &mut Problems) {
    for (index, item) in pod::items(value).iter().enumerate() {
        find_unknown(item, &schema["items"], &format!("{path}[{index}]"), problems);
    }
    let Some(known) = schema["properties"].as_object() else {
        return;
    };
    for (key, value) in pod::entries(value) {
        let path = format!("{path}.{key}");
        if let Some(schema) = known.get(key) {
            find_unknown(value, schema, &path, problems);
        } else {
            let names: Vec<_> = known.keys().map(String::as_str).collect();
            problems.add(&path, format!("unknown field; expected one of {}", names.join(", ")));
        }
    }
}

/// The parts of a spec that a newer version wrote. A key that is unknown here may narrow its rule or exemption, so
/// neither can be used without it.
pub(super) struct NotUnderstood {
    /// By name, which exemptions may mention.
    pub(super) features: Vec<String>,
    /// By position.
    pub(super) rules: Vec<usize>,
    pub(super) exemptions: Vec<usize>,
}

impl NotUnderstood {
    pub(super) fn find(spec: &Value) -> Self {
        let fields = &podusher_api::spec_schema()["properties"];
        let items_with_unknown_keys = |list: &str| {
            let mut positions = Vec::new();
            for (index, item) in pod::items(&spec[list]).iter().enumerate() {
                let mut unknown = Problems::default();
                find_unknown(item, &fields[list]["items"], "", &mut unknown);
                if unknown.len() > 0 {
                    positions.push(index);
                }
            }
            positions
        };
        let features = pod::entries(&spec["features"]).map(|(name, _)| name.to_owned());
        Self {
            features: features
                .filter(|name| fields["features"]["properties"][name].is_null())
                .collect(),
            rules: items_with_unknown_keys("rules"),
            exemptions: items_with_unknown_keys("exemptions"),
        }
    }
}

fn node(value: &mut Value, schema: &'static Value, path: &str, problems: &mut Problems) {
    match (pod::text(&schema["type"]), &mut *value) {
        ("", _) | ("boolean", Value::Bool(_)) => {}
        ("object", Value::Object(map)) => {
            map.retain(|key, value| !value.is_null() || schema["properties"][key]["nullable"] == true);
            within(
                map.len(),
                schema,
                ("minProperties", "maxProperties"),
                "entries",
                path,
                problems,
            );
            for key in pod::items(&schema["required"])
                .iter()
                .map(pod::text)
                .filter(|key| !map.contains_key(*key))
            {
                problems.add(&format!("{path}.{key}"), "is required");
            }
            for (key, value) in map {
                let field = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
                node(value, field, &format!("{path}.{key}"), problems);
            }
        }
        ("array", Value::Array(items)) => {
            if within(items.len(), schema, ("minItems", "maxItems"), "items", path, problems) {
                list(items, schema, path, problems);
            }
        }
        ("string", Value::String(text)) => {
            if within(
                text.chars().count(),
                schema,
                ("minLength", "maxLength"),
                "characters",
                path,
                problems,
            ) {
                string(text, schema, path, problems);
            }
        }
        ("integer", Value::Number(number)) if !number.is_f64() => {
            let bound = |key: &str| schema[key].as_f64();
            if let (Some(min), Some(max), Some(number)) = (bound("minimum"), bound("maximum"), number.as_f64())
                && !(min..=max).contains(&number)
            {
                problems.add(path, format!("must be between {min} and {max}"));
            }
        }
        ("object", Value::Null) if schema["nullable"] == true => {
            problems.add(
                path,
                "is null; write {} to turn the feature on with its defaults, or leave it out",
            );
        }
        (expected, _) => problems.add(path, format!("must be of type {expected}")),
    }
}

fn within(size: usize, schema: &Value, keys: (&str, &str), unit: &str, path: &str, problems: &mut Problems) -> bool {
    let size = size as u64;
    let before = problems.len();
    if schema[keys.0].as_u64().is_some_and(|min| size < min) {
        problems.add(path, "must not be empty");
    }
    if let Some(max) = schema[keys.1].as_u64().filter(|max| size > *max) {
        problems.add(path, format!("must have at most {max} {unit}"));
    }
    problems.len() == before
}

fn list(items: &mut [Value], schema: &'static Value, path: &str, problems: &mut Problems) {
    let mut seen = BTreeSet::new();
    for (index, item) in items.iter_mut().enumerate() {
        let path = format!("{path}[{index}]");
        let identity = match pod::text(&schema["x-kubernetes-list-type"]) {
            "set" => item.as_str(),
            "map" => item[pod::text(&schema["x-kubernetes-list-map-keys"][0])].as_str(),
            _ => None,
        };
        if let Some(repeated) = identity.filter(|identity| !seen.insert((*identity).to_owned())) {
            problems.add(&path, format!("repeats {}", quoted(repeated)));
        }
        node(item, &schema["items"], &path, problems);
    }
}

fn string(text: &str, schema: &'static Value, path: &str, problems: &mut Problems) {
    let choices: Vec<_> = pod::items(&schema["enum"]).iter().map(pod::text).collect();
    if !choices.is_empty() && !choices.contains(&text) {
        problems.add(path, format!("{} is not one of {}", quoted(text), choices.join(", ")));
    }
    if let Some(pattern) = schema["pattern"].as_str().filter(|pattern| !matches(pattern, text)) {
        problems.add(path, format!("{} does not match {pattern}", quoted(text)));
    }
    if schema["format"] == "date-time"
        && !matches(r"^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)$", text)
    {
        problems.add(
            path,
            format!("{} is not a time such as 2030-01-01T00:00:00Z", quoted(text)),
        );
    }
}

fn matches(pattern: &'static str, text: &str) -> bool {
    static COMPILED: LazyLock<Mutex<HashMap<&str, Option<Regex>>>> = LazyLock::new(Mutex::default);
    let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    compiled
        .entry(pattern)
        .or_insert_with(|| Regex::new(pattern).ok())
        .as_ref()
        .is_some_and(|regex| regex.is_match(text))
}
