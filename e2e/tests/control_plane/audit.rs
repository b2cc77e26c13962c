//! The audit, its reports and the inspection API.

use podusher_e2e::{Api, ControlPlane, flood, items, pod, privileged_pod, says, wait, wait_for, yaml};
use serde_json::{Value, json};

#[test]
fn the_audit_counts_pods_and_keeps_bounded_reports() {
    let cluster = ControlPlane::start();
    cluster.install_kind("openreports.io", "v1alpha1", "Report");
    let create = |namespace: &str, name: &str, mut pod: Value| {
        cluster.namespace(namespace, &Value::Null);
        pod["metadata"]["name"] = name.into();
        cluster.create_pod(namespace, &pod).assert_ok();
    };
    (0..210).for_each(|number| create("many", &format!("pod{number}"), pod("{}")));
    create(
        "default",
        "sound",
        pod("securityContext: {allowPrivilegeEscalation: false}"),
    );
    for (namespace, name) in [
        ("default", "privileged"),
        ("default", "finished"),
        ("agents", "exempt"),
        ("kube-system", "protected"),
    ] {
        create(namespace, name, privileged_pod());
    }
    cluster
        .patch(
            "/api/v1/namespaces/default/pods/finished/status",
            &json!({"status": {"phase": "Succeeded"}}),
        )
        .assert_ok();
    let operator = cluster.operator(&["--audit-interval=1s"]);
    let exemptions = "[{name: agents, from: ['*'], namespaces: [agents]}, {name: oncall, from: ['*'], namespaces: [default], users: [oncall]}]";
    cluster.apply_policy(
        "p",
        &format!("{{mode: Audit, exemptions: {exemptions}, {}}}", crate::GUARD),
    );

    let counts = || json!(["pods", "violations", "uncertain"].map(|key| cluster.status("p")["audit"][key].clone()));
    wait_for("the audit", &json!([213, 211, 1]), counts);
    assert_eq!(
        cluster.status("p")["exemptions"],
        yaml("[{name: agents, expired: false, pods: 1}, {name: oncall, expired: false}]")
    );
    says(
        &operator.probes.get("/metrics").text,
        &["audit_violations{policy=\"p\"} 211", "exemption=\"agents\"} 1"],
    );
    let report = |namespace: &str| {
        cluster.get(&format!(
            "/apis/openreports.io/v1alpha1/namespaces/{namespace}/reports/podusher"
        ))
    };
    let many = report("many").assert_ok();
    assert_eq!(
        (
            &many["summary"]["warn"],
            items(&many["results"]).len(),
            report("agents").status
        ),
        (&json!(210), 200, 404)
    );
    says(
        &report("default").text,
        &["privileged=true", "unless the exemption oncall"],
    );
    assert_eq!(report("default").assert_ok()["summary"], json!({"fail": 1, "pass": 1}));

    cluster.delete("/api/v1/namespaces/default/pods/privileged").assert_ok();
    wait_for("the next audit", &json!([212, 210, 0]), counts);
    assert_eq!((report("default").status, report("many").assert_ok()), (404, many));
}

#[test]
fn the_audit_stops_with_the_emergency_stop_and_leaves_nothing_once_it_is_turned_off() {
    let cluster = ControlPlane::start();
    cluster.install_kind("openreports.io", "v1alpha1", "Report");
    cluster.create_pod("default", &privileged_pod()).assert_ok();
    let operator = cluster.operator(&["--audit-interval=1s"]);
    cluster.apply_policy(
        "p",
        "{mode: Audit, features: {securityContext: {}}, exemptions: [{name: e, from: ['*'], namespaces: [a]}]}",
    );
    let report = || {
        cluster
            .get("/apis/openreports.io/v1alpha1/namespaces/default/reports/podusher")
            .status
    };
    wait("the audit", || {
        cluster.status("p")["audit"]["violations"] == 1 && report() == 200
    });

    cluster
        .kubectl("annotate namespace podusher-system podusher.dev/paused=true")
        .assert_ok();
    wait("the audit to stop", || {
        !operator.probes.get("/metrics").text.contains("audit_pods")
    });
    let count = |request: &str| {
        cluster
            .operator_requests()
            .iter()
            .filter(|made| *made == request)
            .count()
    };
    let (lists, renewals) = (count("list pods"), count("update leases"));
    wait("several intervals", || count("update leases") > renewals + 2);
    assert_eq!(count("list pods"), lists);

    drop(operator);
    cluster
        .kubectl("annotate namespace podusher-system podusher.dev/paused-")
        .assert_ok();
    let _operator = cluster.operator(&["--audit-interval=0s"]);
    wait("the counts and the report to go", || {
        cluster.status("p")["audit"].is_null() && report() == 404
    });
    assert_eq!(cluster.status("p")["exemptions"], yaml("[{name: e, expired: false}]"));
}

#[test]
fn a_flood_of_fills_hides_no_denial() {
    let cluster = ControlPlane::start();
    flood::create(&cluster, 1100);
    let operator = cluster.operator(&[]);
    flood::audit(&cluster, 1100);
    flood::assert_denials_are_listed(&cluster, &operator);

    let plugin = |words: &str| cluster.plugin(&format!("--inspect={} {words}", operator.inspection()), "");
    let explained = plugin("debug policy flood").assert_ok();
    says(
        &explained,
        &[
            "Violations:\n  zz-last/privileged",
            "10 would be denied and 1100 changed",
        ],
    );
    let targets = plugin("delete --dry-run /policy:flood/violation/pod");
    says(
        &targets.stdout,
        &["zz-last/privileged0: Denied", "default/pod0: Changed"],
    );
    says(&targets.stderr, &["more violations than it keeps"]);
}

#[test]
fn what_a_real_scheduler_places_is_no_violation() {
    let cluster = ControlPlane::start();
    let _scheduler = cluster.component("kube-scheduler", &[]);
    cluster.add_node("node");
    let mut pinned = pod("securityContext: {allowPrivilegeEscalation: false}");
    pinned["spec"]["nodeName"] = "node".into();
    cluster.create_pod("default", &pinned).assert_ok();

    let _operator = cluster.operator(&["--audit-interval=1s"]);
    cluster.apply_policy(
        "guards",
        "features: {securityContext: {}, accelerators: {sharing: [{scheme: hami}]}}",
    );
    let rule = "{name: r, validations: [{expression: '!has(object.spec.nodeName)'}]}";
    cluster.apply_policy("unpinned", &format!("rules: [{rule}]"));
    for (name, container) in [("cpu", "{}"), ("gpu", "resources: {limits: {nvidia.com/gpu: 1}}")] {
        let mut placed = pod(container);
        placed["metadata"]["name"] = name.into();
        cluster.create_pod("default", &placed).assert_ok();
        wait_for("the scheduler", &"node", || {
            cluster
                .get(&format!("/api/v1/namespaces/default/pods/{name}"))
                .assert_ok()["spec"]["nodeName"]
                .clone()
        });
    }
    // Under DRA, a Node does not list the resource that the scheduler has found on it.
    let without_gpus = json!({"capacity": {"nvidia.com/gpu": null}, "allocatable": {"nvidia.com/gpu": null}});
    cluster
        .patch("/api/v1/nodes/node/status", &json!({"status": without_gpus}))
        .assert_ok();
    let mut last = pod("{}");
    last["metadata"]["name"] = "last".into();
    cluster.create_pod("default", &last).assert_ok();

    // Only the Pod that is older than the policies is one.
    for (policy, expected) in [("guards", json!([4, 0, 1])), ("unpinned", json!([4, 1, 0]))] {
        wait_for("the audit", &expected, || {
            json!(["pods", "denied", "changed"].map(|key| cluster.status(policy)["audit"][key].clone()))
        });
    }
}

#[test]
fn a_pod_that_is_too_large_to_examine_is_named_in_the_status() {
    let cluster = ControlPlane::start();
    let mut dense = pod("{}");
    dense["spec"]["containers"][0]["envFrom"] = vec![json!({"secretRef": {"name": "a"}}); 20_000].into();
    cluster.create_pod("default", &dense).assert_ok();
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("p", crate::GUARD);
    cluster.await_reason("p", "AuditIncomplete", "PodsTooLarge");
    says(&cluster.status("p").to_string(), &["default/pod"]);
}

#[test]
fn inspection_is_read_only_limited_and_free_of_secrets() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    for number in 0..20 {
        cluster.namespace(&format!("n{number}"), &Value::Null);
        cluster.store_policy(&format!("p{number}"), &yaml("features: {nvidiaGpuEnv: {}}"));
    }
    cluster.await_all_ready();
    cluster
        .try_pod("default", &pod("env: [{name: NVIDIA_VISIBLE_DEVICES, value: hunter2}]"))
        .denial();
    let query = |path: &str| cluster.plugin(&format!("--inspect={} query {path}", operator.inspection()), "");
    let decisions = query("/policy:p0/decision").assert_ok();
    assert!(
        decisions.contains("verdict: denied") && !decisions.contains("hunter2"),
        "{decisions}"
    );
    says(
        &query("/namespace/policy/namespace/policy/name").assert_failed(),
        &["narrow it"],
    );
    let absent = format!("127.0.0.1:{}", podusher_e2e::free_port());
    let partial = cluster.plugin(
        &format!(
            "--inspect={absent} --inspect={} query /policy:p0/decision",
            operator.inspection()
        ),
        "",
    );
    says(&partial.stderr, &["warning: replica", &absent]);
    says(&partial.stdout, &["verdict: denied"]);

    let api = Api::at(&format!("http://{}", operator.inspection()), "");
    let refused = [
        (
            "mutation { policy { name } }".to_owned(),
            "not configured for mutations",
        ),
        (
            format!("{{ {} name {} }}", "policy { namespace { ".repeat(6), "} }".repeat(6)),
            "nested too deep",
        ),
        (format!("{{ policy {{ {} }} }}", "name ".repeat(300)), "too complex"),
        ("{ a(b: [".repeat(900), "too complex"),
        (" ".repeat(9000), "larger than the limit"),
    ];
    for (query, words) in refused {
        says(&api.post("/graphql", &json!({"query": query})).text, &[words]);
    }
    assert_eq!(
        api.send(
            "POST",
            "/graphql",
            "text/plain",
            br#"{"query": "{ server { id } }"}"#.into()
        )
        .status,
        400
    );
}

#[test]
fn a_live_t9k_imports_to_a_policy_that_behaves_like_it() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    let greedy = pod("{securityContext: {privileged: true}, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}");
    cluster.namespace("project", &json!({"project.tensorstack.dev": "true"}));
    let mut earlier = greedy.clone();
    earlier["metadata"]["name"] = "earlier".into();
    for namespace in ["project", "default"] {
        cluster.create_pod(namespace, &earlier).assert_ok();
    }
    cluster.kubectl("apply -f crates/cli/tests/data/t9k.yaml").assert_ok();
    cluster
        .kubectl_with("apply -f -", &cluster.plugin("import", "").assert_ok())
        .assert_ok();
    cluster.await_all_ready();
    let outline = |namespace| {
        let spec = cluster.try_pod(namespace, &greedy).assert_ok()["spec"].take();
        json!([
            spec["schedulerName"],
            spec["containers"][0]["securityContext"]["privileged"],
            spec["containers"][0]["env"][0]["value"]
        ])
    };
    assert_eq!(
        [outline("project"), outline("default")],
        [
            json!(["default-scheduler", false, "void"]),
            json!(["default-scheduler", true, "all"])
        ]
    );
    podusher_e2e::wait_for("the audit of the project's Pod alone", &json!([1, 1]), || {
        let audit = cluster.status("t9k")["audit"].take();
        json!([audit["pods"], audit["violations"]])
    });
}
