//! The API server's rules for labels and annotations.

use podusher_engine::{Problem, is_label_value, is_qualified_name, quoted};
use serde_json::Value;

/// More would only be counted.
const MAX_PROBLEMS: usize = 100;
const RULE: &str = "at most 63 ASCII letters, digits, -, _ and ., with a letter or digit at each end";

/// What is wrong with those of `metadata`, which stands at `path`.
pub fn check(metadata: &Value, path: &str) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut add = |map: &str, text: &str, what: &str| {
        if problems.len() < MAX_PROBLEMS {
            problems.push(Problem {
                field: format!("{path}.{map}"),
                message: format!("{} is not a valid {what}; {}", quoted(text), advice(text)),
            });
        }
    };
    for (key, value) in metadata["labels"].as_object().into_iter().flatten() {
        if !is_qualified_name(key) {
            add("labels", key, "key");
        } else if let Some(value) = value.as_str()
            && !is_label_value(value)
        {
            add(&format!("labels.{key}"), value, "label value");
        }
    }
    for (key, _) in metadata["annotations"].as_object().into_iter().flatten() {
        // Unlike a label's, its prefix may have capitals.
        if !is_qualified_name(&key.to_lowercase()) {
            add("annotations", key, "key");
        }
    }
    problems
}

/// Names a character that a word processor or a web page put in, since it is hard to see.
fn advice(text: &str) -> String {
    match text.chars().find(|character| !character.is_ascii()) {
        Some('“' | '”' | '„' | '‘' | '’') => "replace its curly quotes with straight ones".to_owned(),
        Some(other) => format!("it holds U+{:04X}, which is not ASCII", u32::from(other)),
        None if text.contains('/') => format!("only a key may have a /, after a DNS name, and then {RULE}"),
        None => format!("it may have {RULE}"),
    }
}
