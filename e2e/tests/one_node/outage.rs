//! Every replica is killed, and kept down.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use podusher_e2e::{NAMESPACE, Reply, deployment, items, pod, privileged_pod, says, text, wait, wait_for};
use serde_json::{Value, json};

use crate::cluster::{GUARDS, Node, shell};

impl Node {
    pub fn scale(&self, replicas: u8) {
        self.kubectl(&format!(
            "-n {NAMESPACE} scale deployment/podusher --replicas={replicas}"
        ))
        .assert_ok();
    }

    fn kill_every_replica(&self) {
        let replicas = self.replicas();
        self.scale(0);
        for replica in replicas {
            let container = text(&replica["status"]["containerStatuses"][0]["containerID"]);
            shell(&format!(
                "ctr task kill --signal KILL {}",
                container.trim_start_matches("containerd://")
            ));
        }
        let slices = format!("/apis/discovery.k8s.io/v1/namespaces/{NAMESPACE}/endpointslices");
        wait("the endpoints to empty", || {
            let slices = self.get(&slices).assert_ok();
            items(&slices["items"])
                .iter()
                .all(|slice| items(&slice["endpoints"]).is_empty())
        });
    }
}

/// Tells a thread to stop, even if the test has failed.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn under_a_standby_ordinary_and_gpu_pods_are_created_and_no_violating_one_ever_is() {
    let node = Node::deployed("");
    let features = "{securityContext: {}, accelerators: {}, podSecurity: {level: Restricted}, defaultScheduler: {schedulerName: batch}}";
    node.apply_policy("guards", &format!("{{standby: true, features: {features}}}"));
    node.await_reason("guards", "Standby", "InForce");
    says(
        &node.plugin("doctor", "").stdout,
        &["outage in default", ": would block new Pods that may break a guard"],
    );

    let mut proper = [
        pod("env: [{name: LANG, value: C}]"),
        pod("resources: {limits: {nvidia.com/gpu: 1}}"),
    ];
    for pod in &mut proper {
        // The token's volume has a random name.
        pod["spec"]["automountServiceAccountToken"] = false.into();
    }
    let violating = [
        privileged_pod(),
        pod("env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]"),
        pod("{env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}], resources: {limits: {nvidia.com/gpu: 1}}}"),
    ];
    let spec_of = |reply: Reply| reply.assert_ok()["spec"].take();
    let by_webhook = proper.each_ref().map(|pod| spec_of(node.try_pod("default", pod)));

    let must_stop = AtomicBool::new(false);
    let stream = || {
        let mut rounds = 0;
        while !must_stop.load(Ordering::Relaxed) {
            for pod in &violating {
                assert!(!node.try_pod("default", pod).is_ok(), "{pod}");
            }
            for (pod, expected) in proper.iter().zip(&by_webhook) {
                let reply = node.try_pod("default", pod);
                assert!(!reply.is_ok() || spec_of(reply) == *expected, "{pod}");
            }
            rounds += 1;
        }
        rounds
    };
    thread::scope(|scope| {
        let (stream, stop) = (scope.spawn(stream), StopOnDrop(&must_stop));
        node.kill_every_replica();
        for _ in 0..20 {
            for (pod, expected) in proper.iter().zip(&by_webhook) {
                let mut pod = pod.clone();
                pod["metadata"] = json!({"generateName": "in-outage-"});
                assert_eq!(spec_of(node.create_pod("default", &pod)), *expected);
            }
        }
        node.scale(2);
        node.await_replicas();
        node.await_guarded();
        drop(stop);
        println!("{} rounds of five Pods", stream.join().unwrap());
    });

    shell("make undeploy");
    node.assert_uninstalled();
    wait_for("the standby to go", &"", || {
        node.kubectl("get mutatingadmissionpolicies,mutatingadmissionpolicybindings -o name")
            .assert_ok()
    });
}

fn agent(name: &str) -> Value {
    let mut pod = privileged_pod();
    let spec = json!({"hostNetwork": true, "serviceAccountName": name, "terminationGracePeriodSeconds": 0});
    json_patch::merge(&mut pod["spec"], &spec);
    let mut daemon_set = deployment(name, &pod);
    daemon_set["kind"] = "DaemonSet".into();
    daemon_set
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn without_a_standby_an_exempt_daemon_set_starts_and_one_under_an_expiring_exemption_does_not() {
    let node = Node::deployed("");
    let exemptions = "[{name: cni, from: ['*'], serviceAccounts: [default/cni]}, \
        {name: trial, from: ['*'], serviceAccounts: [default/trial], expires: '2099-01-01T00:00:00Z'}]";
    node.apply_policy("guards", &format!("{{{GUARDS}, exemptions: {exemptions}}}"));
    node.kill_every_replica();
    for name in ["cni", "trial"] {
        node.kubectl(&format!("create serviceaccount {name}")).assert_ok();
        node.post("/apis/apps/v1/namespaces/default/daemonsets", &agent(name))
            .assert_ok();
    }
    node.kubectl("rollout status daemonset/cni --timeout=2m").assert_ok();
    wait("the other to be refused", || {
        node.kubectl("get events --field-selector=involvedObject.name=trial")
            .stdout
            .contains("failed calling webhook")
    });
    assert_eq!(node.kubectl("get pods -l app=trial -o name").assert_ok(), "");

    node.scale(2);
    node.await_replicas();
    let report = node.plugin("doctor", "").stdout;
    says(
        &report,
        &[
            ": would block every new Pod",
            "WARN outage in default",
            "the DaemonSet default/trial",
        ],
    );
    assert!(!report.contains("default/cni"), "{report}");
    node.kubectl("delete daemonsets,serviceaccounts cni trial").assert_ok();
}
