//! JSON values to block YAML. The library's writer leaves `on` and `1_000` bare, which kubectl misreads.

use serde_json::Value;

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
                out.extend([if index > 0 { margin.as_str() } else { "" }, &scalar(key), ":"]);
                let inner = match value {
                    Value::Array(items) if !items.is_empty() => Some(indent),
                    Value::Object(map) if !map.is_empty() => Some(indent + 2),
                    _ => None,
                };
                out.push_str(&inner.map_or(" ".to_owned(), |inner| format!("\n{}", " ".repeat(inner))));
                node(value, inner.unwrap_or(indent + 2), out);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                out.extend([if index > 0 { margin.as_str() } else { "" }, "- "]);
                node(item, indent + 2, out);
            }
        }
        Value::String(text) => out.extend([&scalar(text), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

fn scalar(text: &str) -> String {
    let bare = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.bytes().all(|b| b.is_ascii_graphic() || b == b' ')
        && !(text.ends_with([' ', ':']) || text.contains(": ") || text.contains(" #"))
        && crate::legacy_boolean(text).is_none()
        && !["true", "false", "null"].iter().any(|word| text.eq_ignore_ascii_case(word));
    if bare {
        return text.to_owned();
    }
    let unprintable =
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let escape = |c: char| if unprintable(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    Value::from(text).to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn writes_blocks_and_quotes_what_kubectl_would_misread() {
        let value = json!({"a": [{"b": "on", "c": []}, [1]], "d": {"no": "1_000"}});
        assert_eq!(to_string(&value), "a:\n- b: \"on\"\n  c: []\n- - 1\nd:\n  \"no\": \"1_000\"\n");
    }

    #[test]
    fn awkward_text_survives() {
        for text in ["", " a", "a: b", "a #b", "a:", "Null", "x\ny\n", "\u{1b}[0m\u{85}\u{7f}", "é", "- a", "*a", "~"]
        {
            let value = json!({text: [text]});
            assert_eq!(crate::parse(&to_string(&value)).unwrap(), [value]);
        }
    }
}
