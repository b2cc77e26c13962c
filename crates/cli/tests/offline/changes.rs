//! `test` on changes, and on what Pods refer to.

use serde_json::{Value, json};

use super::{plugin, policy_file};

fn pod(patch: &Value) -> Value {
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    json_patch::merge(&mut pod, patch);
    pod
}

#[test]
fn a_change_is_judged_as_the_request_that_could_make_it() {
    let policy = policy_file(&["{rules: [{name: bare, validations: [{expression: '!has(object.metadata.labels)'}]}]}"]);
    let old = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&old, pod(&json!({})).to_string()).unwrap();
    let cases = [
        (json!({"metadata": {"labels": {"a": "b"}}}), "", 1, "rule \"bare\""),
        (json!({"metadata": {"annotations": {"a": "b"}}}), "", 0, "admitted"),
        (
            json!({"metadata": {"labels": {"a": "b"}}}),
            " --operation Resize",
            2,
            "needs the operation Update",
        ),
        (json!({"spec": {"hostPID": true}}), "", 2, "/spec/hostPID cannot change"),
        (json!({"metadata": {"name": "b"}}), "", 2, "not among the old objects"),
    ];
    for (patch, flags, expected, words) in cases {
        let command = format!(
            "test -p {} --old {}{flags} -",
            policy.path().display(),
            old.path().display()
        );
        let (code, text, errors) = plugin(&command, pod(&patch).to_string());
        assert!(
            code == expected && (text + &errors).contains(words),
            "{patch}: {code} {errors}"
        );
    }
}

#[test]
fn a_source_is_named_only_if_it_is_refused_and_its_values_never() {
    let policy = policy_file(&["{features: {accelerators: {}}}"]);
    let secret = |name, key: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {key: "hush"}});
    let input = json!([secret("token", "HF_TOKEN"), secret("greedy", "NVIDIA_VISIBLE_DEVICES")]);
    let (code, text, _) = plugin(
        &format!("test -o json -p {} -", policy.path().display()),
        input.to_string(),
    );
    let results = serde_json::from_str::<Value>(&text).unwrap()["results"].take();
    assert_eq!(
        (code, &results[0]["object"], &results[1]),
        (1, &json!("Secret default/greedy"), &Value::Null)
    );
    assert!(!text.contains("hush") && !text.contains("aHVzaA"));
}
