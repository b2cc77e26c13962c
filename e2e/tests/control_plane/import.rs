//! `import` from a cluster: the result does what its source did.

use podusher_e2e::{ControlPlane, deployment, documents, kyverno::classic, pod, says, wait, yaml};
use serde_json::{Value, json};

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "needs Kubernetes 1.34")]
fn an_imported_policy_gives_the_verdicts_of_its_source() {
    let cluster = ControlPlane::start();
    cluster.namespace("team", &json!({"tenant": "true"}));
    cluster
        .kubectl("apply -f crates/cli/tests/import/kubernetes.yaml")
        .assert_ok();
    let outcomes = || {
        let tries = [
            ("team", "images.example.com/a"),
            ("team", "elsewhere.example.com/a"),
            ("default", "elsewhere.example.com/a"),
        ];
        tries.map(|(namespace, image)| {
            let reply = cluster.try_pod(namespace, &pod(&format!("{{image: {image}}}")));
            (reply.is_ok(), reply.json()["metadata"]["labels"]["checked"].take())
        })
    };
    let expected = [(true, json!("yes")), (false, json!(null)), (true, json!("yes"))];
    wait("Kubernetes' policies", || outcomes() == expected);

    let imported = cluster.plugin("import", "");
    says(
        &imported.stderr,
        &["keep it running for services", "copy of the ConfigMap \"registries\""],
    );
    assert_eq!(documents(&imported.stdout)[0]["items"].as_array().unwrap().len(), 2);
    cluster
        .kubectl("delete -f crates/cli/tests/import/kubernetes.yaml")
        .assert_ok();
    wait("them to go", || {
        outcomes().iter().all(|outcome| *outcome == (true, json!(null)))
    });

    let _operator = cluster.operator(&[]);
    cluster.kubectl_with("apply -f -", &imported.stdout).assert_ok();
    cluster.await_all_ready();
    assert_eq!(outcomes(), expected);
}

/// Only as much of Kyverno as stores its objects.
fn install_kind(cluster: &ControlPlane, kind: &str, plural: &str, version: &str, scope: &str) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({"group": "kyverno.io", "scope": scope, "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema}]});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.kyverno.io")}, "spec": spec});
    cluster.kubectl_with("apply -f -", &crd.to_string()).assert_ok();
    wait("the kind", || {
        cluster.get(&format!("/apis/kyverno.io/{version}/{plural}")).is_ok()
    });
}

#[test]
fn a_clusters_policies_import_in_one_command_and_apply_without_a_warning() {
    let cluster = ControlPlane::start();
    install_kind(&cluster, "ClusterPolicy", "clusterpolicies", "v1", "Cluster");
    install_kind(&cluster, "PolicyException", "policyexceptions", "v2", "Namespaced");
    let owned = yaml("validate: {pattern: {metadata: {labels: {owner: '?*'}}}}");
    let mut sources = documents(include_str!("../kyverno/exceptions.yaml"));
    sources.retain(|exception| exception["apiVersion"] == "kyverno.io/v2");
    sources.extend(["by-namespace", "by-name", "by-condition"].map(|name| classic(name, &owned)));
    for (file, prefix) in [
        (include_str!("../kyverno/validating.yaml"), "v"),
        (include_str!("../kyverno/mutating.yaml"), "m"),
    ] {
        for (name, rule) in yaml(file).as_object().unwrap() {
            sources.push(classic(&format!("{prefix}-{name}"), rule));
        }
    }
    let mut generated = classic("deployments", &owned);
    generated["metadata"]["annotations"]["pod-policies.kyverno.io/autogen-controllers"] = "Deployment".into();
    sources.extend([generated, classic("generates", &yaml("generate: {kind: ConfigMap}"))]);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": sources});
    cluster.kubectl_with("apply -f -", &list.to_string()).assert_ok();
    cluster.create_pod("default", &pod("{}")).assert_ok();
    let _operator = cluster.operator(&[]);

    let imported = cluster.plugin("import --check", "");
    assert_eq!(imported.code, Some(1));
    says(
        &imported.stderr,
        &[
            "check: deployments would deny Pod default/",
            "denies 1 of 1",
            "admits all 1",
            " 1 left out\n",
        ],
    );
    let applied = cluster.kubectl_with("apply -f -", &imported.stdout);
    assert_eq!(applied.stderr, "");
    assert_eq!(applied.assert_ok().lines().count(), 18);
    cluster.await_all_ready();

    // Kyverno generated a rule for Deployments alone.
    let mut workload = deployment("app", &pod("{}"));
    let attempt = |workload: &Value| cluster.kubectl_with("create --dry-run=server -f -", &workload.to_string());
    says(
        &attempt(&workload).assert_failed(),
        &["denied the request", "\"deployments\""],
    );
    workload["kind"] = "DaemonSet".into();
    let warned = attempt(&workload);
    says(&warned.stderr, &["Warning"]);
    warned.assert_ok();
}
