//! What `preview` and `doctor` foretell, held to what then happens.

use std::collections::BTreeSet;

use podusher_e2e::{ControlPlane, items, only_in, parts, pod, policy, privileged_pod, says, text, wait, yaml};
use serde_json::{Value, json};

use crate::generated::Generator;

fn preview(cluster: &ControlPlane, flags: &str, drafts: &Value) -> Value {
    let output = cluster.plugin(&format!("preview -f - -o json {flags}"), &drafts.to_string());
    serde_json::from_str(&output.assert_ok()).unwrap()
}

/// Each as `namespace/owner`.
fn denied_owners(preview: &Value) -> BTreeSet<String> {
    let rows = items(&preview["violations"])
        .iter()
        .filter(|row| row["verdict"] == "would deny it");
    rows.map(|row| format!("{}/{}", text(&row["namespace"]), text(&row["owner"])))
        .collect()
}

#[test]
fn a_preview_and_a_replay_name_just_the_pods_that_enforcing_then_denies() {
    let mut cluster = ControlPlane::start();
    cluster.log_pods();
    let _operator = cluster.operator(&["--audit-interval=0s"]);
    let (mut generator, rules) = (Generator::new(), parts("generated")["entangledRules"].take());
    let mut drafts = Vec::new();
    // The draft has one of the rules, and the enforcing policies the one that it is entangled with.
    for (number, (own, theirs)) in [(0, 1), (1, 0), (2, 3), (3, 2), (4, 5)].into_iter().enumerate() {
        let extra = json!({"rules": [rules[theirs]], "features": {"networkResources": null}});
        let namespace = generator.tenant(&cluster, format!("t{number}"), &extra).name;
        drafts.push(policy(
            &format!("draft{number}"),
            &json!({"match": only_in(&namespace), "rules": [rules[own]]}),
        ));
    }
    cluster.await_all_ready();
    let mut admitted = Vec::new();
    for number in 0.. {
        let (namespace, mut sent) = (format!("t{}", number % 5), generator.pod(0..2));
        sent["metadata"]["name"] = format!("pod{number}").into();
        let reply = cluster.create_pod(&namespace, &sent);
        if reply.is_ok() {
            admitted.push((format!("{namespace}/Pod/pod{number}"), namespace, sent, reply.json()));
        }
        if admitted.len() == 500 {
            break;
        }
    }
    let of_running = denied_owners(&preview(&cluster, "", &json!(drafts)));
    let of_log = denied_owners(&preview(
        &cluster,
        &format!("--audit-log {}", cluster.file("audit.log").display()),
        &json!(drafts),
    ));

    for draft in &drafts {
        cluster.store_policy(text(&draft["metadata"]["name"]), &draft["spec"]);
    }
    cluster.await_all_ready();
    for (owner, namespace, sent, stored) in &admitted {
        for (pod, foretold) in [(sent, &of_log), (stored, &of_running)] {
            let mut again = pod.clone();
            json_patch::merge(
                &mut again,
                &json!({"metadata": {"name": "again", "resourceVersion": null}}),
            );
            let reply = cluster.try_pod(namespace, &again);
            assert_eq!(foretold.contains(owner), reply.is_denied(), "{owner}: {}", reply.text);
        }
    }
    println!("of 500 Pods, {} were foretold to be denied", of_running.len());
    assert!((50..450).contains(&of_running.len()));
}

#[test]
fn a_preview_finds_idle_workloads_and_a_replay_what_is_gone() {
    let mut cluster = ControlPlane::start();
    cluster.log_pods();
    let _controller = cluster.component("kube-controller-manager", &["--controllers=job"]);
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("p", "features: {securityContext: {}}");
    let mut on_host = pod("{}");
    json_patch::merge(
        &mut on_host,
        &json!({"spec": {"hostIPC": true, "restartPolicy": "Never"}}),
    );
    let job = json!({"parallelism": 3, "completions": 3, "template": {"spec": on_host["spec"]}});
    let batch = "/apis/batch/v1/namespaces/default";
    cluster
        .post(
            &format!("{batch}/jobs"),
            &json!({"metadata": {"name": "train"}, "spec": job}),
        )
        .assert_ok();
    let nightly =
        json!({"metadata": {"name": "nightly"}, "spec": {"schedule": "@yearly", "jobTemplate": {"spec": job}}});
    cluster.post(&format!("{batch}/cronjobs"), &nightly).assert_ok();
    wait("the Job's Pods", || {
        items(&cluster.get("/api/v1/pods").json()["items"]).len() == 3
    });
    cluster
        .kubectl_with("apply --server-side -f -", &on_host.to_string())
        .assert_ok();
    cluster.kubectl("delete pod pod").assert_ok();
    let mut refused = privileged_pod();
    refused["metadata"]["name"] = "refused".into();
    cluster.create_pod("default", &refused).denial();
    cluster.try_pod("default", &on_host).assert_ok();

    let baseline = policy("baseline", &yaml("features: {podSecurity: {}}"));
    let live = preview(&cluster, "", &baseline);
    assert_eq!(
        json!([live["denied"], live["deniedWorkloads"], live["workloads"][0]["owner"]]),
        json!([3, 1, "CronJob/nightly"])
    );
    assert_eq!(
        cluster
            .plugin("preview -f - --fail-on denied", &baseline.to_string())
            .code,
        Some(1)
    );

    let log = cluster.file("cut.log");
    std::fs::write(
        &log,
        std::fs::read_to_string(cluster.file("audit.log")).unwrap() + "{\"kind\":\"Eve",
    )
    .unwrap();
    let replay = |flags: &str, draft| preview(&cluster, &format!("--audit-log {} {flags}", log.display()), draft);
    let replayed = replay("", &baseline);
    assert_eq!(
        Vec::from_iter(denied_owners(&replayed)),
        ["default/Job/train", "default/Pod/pod", "default/Pod/refused"]
    );
    assert_eq!(
        (&replayed["denied"], &replayed["violations"][0]["pods"]),
        (&json!(5), &json!(3))
    );
    assert_eq!(
        replayed["unused"],
        json!({"dry runs": 1, "lines that are cut, garbled or too long": 1})
    );
    assert_eq!(replay("--changes", &baseline)["denied"], 4);
    let milder = policy("p", &yaml("features: {securityContext: {privileged: Ignore}}"));
    assert_eq!(replay("--changes", &milder)["relieved"][0]["pod"], "refused");

    let stray = json!([baseline, {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}}]);
    says(
        &cluster.plugin("preview -f -", &stray.to_string()).stderr,
        &["ignores this Service"],
    );
}

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "needs MutatingAdmissionPolicy")]
fn doctor_and_the_condition_standby_say_what_an_outage_then_does() {
    const SPECS: [&str; 7] = [
        "{standby: true, features: {securityContext: {}}}",
        "{features: {podSecurity: {}}}",
        "{features: {securityContext: {}}}",
        "{features: {networkResources: {}}}",
        "{rules: [{name: r, operations: [Update], validations: [{expression: 'true'}]}]}",
        "{failurePolicy: Ignore, features: {securityContext: {}}}",
        "{mode: Warn, features: {securityContext: {}}}",
    ];
    let cluster = ControlPlane::start();
    // One namespace for each set of those policies.
    let sets = || (0..1 << SPECS.len()).map(|set: u32| (format!("n{set}"), set));
    for (namespace, set) in sets() {
        let labels = (0..SPECS.len())
            .filter(|bit| set >> bit & 1 == 1)
            .map(|bit| (format!("p{bit}"), "yes"));
        cluster.namespace(&namespace, &labels.collect());
        cluster.create_pod(&namespace, &pod("{}")).assert_ok();
    }
    let operator = cluster.operator(&["--audit-interval=0s"]);
    cluster.set_endpoint_ready(true);
    for (bit, spec) in SPECS.iter().enumerate() {
        let mut spec = yaml(spec);
        spec["match"] = json!({"namespaceSelector": {"matchLabels": {format!("p{bit}"): "yes"}}});
        cluster.apply_policy(&format!("p{bit}"), &spec.to_string());
        cluster.await_reason("p0", "Standby", if bit == 0 { "InForce" } else { "Blocked" });
    }
    let rows: Value = serde_json::from_str(&cluster.plugin("doctor -o json", "").stdout).unwrap();

    drop(operator);
    cluster.set_endpoint_ready(false);
    let mut ordinary = pod("{}");
    ordinary["metadata"]["name"] = "new".into();
    wait("the standby", || cluster.try_pod("n1", &ordinary).is_ok());
    for (namespace, _) in sets() {
        let row = items(&rows)
            .iter()
            .find(|row| items(&row["namespaces"]).contains(&json!(namespace)));
        let verdict = text(&row.unwrap()["detail"]);
        let is_refused = |patch: Value| {
            !cluster
                .patch(&format!("/api/v1/namespaces/{namespace}/pods/pod?dryRun=All"), &patch)
                .is_ok()
        };
        let real = [
            !cluster.try_pod(&namespace, &ordinary).is_ok(),
            is_refused(json!({"metadata": {"labels": {"a": "b"}}})),
            is_refused(json!([{"op": "add", "path": "/spec/containers/0/image", "value": "other"}])),
        ];
        assert_eq!(
            ["every new Pod", "every update", "update"].map(|words| verdict.contains(words)),
            real,
            "{namespace}: {verdict}"
        );
    }
}
