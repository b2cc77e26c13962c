//! The commands that need no cluster.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

#[path = "offline/changes.rs"]
mod changes;
#[path = "offline/import.rs"]
mod import;
#[path = "offline/missing_namespace.rs"]
mod missing_namespace;
#[path = "offline/verify.rs"]
mod verify;

use std::{
    fmt::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

const TEST: &str = "test -p ../../config/samples/tenants.yaml";
const WORKLOADS: &str = include_str!("data/workloads.yaml");

/// The exit code, standard output and standard error.
fn plugin(words: &str, input: impl AsRef<[u8]>) -> (i32, String, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-podusher"));
    let output = command
        .args(words.split(' '))
        .env("KUBECONFIG", "/dev/null")
        .stdin(file.reopen().unwrap())
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

/// A file with the policies `p0`, `p1` and so on, from their specs in YAML.
fn policy_file(specs: &[&str]) -> tempfile::NamedTempFile {
    let mut text = String::new();
    for (number, spec) in specs.iter().enumerate() {
        let head = "apiVersion: podusher.dev/v1alpha1\nkind: AdmissionPolicy";
        writeln!(text, "---\n{head}\nmetadata: {{name: p{number}}}\nspec: {spec}").unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

#[test]
fn test_shows_verdicts_reasons_and_a_diff() {
    let (code, text, _) = plugin(&format!("{TEST} tests/data"), "");
    let expected = [
        "Deployment team-a/notebook: changed",
        "+      value: void",
        "CronJob team-a/train: denied",
        "privileged=true",
        "1 changed, 1 denied",
    ];
    assert!(
        code == 1 && expected.iter().all(|words| text.contains(words)) && !text.contains('\x1b'),
        "{text}"
    );

    // A Namespace of another group is not Kubernetes' own.
    let (code, text, _) = plugin(
        &format!("{TEST} -"),
        WORKLOADS.replacen("apiVersion: v1", "apiVersion: example.com/v1", 1),
    );
    assert!(
        code == 2 && text.contains("Assumed that namespace \"team-a\" has no labels"),
        "{text}"
    );
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let run = |input: &[u8]| plugin(&format!("{TEST} -o json -"), input);
    let windows = format!("\u{feff}# saved\n{WORKLOADS}---\n").replace('\n', "\r\n");
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let anchors = WORKLOADS.replace("privileged: true", "<<: {privileged: yes}");
    for variant in [windows.as_bytes(), &utf16, anchors.as_bytes()] {
        assert_eq!(run(variant), run(WORKLOADS.as_bytes()));
    }
}

#[test]
fn bad_input_exits_2_and_names_the_place() {
    let policy = |spec: &str| {
        format!("{{apiVersion: podusher.dev/v1alpha1, kind: AdmissionPolicy, metadata: {{name: p}}, {spec}}}")
    };
    let (pods, policies) = (format!("{TEST} -"), "test -p - tests/data".to_owned());
    let bad = [
        (
            &pods,
            WORKLOADS.replace("privileged: true", "privileged: 'true'"),
            "document 4: spec.jobTemplate.spec.template.spec.containers[0].securityContext.privileged",
        ),
        (
            &pods,
            WORKLOADS.replace("\"true\"", "true"),
            "document 1: metadata.labels.tenant",
        ),
        (
            &pods,
            WORKLOADS.replace("image: train:1", "resources: {limits: {cpu: lots}}"),
            "limits.cpu: \"lots\" is not a quantity",
        ),
        (
            &pods,
            "a: 1\n b: [".into(),
            "standard input: mapping values are not allowed in this context at line 2",
        ),
        (
            &pods,
            WORKLOADS.replace("kind: CronJob", "kind: Cronjob"),
            "document 4: kind: \"Cronjob\" is misspelt",
        ),
        (
            &pods,
            WORKLOADS.replace("kind: Namespace", "kind: namespace."),
            "write Namespace",
        ),
        (
            &pods,
            WORKLOADS.replacen("name: team-a", "name: Team A", 1),
            "document 1: metadata.name",
        ),
        (
            &pods,
            WORKLOADS.replace("apps/v1", "extensions/v1beta1"),
            "apiVersion: the group of Deployment is \"apps\"",
        ),
        (
            &pods,
            WORKLOADS.replace("kind: CronJob", "kind: ＣｒｏｎＪｏｂ"),
            "only ASCII letters",
        ),
        (&pods, String::new(), "no Pod or workload"),
        (
            &policies,
            policy("spec: {features: {securityContex: {}}}"),
            "spec.features.securityContex: unknown field",
        ),
        (
            &policies,
            policy("spec: {}").replace("AdmissionPolicy", "Policy"),
            "is not one of AdmissionPolicy",
        ),
        (&pods, "{kind: List, Items: []}".into(), "write items in lower case"),
        (&policies, policy("spec: {mode: Off}"), "spec.mode"),
        (&policies, policy("spec: {}, features: {}"), "features: unknown field"),
        (
            &format!("{TEST} absent.yaml"),
            String::new(),
            "absent.yaml: No such file",
        ),
    ];
    for (words, input, expected) in bad {
        let (code, _, error) = plugin(words, input);
        assert!(code == 2 && error.contains(expected), "{expected}: {error}");
    }
}

const RAY: &str = "
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: r}
spec:
  headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}
  workerGroupSpecs:
  - template: {spec: {containers: [{name: a}, {name: ray, securityContext: {privileged: true}}]}}
";

#[test]
fn each_template_of_any_kind_is_tested_and_each_finding_has_its_place() {
    let (code, json, _) = plugin("test -p ../../config/samples/strict.yaml -o json -", RAY);
    let results = serde_json::from_str::<Value>(&json).unwrap()["results"].take();
    assert_eq!((code, &results[0]["verdict"]), (1, &json!("changed")));
    let detail = &results[1]["details"][0];
    assert_eq!(
        json!([detail["policy"], detail["feature"], detail["path"]]),
        json!([
            "strict",
            "securityContext",
            "spec.workerGroupSpecs[0].template.spec.containers[1]"
        ])
    );

    let (_, text, _) = plugin("test -p ../../config/samples/strict.yaml --quiet -", RAY);
    assert!(
        text.starts_with("RayCluster default/r, spec.workerGroupSpecs[0].template: denied"),
        "{text}"
    );
    assert_eq!(
        plugin("test -p ../../config/samples/strict.yaml --mode=audit -", RAY).0,
        0
    );
}

#[test]
fn what_is_not_tested_is_named_and_fails_only_a_strict_run() {
    let sound = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: a}]}}";
    let patch = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {replicas: 2}}";
    let job = "{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, metadata: {name: t}}";
    let slip = sound.replace("image", "imgae");
    let placeholder = RAY
        .replacen("{spec:", "{metadata: {labels: {a: '{{b}}'}}, spec:", 1)
        .replace("true", "false");
    let cases = [
        (
            vec![
                ("a/kustomization.yaml", "patches: [{path: ../b/p.yaml}]"),
                ("b/p.yaml", patch),
            ],
            "p.yaml: skipped",
        ),
        (
            vec![("c/Chart.yaml", "name: c"), ("c/templates/t.yaml", "a: {{ .b }}")],
            "t.yaml: skipped",
        ),
        (
            vec![("c/Chart.yaml", "name: c"), ("c/files/f.yaml", "a: {{ .b }}")],
            "f.yaml: skipped",
        ),
        (
            vec![("ray.yaml", &placeholder)],
            "headGroupSpec.template.metadata.labels.a: \"{{b}}\" is not a valid",
        ),
        (vec![("job.yaml", job)], "TrainJob default/t: skipped"),
        (
            vec![("slip.yaml", &slip)],
            "spec.containers[0].imgae: Pods have no such field; did you mean image?",
        ),
        (
            vec![("service.yaml", "{apiVersion: v1, kind: Service}")],
            "No Pod template in: 1 Service.",
        ),
    ];
    for (files, words) in cases {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files.iter().chain(&[("pod.yaml", sound)]) {
            let file = folder.path().join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        let test = format!("test -p ../../config/samples/strict.yaml {}", folder.path().display());
        let (code, text, notes) = plugin(&test, "");
        assert!(
            code == 0 && format!("{text}{notes}").contains(words),
            "{words}: {text}{notes}"
        );
        let strict_code = if words.contains("Service") { 0 } else { 2 };
        assert_eq!(plugin(&format!("{test} --strict"), "").0, strict_code, "{words}");
    }
}

#[test]
fn a_bad_document_is_named_and_the_rest_still_run() {
    let (code, text, error) = plugin(&format!("{TEST} absent.yaml -"), format!("kind: pod\n---\n{WORKLOADS}"));
    assert!(
        code == 2 && text.ends_with("1 changed, 1 denied, 2 unreadable\n"),
        "{text}"
    );
    assert!(
        error.contains("absent.yaml") && error.contains("document 1: kind"),
        "{error}"
    );
}

#[test]
fn items_of_nested_lists_keep_their_place_and_take_their_lists_kind() {
    let pods = "{apiVersion: v1, kind: PodList, items: [null, {metadata: {name: a}, spec: {containers: [{name: a}]}}]}";
    let (code, text, _) = plugin(&format!("{TEST} -"), format!("[{{kind: List, items: [{pods}]}}]"));
    let expected = "Pod default/a: admitted (standard input, document 1, item 1, item 1, item 2)";
    assert!(code == 0 && text.contains(expected), "{text}");
}

#[test]
fn input_that_would_multiply_in_memory_exits_2() {
    let list = |kind: &str, items| format!(r#"{{"kind": "{kind}List", "items": [{}{{}}]}}"#, "{},".repeat(items));
    let refused = [
        ("[".repeat(80_000), "nest more than 128 deep"),
        (list(&"A".repeat(100_000), 1000), "at most 317 characters"),
        (list("Widget", 500_000), "more than 500000 objects"),
    ];
    for (input, expected) in refused {
        let (code, _, error) = plugin(&format!("{TEST} -"), input);
        assert!(code == 2 && error.contains(expected), "{expected}: {error}");
    }
}

#[test]
fn the_diff_of_a_huge_pod_shows_every_change() {
    let containers: Vec<_> = (0..2000).map(|number| json!({"name": format!("c{number}")})).collect();
    let pod = json!({"kind": "Pod", "metadata": {"name": "huge"}, "spec": {"containers": containers}});
    let (code, text, _) = plugin("test -p ../../config/samples/node-agents.yaml -", pod.to_string());
    let added = text.lines().filter(|line| *line == "    +      value: void").count();
    assert_eq!((code, added), (0, 2000));
}

#[test]
fn a_closed_pipe_is_quiet() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-podusher"));
    let output = command
        .args(TEST.split(' '))
        .arg("tests/data")
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[test]
fn paths_complete_from_the_schema_without_a_cluster() {
    assert_eq!(
        plugin("__complete query /policy:a/vi", "").1,
        "/policy:a/violation:\n/policy:a/violation@all/\n:6\n"
    );
    assert_eq!(plugin("__complete doc", "").1, "doctor\n:4\n");
}
