//! `test` and `verify` on a Pod whose Namespace is not in the input.

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{plugin, policy_file};

const PRIVILEGED: &str = "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: team-a},
  spec: {containers: [{name: a, image: a, securityContext: {privileged: true}}]}}";
const MODEST: &str =
    "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: team-a}, spec: {containers: [{name: a, image: a}]}}";
const IS_MODEST: &str = "!object.spec.containers[0].?securityContext.?privileged.orValue(false)";

fn test(policies: &NamedTempFile, input: &str) -> (i32, String) {
    let (code, text, errors) = plugin(&format!("test -p {} -", policies.path().display()), input);
    (code, text + &errors)
}

fn guard(selector: &str) -> String {
    format!("{{match: {{namespaceSelector: {selector}}}, features: {{securityContext: {{}}}}}}")
}

fn guard_with_exemption(selector: &str) -> String {
    let exemption = format!("{{name: e, from: ['*'], namespaceSelector: {selector}}}");
    format!("{{features: {{securityContext: {{}}}}, exemptions: [{exemption}]}}")
}

fn term(operator: &str, values: &str) -> String {
    format!("{{matchExpressions: [{{key: tier, operator: {operator}, values: [{values}]}}]}}")
}

/// A rule that refuses privileged Pods in the namespaces of which `condition` is true.
fn rule_under(condition: &str) -> String {
    let conditions = json!([{"name": "c", "expression": condition}]);
    let variables = json!([{"name": "labels", "expression": "namespaceObject.metadata.?labels.orValue({})"}]);
    let validations = json!([{"expression": IS_MODEST}]);
    let rule = json!({"name": "r", "variables": variables, "matchConditions": conditions, "validations": validations});
    json!({"params": {"key": "tier", "tiers": ["gold"]}, "rules": [rule]}).to_string()
}

fn rule_that_tests(expression: &str) -> String {
    json!({"rules": [{"name": "r", "validations": [{"expression": expression}]}]}).to_string()
}

#[test]
fn a_label_that_would_deny_is_named_and_a_pod_that_always_passes_does() {
    let gold = r#"had the label tier="gold":"#;
    let any = r#"had the label tier="other":"#;
    let by_policy_condition = json!({
        "match": {"matchConditions": [{"name": "c", "expression": "has(namespaceObject.metadata.labels.tier)"}]},
        "features": {"securityContext": {}},
    });
    for (spec, words) in [
        (guard("{matchLabels: {tier: gold}}"), gold),
        (
            guard("{matchLabels: {a: b, tier: gold}}"),
            r#"had the label a="b" and the label tier="gold":"#,
        ),
        (
            guard("{matchLabels: {kubernetes.io/metadata.name: team-a, tier: gold}}"),
            gold,
        ),
        (guard(&term("In", "gold, silver")), gold),
        (guard(&term("Exists", "")), any),
        (
            guard("{matchExpressions: [{key: tier, operator: Exists}, {key: tier, operator: NotIn, values: [other]}]}"),
            r#"had the label tier="other-2":"#,
        ),
        (guard_with_exemption(&term("NotIn", "gold")), gold),
        (guard_with_exemption(&term("DoesNotExist", "")), any),
        (by_policy_condition.to_string(), any),
        (
            rule_under("namespaceObject.metadata.labels.?tier.orValue('') == 'gold'"),
            gold,
        ),
        (
            rule_under("namespaceObject.metadata.labels[?params.key] == optional.of('gold')"),
            gold,
        ),
        (
            rule_under("'tier' in variables.labels && variables.labels.tier in params.tiers"),
            gold,
        ),
        (
            rule_under("('tier' in variables.labels ? variables.labels['tier'] : '') in ['gold']"),
            gold,
        ),
        (
            rule_under("namespaceObject.metadata.?annotations[?'tier'].orValue('') == 'pure gold'"),
            r#"had the annotation tier="pure gold":"#,
        ),
        (
            rule_under("has(namespaceObject.metadata.annotations)"),
            "had the annotation",
        ),
        (
            rule_that_tests(&format!(
                "!namespaceObject.metadata.labels.?tier.hasValue() || {IS_MODEST}"
            )),
            any,
        ),
    ] {
        let policies = policy_file(&[&spec]);
        let (code, text) = test(&policies, PRIVILEGED);
        assert!(
            code == 2 && text.contains("team-a/p: cannot tell") && text.contains(words),
            "{spec}: {text}"
        );
        let (code, text) = test(&policies, MODEST);
        assert_eq!(code, 0, "{spec}: {text}");
        let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: team-a}}";
        let (code, text) = test(&policies, &format!("[{namespace}, {PRIVILEGED}]"));
        assert_eq!(code, 0, "{spec}: {text}");
    }
}

#[test]
fn a_test_that_no_list_of_values_covers_is_named() {
    for (condition, words) in [
        (
            "variables.labels.?tier.orValue('').matches('^g[0-9]$')",
            "the label tier",
        ),
        (
            "variables.labels.?tier.orValue('') == object.metadata.name",
            "the label tier",
        ),
        ("variables.labels.exists(key, key.startsWith('tier.'))", "the metadata"),
        ("object.metadata.name in variables.labels", "the metadata"),
    ] {
        let (code, text) = test(&policy_file(&[&rule_under(condition)]), PRIVILEGED);
        let expected = format!(r#"the rule "r" of the policy "p0" depends on {words} of the namespace "team-a""#);
        assert!(code == 2 && text.contains(&expected), "{condition}: {text}");
    }
}

#[test]
fn a_policy_that_cannot_deny_the_pod_raises_no_doubt() {
    let computing = rule_under("variables.labels.exists(key, key.startsWith('tier.'))");
    let with = |spec: &str, fields: &str| format!("{{{fields}, {}", &spec[1..]);
    let patch =
        "Object{metadata: {'labels': {'tier': namespaceObject.metadata.labels.?tier.orValue('no').lowerAscii()}}}";
    let mutation = json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": patch}});
    for spec in [
        with(&guard("{matchLabels: {tier: gold}}"), "mode: Warn"),
        guard("{matchLabels: {kubernetes.io/metadata.name: team-b, tier: gold}}"),
        rule_under("namespaceObject.metadata.name.startsWith('prod-')"),
        with(&computing, "match: {podSelector: {matchLabels: {app: other}}}"),
        with(&computing, "exemptions: [{name: e, from: [r], namespaces: [team-a]}]"),
        json!({"rules": [{"name": "r", "mutations": [mutation]}]}).to_string(),
    ] {
        let (code, text) = test(&policy_file(&[&spec]), PRIVILEGED);
        assert_eq!(code, 0, "{spec}: {text}");
    }
}

#[test]
fn a_label_can_deny_by_taking_a_fix_away() {
    let fix = json!({
        "match": {"namespaceSelector": {"matchExpressions": [{"key": "raw", "operator": "DoesNotExist"}]}},
        "features": {"securityContext": {"privileged": "Mutate"}},
    });
    let (code, text) = test(
        &policy_file(&[&fix.to_string(), &rule_that_tests(IS_MODEST)]),
        PRIVILEGED,
    );
    assert!(code == 2 && text.contains("had the label raw="), "{text}");
}

#[test]
fn a_denial_stands_and_names_the_label_that_would_lift_it() {
    for (spec, words) in [
        (guard_with_exemption("{matchLabels: {tier: gold}}"), "tier=\"gold\""),
        (guard_with_exemption(&term("In", "gold")), "tier=\"gold\""),
        (guard_with_exemption(&term("Exists", "")), "tier=\"other\""),
        (guard(&term("NotIn", "gold")), "tier=\"gold\""),
        (guard(&term("DoesNotExist", "")), "tier=\"other\""),
    ] {
        let (code, text) = test(&policy_file(&[&spec]), PRIVILEGED);
        let expected = format!("would be admitted if the namespace \"team-a\" had the label {words}");
        assert!(code == 1 && text.contains(&expected), "{spec}: {text}");
    }
}

#[test]
fn too_many_labels_to_try_is_no_pass() {
    let specs: Vec<_> = (0..11)
        .map(|number| guard(&format!("{{matchLabels: {{k{number}: v}}}}")))
        .collect();
    let specs: Vec<_> = specs.iter().map(String::as_str).collect();
    assert_eq!(test(&policy_file(&specs[..10]), MODEST).0, 0);
    let (code, text) = test(&policy_file(&specs), MODEST);
    assert!(code == 2 && text.contains("over 1024 sets of labels"), "{text}");
}

#[test]
fn each_template_has_its_own_verdict_in_json() {
    let policies = policy_file(&[&guard("{matchLabels: {tier: gold}}")]);
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: j},
      spec: {template: {spec: {containers: [{name: a, securityContext: {privileged: true}}]}}}}";
    let words = format!("test -o json -p {} -", policies.path().display());
    let (code, json, _) = plugin(&words, format!("[{job}, {job}, {MODEST}]"));
    let results = serde_json::from_str::<Value>(&json).unwrap()["results"].take();
    assert_eq!(code, 2);
    for result in [&results[0], &results[1]] {
        assert_eq!(json!([result["verdict"], result["pod"]]), json!(["unknown", null]));
        assert!(result["doubt"].as_str().unwrap().contains("tier=\"gold\""), "{result}");
    }
    assert_eq!(
        json!([results[2]["verdict"], results[2]["doubt"]]),
        json!(["admitted", null])
    );
}

#[test]
fn verify_needs_the_labels_if_only_to_say_that_there_are_none() {
    let policies = policy_file(&[&guard("{matchLabels: {tier: gold}}")]);
    for (pod, labels, code, words) in [
        (PRIVILEGED, "", 2, "cannot tell without namespaceLabels"),
        (PRIVILEGED, "namespaceLabels: {},", 0, "1 passed"),
        (PRIVILEGED, "namespaceLabels: {tier: gold},", 1, "but it is Denied"),
        (PRIVILEGED, "namespaceLabels: {tier: “gold”},", 2, "curly quotes"),
        (MODEST, "", 0, "1 passed"),
    ] {
        let case = format!("{{name: c, {labels} object: {pod}, expect: {{verdict: Admitted}}}}");
        let path = policies.path().display();
        let suite =
            format!("{{apiVersion: podusher.dev/v1alpha1, kind: PolicyTest, policies: [{path}], cases: [{case}]}}");
        let (actual, text, errors) = plugin("verify -", suite);
        assert!(
            actual == code && (text.clone() + &errors).contains(words),
            "{labels}: {text}{errors}"
        );
    }
}
