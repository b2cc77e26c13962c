//! Writes other tools' ways to select Pods as CEL. Every name goes in as a quoted string.

use anyhow::{Result, bail, ensure};
use podusher_engine::{items, quoted, text};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "request.namespace";
pub const NAME: &str = "object.metadata.?name.orValue(object.metadata.?generateName.orValue(''))";

/// Whether `subject` matches one of the globs, in which `*` and `?` are wild.
pub fn is_among(subject: &str, globs: &[Value]) -> String {
    let mut patterns = Vec::new();
    for glob in globs {
        let mut pattern = String::new();
        for character in text(glob).chars() {
            match character {
                '*' => pattern.push_str(".*"),
                '?' => pattern.push('.'),
                _ if r"\.+()|[]{}^$".contains(character) => pattern.extend(['\\', character]),
                _ => pattern.push(character),
            }
        }
        patterns.push(pattern);
    }
    format!("{subject}.matches({})", json!(format!("^({})$", patterns.join("|"))))
}

/// A label selector as `matchExpressions` alone, so that several can be joined.
pub fn terms(selector: &Value) -> Vec<Value> {
    let mut terms = items(&selector["matchExpressions"]).to_vec();
    for (key, value) in selector["matchLabels"].as_object().into_iter().flatten() {
        terms.push(json!({"key": key, "operator": "In", "values": [value]}));
    }
    terms
}

/// The tests that `labels`, an optional map, must pass.
pub fn selects(labels: &str, selector: &Value) -> Result<Vec<String>> {
    let mut tests = Vec::new();
    for term in terms(selector) {
        let key = text(&term["key"]);
        ensure!(
            !key.contains(['*', '?']),
            "the label key {} has a wildcard",
            quoted(key)
        );
        let label = format!("{labels}[?{}]", json!(key));
        let is_listed = format!(
            "{label}.optMap(value, {}).orValue(false)",
            is_among("value", items(&term["values"]))
        );
        tests.push(match text(&term["operator"]) {
            "In" => is_listed,
            "NotIn" => format!("!{is_listed}"),
            "Exists" => format!("{label}.hasValue()"),
            "DoesNotExist" => format!("!{label}.hasValue()"),
            other => bail!("a selector has the operator {}", quoted(other)),
        });
    }
    Ok(tests)
}

pub fn all(tests: &[String]) -> String {
    join(tests, " && ", "true")
}

pub fn any(tests: &[String]) -> String {
    join(tests, " || ", "false")
}

fn join(tests: &[String], operator: &str, if_empty: &str) -> String {
    match tests {
        [] => if_empty.to_owned(),
        [only] => only.clone(),
        _ => format!("({})", tests.join(operator)),
    }
}
