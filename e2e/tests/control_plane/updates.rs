//! Which updates of a Pod the API server calls for.

use podusher_e2e::{ControlPlane, heavy, pod, says};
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
