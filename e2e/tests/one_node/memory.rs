//! The costliest inputs, against replicas that the kernel holds to the Deployment's 256 MiB.

use podusher_e2e::{
    Api, Load, NAMESPACE, POLICIES, Process, free_port, heavy, only_in, pod, says, text, wait, wait_for,
};
use serde_json::Value;

use crate::cluster::{GUARDS, LARGE_PODS, Node, shell};

/// The limit of a replica's cgroup, in either version of cgroups.
fn memory_limit(replica: &Value) -> String {
    let id = text(&replica["status"]["containerStatuses"][0]["containerID"]).trim_start_matches("containerd://");
    let tasks = shell("ctr task list");
    let process = tasks
        .lines()
        .find(|task| task.starts_with(id))
        .unwrap()
        .split_whitespace()
        .nth(1)
        .unwrap();
    let read = |file| std::fs::read_to_string(format!("/proc/{process}/root/sys/fs/cgroup/{file}")).ok();
    ["memory.max", "memory/memory.limit_in_bytes"]
        .into_iter()
        .find_map(read)
        .unwrap()
        .trim()
        .to_owned()
}

fn ask_the_leader(node: &Node, query: &Value) -> String {
    let port = free_port();
    let mut forward = node.kubectl_command();
    forward.args(["-n", NAMESPACE, "port-forward", &node.leader(), &format!("{port}:8082")]);
    let _forward = Process::spawn(&mut forward, node.folder.join("port-forward.log"));
    let inspection = Api::at(&format!("http://127.0.0.1:{port}"), "");
    wait("the port", || inspection.get("/").status != 0);
    inspection.post("/graphql", query).text
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn no_input_takes_a_replica_past_its_memory_limit_or_keeps_ordinary_pods_out() {
    let node = Node::deployed("");
    // An unoptimised image takes ten times as long over each of these.
    node.kubectl(&format!(
        "-n {NAMESPACE} set env deployment/podusher PODUSHER_WEBHOOK_TIMEOUT=30s"
    ))
    .assert_ok();
    node.kubectl(&format!("-n {NAMESPACE} rollout status deployment/podusher"))
        .assert_ok();
    node.await_replicas();
    assert!(
        node.replicas()
            .iter()
            .all(|replica| memory_limit(replica) == (256 << 20).to_string())
    );
    for namespace in [LARGE_PODS, "ordinary"] {
        node.namespace(namespace, &Value::Null);
    }
    for number in 0..100 {
        node.create_pod(LARGE_PODS, &heavy::large_pod(number)).assert_ok();
    }
    for number in 0..50 {
        let mut violating = heavy::pod_of_containers(10);
        violating["metadata"]["name"] = format!("violating-{number}").into();
        node.create_pod("default", &violating).assert_ok();
    }
    node.apply_policy("guards", GUARDS);
    let load = Load::start(&node, "ordinary");
    wait_for("the audit of the large Pods", &150, || {
        node.status("guards")["audit"]["violations"].take()
    });
    node.delete(&format!("/api/v1/namespaces/{LARGE_PODS}/pods?gracePeriodSeconds=0"))
        .assert_ok();

    says(
        &node.try_policy(&heavy::regex_policy(3000)).denial(),
        &["MiB of compiled regexes in a policy"],
    );
    let mut regexes = heavy::regex_policy(1000);
    regexes["match"] = only_in(LARGE_PODS);
    node.apply_policy("regexes", &regexes.to_string());
    node.try_pod(LARGE_PODS, &pod("{}")).assert_ok();
    node.delete(&format!("{POLICIES}/regexes")).assert_ok();

    node.store_audit_policies();
    node.await_all_ready();
    says(
        &node.try_pod("default", &heavy::pod_of_containers(8000)).text,
        &["too many values"],
    );
    says(
        &node.try_pod("default", &heavy::pod_of_containers(2501)).denial(),
        &["limit of 2,500 containers"],
    );
    wait_for("5,000 violations", &50, || {
        node.status("audit-99")["audit"]["violations"].take()
    });
    says(
        &ask_the_leader(&node, &heavy::query_of_aliases()),
        &["ask for fewer fields"],
    );
    node.try_pod("default", &heavy::pod_of_containers(2500)).assert_ok();

    // All that together with the policy that is hardest to plan, and updates of the largest workload.
    node.apply_policy("pieces", &heavy::policy_in_pieces(256).to_string());
    node.install_ray_crd();
    node.post(heavy::RAY_CLUSTERS, &heavy::ray_cluster(256, 87)).assert_ok();
    let (path, update) = (
        format!("{}/ray?dryRun=All", heavy::RAY_CLUSTERS),
        heavy::ray_cluster(256, 88),
    );
    std::thread::scope(|scope| {
        for _ in 0..5 {
            scope.spawn(|| (0..2).for_each(|_| drop(node.patch(&path, &update).assert_ok())));
        }
    });
    node.delete(&format!("{POLICIES}/pieces")).assert_ok();
    node.delete("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/rayclusters.ray.io")
        .assert_ok();
    load.assert_flawless();

    node.delete(&format!("{POLICIES}/guards")).assert_ok();
    wait("only the Audit policies' entries", || {
        node.try_pod("default", &heavy::pod_of_containers(8000)).is_ok()
    });
    node.try_pod("default", &heavy::pod_of_containers(2500)).assert_ok();
    assert!(
        node.replicas()
            .iter()
            .all(|replica| replica["status"]["containerStatuses"][0]["restartCount"] == 0)
    );
    shell("make undeploy");
}
