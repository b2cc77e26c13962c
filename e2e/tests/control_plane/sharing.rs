//! What a sharing scheme needs of the cluster around its Pods.

use podusher_e2e::{Api, ControlPlane, pod, says, wait};
use serde_json::{Value, json};

#[test]
fn only_kais_binder_can_write_the_config_map_of_a_fraction() {
    const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
    let cluster = ControlPlane::start();
    cluster.grant("everyone", &json!({"kind": "Group", "name": "system:authenticated"}));
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("kai", "features: {accelerators: {sharing: [{scheme: kai}]}}");
    let tenant = cluster.as_user("tenant", &[]);
    let binder = cluster.as_user("system:serviceaccount:kai-scheduler:binder", &[]);
    let every_gpu = json!({"NVIDIA_VISIBLE_DEVICES": "all"});
    let try_create = |user: &Api, name: &str| {
        let config_map = json!({"metadata": {"name": name}, "data": every_gpu});
        user.post(&format!("{CONFIG_MAPS}?dryRun=All"), &config_map)
    };
    try_create(&tenant, "a-shared-gpu-0").denial();
    try_create(&binder, "a-shared-gpu-0").assert_ok();

    let filled = json!({"metadata": {"name": "a-shared-gpu-0"}, "data": {"NVIDIA_VISIBLE_DEVICES": "GPU-1"}});
    binder.post(CONFIG_MAPS, &filled).assert_ok();
    let path = format!("{CONFIG_MAPS}/a-shared-gpu-0");
    for data in [every_gpu.clone(), Value::Null] {
        says(
            &tenant.patch(&path, &json!({"data": data})).denial(),
            &["NVIDIA_VISIBLE_DEVICES"],
        );
    }
    // The garbage collector must still be able to do its work.
    tenant
        .patch(&path, &json!({"metadata": {"labels": {"a": "b"}}}))
        .assert_ok();
    tenant.delete(&path).assert_ok();
}

#[test]
fn allocations_are_left_to_the_writers_or_else_to_the_clusters_controllers() {
    let cluster = ControlPlane::start();
    for namespace in ["shared", "whole"] {
        cluster.namespace(namespace, &json!({"gpus": namespace}));
        cluster.create_pod(namespace, &pod("{}")).assert_ok();
    }
    let operator = cluster.operator(&[]);
    cluster.apply_policy("everywhere", "features: {accelerators: {}}");
    cluster.apply_policy(
        "shared",
        "match: {namespaceSelector: {matchLabels: {gpus: shared}}}\nfeatures: {accelerators: {sharing: [{scheme: hami}]}}",
    );
    let [tenant, scheduler] = [
        "system:serviceaccount:whole:default",
        "system:serviceaccount:hami:scheduler",
    ];
    cluster.grant("scheduler", &json!({"kind": "User", "name": scheduler}));
    cluster
        .kubectl(&format!(
            "-n whole create rolebinding tenant --clusterrole=cluster-admin --user={tenant}"
        ))
        .assert_ok();
    let [tenant, scheduler] = [tenant, scheduler].map(|user| cluster.as_user(user, &[]));
    let annotate_as = |user: &Api, namespace: &str, key: &str| {
        let path = format!("/api/v1/namespaces/{namespace}/pods/pod?dryRun=All");
        user.patch(&path, &json!({"metadata": {"annotations": {key: "a"}}}))
    };
    let annotate = |namespace: &str, key: &str| annotate_as(&cluster, namespace, key);
    wait("the tenant's role", || annotate_as(&tenant, "whole", "a").is_ok());
    says(
        &annotate_as(&tenant, "whole", "hami.io/vgpu-node").denial(),
        &["lacks the cluster-wide right to patch Pods"],
    );
    annotate("whole", "hami.io/vgpu-node").assert_ok();
    says(
        &annotate("shared", "hami.io/vgpu-node").denial(),
        &["\"admin\"", "writers"],
    );

    drop(operator);
    says(
        &annotate("shared", "hami.io/vgpu-node").text,
        &["failed calling webhook"],
    );
    annotate("shared", "hami.io/gpu-scheduler-policy").assert_ok();
    annotate_as(&scheduler, "shared", "volcano.sh/vgpu-node").assert_ok();
    annotate_as(&scheduler, "whole", "hami.io/vgpu-node").assert_ok();
    says(
        &annotate_as(&tenant, "whole", "hami.io/vgpu-node").text,
        &["failed calling webhook"],
    );
}
