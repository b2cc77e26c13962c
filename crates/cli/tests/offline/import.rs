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
        "\"jmespath\": the variable \"length(request.object.spec.containers)\" is more than a path",
        "no set of attestors",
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
    let source = include_str!("../import/kubernetes.yaml").replace("'yes'", "object.metadata.labels.absent");
    let (_, manifest, notes) = plugin("import -f -", source);
    assert!(
        notes.contains("would fail for a plain Pod") && !manifest.contains("mutations"),
        "{notes}"
    );
}

/// A template with this CEL source, and a constraint of it.
fn gatekeepers(source: &Value, spec: &Value) -> Vec<Value> {
    let target =
        json!({"target": "admission.k8s.gatekeeper.sh", "code": [{"engine": "K8sNativeValidation", "source": source}]});
    vec![
        json!({"apiVersion": "templates.gatekeeper.sh/v1", "kind": "ConstraintTemplate", "metadata": {"name": "own"},
            "spec": {"crd": {"spec": {"names": {"kind": "Own"}}}, "targets": [target]}}),
        json!({"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "Own", "metadata": {"name": "own"}, "spec": spec}),
    ]
}

/// The exit code and the notes of `import --check`, on the Pods `a/red` and `b/blue`.
fn check(sources: &[Value]) -> (i32, String) {
    let pods = [("a", "red"), ("b", "blue")].map(|(namespace, name)| {
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name},
            "spec": {"containers": [{"name": "a", "image": "a"}]}})
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!(pods).to_string()).unwrap();
    let words = format!("import --mode Audit -f - --check {}", file.path().display());
    let (code, manifest, notes) = plugin(&words, json!(sources).to_string());
    assert!(
        manifest.contains("mode: Audit") && !notes.contains(": check "),
        "{notes}"
    );
    (code, notes)
}

fn validation(expression: &str) -> Value {
    json!({"validations": [{"expression": expression}]})
}

#[test]
fn a_template_reads_its_parameters_as_gatekeeper_gives_them() {
    let optional = validation("variables.params == null || object.metadata.name == variables.params.name");
    let whole =
        validation("object.metadata.name == params.spec.parameters.name && variables.params.name != params.kind");
    let red = json!({"parameters": {"name": "red"}});

    let (code, notes) = check(&gatekeepers(&optional, &json!({})));
    assert!(code == 0 && notes.contains("admits all 2"), "{notes}");
    for source in [optional, whole] {
        let (code, notes) = check(&gatekeepers(&source, &red));
        assert!(
            code == 1 && notes.contains("denies 1 of 2") && notes.contains("own would deny Pod b/blue"),
            "{notes}"
        );
    }
}

#[test]
fn gatekeepers_condition_and_config_leave_pods_out_and_its_open_failure_is_named() {
    let mut conditional = validation("false");
    conditional["matchCondition"] = json!([{"name": "red", "expression": "object.metadata.name == 'red'"}]);
    let (_, notes) = check(&gatekeepers(&conditional, &json!({})));
    assert!(
        notes.contains("denies 1 of 2") && notes.contains("admits Pods while it is down"),
        "{notes}"
    );

    let mut sources = gatekeepers(&validation("false"), &json!({}));
    let excluded = json!([
        {"excludedNamespaces": ["a*"], "processes": ["webhook"]},
        {"excludedNamespaces": ["b"], "processes": ["audit"]},
    ]);
    sources.push(
        json!({"apiVersion": "config.gatekeeper.sh/v1alpha1", "kind": "Config", "metadata": {"name": "config"},
        "spec": {"match": excluded}}),
    );
    let (_, notes) = check(&sources);
    assert!(
        notes.contains("denies 1 of 2") && notes.contains("would deny Pod b/blue"),
        "{notes}"
    );
}

#[test]
fn a_check_names_a_policy_that_would_fail() {
    let (code, notes) = check(&gatekeepers(
        &validation("object.metadata.labels.team != ''"),
        &json!({}),
    ));
    assert!(
        code == 1 && notes.contains("own would fail for Pod a/red") && notes.contains("fails for 2"),
        "{notes}"
    );
}

#[test]
fn what_another_tool_generates_is_left_to_it() {
    let mut sources = gatekeepers(&validation("true"), &json!({}));
    let owned_by =
        |version: &str| json!({"ownerReferences": [{"apiVersion": version, "kind": "Owner", "name": "o", "uid": "1"}]});
    for (name, mut metadata) in [
        ("a", owned_by("templates.gatekeeper.sh/v1beta1")),
        ("b", owned_by("policies.kyverno.io/v1")),
        ("c", json!({"labels": {"app.kubernetes.io/managed-by": "podusher"}})),
    ] {
        metadata["name"] = name.into();
        let mut spec = validation("false");
        spec["matchConstraints"]["resourceRules"] =
            json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]);
        sources.push(
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy",
            "metadata": metadata, "spec": spec}),
        );
    }
    let (code, notes) = check(&sources);
    let table = "\
SOURCE                        POLICY   RESULT                                   CHECK
Own/own                       own      changed                                  admits all 2
ValidatingAdmissionPolicy/a   -        left to Gatekeeper, which generates it   -
ValidatingAdmissionPolicy/b   -        left to Kyverno, which generates it      -
ValidatingAdmissionPolicy/c   -        left to Podusher, which generates it     -

0 carried over, 1 changed, 3 left out
";
    assert!(code == 0 && notes.ends_with(table), "{notes}");
}

#[test]
fn kyvernos_lookups_of_the_namespace_and_of_a_config_map_need_none_here() {
    let expression = "resource.Get('v1', 'namespaces', '', request.namespace).metadata.name \
                      == resource.Get(\"v1\", \"configmaps\", \"ops\", \"open\").data.namespace \
                      && parseServiceAccount('system:serviceaccount:ci:runner').Name == 'runner'";
    let mut spec = validation(expression);
    spec["matchConstraints"]["resourceRules"] =
        json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]);
    let map = |namespace, open| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": "open"}, "data": {"namespace": open}});
    let policy = json!({"apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": "p"}, "spec": spec});
    let (_, notes) = check(&[policy, map("tenant", "b"), map("ops", "a")]);
    assert!(
        notes.contains("denies 1 of 2") && notes.contains("would deny Pod b/blue"),
        "{notes}"
    );
}

#[test]
fn a_verification_of_images_becomes_the_feature() {
    let keyless = json!({"keyless": {"issuer": "https://issuer.example.com", "subject": "https://ci.example.com/*"}});
    let verification = json!({"imageReferences": ["images.example.com/ml/*"], "failureAction": "Enforce", "attestors": [{"entries": [keyless]}]});
    let rule =
        json!({"name": "r", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}, "verifyImages": [verification]});
    let source = json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "signed"}, "spec": {"rules": [rule]}});
    let (_, policy, notes) = plugin("import -o json -f -", source.to_string());
    let spec = &serde_json::from_str::<Value>(&policy).expect(&notes)["spec"];
    let allowed = &spec["features"]["images"]["allow"][0];
    assert_eq!(
        json!([spec["mode"], allowed["prefix"]]),
        json!(["Enforce", "images.example.com/ml"])
    );
    assert_eq!(allowed["signers"], json!([keyless["keyless"]]));
    // Kyverno passes over the images that it does not name.
    let (code, notes) = check(&[source]);
    assert!(code == 0 && notes.contains("admits all 2"), "{notes}");
}
