//! The plugin's commands that need no cluster keep their JSON and their exit codes.

use std::process::Command;

use podusher_e2e::{
    Output, binary, items,
    release::{self, Release, V0_1, V0_2},
    run,
};
use serde_json::Value;

/// Fields that hold sentences for people, which may be reworded.
const PROSE: &[&str] = &[
    "assumptions",
    "denial",
    "failures",
    "findings",
    "message",
    "notes",
    "warnings",
];

/// 0.1.0 named a Deployment's Pod after the Deployment, where a real one is named after its ReplicaSet. And T9k's import
/// turned the guard of `envFrom` off.
const CORRECTED: &[&str] = &["generateName", "ownerReferences", "gpuContainerEnvFrom"];

/// The frozen output's name, the first release that has it, the exit code, and the command.
const COMMANDS: &[(&str, Release, i32, &str)] = &[
    (
        "test-admitted",
        V0_1,
        0,
        "test -p policies/tenants.yaml plugin/pod.yaml",
    ),
    (
        "test-denied",
        V0_1,
        1,
        "test -p policies/tenants.yaml -p policies/warn-first.yaml plugin/workloads.yaml",
    ),
    ("import-t9k", V0_1, 0, "import -f plugin/t9k.yaml"),
    ("import-injector", V0_1, 0, "import -f plugin/injector.yaml"),
    ("import-kubernetes", V0_2, 0, "import -f plugin/kubernetes.yaml"),
    ("verify", V0_2, 1, "verify plugin/policy-test.yaml"),
];

/// Runs the plugin in a release's folder, with `input` on its standard input.
fn plugin(release: Release, words: &str, input: &str) -> Output {
    let mut command = Command::new(binary("kubectl-podusher"));
    command
        .args(words.split(' '))
        .env("KUBECONFIG", "/dev/null")
        .current_dir(release.path(""));
    run(&mut command, input)
}

#[test]
fn each_command_keeps_its_json_and_exit_code() {
    for &(name, first, code, words) in COMMANDS {
        for release in release::since(first) {
            let output = plugin(release, &format!("{words} -o json"), "");
            assert_eq!(output.code, Some(code), "{words}, of {release}: {}", output.stderr);
            let today = serde_json::from_str(&output.stdout).unwrap();
            release.assert_fields_kept(&format!("plugin/{name}.json"), &today, &[PROSE, CORRECTED].concat());
        }
    }
}

#[test]
fn bad_input_still_exits_2() {
    let commands = [
        (V0_1, "test -p policies/tenants.yaml absent.yaml"),
        (V0_1, "test -p plugin/pod.yaml plugin/pod.yaml"),
        (V0_1, "test"),
        (V0_2, "verify absent.yaml"),
        (V0_2, "verify plugin/pod.yaml"),
    ];
    for (first, words) in commands {
        for release in release::since(first) {
            assert_eq!(plugin(release, words, "").code, Some(2), "{words}, of {release}");
        }
    }
}

#[test]
fn every_frozen_policy_loads() {
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default}}";
    for release in release::ALL {
        plugin(
            release,
            "test -p policies plugin/pod.yaml -",
            &format!("---\n{namespace}"),
        )
        .assert_ok();
    }
}

/// A guard may come to decide otherwise, so a case need not pass.
#[test]
fn every_case_of_a_frozen_policy_test_runs() {
    for release in release::since(V0_2) {
        let mut written = Vec::new();
        for file in release.files("policies/tests") {
            let test = release.value(&format!("policies/tests/{file}"));
            written.extend(case_names(&test));
        }

        let output = plugin(release, "verify policies/tests -o json", "");
        assert!(matches!(output.code, Some(0 | 1)), "{release}: {}", output.stderr);
        let report: Value = serde_json::from_str(&output.stdout).unwrap();
        let ran: Vec<_> = items(&report["suites"]).iter().flat_map(case_names).collect();
        assert_eq!(ran, written, "{release}");
    }
}

fn case_names(suite: &Value) -> Vec<Value> {
    items(&suite["cases"]).iter().map(|case| case["name"].clone()).collect()
}
