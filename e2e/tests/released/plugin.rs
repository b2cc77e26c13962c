//! The plugin's commands that need no cluster keep their JSON and their exit codes.

use std::process::Command;

use podusher_e2e::{Output, binary, release, run};

/// Fields that hold sentences for people, which may be reworded.
const PROSE: &[&str] = &["assumptions", "denial", "findings", "warnings"];

/// 0.1.0 named a Deployment's Pod after the Deployment, where a real one is named after its ReplicaSet.
const CORRECTED: &[&str] = &["generateName", "ownerReferences"];

fn plugin(words: &str) -> Output {
    let mut command = Command::new(binary("kubectl-podusher"));
    run(
        command
            .args(words.split(' '))
            .env("KUBECONFIG", "/dev/null")
            .current_dir(release::path("")),
        "",
    )
}

#[test]
fn test_and_import_keep_their_json_and_exit_codes() {
    let commands = [
        ("test-admitted", 0, "test -p policies/tenants.yaml plugin/pod.yaml"),
        (
            "test-denied",
            1,
            "test -p policies/tenants.yaml -p policies/warn-first.yaml plugin/workloads.yaml",
        ),
        ("import-t9k", 0, "import -f plugin/t9k.yaml"),
        ("import-injector", 0, "import -f plugin/injector.yaml"),
    ];
    for (name, code, words) in commands {
        let output = plugin(&format!("{words} -o json"));
        assert_eq!(output.code, Some(code), "{words}: {}", output.stderr);
        let today = serde_json::from_str(&output.stdout).unwrap();
        release::assert_fields_kept(&format!("plugin/{name}.json"), &today, &[PROSE, CORRECTED].concat());
    }
}

#[test]
fn bad_input_still_exits_2() {
    for words in [
        "test -p policies/tenants.yaml absent.yaml",
        "test -p plugin/pod.yaml plugin/pod.yaml",
        "test",
    ] {
        assert_eq!(plugin(words).code, Some(2), "{words}");
    }
}

#[test]
fn every_frozen_policy_loads() {
    let output = plugin("test -p policies plugin/pod.yaml");
    assert_eq!(output.code, Some(0), "{}{}", output.stdout, output.stderr);
}
