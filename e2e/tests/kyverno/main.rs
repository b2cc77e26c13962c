//! Imported policies give the answers of Kyverno's own CLI.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod patterns;

use podusher_e2e::{
    documents, items,
    kyverno::{Trial, classic, in_cel},
    says, text, yaml,
};
use podusher_engine::Presets;
use serde_json::{Value, json};

/// With the API server's defaults, which the CLI does not apply.
fn whole_pod(name: &str, fields: &Value) -> Value {
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"},
        "spec": {"automountServiceAccountToken": false, "containers": [{"name": "main", "image": "app:1"}]}});
    json_patch::merge(&mut pod, fields);
    Presets::default().fill(&mut pod, "default");
    pod
}

fn pods() -> Vec<Value> {
    let pods = yaml(include_str!("pods.yaml"));
    pods.as_object()
        .unwrap()
        .iter()
        .map(|(name, fields)| whole_pod(name, fields))
        .collect()
}

/// Returns the import's notes. Each policy must tell some Pods from others.
fn assert_same_verdicts(sources: &[Value]) -> String {
    let pods = pods();
    let trial = Trial::new(sources, &pods);
    let notes = trial.import().stderr;
    assert!(
        notes.ends_with(" 0 left out\n") && !notes.contains(": check "),
        "{notes}"
    );
    let denials = trial.kyvernos_report().denials;
    for policy in sources.iter().filter(|source| source["kind"] != "PolicyException") {
        let name = text(&policy["metadata"]["name"]).to_owned();
        let count = denials.values().filter(|policies| policies.contains(&name)).count();
        assert!(0 < count && count < pods.len(), "{name} denies {count}");
    }
    assert_eq!(trial.our_denials(), denials);
    notes
}

fn validating(name: &str, expression: &str) -> Value {
    in_cel(name, &json!({"validations": [{"expression": expression}]}))
}

#[test]
fn an_image_has_kyvernos_registry_tag_and_identifier() {
    let of_images = |name, test| validating(name, &format!("object.spec.containers.all(c, {test})"));
    assert_same_verdicts(&[
        of_images("hub", "image(c.image).registry() != 'index.docker.io'"),
        of_images("tag", "parseImageReference(c.image).tag() != ''"),
        of_images("digest", "image(c.image)\n  .containsDigest()"),
        of_images("identifier", "image(c.image).identifier() in ['1', 'latest']"),
    ]);
}

#[test]
fn a_validation_that_errs_denies_whatever_the_failure_policy() {
    let validations = json!([{"expression": "object.metadata.labels.team != ''"}]);
    let notes = assert_same_verdicts(&[in_cel(
        "new",
        &json!({"failurePolicy": "Ignore", "validations": validations}),
    )]);
    says(&notes, &["failurePolicy is Fail"]);
}

#[test]
fn classic_rules_give_the_same_verdicts() {
    let rules = yaml(include_str!("validating.yaml"));
    let policies: Vec<_> = rules
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, rule)| classic(name, rule))
        .collect();
    assert_same_verdicts(&policies);
}

#[test]
fn exceptions_lift_the_same_pods() {
    let rule = yaml("validate: {pattern: {metadata: {labels: {team: blue}}}}");
    let mut sources = documents(include_str!("exceptions.yaml"));
    sources.extend(["by-namespace", "by-name", "by-condition"].map(|name| classic(name, &rule)));
    sources.push(validating(
        "in-cel",
        "object.metadata.?labels.?team == optional.of('blue')",
    ));
    let notes = assert_same_verdicts(&sources);
    says(
        &notes,
        &[
            "\"default/lab\" became an exemption",
            "\"default/names\" became a matchCondition",
        ],
    );
}

/// Without what is empty, and with the items of each list in one order.
fn comparable(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, inner)| (key.clone(), comparable(inner)));
            fields
                .filter(|(key, inner)| !inner.is_null() && *inner != json!({}) && key != "status")
                .collect()
        }
        Value::Array(list) => {
            let mut list: Vec<_> = list.iter().map(comparable).collect();
            list.sort_by_key(Value::to_string);
            list.into()
        }
        other => other.clone(),
    }
}

/// `ours_alone` is merged into our Pods first. Returns the import's notes.
fn assert_same_pods(policy: &Value, ours_alone: &Value) -> String {
    let trial = Trial::new(std::slice::from_ref(policy), &pods());
    let notes = trial.import().stderr;
    assert!(!notes.contains(": check "), "{notes}");
    let (mut ours, kyvernos) = (trial.our_pods(), trial.kyvernos_pods());
    let mut changed = 0;
    for written in pods() {
        let name = text(&written["metadata"]["name"]);
        let our_pod = ours.get_mut(name).unwrap();
        json_patch::merge(our_pod, ours_alone);
        let expected = comparable(kyvernos.get(name).unwrap_or(&written));
        assert_eq!(comparable(our_pod), expected, "{}: {name}", policy["metadata"]["name"]);
        changed += usize::from(expected != comparable(&written));
    }
    assert!(changed > 0, "{policy}");
    notes
}

#[test]
fn strategic_merges_give_the_same_pods() {
    for (name, rule) in yaml(include_str!("mutating.yaml")).as_object().unwrap() {
        assert_same_pods(&classic(name, rule), &json!({}));
    }
}

#[test]
fn a_mutation_that_gives_gpu_pods_a_toleration_gives_them_one() {
    let patch =
        "[JSONPatch{op: 'add', path: '/spec/tolerations/-', value: {'key': 'nvidia.com/gpu', 'operator': 'Exists'}}]";
    let has_gpu = "object.spec.containers.exists(c, c.?resources.?limits[?'nvidia.com/gpu'].hasValue())";
    let fields = json!({
        "matchConditions": [{"name": "gpu", "expression": has_gpu}],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
    });
    let mark = json!({"metadata": {"annotations": {"imported.podusher.dev/tolerate": null}}});
    let notes = assert_same_pods(&in_cel("tolerate", &fields), &mark);
    says(&notes, &["imported.podusher.dev/tolerate"]);
}

#[test]
fn only_the_kinds_that_kyverno_generates_rules_for_are_refused() {
    let mut policy = classic(
        "owned",
        &yaml("validate: {pattern: {metadata: {labels: {owner: '?*'}}}}"),
    );
    policy["metadata"]["annotations"]["pod-policies.kyverno.io/autogen-controllers"] = "Deployment".into();
    let workloads = ["Deployment", "DaemonSet"].map(|kind| {
        let mut workload = podusher_e2e::deployment(&kind.to_lowercase(), &whole_pod("pod", &json!({})));
        workload["kind"] = kind.into();
        workload
    });
    let trial = Trial::new(&[policy], &workloads);
    let imported = yaml(&trial.import().assert_ok());
    assert_eq!(
        trial.kyvernos_report().denials.into_keys().collect::<Vec<_>>(),
        ["deployment"]
    );
    assert_eq!(items(&imported["spec"]["workloads"]["denyOnly"]), ["deployments.apps"]);
}
