//! The record of decisions, and what is made of it.

use podusher_e2e::{ControlPlane, NAMESPACE, heavy, items, pod, privileged_pod, says, yaml};
use serde_json::{Value, json};

const POLICY: &str = r#"
features: {securityContext: {}, accelerators: {}}
exemptions: [{name: agent, from: [securityContext], namespaces: [default], images: [agent]}]
rules:
- name: quiet
  validations: [{expression: "!has(object.spec.containers[0].args)", messageExpression: "object.spec.containers[0].args[0]"}]
"#;

#[test]
fn what_was_decided_is_known_after_the_pod_and_the_replica_are_gone() {
    let mut cluster = ControlPlane::start();
    cluster.log_pods();
    let operator = cluster.operator(&["--log-format=json"]);
    cluster.apply_policy("p", POLICY);
    let create = |name: &str, mut pod: Value| {
        pod["metadata"] = json!({"generateName": format!("{name}-")});
        cluster.create_pod("default", &pod)
    };
    let gone = create("gone", pod("env: [{name: TOKEN, value: hush}]")).assert_ok()["metadata"]["name"].take();
    create("greedy", pod("env: [{name: NVIDIA_VISIBLE_DEVICES, value: hush}]")).denial();
    create("loud", pod("args: [hush]")).denial();
    let mut agent = privileged_pod();
    agent["spec"]["containers"][0]["image"] = "agent".into();
    create("agent", agent).assert_ok();
    for (paused, reason) in [(json!("true"), "Paused"), (Value::Null, "InForce")] {
        let patch = json!({"metadata": {"annotations": {"podusher.dev/paused": paused}}});
        cluster
            .patch(&format!("/api/v1/namespaces/{NAMESPACE}"), &patch)
            .assert_ok();
        cluster.await_reason("p", "Ready", reason);
    }
    std::fs::write(cluster.file("saved.log"), operator.log()).unwrap();
    drop(operator);
    cluster.kubectl("delete pods --all").assert_ok();

    for log in ["audit.log", "saved.log"] {
        let ask = |words: &str| {
            cluster
                .plugin(&format!("{words} --from {}", cluster.file(log).display()), "")
                .assert_ok()
        };
        let of_gone = ask(&format!("history {}", gone.as_str().unwrap()));
        says(
            &of_gone,
            &[
                "changed, for admin",
                "policy p (generation 1)",
                "NVIDIA_VISIBLE_DEVICES=void",
            ],
        );
        assert!(!of_gone.contains("greedy"));
        says(
            &ask("history"),
            &[
                "denied, for admin",
                "quiet/0",
                "the exemption agent lifted securityContext/privileged",
            ],
        );
        says(&ask("history --since 2099-01-01T00:00:00Z"), &["No decision"]);

        let history = ask("history -o json");
        says(&history, &["\"path\": \"spec.containers[0]\""]);
        let period: Value = serde_json::from_str(&ask("report -o json --since 1h")).unwrap();
        assert_eq!(
            period["totals"],
            json!({"denied": 2, "wouldDeny": 0, "changed": 3, "exempt": 1}),
            "{log}"
        );
        assert!(
            matches!(items(&period["stops"]), [stop] if stop["from"].is_string() && stop["until"].is_string()),
            "{period}"
        );
        let page = ask("report -o html");
        says(&page, &["Over time", "<td class=\"text\">agent</td>"]);
        assert!(
            [history, page, ask("history")]
                .iter()
                .all(|output| !output.contains("hush"))
        );
    }
}

#[test]
fn a_finding_in_many_containers_is_one_entry_and_pushes_no_other_out() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("p", "features: {securityContext: {}, accelerators: {}}");
    for (name, containers) in [("few", 3), ("many", 100)] {
        let mut pod = heavy::pod_of_containers(containers);
        pod["metadata"]["name"] = name.into();
        cluster.create_pod("default", &pod).assert_ok();
    }
    let log = cluster.file("saved.log");
    std::fs::write(&log, operator.log()).unwrap();
    let history = |words: &str| {
        let command = format!("history {words} --from {}", log.display());
        cluster.plugin(&command, "").assert_ok()
    };
    let record_of = |name: &str| yaml(&history(&format!("{name} -o json")))["decisions"][0].take();

    let few = record_of("few");
    let others = json!([{"name": "c1", "path": "spec.containers[1]"}, {"name": "c2", "path": "spec.containers[2]"}]);
    assert_eq!((items(&few["findings"]).len(), &few["leftOut"]), (2, &Value::Null));
    for finding in items(&few["findings"]) {
        assert_eq!(finding["path"], "spec.containers[0]");
        assert_eq!(finding["alsoIn"], others);
    }
    says(&history("few"), &["container \"c0\"", "also in: c1, c2"]);

    let many = record_of("many");
    assert_eq!(items(&many["findings"]).len(), 2);
    assert_eq!(many["leftOut"], 2 * 100 - 2 - 64);
}

#[test]
fn with_the_record_turned_off_pods_are_judged_and_neither_log_has_one() {
    let mut cluster = ControlPlane::start();
    cluster.log_pods();
    let operator = cluster.operator(&["--disable-record"]);
    cluster.apply_policy("p", POLICY);
    cluster.create_pod("default", &privileged_pod()).denial();
    let created = cluster.create_pod("default", &pod("{}")).assert_ok();
    says(&created.to_string(), &["NVIDIA_VISIBLE_DEVICES"]);

    std::fs::write(cluster.file("saved.log"), operator.log()).unwrap();
    for log in ["audit.log", "saved.log"] {
        let written = std::fs::read_to_string(cluster.file(log)).unwrap();
        says(&written, &["privileged"]);
        assert!(!written.contains("verdict"), "{log}");
    }
}
