//! Policies that do not compile, and facts that cannot be had.

use podusher_engine::{
    FactKey, Policy, Problem,
    evaluate::{Attempt, Decision, Effort, Facts, mutate, validate},
    unknown_fields,
};
use serde_json::{Value, json};

use crate::support::{about, creation, snapshot};

#[test]
fn a_problem_names_its_field() {
    let exempt = |fields: Value| {
        let mut exemption = json!({"name": "e", "from": ["*"], "users": ["u"]});
        json_patch::merge(&mut exemption, &fields);
        json!({"exemptions": [exemption]})
    };
    let gpu = |pattern: &str| json!({"features": {"nvidiaGpuEnv": {"enabled": false, "resourceRegex": [pattern]}}});
    let bad = [
        (
            json!({"mode": "enforce"}),
            r#"spec.mode: "enforce" is not one of Enforce, Warn, Audit"#,
        ),
        (json!({"priority": "1"}), "spec.priority: must be of type integer"),
        (json!({"priority": 2_000_000}), "spec.priority: must be between"),
        (
            json!({"features": {"securityContext": null}}),
            "spec.features.securityContext: is null; write {}",
        ),
        (
            gpu("("),
            r#"resourceRegex[0]: "(" is not a valid regular expression: unclosed group"#,
        ),
        (gpu("(a{999}){999}"), "exceeds size limit"),
        (gpu(&"a".repeat(257)), "at most 256 characters"),
        (
            json!({"features": {"defaultScheduler": {"schedulerName": "A"}}}),
            "schedulerName: \"A\" does not match",
        ),
        (
            json!({"match": {"podSelector": {"matchLabels": {"a b": "c"}}}}),
            "not a valid label key",
        ),
        (
            json!({"match": {"podSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}}),
            "[0].values: In and",
        ),
        (
            exempt(json!({"from": ["gpu"]})),
            "spec.exemptions[0].from[0]: \"gpu\" is not one of",
        ),
        (exempt(json!({"from": null})), "spec.exemptions[0]: needs one of from"),
        (exempt(json!({"from": ["*", "*"]})), "from[1]: repeats"),
        (
            exempt(json!({"users": null, "images": ["a"]})),
            "spec.exemptions[0]: needs one of",
        ),
        (exempt(json!({"users": []})), "users: must not be empty"),
        (exempt(json!({"namespaceSelector": {}})), "namespaceSelector: is empty"),
        (
            exempt(json!({"expires": "2030-01-01"})),
            "expires: \"2030-01-01\" is not a time",
        ),
        (
            exempt(json!({"expires": "2030-13-01T00:00:00Z"})),
            "spec.exemptions[0].expires",
        ),
    ];
    for (spec, expected) in bad {
        let summary = Problem::summary(Policy::compile("p", &spec).problems());
        assert!(summary.contains(expected), "{spec}: {summary}");
    }
}

#[test]
fn an_unknown_field_is_named_but_breaks_nothing() {
    let spec = json!({"features": {"securityContext": {"privilged": "Ignore"}}});
    assert_eq!(Policy::compile("p", &spec).problems(), []);
    assert_eq!(
        unknown_fields(&spec)[0].field,
        "spec.features.securityContext.privilged"
    );
}

fn answer(attempt: Attempt<Decision>) -> Option<Decision> {
    match attempt {
        Attempt::Decided(decision) => Some(decision),
        Attempt::NeedsFacts(..) | Attempt::NeedsTime => None,
    }
}

fn decide(spec: &Value, namespace: &str, facts: &Facts) -> Option<Decision> {
    let pod = json!({"spec": {"nodeName": "n", "containers": [{"name": "c", "resources": {"limits": {"nvidia.com/gpu": 1}}}]}});
    let snapshot = snapshot([(&"p".to_owned(), spec)]);
    answer(
        mutate(&snapshot, about(&creation(namespace, None), &pod, facts), Effort::Full).map(|mutated| mutated.decision),
    )
}

fn unreadable() -> Facts {
    let mut facts = Facts::default();
    facts.record(FactKey::Namespace("ns".into()), Err("refused"));
    facts.record(FactKey::Exemptions("ns".into()), Err("refused"));
    facts.record(FactKey::Node("n".into()), Err("refused"));
    facts
}

#[test]
fn what_cannot_be_evaluated_follows_the_failure_policy() {
    let troubles = [
        (
            json!({"features": {"nvidiaGpuEnv": {"resourceRegex": ["("]}}}),
            "does not compile",
        ),
        (json!({"features": "all"}), "does not compile"),
        (
            json!({"features": {"nvidiaGpuEnv": {}}}),
            "cannot read node \"n\": refused",
        ),
        (
            json!({"match": {"namespaceSelector": {"matchLabels": {"a": "b"}}}}),
            "cannot read namespace \"ns\": refused",
        ),
    ];
    for (mut spec, cause) in troubles {
        assert!(
            decide(&spec, "ns", &unreadable())
                .unwrap()
                .denial()
                .unwrap()
                .contains(cause),
            "{spec}"
        );
        spec["failurePolicy"] = "Ignore".into();
        let decision = decide(&spec, "ns", &unreadable()).unwrap();
        assert!(
            !decision.is_denied() && decision.warnings()[0].contains(cause),
            "{spec}"
        );
    }
}

#[test]
fn a_broken_selector_and_a_protected_namespace_match_nothing() {
    for selector in [json!({"matchLabels": {"a": "not valid"}}), json!({"matchLabels": 1})] {
        assert_eq!(
            decide(&json!({"match": {"podSelector": selector}}), "ns", &unreadable())
                .unwrap()
                .findings,
            []
        );
    }
    assert_eq!(
        decide(&json!({"features": "all"}), "kube-system", &Facts::default())
            .unwrap()
            .findings,
        []
    );
}

#[test]
fn a_running_pod_keeps_its_gpu_while_the_device_plugin_restarts() {
    let mut facts = unreadable();
    facts.assume(
        FactKey::Node("n".into()),
        Some(&json!({"status": {"allocatable": {"nvidia.com/gpu": "0"}}})),
    );
    assert_eq!(
        decide(&json!({"features": {"nvidiaGpuEnv": {}}}), "ns", &facts)
            .unwrap()
            .findings,
        []
    );
}

#[test]
fn a_wrong_expression_is_refused_with_its_rule_and_position() {
    let bad = [
        ("1 +", "1:4: Syntax error"),
        ("true &&\n  objekt.spec", "2:3: unknown variable \"objekt\""),
        ("object.spec.lenght() > 1", "unknown function \"lenght\""),
        ("authorizer.group('')", "unknown variable \"authorizer\""),
        ("variables.later", "no variable \"later\""),
        ("[1].all(x, y)", "unknown variable \"y\""),
        ("size()", "wrong number of arguments"),
        ("Pod{}", "unknown type"),
        ("'a'.matches('(')", "unclosed group"),
        ("'a'.matches('((a{99}){99}){99}')", "exceeds size limit"),
        (
            &format!("{}1{}", "(".repeat(4000), ")".repeat(4000)),
            "100 operations deep",
        ),
        (
            &format!("{}1{}", "[".repeat(101), "]".repeat(101)),
            "100 operations deep",
        ),
        (&format!("1{}", "+1".repeat(4000)), "1:"),
        (&format!("object{}", ".a".repeat(4000)), "1:"),
    ];
    for (expression, expected) in bad {
        let spec = json!({"rules": [{"name": "r", "validations": [{"expression": expression}]}]});
        let summary = Problem::summary(Policy::compile("p", &spec).problems());
        assert!(
            summary.starts_with("spec.rules[0].validations[0].expression: rule \"r\": ") && summary.contains(expected),
            "{summary}"
        );
    }
}

/// Why a Pod is denied under one rule.
fn denial(rule: &Value) -> Option<String> {
    let mut spec = json!({"rules": [rule]});
    spec["rules"][0]["name"] = "r".into();
    let (snapshot, facts) = (snapshot([(&"p".to_owned(), &spec)]), unreadable());
    let pod = json!({"metadata": {"name": "ab".repeat(30_000)}, "spec": {"containers": []}});
    let mutation = answer(
        mutate(&snapshot, about(&creation("ns", None), &pod, &facts), Effort::Full).map(|mutated| mutated.decision),
    )
    .unwrap();
    let validation = answer(validate(
        &snapshot,
        &about(&creation("ns", None), &pod, &facts),
        Effort::Full,
    ))
    .unwrap();
    mutation.denial().or(validation.denial())
}

#[test]
fn a_long_chain_and_deep_nesting_within_the_limit_work() {
    for expression in [
        format!("1{} == 91", "+1".repeat(90)),
        format!("size({}1{}) == 1", "[".repeat(60), "]".repeat(60)),
    ] {
        assert_eq!(denial(&json!({"validations": [{"expression": expression}]})), None);
    }
}

#[test]
fn what_would_exhaust_the_stack_or_a_core_is_over_a_limit() {
    let validating = |expression: &str| json!({"validations": [{"expression": expression}]});
    let deepened = |step: &str| validating(&format!("size([1]{}) > 0", format!(".map(x, {step})").repeat(40)));
    let far = format!("[JSONPatch{{op: 'add', path: '{}', value: 1}}]", "/a".repeat(65));
    let hogs = [
        (deepened("[[x]]"), "64 levels"),
        (deepened("{'a': {'a': x}}"), "64 levels"),
        (deepened("optional.of(optional.of(x))"), "64 levels"),
        (
            json!({"mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": far}}]}),
            "64 steps in a path",
        ),
        (
            validating("object.metadata.name.matches('[ab]*a[ab]{900}c')"),
            "1,000,000 steps",
        ),
        (
            validating("lists.range(65).exists(n, 'a'.matches(string(n)))"),
            "64 computed regexes",
        ),
    ];
    for (rule, limit) in hogs {
        let denial = denial(&rule).unwrap();
        assert!(denial.contains(limit), "{denial}");
    }
}
