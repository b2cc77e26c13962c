//! Which updates of a Pod the API server calls for.

use podusher_e2e::{ControlPlane, heavy, items, only_in, parts, pod, says, wait};
use serde_json::{Value, json};

#[test]
fn a_pod_of_any_size_is_called_for_when_what_is_guarded_changes_and_can_always_lose_its_finalizer() {
    let cluster = ControlPlane::start();
    let mut annotated = pod("{}");
    annotated["metadata"]["name"] = "annotated".into();
    annotated["metadata"]["annotations"] = (0..20_000).map(|number| (format!("a{number}"), "")).collect();
    let pods = ["pod", "annotated", "many"];
    for mut pod in [pod("{}"), annotated, heavy::pod_of_containers(100)] {
        pod["metadata"]["finalizers"] = json!(["example.com/hold"]);
        cluster.create_pod("default", &pod).assert_ok();
    }
    let operator = cluster.operator(&["--webhook-timeout=30s"]);
    cluster.apply_policy(
        "p",
        "rules: [{name: never, validations: [{expression: 'false', message: it was judged}]}]",
    );
    let update =
        |pod: &str, patch: &Value| cluster.patch(&format!("/api/v1/namespaces/default/pods/{pod}?dryRun=All"), patch);
    let annotate = |key: &str| json!({"metadata": {"annotations": {key: "a"}}});

    let swap = json!([{"op": "add", "path": "/spec/containers/0/image", "value": "other"}]);
    let guarded = [
        swap,
        annotate("cdi.k8s.io/a"),
        annotate("devices.nri.io"),
        annotate("k8s.v1.cni.cncf.io/networks"),
    ];
    for pod in pods {
        for patch in &guarded {
            says(&update(pod, patch).denial(), &["it was judged"]);
        }
        update(pod, &annotate("owner")).assert_ok();
    }

    drop(operator);
    for pod in pods {
        update(pod, &json!({"metadata": {"finalizers": null, "labels": {"a": "b"}}})).assert_ok();
    }
    update("pod", &annotate("owner")).assert_ok();
    says(
        &update("annotated", &annotate("owner")).text,
        &["failed calling webhook"],
    );
}

#[test]
fn an_update_that_causes_no_call_changes_no_validation() {
    let cluster = ControlPlane::start();
    let parts = parts("changes");
    let operator = cluster.operator(&["--audit-interval=0s"]);
    let (mut spared, mut called) = (0, 0);
    // One at a time, since policies that share an entry share its condition.
    for (test, number) in items(&parts["validations"]).iter().zip(0..) {
        let namespace = format!("n{number}");
        cluster.namespace(&namespace, &Value::Null);
        let tenant = cluster.tenant_of(&namespace);
        tenant.create_pod(&namespace, &parts["pod"]).assert_ok();
        let path = format!("/api/v1/namespaces/{namespace}/pods/pod?dryRun=All");
        let changed: Vec<_> = items(&parts["updates"])
            .iter()
            .map(|patch| tenant.patch(&path, patch).assert_ok())
            .collect();

        let rule = json!({"name": "r", "variables": parts["variables"], "validations": [{"expression": test}]});
        let spec = json!({"match": only_in(&namespace), "params": parts["params"], "rules": [rule]});
        cluster.apply_policy("p", &spec.to_string());
        let passes_as_new = |pod: &Value| {
            let mut pod = pod.clone();
            json_patch::merge(&mut pod, &json!({"metadata": {"name": "new", "resourceVersion": null}}));
            tenant.try_pod(&namespace, &pod).is_ok()
        };
        let calls = || {
            operator
                .probes
                .metric(&["podusher_decisions_total", "webhook=\"validate\""])
        };
        let passed = passes_as_new(&parts["pod"]);
        for (patch, pod) in items(&parts["updates"]).iter().zip(&changed) {
            let before = calls();
            let reply = tenant.patch(&path, patch);
            if reply.is_ok() && calls() <= before {
                assert_eq!(passes_as_new(pod), passed, "{test}: {patch}");
                spared += 1;
            } else {
                assert!(
                    !passed || reply.is_ok() == passes_as_new(pod),
                    "{test}: {patch}: {}",
                    reply.text
                );
                called += 1;
            }
        }
    }
    println!("{spared} updates caused no call, and {called} did");
    assert!(spared > called && called > 50);
}

#[test]
fn in_an_outage_controllers_go_on_and_a_tenant_cannot_change_what_rules_read() {
    let cluster = ControlPlane::start();
    let flags = ["--controllers=job,serviceaccount", "--use-service-account-credentials"];
    let _controllers = cluster.component("kube-controller-manager", &flags);
    cluster.grant(
        "kueue",
        &json!({"kind": "ServiceAccount", "namespace": "default", "name": "kueue"}),
    );
    let (tenant, kueue) = (
        cluster.tenant_of("default"),
        cluster.as_user("system:serviceaccount:default:kueue", &[]),
    );
    let operator = cluster.operator(&[]);
    let tests = [
        "object.metadata.?labels.team.orValue('a') == 'a'",
        "object.spec.tolerations.all(t, t.key != 'nvidia.com/gpu')",
        "containers(object).all(c, c.image.startsWith('localhost/'))",
    ];
    let validations = tests.map(|test| json!({"expression": test}));
    cluster.apply_policy(
        "p",
        &json!({"rules": [{"name": "r", "validations": validations}]}).to_string(),
    );

    let mut gated = pod("{}");
    gated["metadata"]["finalizers"] = json!(["example.com/hold"]);
    gated["spec"]["schedulingGates"] = json!([{"name": "kueue.x-k8s.io/admission"}]);
    tenant.create_pod("default", &gated).assert_ok();
    let template = json!({"spec": {"restartPolicy": "Never", "containers": gated["spec"]["containers"]}});
    let (jobs, pods) = (
        "/apis/batch/v1/namespaces/default/jobs",
        "/api/v1/namespaces/default/pods",
    );
    tenant
        .post(
            jobs,
            &json!({"metadata": {"name": "train"}, "spec": {"template": template}}),
        )
        .assert_ok();
    let name_of_jobs_pod =
        || cluster.get(&format!("{pods}?labelSelector=job-name")).json()["items"][0]["metadata"]["name"].clone();
    wait("the Job's Pod", || name_of_jobs_pod().is_string());
    drop(operator);

    let status = format!("{pods}/{}/status", name_of_jobs_pod().as_str().unwrap());
    cluster
        .patch(&status, &json!({"status": {"phase": "Succeeded"}}))
        .assert_ok();
    wait("the Job to complete", || {
        cluster.get(&format!("{jobs}/train")).json()["status"]["completionTime"].is_string()
    });

    let path = format!("{pods}/pod");
    let tolerate =
        json!({"op": "add", "path": "/spec/tolerations/-", "value": {"key": "nvidia.com/gpu", "operator": "Exists"}});
    for patch in [
        json!([tolerate]),
        json!({"metadata": {"labels": {"team": "b"}}}),
        json!([{"op": "add", "path": "/spec/containers/0/image", "value": "other"}]),
    ] {
        says(&tenant.patch(&path, &patch).text, &["failed calling webhook"]);
    }
    tenant
        .patch(&path, &json!({"metadata": {"finalizers": null}}))
        .assert_ok();
    kueue
        .patch(
            &path,
            &json!([{"op": "remove", "path": "/spec/schedulingGates"}, tolerate]),
        )
        .assert_ok();
}
