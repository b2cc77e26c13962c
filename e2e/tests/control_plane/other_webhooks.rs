//! Podusher among other mutating webhooks, which run before or after it by their names.

use std::{
    sync::{Mutex, mpsc},
    thread,
};

use podusher_e2e::{
    ControlPlane, Identity, MUTATING, NAMESPACE, POLICIES, Server, free_port, items, network, pod, says, text, wait,
    wait_for, yaml,
};
use podusher_webhook::review::{Request, Response};
use serde_json::{Value, json};

const NETWORKS: &str = "k8s.v1.cni.cncf.io/networks";

/// A mutating configuration of one webhook, which is called once for a new Pod. `settings` are merged into its entry.
pub fn neighbour(
    cluster: &ControlPlane,
    name: &str,
    settings: &Value,
    patch: impl Fn(&Value) -> Value + Send + Sync + 'static,
) -> Server {
    let (port, identity) = (free_port(), Identity::new(&["127.0.0.1"]));
    let server = Server::start(port, Some(&identity), move |_, body| {
        let request = Request::parse(&body).unwrap();
        let mut response = Response::new(&request, None);
        response.patch(items(&patch(&request.object(&[]).unwrap()))).unwrap();
        (200, response.encode().unwrap())
    });
    let mut webhook = json!({
        "name": format!("{name}.example.com"), "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": format!("https://127.0.0.1:{port}/"), "caBundle": k8s_openapi::ByteString(identity.authority.into())},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
    });
    json_patch::merge(&mut webhook, settings);
    cluster
        .post(MUTATING, &json!({"metadata": {"name": name}, "webhooks": [webhook]}))
        .assert_ok();
    server
}

/// The patch that merges `changes` into a Pod.
fn merging(pod: &Value, changes: &Value) -> Value {
    let mut changed = pod.clone();
    json_patch::merge(&mut changed, changes);
    json!(json_patch::diff(pod, &changed))
}

/// Kueue holds back a Pod that has its label.
fn kueue(cluster: &ControlPlane) -> Server {
    neighbour(cluster, "kueue-mutating-webhook-configuration", &json!({}), |pod| {
        if pod["metadata"]["labels"]["kueue.x-k8s.io/queue-name"].is_null() {
            return json!([]);
        }
        merging(
            pod,
            &json!({"spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}}),
        )
    })
}

/// KAI is called only for Pods that name its scheduler, and points a fraction's variable at a ConfigMap.
fn kai(cluster: &ControlPlane) -> Server {
    let condition = json!({"name": "scheduler", "expression": "object.spec.schedulerName == 'kai-scheduler'"});
    neighbour(
        cluster,
        "mutating-kai-admission",
        &json!({"matchConditions": [condition]}),
        |pod| {
            if pod["metadata"]["annotations"]["gpu-fraction"].is_null() {
                return json!([]);
            }
            let reference = json!({"name": "pod-abcdefg-shared-gpu-0", "key": "NVIDIA_VISIBLE_DEVICES"});
            let entry = json!({"name": "NVIDIA_VISIBLE_DEVICES", "valueFrom": {"configMapKeyRef": reference}});
            json!([
                {"op": "add", "path": "/metadata/annotations/runai~1shared-gpu-configmap", "value": "pod-abcdefg-shared-gpu"},
                {"op": "add", "path": "/spec/containers/0/env", "value": [entry]},
                {"op": "add", "path": "/spec/containers/0/envFrom", "value": [{"configMapRef": {"name": "pod-abcdefg-shared-gpu-0-evar"}}]},
            ])
        },
    )
}

/// A mesh's injector adds its own network to those that the Pod has.
fn mesh(cluster: &ControlPlane) -> Server {
    neighbour(cluster, "istio-sidecar-injector", &json!({}), |pod| {
        let networks = match pod["metadata"]["annotations"][NETWORKS].as_str() {
            Some(own) => format!("{own}, mesh"),
            None => "mesh".to_owned(),
        };
        merging(pod, &json!({"metadata": {"annotations": {NETWORKS: networks}}}))
    })
}

#[test]
fn an_injected_sidecar_is_guarded_and_an_undone_guard_is_denied() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    let _second = neighbour(
        &cluster,
        "second",
        &json!({"reinvocationPolicy": "IfNeeded"}),
        |pod| match (
            &pod["spec"]["containers"][0]["name"],
            items(&pod["spec"]["containers"]).len(),
        ) {
            (name, _) if name == "undone" => json!([{"op": "add", "path": "/spec/containers/0/env", "value": []}]),
            (_, 1) => {
                json!([{"op": "add", "path": "/spec/containers/-", "value": {"name": "sidecar", "image": "proxy"}}])
            }
            _ => json!([]),
        },
    );
    wait("the second webhook", || {
        cluster.try_pod("default", &pod("{}")).text.contains("sidecar")
    });
    cluster.apply_policy(
        "p",
        "features: {securityContext: {}, nvidiaGpuEnv: {}, defaultScheduler: {schedulerName: batch}}",
    );

    let admitted = cluster.try_pod("default", &pod("{}")).assert_ok();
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

const FOR_THE_NEIGHBOURS: &str = r#"
features:
  accelerators: {envFrom: Deny, sharing: [{scheme: kai}]}
  defaultScheduler: {schedulerName: kai-scheduler}
  networkResources: {injections: [{label: fast, annotations: {k8s.v1.cni.cncf.io/networks: fast}}]}
rules:
- name: queue
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration: {expression: "Object{metadata: {'labels': {'kueue.x-k8s.io/queue-name': 'team'}}}"}
"#;

#[test]
fn an_early_policy_gets_the_gate_the_fraction_and_both_networks() {
    let cluster = ControlPlane::start();
    cluster.install_multus_crd();
    for name in ["fast", "mesh"] {
        cluster
            .create_network(&network("default", name, &format!("example.com/{name}")))
            .assert_ok();
    }
    let _operator = cluster.operator(&[]);
    let _neighbours = [kueue(&cluster), kai(&cluster), mesh(&cluster)];
    let mut fraction = pod("{}");
    fraction["metadata"]["labels"] = json!({"fast": "true"});
    fraction["metadata"]["annotations"] = json!({"gpu-fraction": "0.5"});
    wait("the neighbours", || {
        cluster.try_pod("default", &fraction).text.contains("mesh")
    });
    let outline = |pod: Value| {
        let container = &pod["spec"]["containers"][0];
        json!({
            "gate": pod["spec"]["schedulingGates"][0]["name"],
            "gpu": container["env"][0]["valueFrom"]["configMapKeyRef"]["name"],
            "networks": pod["metadata"]["annotations"][NETWORKS],
            "devices": container["resources"]["limits"],
        })
    };

    // In its usual place, Podusher comes too late for all three. It says what it can see of that.
    cluster.apply_policy("p", FOR_THE_NEIGHBOURS);
    let late = cluster.try_pod("default", &fraction);
    assert_eq!(
        outline(late.assert_ok()),
        yaml("{gate: null, gpu: null, networks: mesh, devices: {example.com/mesh: '1'}}")
    );
    says(
        &late.warnings.join("\n"),
        &["early: true", "label \"fast\" asks for another value"],
    );

    cluster.apply_policy("p", &format!("early: true{FOR_THE_NEIGHBOURS}"));
    let early = cluster.try_pod("default", &fraction);
    let expected = "{gate: kueue.x-k8s.io/admission, gpu: pod-abcdefg-shared-gpu-0, networks: 'fast, mesh',
        devices: {example.com/fast: '1', example.com/mesh: '1'}}";
    assert_eq!(outline(early.assert_ok()), yaml(expected));
    assert_eq!(early.warnings, [""; 0]);
    assert_eq!(
        early.json()["metadata"]["annotations"]["podusher.dev/applied"],
        "p/defaultScheduler,p/networkResources,p/queue"
    );
}

#[test]
fn the_early_configuration_exists_only_while_it_is_needed_and_is_kept_like_the_others() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    let (main, early) = (format!("{MUTATING}/podusher"), format!("{MUTATING}/0-podusher"));
    let await_absence = || wait_for("it to go", &404, || cluster.get(&early).status);
    let await_ownership = || {
        wait("podusher to own it", || {
            let owner = cluster.get(&early).json()["metadata"]["ownerReferences"][0]["uid"].clone();
            owner.is_string() && owner == cluster.get(&main).json()["metadata"]["uid"]
        })
    };
    let scheduler = "features: {defaultScheduler: {schedulerName: mine}}";
    cluster.apply_policy("p", scheduler);
    assert_eq!(cluster.get(&early).status, 404);

    cluster.apply_policy("p", &format!("early: true\n{scheduler}"));
    let entries = cluster.get(&early).assert_ok()["webhooks"].take();
    assert_eq!(entries[0]["failurePolicy"], "Fail");
    await_ownership();
    cluster.patch(&early, &json!({"webhooks": []})).assert_ok();
    wait_for("a repair", &entries, || cluster.get(&early).json()["webhooks"].take());
    for deleted in [&early, &main] {
        cluster.delete(deleted).assert_ok();
        await_ownership();
    }

    cluster
        .kubectl(&format!("annotate namespace {NAMESPACE} podusher.dev/paused=true"))
        .assert_ok();
    await_absence();
    cluster
        .kubectl(&format!("annotate namespace {NAMESPACE} podusher.dev/paused-"))
        .assert_ok();
    await_ownership();
    cluster.apply_policy("p", &format!("early: true\nmode: Warn\n{scheduler}"));
    await_absence();
}

#[test]
fn what_a_later_webhook_adds_is_served_or_refused_with_the_cause() {
    let cluster = ControlPlane::start();
    cluster.install_multus_crd();
    cluster
        .create_network(&network("default", "sriov", "example.com/vf"))
        .assert_ok();
    let profile = json!({"type": "Localhost", "localhostProfile": "tight.json"});
    let added = json!({
        "network": {"metadata": {"annotations": {NETWORKS: "sriov"}}},
        "profile": {"spec": {"securityContext": {"seccompProfile": profile}}},
    });
    let _later = neighbour(&cluster, "zz-later", &json!({}), move |pod| {
        match added.get(text(&pod["metadata"]["name"])) {
            Some(changes) => merging(pod, changes),
            None => json!([]),
        }
    });
    let _operator = cluster.operator(&[]);
    let create = |name: &str| {
        let mut sent = pod("{}");
        sent["metadata"]["name"] = name.into();
        cluster.try_pod("default", &sent)
    };

    // The first call is spared, so the API server makes no second.
    cluster.apply_policy("p", "features: {networkResources: {}}");
    says(
        &create("network").denial(),
        &["lacks example.com/vf", "run before Podusher's"],
    );

    cluster.apply_policy(
        "p",
        "features: {networkResources: {}, podSecurity: {level: Restricted}}",
    );
    assert_eq!(
        create("network").assert_ok()["spec"]["containers"][0]["resources"]["limits"]["example.com/vf"],
        "1"
    );
    let spec = &create("profile").assert_ok()["spec"];
    assert_eq!(spec["securityContext"]["seccompProfile"], profile);
    assert_eq!(spec["containers"][0]["securityContext"]["seccompProfile"], Value::Null);
}

#[test]
fn an_edit_between_the_two_calls_denies_no_pod_for_a_new_fix_and_admits_none_that_both_refuse() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    let rules = "[{name: r, validations: [{expression: '!has(object.spec.hostname)'}]}]";
    let (arrived, has_arrived) = mpsc::channel();
    let (release, is_released) = mpsc::channel::<()>();
    let is_released = Mutex::new(is_released);
    let _slow = neighbour(&cluster, "zz-slow", &json!({}), move |pod| {
        if pod["metadata"]["name"] == "held" {
            arrived.send(()).unwrap();
            is_released.lock().unwrap().recv().unwrap();
        }
        json!([])
    });

    for (hostname, generation) in [(Value::Null, 2), (json!("a"), 4)] {
        cluster.apply_policy("p", &format!("{{features: {{securityContext: {{}}}}, rules: {rules}}}"));
        let mut held = pod("{}");
        (held["metadata"]["name"], held["spec"]["hostname"]) = ("held".into(), hostname.clone());
        let reply = thread::scope(|scope| {
            let creation = scope.spawn(|| cluster.try_pod("default", &held));
            has_arrived.recv().unwrap();
            cluster
                .patch(
                    &format!("{POLICIES}/p"),
                    &json!({"spec": {"features": {"accelerators": {}}}}),
                )
                .assert_ok();
            wait("the edit to be loaded", || {
                operator.log().contains(&format!("generation={generation}"))
            });
            release.send(()).unwrap();
            creation.join().unwrap()
        });
        assert_eq!(reply.is_ok(), hostname.is_null(), "{}", reply.text);
    }
}
