//! JSON values to block YAML.
//!
//! serde_yaml leaves `on` and `1_000` bare, which kubectl misreads, and cannot be told to quote them. So it writes only
//! single strings, and the layout is made here.

use std::fmt::Write;

use serde_json::Value;

/// How much deeper than its key a map stands, and an item than its `-`.
const INDENT: usize = 2;
/// YAML looks only 1,024 characters ahead for the colon of a key that is not marked as one.
const MAX_IMPLICIT_KEY: usize = 1000;

/// Writes one document that every YAML version reads as `value`.
pub fn to_string(value: &Value) -> String {
    let mut out = String::new();
    node(value, 0, &mut out);
    out
}

/// Writes from the cursor, which stands at column `indent`, to the end of a line.
fn node(value: &Value, indent: usize, out: &mut String) {
    let margin = " ".repeat(indent);
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                if index > 0 {
                    out.push_str(&margin);
                }
                entry(key, value, indent, out);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push_str(&margin);
                }
                out.push_str("- ");
                node(item, indent + INDENT, out);
            }
        }
        Value::String(text) => out.extend([&scalar(text), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

/// Writes one entry of a map whose keys stand at column `indent`.
fn entry(key: &str, value: &Value, indent: usize, out: &mut String) {
    let key = scalar(key);
    if key.len() > MAX_IMPLICIT_KEY {
        out.extend(["? ", &key, "\n", &" ".repeat(indent)]);
    } else {
        out.push_str(&key);
    }
    out.push(':');
    let inner = match value {
        // As kubectl prints it, a list's dashes stand under its key.
        Value::Array(items) if !items.is_empty() => indent,
        Value::Object(map) if !map.is_empty() => indent + INDENT,
        _ => {
            out.push(' ');
            return node(value, indent + INDENT, out);
        }
    };
    out.push('\n');
    out.push_str(&" ".repeat(inner));
    node(value, inner, out);
}

fn scalar(text: &str) -> String {
    if may_stand_bare(text) {
        return text.to_owned();
    }
    // A JSON string is a YAML string, once these too are escaped.
    escape_unprintable(&Value::from(text).to_string())
}

/// JSON with the same meaning, less the characters that drive a terminal, turn text round or end a line of YAML.
pub fn escape_unprintable(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                let _ = write!(escaped, "\\u{:04x}", u32::from(character));
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

fn may_stand_bare(text: &str) -> bool {
    // Whatever starts otherwise is a number, a date or a time to some version of YAML.
    let starts_as_a_word = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/');
    if !starts_as_a_word || !text.is_ascii() || crate::scalar::keyword(text).is_some() {
        return false;
    }
    // Most text is one word, which is not worth starting the library's writer for.
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return true;
    }
    // The library knows which punctuation needs quotes.
    match serde_yaml::to_string(text) {
        Ok(written) => written.strip_suffix('\n') == Some(text),
        Err(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn writes_blocks_and_quotes_what_kubectl_would_misread() {
        let value = json!({"a": [{"b": "on", "c": []}, [1]], "d": {"no": "1_000"}});
        assert_eq!(
            to_string(&value),
            "a:\n- b: \"on\"\n  c: []\n- - 1\nd:\n  \"no\": \"1_000\"\n"
        );
    }

    #[test]
    fn awkward_text_survives() {
        for text in [
            "",
            " a",
            "a: b",
            "a #b",
            "a:",
            "Null",
            "x\ny\n",
            "\u{1b}[0m\u{85}\u{7f}",
            "é",
            "- a",
            "*a",
            "~",
            "\u{9b}\u{202e}",
            &"k".repeat(1100),
        ] {
            let value = json!([{text: [text]}, {"a": {text: {"b": 1}}}, {text: 1}]);
            assert_eq!(crate::parse(&to_string(&value)).unwrap(), [value]);
        }
    }
}
