//! `verify`.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Value, json};

use super::{plugin, policy_file};

const SAMPLES: &str = "../../config/samples";

fn verify(flags: &str, name: &str, expect: &Value) -> (i32, String, String) {
    let container = json!({"name": "a", "image": "a"});
    let case = json!({"name": name, "object": {"kind": "Pod", "spec": {"containers": [container]}}, "expect": expect});
    // Its mode is Warn, which a test must see through.
    let test = json!({"apiVersion": "podusher.dev/v1alpha1", "kind": "PolicyTest", "policies": [format!("{SAMPLES}/warn-first.yaml")], "cases": [case]});
    plugin(&format!("verify -{flags}"), test.to_string())
}

#[test]
fn every_sample_has_a_test_that_passes() {
    let (code, text, errors) = plugin(&format!("verify {SAMPLES}"), "");
    assert_eq!((code, errors.as_str()), (0, ""), "{text}");
    let files = |folder: &Path| -> BTreeSet<_> {
        let entries = std::fs::read_dir(folder).unwrap().map(Result::unwrap);
        entries
            .filter(|entry| entry.path().is_file())
            .map(|entry| entry.file_name())
            .collect()
    };
    assert_eq!(files(Path::new(SAMPLES)), files(&Path::new(SAMPLES).join("tests")));
}

#[test]
fn a_case_passes_fails_or_is_bad_input() {
    for (expect, code, words) in [
        (
            json!({"verdict": "Changed", "by": ["warn-first/securityContext", "warn-first"]}),
            0,
            "1 passed, 0 failed",
        ),
        (
            json!({"cel": "object.spec.containers[0].env[0].value == 'void'"}),
            0,
            "ok",
        ),
        (json!({"verdict": "Denied"}), 1, "expected Denied, but it is Changed"),
        (
            json!({"by": ["warn-first/other"]}),
            1,
            "expected warn-first/other to act",
        ),
        (
            json!({"cel": "has(object.spec.nodeName)"}),
            1,
            "expect.cel: it is false",
        ),
        (json!({"cel": "object.spec.nodeName == ''"}), 1, "no such key"),
        (
            json!({"cel": "!has(object.spec.nodename)"}),
            2,
            "did you mean nodeName?",
        ),
        (json!({}), 2, "needs verdict, by, errors or cel"),
        (
            json!({"verdcit": "Denied"}),
            2,
            "cases[0].expect.verdcit: unknown field",
        ),
        (json!({"verdict": "denied"}), 2, "expected one of `Admitted`"),
    ] {
        let (actual, text, errors) = verify("", "a case", &expect);
        assert!(
            actual == code && (text.clone() + &errors).contains(words),
            "{expect}: {actual} {text} {errors}"
        );
    }
    assert_eq!(plugin("verify tests/data", "").0, 2);
}

#[test]
fn a_test_whose_type_is_missing_or_misspelt_is_not_left_out() {
    let policies = policy_file(&["{}"]);
    let case = "{name: c, object: {kind: Pod, spec: {containers: [{name: a}]}}, expect: {verdict: Admitted}}";
    let body = format!("policies: [{}]\ncases: [{case}]\n", policies.path().display());
    let sound = format!("apiVersion: podusher.dev/v1alpha1\nkind: PolicyTest\n{body}");
    assert_eq!(plugin("verify -", &sound).0, 0);
    for (head, words) in [
        ("apiVersion: podusher.dev/v1alpha1", "it has no kind"),
        ("apiVersion: podusher.dev/v1alpha1\nKind: PolicyTest", "it has no kind"),
        ("", "it has no kind"),
        (
            "apiVersion: podusher.dev/v1alpha1\nkind: PolicyTests",
            "write PolicyTest",
        ),
        ("apiVersion: podusher.dev/v1alpha1\nkind: Test", "is not one of"),
        ("apiVersion: podusher.io/v1alpha1\nkind: Test", "write PolicyTest"),
        (
            "apiVersion: podusher.io/v1alpha1\nkind: PolicyTest",
            "apiVersion: must be",
        ),
        ("apiversion: podusher.dev/v1alpha1\nkind: PolicyTest", "apiVersion"),
    ] {
        let (code, _, errors) = plugin("verify -", format!("{sound}---\n{head}\n{body}"));
        assert!(code == 2 && errors.contains(words), "{head}: {errors}");
    }
}

#[test]
fn a_rule_that_errs_passes_only_a_case_that_expects_the_error() {
    let erring = "{name: errs, validations: [{expression: \"object.spec.nodeName == 'a'\"}]}";
    let denying = "{name: denies, validations: [{expression: has(object.spec.nodeName)}]}";
    let closed = format!("{{rules: [{erring}]}}");
    let open = format!("{{failurePolicy: Ignore, rules: [{erring}]}}");
    let both = format!("{{rules: [{erring}, {denying}]}}");
    let only_denying = format!("{{rules: [{denying}]}}");
    for (spec, expect, code) in [
        (&closed, "{verdict: Denied}", 1),
        (&closed, "{by: [p0]}", 1),
        (&closed, "{verdict: Denied, errors: [p0/errs]}", 0),
        (&open, "{verdict: Admitted}", 1),
        (&open, "{verdict: Admitted, errors: [p0]}", 0),
        (&both, "{verdict: Denied, by: [p0/denies]}", 0),
        (&both, "{verdict: Denied, by: [p0/errs]}", 1),
        (&only_denying, "{errors: [p0]}", 1),
    ] {
        let policies = policy_file(&[spec]);
        let case = format!("{{name: c, object: {{kind: Pod, spec: {{containers: [{{name: a}}]}}}}, expect: {expect}}}");
        let path = policies.path().display();
        let test =
            format!("{{apiVersion: podusher.dev/v1alpha1, kind: PolicyTest, policies: [{path}], cases: [{case}]}}");
        let (actual, text, errors) = plugin("verify -", test);
        assert_eq!(actual, code, "{spec} {expect}: {text}{errors}");
    }
}

#[test]
fn a_name_stays_text_in_junit() {
    let (code, xml, _) = verify(" -o junit", "<a \"b\"&\u{1b}", &json!({"verdict": "Denied"}));
    assert_eq!(code, 1);
    for part in [
        r#"<testsuites tests="1" failures="1" errors="0">"#,
        r#"name="&lt;a &quot;b&quot;&amp;\u{1b}""#,
        "<failure message=\"expected Denied",
    ] {
        assert!(xml.contains(part), "{xml}");
    }
}

#[test]
fn every_sample_with_a_validation_has_a_test_of_a_later_change() {
    for entry in std::fs::read_dir(format!("{SAMPLES}/tests"))
        .unwrap()
        .map(Result::unwrap)
    {
        let sample = std::fs::read_to_string(Path::new(SAMPLES).join(entry.file_name())).unwrap();
        let test = std::fs::read_to_string(entry.path()).unwrap();
        assert!(
            !sample.contains("validations:") || test.contains("\n  old:"),
            "{}",
            entry.path().display()
        );
    }
}
