//! Podusher among other mutating webhooks, which here run after it.

use podusher_e2e::{ControlPlane, Identity, MUTATING, Server, free_port, items, pod, says, wait};
use podusher_webhook::review::{Request, Response};
use serde_json::{Value, json};

fn second_webhook(cluster: &ControlPlane, patch: fn(&Value) -> Value) -> Server {
    let (port, identity) = (free_port(), Identity::new(&["127.0.0.1"]));
    let server = Server::start(port, Some(&identity), move |_, body| {
        let request = Request::parse(&body).unwrap();
        let mut response = Response::new(&request, None);
        response.patch(items(&patch(&request.object(&[]).unwrap()))).unwrap();
        (200, response.encode().unwrap())
    });
    let webhook = json!({
        "name": "second.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"], "reinvocationPolicy": "IfNeeded",
        "clientConfig": {"url": format!("https://127.0.0.1:{port}/"), "caBundle": k8s_openapi::ByteString(identity.authority.into())},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
    });
    cluster
        .post(
            MUTATING,
            &json!({"metadata": {"name": "second"}, "webhooks": [webhook]}),
        )
        .ok();
    server
}

#[test]
fn an_injected_sidecar_is_guarded_and_an_undone_guard_is_denied() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    let _second = second_webhook(&cluster, |pod| {
        match (
            &pod["spec"]["containers"][0]["name"],
            items(&pod["spec"]["containers"]).len(),
        ) {
            (name, _) if name == "undone" => json!([{"op": "add", "path": "/spec/containers/0/env", "value": []}]),
            (_, 1) => {
                json!([{"op": "add", "path": "/spec/containers/-", "value": {"name": "sidecar", "image": "proxy"}}])
            }
            _ => json!([]),
        }
    });
    wait("the second webhook", || {
        cluster.try_pod("default", &pod("{}")).text.contains("sidecar")
    });
    cluster.apply_policy(
        "p",
        "features: {securityContext: {}, nvidiaGpuEnv: {}, defaultScheduler: {}}",
    );

    let admitted = cluster.try_pod("default", &pod("{}")).ok();
    let sidecar = &admitted["spec"]["containers"][1];
    assert_eq!(
        json!([
            sidecar["env"][0]["value"],
            sidecar["securityContext"]["allowPrivilegeEscalation"]
        ]),
        json!(["void", false])
    );
    assert_eq!(
        admitted["metadata"]["annotations"]["podusher.dev/applied"],
        "p/defaultScheduler,p/nvidiaGpuEnv,p/securityContext"
    );
    says(
        &cluster.try_pod("default", &pod("name: undone")).denial(),
        &["\"undone\"", "NVIDIA_VISIBLE_DEVICES=void", "webhook that undoes"],
    );
}
