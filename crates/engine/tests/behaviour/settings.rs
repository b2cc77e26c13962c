//! What a policy's author is told about settings that cannot work, or probably do not do what was meant.

use podusher_engine::{Policy, Problem, refused_nulls};
use serde_json::{Value, json};

fn with_accelerators(settings: &Value) -> Value {
    json!({"features": {"accelerators": settings}})
}

fn custom(name: &str, variable: &str) -> Value {
    json!({"name": name, "resourceRegex": ["xpu"], "variable": variable, "noDevices": "none"})
}

#[test]
fn accelerator_settings_that_cannot_work_are_refused() {
    let cases = [
        (json!({"vendors": ["nvida"]}), "\"nvida\" is not one of nvidia, amd"),
        (
            json!({"resourceRegex": {"amd": ["a"]}}),
            "resourceRegex.amd: \"amd\" is not among vendors",
        ),
        (
            json!({"resourceRegex": {"nvidia": ["a", "("]}}),
            "resourceRegex.nvidia[1]: \"(\" is not a valid",
        ),
        (
            json!({"sharing": [{"scheme": "ascendVolcano"}]}),
            "sharing[0].scheme: ascendVolcano needs ascend",
        ),
        (
            json!({"sharing": [{"scheme": "kai"}, {"scheme": "kai"}]}),
            "repeats \"kai\"",
        ),
        (
            json!({"allowEnv": ["NVIDIA_VISIBLE_DEVICES"]}),
            "allowEnv[0]: \"NVIDIA_VISIBLE_DEVICES\" is a vendor's main",
        ),
        (json!({"allowEnv": ["HABANA_VISIBLE_DEVICES_X"]}), "is a vendor's main"),
        (
            json!({"allowEnv": ["ACME"], "custom": [custom("a", "ACME")]}),
            "is a vendor's main",
        ),
        (
            json!({"custom": [custom("a", "AMD_VISIBLE_DEVICES")]}),
            "custom[0].variable: \"AMD_VISIBLE_DEVICES\" already",
        ),
        (json!({"custom": [custom("a", "DOCKER_RESOURCE_A")]}), "already belongs"),
        (
            json!({"custom": [custom("a", "ACME"), custom("b", "ACME")]}),
            "custom[1].variable",
        ),
        (json!({"custom": [custom("a", "A=B")]}), "does not match"),
    ];
    for (settings, expected) in cases {
        let summary = Problem::summary(Policy::compile("p", &with_accelerators(&settings)).problems());
        assert!(summary.contains(expected), "{settings}: {summary}");
    }
}

#[test]
fn a_rule_can_have_the_name_of_a_feature_only_while_that_is_off() {
    let mut spec = json!({"rules": [{"name": "accelerators", "validations": [{"expression": "true"}]}]});
    assert_eq!(Policy::compile("p", &spec).problems(), []);
    spec["features"] = json!({"accelerators": {}});
    assert_eq!(Policy::compile("p", &spec).problems()[0].field, "spec.rules[0].name");
}

#[test]
fn a_default_scheduler_must_be_named() {
    let policy = Policy::compile("p", &json!({"features": {"defaultScheduler": {}}}));
    assert!(Problem::summary(policy.problems()).contains("schedulerName: is required"));
}

#[test]
fn a_null_that_would_drop_a_condition_is_refused() {
    let exemption = |key: &str| json!({"exemptions": [{"name": "e", "from": ["*"], "namespaces": ["a"], key: null}]});
    let cases = [
        (exemption("users"), "spec.exemptions[0].users"),
        (exemption("expires"), "spec.exemptions[0].expires"),
        (
            json!({"match": {"namespaceSelector": null}}),
            "spec.match.namespaceSelector",
        ),
        (
            json!({"match": {"podSelector": {"matchLabels": {"a": null}}}}),
            "spec.match.podSelector.matchLabels.a",
        ),
        (
            json!({"features": {"securityContext": null}}),
            "spec.features.securityContext",
        ),
    ];
    for (spec, field) in cases {
        let problems = refused_nulls(&spec, podusher_api::spec_schema());
        assert_eq!(problems[0].field, field);
        assert_eq!(Policy::compile("p", &spec).problems(), problems);
    }
    assert_eq!(refused_nulls(&exemption("reason"), podusher_api::spec_schema()), []);
    assert_eq!(
        refused_nulls(&json!({"params": {"users": null}}), podusher_api::spec_schema()),
        []
    );
}

#[test]
fn an_exemption_is_warned_of_once_it_has_expired() {
    let exemption = json!({"name": "e", "from": ["*"], "namespaces": ["a"], "expires": "2030-01-01T00:00:00Z"});
    let policy = Policy::compile("p", &json!({"exemptions": [exemption]}));
    let warnings_at = |time: &str| Problem::summary(&policy.expired_exemptions(time.parse().unwrap()));
    assert_eq!(warnings_at("2029-12-31T23:59:59Z"), "");
    assert!(warnings_at("2030-01-01T00:00:00Z").contains("\"e\" expired at 2030"));
}

#[test]
fn what_is_probably_a_slip_is_accepted_with_a_warning() {
    let scheduler = |settings| json!({"features": {"defaultScheduler": settings}});
    let cases = [
        (scheduler(json!({"schedulerName": "volcano"})), ""),
        (scheduler(json!({"enabled": false})), ""),
        (
            json!({"early": true, "features": {"accelerators": {}}}),
            "spec.early: has no effect",
        ),
        (with_accelerators(&json!({"vendors": []})), "guards nothing"),
        (
            with_accelerators(&json!({"allowEnv": ["NVIDIA_MOFFED"]})),
            "\"NVIDIA_MOFFED\" is not refused",
        ),
        (with_accelerators(&json!({"allowEnv": ["NVIDIA_MOFED"]})), ""),
        (
            with_accelerators(&json!({"sharing": [{"scheme": "hami", "schedulerName": "a"}]})),
            "schedulerName: has no effect",
        ),
        (
            json!({"features": {"accelerators": {}, "nvidiaGpuEnv": {}}}),
            "spec.features.nvidiaGpuEnv: is on beside",
        ),
    ];
    for (spec, expected) in cases {
        let policy = Policy::compile("p", &spec);
        let summary = Problem::summary(&policy.warnings());
        assert_eq!(policy.problems(), []);
        assert!(
            summary.contains(expected) && summary.is_empty() == expected.is_empty(),
            "{spec}: {summary}"
        );
    }
}

#[test]
fn an_allowance_that_is_unclear_is_refused_and_one_that_gives_the_node_away_warns() {
    let compile = |allow| Policy::compile("p", &json!({"features": {"podSecurity": {"allow": allow}}}));
    let with_prefix = |prefix: &str| compile(json!({"hostPaths": [{"pathPrefix": prefix}]}));
    assert!(Problem::summary(compile(json!({"checks": ["hostPort"]})).problems()).contains("is not one of"));
    for prefix in ["data", "/data/", "/data/../etc", "//data", "/./data"] {
        assert!(
            Problem::summary(with_prefix(prefix).problems()).contains("absolute and clean"),
            "{prefix}"
        );
    }
    for (prefix, warns) in [
        ("/", true),
        ("/var", true),
        ("/var/run", true),
        ("/var/run/docker.sock", true),
        ("/run/containerd/containerd.sock", true),
        ("/var/lib/kubelet/pods", true),
        ("/var/lib/kubelet-cache", false),
        ("/run/nvidia", false),
        ("/datasets", false),
    ] {
        let policy = with_prefix(prefix);
        assert_eq!(
            (policy.problems().len(), policy.warnings().len()),
            (0, warns.into()),
            "{prefix}"
        );
    }
}
