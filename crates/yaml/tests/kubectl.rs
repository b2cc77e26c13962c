//! Where kubectl departs from YAML 1.2. Each expected value is what `kubectl label --local -o json` 1.34 printed.
//! An end-to-end test asks kubectl itself.

use podusher_yaml::{parse, to_string};
use serde_json::json;

#[test]
fn reads_what_kubectl_reads() {
    let cases = [
        (
            "v: [86_400, 0X1f, 0b11, -0644, 089, 1_0.5, 1e3]",
            json!([86_400, 31, 3, -420, 89, 10.5, 1000]),
        ),
        (
            "v: [_1, 1e999, -inf, 1:30, 2001-01-01, yES]",
            json!(["_1", "1e999", "-inf", "1:30", "2001-01-01", "yES"]),
        ),
        (
            "v: [!unsafe 12, !!int '12', !!bool 'yes', !!binary aGk=]",
            json!(["12", 12, true, "hi"]),
        ),
        ("v: {yes: a, 0x10: b}", json!({"true": "a", "16": "b"})),
        ("a: &a {p: 1, q: 2}\nv: {q: 3, <<: *a}", json!({"p": 1, "q": 2})),
        ("v: {<<: [{a: 1}, {a: 2, b: 2}]}", json!({"a": 1, "b": 2})),
        ("v: {'<<': {a: 1}}", json!({"<<": {"a": 1}})),
        ("v: |\n  a", json!("a\n")),
        ("v: [é, -, '[-]', -]", json!(["é", "-", "[-]", "-"])),
        ("v: \"a\"#c", json!("a")),
        ("a: &k x\nv:\n  *k: 1", json!({"x": 1})),
        ("v: [\n\ta,\n\tb]", json!(["a", "b"])),
        ("v: a\u{85}w: 1", json!("a")),
    ];
    for (text, expected) in cases {
        assert_eq!(parse(text).expect(text)[0]["v"], expected, "{text}");
    }
}

#[test]
fn refuses_what_kubectl_refuses() {
    let cases = [
        ("v: -.Inf", "no infinity"),
        ("v: !!int 1.0", "does not fit its tag"),
        ("v: {{ x }}", "unrendered template"),
        ("v: {<<: [[{a: 1}]]}", "merges only maps"),
        ("a: &a [{p: 1}]\nv: {<<: *a}", "merges only maps"),
        ("v: a\0b\nw: 1", "control characters are not allowed at line 1 column 5"),
        ("v:\n\tw: 1", "tab"),
        ("v:\n  *k: 1", "unknown anchor"),
    ];
    for (text, words) in cases {
        let message = parse(text).expect_err(text).to_string();
        assert!(message.contains(words), "{text}: {message}");
    }
}

#[test]
fn writes_only_plain_words_bare() {
    for text in ["a/b", "a b", "a:b", "a#b", "/a"] {
        assert_eq!(to_string(&json!(text)), format!("{text}\n"));
    }
    for text in ["y", "Off", "null", "86_400", "1:30", "<<", "a: b", "a ", "a\tb"] {
        assert_eq!(to_string(&json!(text)), format!("{}\n", json!(text)));
    }
}
