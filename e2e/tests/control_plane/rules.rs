//! Rules that would run away are refused or stopped, and others are served meanwhile.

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
