//! Networks come and go, and the operator keeps up without asking.

use podusher_e2e::{Api, ControlPlane, documents, network, networks_in, pod, pod_on, repository, says, wait, wait_for};
use serde_json::{Value, json};

const INJECT: &str = "features: {networkResources: {injections: [{label: fast, annotations: {a: b}}]}}";

fn limits(cluster: &Api, networks: &str) -> Value {
    cluster.try_pod("default", &pod_on(networks)).json()["spec"]["containers"][0]["resources"]["limits"].clone()
}

#[test]
fn networks_take_effect_as_they_are_installed_created_changed_and_deleted() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    let asked = |verb: &str| {
        cluster
            .operator_requests()
            .iter()
            .filter(|request| request.starts_with(verb) && request.contains("network-att"))
            .count()
    };
    cluster.apply_policy("guard", crate::GUARD);
    assert_eq!(asked(""), 0);
    cluster.apply_policy("p", INJECT);
    cluster.await_reason("p", "NetworksAvailable", "CRDMissing");
    cluster.try_pod("default", &pod("{}")).assert_ok();
    cluster.install_multus_crd();
    cluster.await_reason("p", "NetworksAvailable", "Watching");

    for round in 0..50 {
        cluster
            .create_network(&network("default", &format!("net{round}"), "example.com/vf"))
            .assert_ok();
        assert_eq!(limits(&cluster, &format!("net{round}")), json!({"example.com/vf": "1"}));
    }
    let path = format!("{}/net1", networks_in("default"));
    cluster
        .patch(&path, &network("default", "net1", "example.com/other"))
        .assert_ok();
    wait_for("the change", &json!({"example.com/other": "1"}), || {
        limits(&cluster, "net1")
    });

    let before = asked("get") + asked("list");
    (0..1000).for_each(|_| assert_eq!(limits(&cluster, "net0"), json!({"example.com/vf": "1"})));
    assert_eq!(asked("get") + asked("list"), before);

    cluster.delete(&path).assert_ok();
    wait("the deletion", || {
        cluster.try_pod("default", &pod_on("net1")).is_denied()
    });
    wait("the live GET to show in the audit log", || {
        asked("get") + asked("list") > before
    });
}

#[test]
fn a_network_policy_blocks_only_pods_with_networks() {
    let cluster = ControlPlane::start();
    // Everything that is shipped, but the role for networks.
    cluster.kubectl("apply -f config/default/rbac.yaml").assert_ok();
    let shipped = documents(&std::fs::read_to_string(repository("config/default/rbac.yaml")).unwrap());
    for binding in shipped.into_iter().filter(|object| object["subjects"].is_array()) {
        let subjects = json!({"subjects": [{"kind": "User", "name": "operator"}]});
        cluster
            .kubectl(&format!(
                "-n podusher-system patch {} podusher --type=merge -p {subjects}",
                binding["kind"].as_str().unwrap()
            ))
            .assert_ok();
    }
    cluster.kubectl("delete clusterrolebinding operator").assert_ok();
    cluster.install_multus_crd();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("p", INJECT);
    cluster.await_reason("p", "NetworksAvailable", "Forbidden");
    says(
        &cluster.try_pod("default", &pod_on("net")).denial(),
        &["could not be evaluated", "forbidden"],
    );
    cluster.apply_policy("p", &format!("{{failurePolicy: Ignore, {INJECT}}}"));
    says(
        &cluster.try_pod("default", &pod_on("net")).warnings.join(""),
        &["could not be evaluated"],
    );

    cluster.apply_policy("p", INJECT);
    drop(operator);
    let mut labelled = pod("{}");
    labelled["metadata"]["labels"] = json!({"fast": "false"});
    cluster.try_pod("default", &pod("{}")).assert_ok();
    cluster.try_pod("default", &labelled).assert_ok();
    labelled["metadata"]["labels"] = json!({"fast": "True"});
    for pod in [labelled, pod_on("net")] {
        says(&cluster.try_pod("default", &pod).text, &["failed calling webhook"]);
    }
}
