//! `import`, from files.

use serde_json::{Value, json};

use super::plugin;

#[test]
fn imports_t9k_with_its_defaults_and_selector() {
    let (_, policy, notes) = plugin("import -f tests/data/t9k.yaml --mode warn -o json", "");
    let expected = json!({
        "mode": "Warn",
        "match": {"namespaceSelector": {"matchLabels": {"project.tensorstack.dev": "true"}}},
        "features": {
            "securityContext": {"privileged": "Mutate"},
            "nvidiaGpuEnv": {"resourceRegex": ["^example.com/gpu$"], "preventPodCreation": false, "gpuContainerEnvFrom": "Warn"},
            "defaultScheduler": {"enabled": false, "schedulerName": "t9k-scheduler"},
        },
    });
    assert_eq!(serde_json::from_str::<Value>(&policy).unwrap()["spec"], expected);
    assert!(
        notes.contains("storage.unheard-of") && !notes.contains("_comment"),
        "{notes}"
    );
}

#[test]
fn imports_t9ks_other_arguments_and_its_webhook_entry() {
    let map = |name: &str, data: Value| json!({"kind": "ConfigMap", "metadata": {"name": name}, "data": data});
    let selector = json!({"matchExpressions": [{"key": "team", "operator": "Exists"}]});
    let arguments = json!({
        "security.securitycontext.pod-mutation.json": r#"{"allowPrivilegeEscalation": "mutate", "privileged": "ignore"}"#,
        "scheduler.set-default-scheduler.pod-mutation.json": r#"{"scheduler-name": "batch"}"#,
    });
    let objects = json!([
        map("admission-features", json!({"security.securitycontext.pod-mutation": "disabled"})),
        map("admission-arguments", arguments),
        {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "admission.tensorstack.dev"}, "webhooks": [{"namespaceSelector": selector, "failurePolicy": "Ignore"}]},
    ]);
    let expected = json!({
        "mode": "Enforce", "failurePolicy": "Ignore", "match": {"namespaceSelector": selector},
        "features": {
            "securityContext": {"enabled": false, "allowPrivilegeEscalation": "Mutate", "privileged": "Ignore"},
            "nvidiaGpuEnv": {"gpuContainerEnvFrom": "Warn"}, "defaultScheduler": {"schedulerName": "batch"},
        },
    });
    let (_, policy, notes) = plugin("import -f - -o json", objects.to_string());
    assert_eq!(serde_json::from_str::<Value>(&policy).expect(&notes)["spec"], expected);
}

#[test]
fn imports_the_injectors_flags_under_its_config_map() {
    let config = json!({"features": {"enableHonorExistingResources": false}, "user-defined-injections": {
        "fast": {"op": "add", "path": "/metadata/annotations", "value": {"a": "b"}},
        "odd": {"op": "remove", "path": "/spec"},
    }});
    let map = json!({"kind": "ConfigMap", "metadata": {"name": "nri-control-switches"}, "data": {"config.json": config.to_string()}});
    let words = "import -f - -o json -- -honor-resources --injectHugepageDownApi=1 -network-resource-name-keys a/b,c/d -port=1 -novel";
    let (_, policy, notes) = plugin(words, map.to_string());
    let expected = json!({"honorExistingResources": false, "hugepagesDownwardApi": true, "resourceNameKeys": ["a/b", "c/d"],
        "namespaceIsolation": false, "injections": [{"label": "fast", "annotations": {"a": "b"}}]});
    assert_eq!(
        serde_json::from_str::<Value>(&policy).unwrap()["spec"]["features"]["networkResources"],
        expected
    );
    assert!(
        notes.contains("\"odd\"") && notes.contains("\"novel\"") && !notes.contains("\"port\""),
        "{notes}"
    );
}

#[test]
fn finds_the_injectors_flags_behind_a_sidecar_and_a_shell() {
    let script = "sleep 1 &&\n exec webhook \\\n -network-resource-name-keys 'a/b, c/d' -honor-resources;";
    let containers = json!([
        {"name": "proxy", "args": ["-upstream=a"]},
        {"name": "main", "command": ["/bin/sh", "-ec"], "args": [script]},
    ]);
    let server = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "network-resources-injector"},
        "spec": {"template": {"spec": {"containers": containers}}}});
    let (_, policy, notes) = plugin("import -f - -o json", server.to_string());
    assert_eq!(
        serde_json::from_str::<Value>(&policy).unwrap()["spec"]["features"]["networkResources"],
        json!({"honorExistingResources": true, "namespaceIsolation": false, "resourceNameKeys": ["a/b", "c/d"]})
    );
    assert!(
        !notes.contains("not carried over") && notes.contains("namespaceIsolation is false"),
        "{notes}"
    );
}

#[test]
fn a_misspelt_field_does_not_give_the_defaults() {
    let (code, _, error) = plugin(
        "import -f -",
        include_str!("../data/t9k.yaml").replace("\ndata:", "\nData:"),
    );
    assert!(code == 2 && error.contains("did you mean data?"), "{error}");
}

/// The manifest and the notes.
fn import(words: &str) -> (Value, String) {
    let (code, manifest, notes) = plugin(&format!("import -o json -f tests/import/{words}"), "");
    assert_eq!(code, 0, "{notes}");
    (serde_json::from_str(&manifest).unwrap(), notes)
}

#[test]
fn a_binding_gives_its_mode_its_selectors_and_its_parameters() {
    let (list, notes) = import("kubernetes.yaml");
    let spec = &list["items"][0]["spec"];
    assert_eq!(spec["mode"], "Enforce");
    assert_eq!(spec["rules"][0]["operations"], json!(["Create", "Update", "Debug"]));
    assert_eq!(spec["params"]["data"]["prefix"], "images.example.com/");
    assert_eq!(
        spec["match"]["namespaceSelector"]["matchExpressions"],
        json!([{"key": "tenant", "operator": "In", "values": ["true"]}])
    );
    assert!(
        notes.contains("keep it running for services") && !notes.contains("check spec"),
        "{notes}"
    );
    assert_eq!(
        import("kubernetes.yaml --mode audit").0["items"][0]["spec"]["mode"],
        "Audit"
    );
}

#[test]
fn a_policy_is_left_out_when_its_parameters_are_missing_or_secret() {
    let source = include_str!("../import/kubernetes.yaml");
    for (changed, reason) in [
        (
            source.replacen("name: registries,", "name: other,", 1),
            "are not in the input",
        ),
        (source.replace("kind: ConfigMap", "kind: Secret"), "in a Secret"),
    ] {
        let (_, manifest, notes) = plugin("import -f -", changed);
        assert!(
            notes.contains(reason) && !manifest.contains("images.example.com"),
            "{notes}"
        );
    }
}

#[test]
fn kyvernos_match_and_exclude_select_the_same_pods() {
    let (policy, notes) = import("kyverno.yaml");
    for reason in [
        "\"pattern\": it is not written in CEL",
        "signatures",
        "looks things up",
        "by their roles",
        "keep it running in Kyverno",
    ] {
        assert!(notes.contains(reason), "{reason}: {notes}");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, policy.to_string()).unwrap();
    for (namespace, name, tier, user, is_denied) in [
        ("team-a", "pod", "none", "ci", true),
        ("other", "pod", "gold", "ci", true),
        ("other", "pod", "none", "ci", false),
        ("team-a", "debug-1", "none", "ci", false),
        ("team-a", "pod", "none", "o'brien", false),
    ] {
        let metadata = json!({"namespace": namespace, "name": name, "labels": {"tier": tier}});
        let pod = json!({"kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "a", "image": "a"}]}});
        let (code, text, _) = plugin(
            &format!("test -p {} --as {user} -", file.path().display()),
            pod.to_string(),
        );
        assert_eq!(
            (code, text.contains("name an owner")),
            (is_denied.into(), is_denied),
            "{metadata} {user}: {text}"
        );
    }
}

#[test]
fn a_constraint_gets_its_templates_defaults_and_rego_is_named() {
    let (policy, notes) = import("gatekeeper.yaml");
    let spec = &policy["spec"];
    assert_eq!(json!([spec["mode"], spec["params"]]), json!(["Warn", {"most": 1}]));
    assert_eq!(
        spec["match"]["namespaceSelector"]["matchExpressions"][0]["operator"],
        "NotIn"
    );
    assert!(
        notes.contains("InRego \"old\" was not carried over: its template is written only in Rego"),
        "{notes}"
    );
}

#[test]
fn a_mutation_that_would_deny_every_pod_here_is_left_out() {
    let source =
        include_str!("../import/kubernetes.yaml").replace("'yes'", "object.metadata.labels.?checked.orValue('') + 'a'");
    let (_, manifest, notes) = plugin("import -f -", source);
    assert!(
        notes.contains("would fail for a plain Pod") && !manifest.contains("mutations"),
        "{notes}"
    );
}
