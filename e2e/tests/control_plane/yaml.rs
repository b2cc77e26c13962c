//! Our YAML reader against kubectl's.

use std::process::Command;

use podusher_e2e::{run, tool};
use serde_json::Value;

/// Each gives the field `v` of an object, or is refused.
const CASES: &[&str] = &[
    "v: [86_400, 0X1f, 0b11, -0644, 0o17, 089, 1_0.5, 1e3, +1, .5, 1.]",
    "v: [_1, 1e999, -inf, 1:30, 2001-01-01, 1.2.3, 0x, 1e]",
    "v: [yes, No, ON, off, y, N, yES, True, tRUE, ~, null, Null, nil, '', \"yes\"]",
    "v: [!unsafe 12, !!int '12', !!str 12, !!bool 'yes', !!binary aGk=]",
    "v: {yes: a, 0x10: b, 1.5: c}",
    "v:\n  empty:\n  list:\n  -\n  - a",
    "a: &a {p: 1, q: 2}\nv: {q: 3, <<: *a}",
    "a: &a {p: 1, q: 2}\nv: {<<: *a, q: 3}",
    "v: {<<: [{a: 1}, {a: 2, b: 2}]}",
    "v: {'<<': {a: 1}}",
    "a: &k x\nv:\n  *k: 1",
    "v: |\n  a\n   b\n",
    "v: >-\n  a\n  b\n\n  c\n",
    "v: |+\n  a\n\nw: 1",
    "v: a\n  b # c",
    "v: [é, -, '[-]', -, example/app:1, 'it''s', \"\\u00e9\\t\"]",
    "v: \"a\"#c",
    "v: [\n\ta,\n\tb]",
    "v:\r\n  a: 1\r\n",
    "v: -.Inf",
    "v: !!int 1.0",
    "v: {{ x }}",
    "v: {<<: [[{a: 1}]]}",
    "v:\n\tw: 1",
    "v: *nowhere",
    "v: [a",
    "v: a: b",
];

#[test]
fn the_reader_agrees_with_kubectl() {
    let mut refused = 0;
    for case in CASES {
        let document = format!("apiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: thing}}\n{case}\n");
        let mut kubectl = Command::new(tool("kubectl"));
        kubectl.env("KUBECONFIG", "/dev/null");
        let output = run(
            kubectl.args(["label", "--local", "-o=json", "-f", "-", "a=b"]),
            &document,
        );
        let theirs = serde_json::from_str::<Value>(&output.stdout).ok();
        let ours = podusher_yaml::parse(&document).ok();
        refused += usize::from(theirs.is_none());
        assert_eq!(
            ours.map(|documents| documents[0]["v"].clone()),
            theirs.map(|object| object["v"].clone()),
            "{case}: {}",
            output.stderr
        );
    }
    assert_eq!(refused, 8);
}
