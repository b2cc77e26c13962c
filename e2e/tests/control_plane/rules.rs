//! What only a real API server shows of rules: those that would run away, and those that change a class.

use std::process::Command;

use podusher_e2e::{ControlPlane, Load, POLICIES, binary, free_port, pod, policy, says};
use serde_json::json;

#[test]
fn runaway_rules_are_stopped_under_a_cap_on_memory() {
    let cluster = ControlPlane::start();
    let (mut capped, port) = (Command::new("sh"), free_port());
    capped
        .args(["-c", "ulimit -d 262144 && exec \"$@\"", "sh"])
        .arg(binary("podusher"));
    // A build for debugging takes ten times as long to reach a limit.
    capped.arg("--webhook-timeout=30s");
    let operator = cluster.spawn(capped, port, port).ready();
    cluster.apply_policy("guard", crate::GUARD);
    let load = Load::start(&cluster, "default");

    let validating =
        |expression: &str| json!({"rules": [{"name": "hog", "validations": [{"expression": expression}]}]});
    for expression in [
        format!("{}1{}", "(".repeat(4000), ")".repeat(4000)),
        "'a'.matches('((a{99}){99}){99}')".into(),
        "objekt".into(),
    ] {
        says(
            &cluster
                .post(POLICIES, &policy("refused", &validating(&expression)))
                .denial(),
            &["rule \"hog\": 1:"],
        );
    }
    let doubling = |start: &str, step: &str| format!("size([{start}]{}) > 0", format!(".map(x, {step})").repeat(26));
    let copies = "lists.range(60).map(i, JSONPatch{op: 'copy', from: '/spec', path: '/spec/' + string(i)})";
    let hogs = [
        (
            validating("lists.range(9999).all(a, lists.range(9).all(b, lists.range(9999).all(c, true))) || true"),
            "limit of",
        ),
        (
            validating("[lists.range(999)].all(l, l.all(a, l.all(b, l.all(c, true)))) || true"),
            "1,000,000 steps",
        ),
        (validating(&doubling("'ab'", "x + x")), "16 MiB"),
        (validating(&doubling("[1]", "x + x")), "limit of"),
        (validating(&doubling("'aa'", "x.replace('a', x)")), "16 MiB"),
        (
            validating(&doubling("[1]", "[x, x]").replace(") > 0", ".filter(x, x == x)) > 0")),
            "1,000,000 steps",
        ),
        (
            validating("'a'.matches(object.metadata.name + '((a{99}){99}){99}')"),
            "too large",
        ),
        (
            json!({"rules": [{"name": "hog", "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": copies}}]}]}),
            "16 MiB",
        ),
    ];
    for (index, (spec, _)) in hogs.iter().enumerate() {
        let (name, mut spec) = (format!("hog{index}"), spec.clone());
        cluster.namespace(&name, &json!({"hog": name}));
        spec["match"] = json!({"namespaceSelector": {"matchLabels": {"hog": name}}});
        cluster.store_policy(&name, &spec);
    }
    cluster.await_all_ready();
    for (index, (_, limit)) in hogs.iter().enumerate() {
        says(
            &cluster.try_pod(&format!("hog{index}"), &pod("{}")).denial(),
            &["could not be evaluated", limit],
        );
    }
    load.assert_flawless();
    assert!(operator.memory("VmHWM") < 128.0, "{} MiB", operator.memory("VmHWM"));
}

#[test]
fn a_class_that_a_rule_names_takes_effect_and_the_plugin_agrees() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    let classes = "
        {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: -5, preemptionPolicy: Never}
---
        {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: a}, handler: a, overhead: {podFixed: {cpu: '1'}}}
---
        {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: b}, handler: b, overhead: {podFixed: {cpu: '2'}}}";
    let classes = podusher_e2e::documents(classes);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": classes});
    cluster.kubectl_with("create -f -", &list.to_string()).assert_ok();
    let patch = json!({"expression": "Object{spec: Object.spec{priorityClassName: 'low', runtimeClassName: 'b'}}"});
    let spec = json!({"rules": [{"name": "classes", "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": patch}]}]});
    cluster.store_policy("classes", &spec);
    cluster.await_all_ready();

    let mut sent = pod("{}");
    sent["spec"]["runtimeClassName"] = "a".into();
    std::fs::write(cluster.file("policy.json"), policy("classes", &spec).to_string()).unwrap();
    let words = format!("test -o json -p {} -", cluster.file("policy.json").display());
    let offline = podusher_e2e::yaml(&cluster.plugin(&words, &json!([list, sent]).to_string()).assert_ok());
    for result in [
        &cluster.try_pod("default", &sent).assert_ok(),
        &offline["results"][0]["pod"],
    ] {
        let derived = ["priority", "preemptionPolicy", "overhead"].map(|field| &result["spec"][field]);
        assert_eq!(json!(derived), json!([-5, "Never", {"cpu": "2"}]));
    }
}
