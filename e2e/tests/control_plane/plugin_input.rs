//! What kubectl refuses, `test` refuses, and it names the cause.

use podusher_e2e::{ControlPlane, pod, policy, yaml};
use serde_json::{Value, json};

const NAMESPACE: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {tenant: 'true'}}}";
const NODE: &str = "{apiVersion: v1, kind: Node, metadata: {name: node}, status: {allocatable: {nvidia.com/gpu: 1}}}";
const LIMITS: &str =
    "{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, default: {cpu: 0.5}}]}}";
const ACCOUNT: &str =
    "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, automountServiceAccountToken: false}";
const PRIORITY: &str =
    "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: p}, value: 1, preemptionPolicy: Never}";
const RUNTIME: &str =
    "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: r}, handler: r, overhead: {podFixed: {cpu: 1}}}";
const NETWORK: &str = "{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition,
  metadata: {name: net, annotations: {k8s.v1.cni.cncf.io/resourceName: a/b}}, spec: {config: '{}'}}";
const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {app: web}},
  spec: {containers: [{name: a, image: a, securityContext: {privileged: true}}]}}";
const JOB: &str = "{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {parallelism: 2,
  template: {metadata: {labels: {app: web}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";
const POLICY: &str = "{apiVersion: podusher.dev/v1alpha1, kind: AdmissionPolicy, metadata: {name: p, labels: {a: b}}, spec: {mode: Warn}}";

/// An object, a text in it, what takes that text's place, and the words of the error. Without words, it is sound.
const CASES: &[(&str, &str, &str, &str)] = &[
    (
        NAMESPACE,
        "labels",
        "Labels",
        "metadata.Labels: unknown field; did you mean labels?",
    ),
    (NAMESPACE, "labels", "label", "metadata.label: unknown field"),
    (
        NAMESPACE,
        "team, labels: {tenant: 'true'}}",
        "team}, labels: {tenant: 'true'}",
        "labels: unknown field",
    ),
    (NAMESPACE, "'true'", "“true”", "curly quotes"),
    (NAMESPACE, "'true'", "‘true’", "curly quotes"),
    (NAMESPACE, "'true'", "'true '", "not a valid label value"),
    (NAMESPACE, "'true'", "'true\u{200b}'", "U+200B"),
    (NAMESPACE, "'true'", "true", "put it in quotes"),
    (NAMESPACE, "'true'", "''", ""),
    (NAMESPACE, "tenant", "“tenant”", "not a valid key"),
    (NAMESPACE, "tenant", "Example.com/tenant", "not a valid key"),
    (NAMESPACE, "labels: {tenant", "annotations: {Example.com/tenant", ""),
    (
        NAMESPACE,
        "labels: {tenant",
        "annotations: {a tenant",
        "not a valid key",
    ),
    (NAMESPACE, "{tenant: 'true'}", "[tenant]", "is not a map"),
    (NAMESPACE, "team", "team.a", "metadata.name"),
    (NAMESPACE, "v1", "V1", "apiVersion: must be v1"),
    (NAMESPACE, "kind", "Kind", "it has no kind"),
    (NAMESPACE, "Namespace", "Namspace", "write Namespace"),
    (NODE, "allocatable", "Allocatable", "did you mean allocatable?"),
    (NODE, "status", "stats", "did you mean status?"),
    (NODE, "gpu: 1", "gpu: one", "is not a quantity"),
    (LIMITS, "default", "defaults", "did you mean default?"),
    (LIMITS, "Container", "container", "spec.limits[0].type"),
    (LIMITS, "0.5", "half", "is not a quantity"),
    (ACCOUNT, "Token", "Tokens", "unknown field"),
    (ACCOUNT, "false", "'false'", "is not true or false"),
    (PRIORITY, "value: 1", "value: '1'", "is not a whole number"),
    (PRIORITY, "Never", "never", "preemptionPolicy"),
    (RUNTIME, "podFixed", "podfixed", "did you mean podFixed?"),
    (RUNTIME, "/v1", "/v1beta1", "must be node.k8s.io/v1"),
    (NETWORK, "annotations", "Annotations", "did you mean annotations?"),
    (NETWORK, "config", "conf", "spec.conf: unknown field"),
    (NETWORK, "'{}'", "{}", "is not a string"),
    (POD, "labels", "lables", "did you mean labels?"),
    (POD, "web", "“web”", "curly quotes"),
    (POD, "name: p", "name: P", "metadata.name"),
    (POD, "privileged", "Privileged", "did you mean privileged?"),
    (POD, "spec:", "hostPID: true, spec:", "hostPID: unknown field"),
    (JOB, "{metadata", "{Metadata", "spec.template.Metadata: unknown field"),
    (JOB, "web", "a/b", "spec.template.metadata.labels.app"),
    (JOB, "parallelism: 2", "parallelism: two", "is not a whole number"),
    (POLICY, "labels", "Labels", "did you mean labels?"),
    (POLICY, "name: p", "name: “p”", "metadata.name"),
];

/// With the schema that Multus gives it.
fn network_crd() -> Value {
    yaml(
        "metadata: {name: network-attachment-definitions.k8s.cni.cncf.io}
spec:
  group: k8s.cni.cncf.io
  scope: Namespaced
  names: {kind: NetworkAttachmentDefinition, plural: network-attachment-definitions}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
      spec: {type: object, properties: {config: {type: string}}}}}}}",
    )
}

#[test]
fn test_refuses_the_objects_that_kubectl_does() {
    let cluster = ControlPlane::start();
    cluster.namespace("default", &Value::Null);
    cluster.install_crd(&network_crd());
    let others = cluster.file("others.json");
    std::fs::write(&others, json!([policy("inert", &json!({})), pod("{}")]).to_string()).unwrap();
    let check = |original: &str, object: &str, words: &str| {
        let theirs = cluster.kubectl_with("create --dry-run=server -f -", object);
        assert_eq!(theirs.code == Some(0), words.is_empty(), "{object}: {}", theirs.stderr);
        let flag = if original == POLICY { "-p" } else { "" };
        let ours = cluster.plugin(&format!("test -p {0} {0} {flag} -", others.display()), object);
        let expected = if words.is_empty() { 0 } else { 2 };
        assert!(
            ours.code == Some(expected) && ours.stderr.contains(words),
            "{object}: {}",
            ours.stderr
        );
    };
    // kubectl takes a text that starts with a brace for JSON.
    let as_yaml = |object: &str| format!("---\n{object}");
    for sound in [
        NAMESPACE, NODE, LIMITS, ACCOUNT, PRIORITY, RUNTIME, NETWORK, POD, JOB, POLICY,
    ] {
        check(sound, &as_yaml(sound), "");
    }
    for (original, old, new, words) in CASES {
        assert!(original.contains(old), "{old}");
        check(original, &as_yaml(&original.replacen(old, new, 1)), words);
    }
}

#[test]
fn what_the_api_server_gives_back_is_read_without_a_warning() {
    let cluster = ControlPlane::start();
    cluster.namespace("default", &Value::Null);
    cluster.add_node("worker");
    for object in [NAMESPACE, LIMITS, ACCOUNT, PRIORITY, RUNTIME, POD, JOB, POLICY] {
        cluster
            .kubectl_with("apply -f -", &yaml(object).to_string())
            .assert_ok();
    }
    let kinds = "namespaces,nodes,limitranges,serviceaccounts,priorityclasses,runtimeclasses,pods,jobs,admpol";
    let stored = cluster.file("stored.yaml");
    std::fs::write(
        &stored,
        cluster
            .kubectl(&format!("get {kinds} -o yaml --show-managed-fields"))
            .assert_ok(),
    )
    .unwrap();
    let output = cluster.plugin(&format!("test -p {0} {0}", stored.display()), "");
    assert!(
        output.code == Some(0) && !output.stderr.contains("field"),
        "{}",
        output.stderr
    );
}
