//! An administrator writes policies with kubectl.

use podusher_e2e::{
    Api, ControlPlane, MUTATING, NAMESPACE, POLICIES, free_port, items, pod, policy, privileged_pod, says, wait,
    wait_for, yaml,
};
use serde_json::json;

use crate::GUARD;

fn apply(cluster: &Api, spec: &str) -> podusher_e2e::Output {
    cluster.kubectl_with("apply -f -", &policy("p", &yaml(spec)).to_string())
}

#[test]
fn defaults_appear_and_kubectl_reads_well() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&["--log-format=json"]);
    cluster.namespace("team", &json!({"tenant": "true"}));
    let applied = cluster.kubectl("apply -f config/samples/");
    if cfg!(validating_admission_policy) {
        applied.assert_ok();
    } else {
        // The sample for KAI says that this part of it needs Kubernetes 1.30.
        let mut errors = applied.stderr.lines().filter(|line| line.contains("config/samples"));
        assert!(
            errors.all(|line| line.contains("kai-config-maps")),
            "{}",
            applied.stderr
        );
    }
    cluster.await_all_ready();

    let spec = cluster.get(&format!("{POLICIES}/tenants")).assert_ok()["spec"].take();
    assert_eq!(
        json!([spec["mode"], spec["priority"], spec["failurePolicy"]]),
        json!(["Enforce", 0, "Fail"])
    );
    assert_eq!(
        spec["features"]["securityContext"],
        yaml("{enabled: true, privileged: Deny, allowPrivilegeEscalation: Deny}")
    );

    let row = |words: &str, line: usize| {
        cluster
            .kubectl(words)
            .assert_ok()
            .lines()
            .nth(line)
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        row("get admission", 0),
        "NAME MODE FEATURES NAMESPACES READY VIOLATIONS DENIED AGE"
    );
    says(
        &row("get admpol tenants", 1),
        &["tenants Enforce podSecurity,securityContext,accelerators 1 True"],
    );
    says(
        &row("get admpol -o wide", 0),
        &["AGE PRIORITY FAILURE-POLICY REPLICAS CERTIFICATE-EXPIRY"],
    );
    says(&row("get admpol tenants -o wide", 1), &[" 0 Fail 1/1 20"]);
    wait("the schema to be published", || {
        cluster
            .kubectl("explain admpol.spec.features.nvidiaGpuEnv")
            .stdout
            .contains("gives the driver")
    });
    wait("an Event", || {
        cluster
            .kubectl("describe admpol tenants")
            .assert_ok()
            .contains("Normal  InForce")
    });

    cluster.namespace("other", &json!({"tenant": "true"}));
    wait_for("the count", &2, || {
        cluster.status("tenants")["matchedNamespaces"].take()
    });
    cluster.try_pod("team", &privileged_pod()).denial();
    let series = [
        "decisions_total{webhook=\"mutate\",decision=\"denied\"} 1",
        "policy_generation{policy=\"tenants\"} 1",
        "certificate_expiry",
        "review_duration_seconds_bucket",
    ];
    says(&operator.probes.get("/metrics").text, &series);
    assert!(
        operator.log().lines().all(|line| yaml(line)["level"].is_string()),
        "{}",
        operator.log()
    );
}

#[test]
fn a_wrong_policy_is_refused_by_its_field() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("registered", GUARD);
    let wrong = [
        ("mode: Block", "spec.mode"),
        (
            "features: {nvidiaGpuEnv: {resourceRegex: ['(']}}",
            "spec.features.nvidiaGpuEnv.resourceRegex[0]",
        ),
        (
            "features: {securityContext: {privilged: Deny}}",
            "spec.features.securityContext.privilged",
        ),
        (
            "match: {podSelector: {matchLabels: {a: 'b c'}}}",
            "spec.match.podSelector",
        ),
        (
            "exemptions: [{name: e, from: ['*'], images: [a]}]",
            "spec.exemptions[0]",
        ),
        (
            "exemptions: [{name: e, from: ['*'], namespaceSelector: {}}]",
            "spec.exemptions[0].namespaceSelector",
        ),
        (
            "exemptions: [{name: e, from: [gpu], users: [u]}]",
            "spec.exemptions[0].from[0]",
        ),
    ];
    for (spec, field) in wrong {
        says(&apply(&cluster, spec).assert_failed(), &[field]);
    }
    says(&apply(&cluster, "{}").stderr, &["turns nothing on"]);
}

#[test]
fn a_pod_created_after_ready_meets_the_policy_on_every_replica() {
    let cluster = ControlPlane::start();
    let front = free_port();
    let replicas = [(); 2].map(|()| {
        cluster
            .spawn_operator(free_port(), front, &["--enable-leader-election"])
            .ready()
    });
    let _balancer = cluster.balance(front, &replicas.each_ref());

    for round in 0..50 {
        // Each round needs a new webhook entry as well as a new snapshot.
        let name = format!("round-{round}");
        cluster.namespace(&name, &json!({"round": name}));
        let spec = format!(
            "{{match: {{namespaceSelector: {{matchLabels: {{round: {name}}}}}}}, features: {{defaultScheduler: {{schedulerName: {name}}}}}}}"
        );
        apply(&cluster, &spec).assert_ok();
        cluster.kubectl("wait --for=condition=Ready admpol/p").assert_ok();
        for _ in &replicas {
            assert_eq!(
                cluster.try_pod(&name, &pod("{}")).assert_ok()["spec"]["schedulerName"],
                name.as_str()
            );
        }
    }
    assert_eq!(cluster.status("p")["replicas"], "2/2");
    assert!(
        replicas
            .iter()
            .all(|replica| replica.probes.metric(&["decisions_total", "changed"]) >= 50.0)
    );
}

#[test]
fn a_policy_that_does_not_compile_harms_no_other() {
    let cluster = ControlPlane::start();
    for name in ["sound", "broken"] {
        cluster.namespace(name, &json!({"kind": name}));
    }
    let selecting = |value: &str, features: &str| {
        yaml(&format!(
            "{{match: {{namespaceSelector: {{matchLabels: {{kind: {value}}}}}}}, {features}}}"
        ))
    };
    cluster.store_policy(
        "regex",
        &selecting("broken", "features: {nvidiaGpuEnv: {resourceRegex: ['(']}}"),
    );
    cluster.store_policy("selector", &selecting("not valid", GUARD));
    cluster.store_policy("sound", &selecting("sound", GUARD));
    let _operator = cluster.operator(&[]);
    cluster.await_reason("sound", "Ready", "InForce");
    cluster.await_reason("regex", "Accepted", "Invalid");
    cluster.await_reason("selector", "Accepted", "Invalid");

    says(
        &cluster.try_pod("sound", &privileged_pod()).denial(),
        &["policy \"sound\""],
    );
    cluster.try_pod("sound", &pod("{}")).assert_ok();
    cluster.try_pod("default", &privileged_pod()).assert_ok();
    says(
        &cluster.try_pod("broken", &pod("{}")).denial(),
        &["policy \"regex\"", "resourceRegex[0]"],
    );
    cluster.kubectl("label admpol regex editable=true").assert_ok();
}

#[test]
fn the_emergency_stop_removes_the_entries_until_it_is_lifted() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("p", GUARD);
    cluster
        .kubectl(&format!("annotate namespace {NAMESPACE} podusher.dev/paused=true"))
        .assert_ok();
    cluster.await_reason("p", "Ready", "Paused");
    wait("Pods to pass", || cluster.try_pod("default", &privileged_pod()).is_ok());
    assert!(items(&cluster.get(&format!("{MUTATING}/podusher")).assert_ok()["webhooks"]).is_empty());

    cluster
        .kubectl(&format!("annotate namespace {NAMESPACE} podusher.dev/paused-"))
        .assert_ok();
    cluster.await_reason("p", "Ready", "InForce");
    cluster.try_pod("default", &privileged_pod()).denial();
}

#[test]
fn a_policy_with_a_newer_versions_keys_is_enforced_in_part_and_is_not_ready() {
    let cluster = ControlPlane::start();
    let spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    let add = |path: &str| json!({"op": "add", "path": format!("{spec}/{path}"), "value": {"type": "object"}});
    let newer = json!([
        add("features/properties/novel"),
        add("exemptions/items/properties/onlyIf")
    ]);
    cluster
        .patch(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/admissionpolicies.podusher.dev",
            &newer,
        )
        .assert_ok();
    let _operator = cluster.operator(&[]);
    let spec = "{features: {securityContext: {}, novel: {}}, exemptions: [{name: e, from: ['*'], users: [admin], onlyIf: {}}]}";
    wait("the warning", || {
        cluster
            .try_policy(&yaml(spec))
            .warnings
            .concat()
            .contains("spec.features.novel")
    });

    cluster.store_policy("p", &yaml(spec));
    cluster.await_reason("p", "Ready", "NotUnderstood");
    says(
        &cluster.status("p").to_string(),
        &["spec.exemptions[0].onlyIf", "spec.features.novel"],
    );
    wait("the known guard", || {
        cluster.try_pod("default", &privileged_pod()).is_denied()
    });
    cluster.apply_policy("p", GUARD);
}
