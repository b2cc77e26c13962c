//! What a workload's author hears.

use std::collections::BTreeMap;

use podusher_engine::{
    Presets, Snapshot, Templates,
    evaluate::{Effort, Notice, Reaction, WorkloadRequest, admit, judge_template},
};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::generators::{objects, pods, policies};
use crate::support::{about, attempt_with_facts, creation, snapshot};

fn yaml(text: &str) -> Value {
    podusher_yaml::parse(text).unwrap().remove(0)
}

fn deployment(template: &Value) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": template}})
}

fn judge(snapshot: &Snapshot, workload: &Value, presets: &Presets) -> Vec<Notice> {
    let request = WorkloadRequest {
        namespace: "ns",
        group: "apps",
        resource: "deployments",
        now: creation("ns", None).time,
    };
    let template = &Templates::of(workload).found[0];
    attempt_with_facts(&objects(), |facts| {
        judge_template(snapshot, request, template, presets, facts, Effort::Full)
    })
    .unwrap()
}

/// What policies, named by their position, make of a privileged Deployment.
fn hear(policies: &str) -> Vec<(Reaction, String)> {
    let specs = yaml(policies);
    let named: BTreeMap<_, _> = (0..)
        .map(|number: u8| format!("p{number}"))
        .zip(specs.as_array().unwrap().clone())
        .collect();
    let template = yaml("spec: {containers: [{name: main, image: app, securityContext: {privileged: true}}]}");
    let notices = judge(&snapshot(&named), &deployment(&template), &Presets::default());
    notices
        .iter()
        .map(|notice| (notice.reaction, notice.to_string()))
        .collect()
}

#[test]
fn only_a_certain_denial_refuses_a_workload() {
    let guard = "workloads: {action: Deny}, features: {securityContext: {}}";
    let rule = |expression: &str| {
        format!("workloads: {{action: Deny}}, rules: [{{name: r, validations: [{{expression: \"{expression}\"}}]}}]")
    };
    let by_user = "exemptions: [{name: e, from: ['*'], users: [alice]}]";
    let by_image = "exemptions: [{name: e, from: ['*'], users: [alice], images: [other]}]";
    let cases = [
        (
            guard.to_owned(),
            Reaction::Deny,
            "spec.template: policy \"p0\" would deny the Pods: container",
        ),
        (
            format!("mode: Warn, {guard}"),
            Reaction::Warn,
            "(not enforced) would deny",
        ),
        (format!("mode: Audit, {guard}"), Reaction::Record, "would deny"),
        (
            format!("{by_user}, {guard}"),
            Reaction::Warn,
            "unless the exemption \"e\" covers their controller",
        ),
        (format!("{by_image}, {guard}"), Reaction::Deny, "would deny the Pods:"),
        (
            guard.replace("{}", "{privileged: Mutate}"),
            Reaction::Warn,
            "would change the Pods",
        ),
        (
            rule("!('pod-template-hash' in object.metadata.labels)"),
            Reaction::Deny,
            "failed expression",
        ),
        (
            rule("request.userInfo.username == 'alice'"),
            Reaction::Warn,
            "depending on who creates them",
        ),
        (rule("object.spec.absent"), Reaction::Warn, "could not be evaluated"),
    ];
    for (policy, reaction, words) in cases {
        let heard = hear(&format!("[{{{policy}}}]"));
        assert!(
            matches!(&heard[..], [(own, text)] if *own == reaction && text.contains(words)),
            "{policy}: {heard:?}"
        );
    }
    assert_eq!(
        hear(&format!("[{{{}}}]", rule("object.metadata.name.startsWith('web-')"))),
        []
    );
    assert_eq!(
        hear("[{workloads: {action: Ignore}, features: {securityContext: {}}}]"),
        []
    );
}

#[test]
fn one_policys_action_does_not_weaken_anothers() {
    for first in ["Ignore", "Warn"] {
        let policy = |action: &str| format!("{{workloads: {{action: {action}}}, features: {{securityContext: {{}}}}}}");
        let heard = hear(&format!("[{}, {}]", policy(first), policy("Deny")));
        assert!(
            matches!(&heard[..], [(Reaction::Deny, text)] if text.contains("p1")),
            "{heard:?}"
        );
    }
}

#[test]
fn a_rule_only_warns_while_the_namespaces_defaults_are_unknown() {
    let spec = yaml("{workloads: {action: Deny}, rules: [{name: r, validations: [{expression: 'false'}]}]}");
    let mut presets = Presets::default();
    presets.note_failed_lookup();
    let workload = deployment(&yaml("spec: {containers: [{name: main}]}"));
    assert_eq!(
        judge(&snapshot([(&"p".into(), &spec)]), &workload, &presets)[0].reaction,
        Reaction::Warn
    );
}

#[test]
fn templates_are_found_by_shape_at_any_depth() {
    let object = yaml(
        "
apiVersion: example.com/v1
kind: Everything
spec:
  a: {replicas: 2, containers: [{name: inline}]}
  b: [{template: {metadata: {labels: {x: z}}, spec: {containers: [{name: usual, imge: a}]}}}, {containers: [{}]}]
  c: {apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {template: {spec: {containers: [{name: job}]}}}}
  d: {containers: [only, names]}
status: {template: {spec: {containers: [{name: copy}]}}}",
    );
    let found = Templates::of(&object).found;
    let paths: Vec<_> = found.iter().map(podusher_engine::Template::path).collect();
    assert_eq!(
        paths,
        ["spec.a", "spec.b[0].template", "spec.b[1]", "spec.c.spec.template"]
    );
    assert_eq!(found[0].to_pod("ns")["spec"], yaml("containers: [{name: inline}]"));
    assert_eq!(found[0].flaws().unknown_fields, []);
    assert_eq!(found[1].to_pod("ns")["metadata"]["labels"], yaml("x: z"));
    assert_eq!(
        found[1].flaws().unknown_fields[0].to_string(),
        "spec.b[0].template.spec.containers[0].imge: Pods have no such field; did you mean image?"
    );
    assert_eq!(found[3].to_pod("ns")["metadata"]["labels"]["job-name"], "j");

    let mut deep = json!({"containers": [{}]});
    for _ in 0..40 {
        deep = json!({"a": deep});
    }
    assert!(Templates::of(&deep).is_incomplete && !Templates::of(&object).is_incomplete);
}

/// What one policy says of each template of an object of a custom kind.
fn said_of_custom(spec: &str, object: &str) -> Vec<String> {
    let (snapshot, object) = (snapshot([(&"p".into(), &yaml(spec))]), yaml(object));
    let request = WorkloadRequest {
        namespace: "ns",
        group: "ray.io",
        resource: "any",
        now: creation("ns", None).time,
    };
    let mut said = Vec::new();
    for template in &Templates::of(&object).found {
        let notices = attempt_with_facts(&[], |facts| {
            judge_template(&snapshot, request, template, &Presets::default(), facts, Effort::Full)
        });
        said.extend(notices.unwrap().iter().map(ToString::to_string));
    }
    said
}

#[test]
fn in_a_custom_controllers_template_only_what_is_written_is_denied() {
    let registry = "containers(object).all(c, c.image.startsWith('ours/')) && !has(object.spec.hostname)";
    let team = "object.metadata.?labels.team.orValue('') == 'a'";
    let gpu_nodes =
        "containers(object).exists(c, accelerators(c) > 0) || object.spec.tolerations.all(t, t.key != 'gpu')";
    let cases = [
        (registry, "{spec: {containers: [{name: a}]}}", false),
        (registry, "{spec: {containers: [{name: a, image: theirs/a}]}}", true),
        (
            team,
            "{metadata: {labels: {app: b}}, spec: {containers: [{name: a}]}}",
            false,
        ),
        (
            team,
            "{metadata: {labels: {team: b}}, spec: {containers: [{name: a}]}}",
            true,
        ),
        (
            gpu_nodes,
            "{spec: {tolerations: [{key: gpu}], containers: [{name: a}]}}",
            false,
        ),
        (
            "containers(object).all(c, has(c.resources.limits))",
            "{spec: {containers: [{name: a}]}}",
            false,
        ),
        ("false", "{spec: {containers: [{name: a}]}}", true),
    ];
    for (test, template, is_denied) in cases {
        let said = said_of_custom(
            &format!("rules: [{{name: r, validations: [{{expression: \"{test}\"}}]}}]"),
            &format!("{{apiVersion: example.com/v1, kind: Custom, spec: {{template: {template}}}}}"),
        );
        assert_eq!(!said.is_empty(), is_denied, "{test} of {template}: {said:?}");
    }
}

#[test]
fn a_container_is_found_where_its_kind_keeps_it() {
    let container = "image: a, securityContext: {privileged: true}";
    for (api_version, kind, spec) in [
        ("argoproj.io/v1alpha1", "Workflow", "templates: [{container: {C}}]"),
        (
            "argoproj.io/v1alpha1",
            "CronWorkflow",
            "workflowSpec: {templates: [{script: {C, source: a}}]}",
        ),
        (
            "argoproj.io/v1alpha1",
            "Workflow",
            "templates: [{containerSet: {containers: [{C, dependencies: []}]}}]",
        ),
        (
            "tekton.dev/v1",
            "Pipeline",
            "tasks: [{taskSpec: {steps: [{image: a}], sidecars: [{C}]}}]",
        ),
        (
            "serving.kserve.io/v1beta1",
            "InferenceService",
            "predictor: {model: {C}}",
        ),
        ("sparkoperator.k8s.io/v1beta2", "SparkApplication", "driver: {C}"),
        (
            "sparkoperator.k8s.io/v1beta2",
            "SparkApplication",
            "executor: {template: {spec: {containers: [{C}]}}}",
        ),
    ] {
        let object = format!(
            "{{apiVersion: {api_version}, kind: {kind}, spec: {{{}}}}}",
            spec.replace("{C", &format!("{{{container}"))
        );
        let said = said_of_custom("features: {securityContext: {}}", &object);
        assert!(
            matches!(&said[..], [only] if only.contains("privileged")),
            "{spec}: {said:?}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(300))]

    #[test]
    fn a_workload_is_refused_only_if_its_pod_is_and_never_silently_doomed(pod in pods(), mut policies in policies()) {
        for spec in policies.values_mut() {
            spec["workloads"] = json!({"action": "Deny"});
        }
        let (snapshot, workload) = (snapshot(&policies), deployment(&pod));
        let notices = judge(&snapshot, &workload, &Presets::default());

        let template = &Templates::of(&workload).found[0];
        let (mut pod, controller) = (template.to_pod("ns"), template.creator().unwrap());
        Presets::default().fill(&mut pod, "ns");
        let request = creation("ns", Some(&controller));
        let admitted = attempt_with_facts(&objects(), |facts| admit(&snapshot, &about(&request, &pod, facts), &Presets::default(), Effort::Full));
        let is_denied = admitted.unwrap().decision.is_denied();
        prop_assert!(is_denied || Notice::denial(&notices).is_none());
        prop_assert!(!is_denied || notices.iter().any(|notice| notice.reaction >= Reaction::Warn));
        prop_assert!(!Notice::denial(&notices).unwrap_or_default().contains('\n'));
    }

    #[test]
    fn a_template_of_any_shape_is_judged(inner in super::generators::any_json(), policies in policies(), kind in 0..4_usize) {
        let container = json!({"resources": inner, "ports": inner, "env": inner, "volumeMounts": inner});
        let spec = json!({"containers": [container, inner], "volumes": inner, "tolerations": inner, "resources": inner});
        let mut workload = deployment(&json!({"metadata": {"labels": inner, "finalizers": inner}, "spec": spec}));
        workload["kind"] = ["Deployment", "StatefulSet", "DaemonSet", "Other"][kind].into();
        let mut presets = Presets::default();
        presets.add("LimitRange", "ns", &yaml("spec: {limits: [{type: Container, default: {cpu: 1}}]}"));
        prop_assert!(judge(&snapshot(&policies), &workload, &presets).len() <= 100);
    }
}
