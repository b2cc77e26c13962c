//! Exemption objects, and the way from a denial to one.

use jiff::{SignedDuration, Timestamp};
use podusher_e2e::{
    ControlPlane, EXEMPTIONS, MUTATING, deployment, exemption, items, pod, policy, says, wait, wait_for, yaml,
};
use serde_json::{Value, json};

const TENANTS: &str = "
features: {podSecurity: {}}
params: {maxGpus: 2, hidden: theirs}
rules:
- name: cap
  description: A Pod may have maxGpus GPUs.
  validations: [{expression: 'object.spec.containers.map(c, accelerators(c)).sum() <= params.maxGpus'}]
grants: {from: [podSecurity/hostIPC], params: [maxGpus], maxDuration: 30d}
";

fn pod_with(spec: &str) -> Value {
    let mut pod = pod("{}");
    json_patch::merge(&mut pod["spec"], &yaml(spec));
    pod
}

fn in_seconds(seconds: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_secs(seconds)
}

/// One for `hostIPC` in the namespace `default`, unless `changes` say otherwise.
fn for_ipc(name: &str, changes: &Value) -> Value {
    let mut spec = json!({"policy": "tenants", "namespace": "default", "from": ["podSecurity/hostIPC"], "expires": in_seconds(864_000)});
    json_patch::merge(&mut spec, changes);
    exemption(name, &spec)
}

fn status(cluster: &ControlPlane, name: &str) -> Value {
    cluster.get(&format!("{EXEMPTIONS}/{name}")).json()["status"].take()
}

/// Each breaks one check.
const BREACHES: [&str; 12] = [
    "spec: {hostIPC: true}",
    "spec: {hostPID: true}",
    "container: {securityContext: {capabilities: {add: [IPC_LOCK]}}}",
    "container: {securityContext: {capabilities: {add: [NET_ADMIN]}}}",
    "spec: {volumes: [{name: data, hostPath: {path: /data/sets}}]}",
    "container: {ports: [{containerPort: 80, hostPort: 80}]}",
    "container: {securityContext: {privileged: true}}",
    "container: {env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}",
    "metadata: {annotations: {cdi.k8s.io/a: nvidia.com/gpu=0}}",
    "metadata: {annotations: {k8s.v1.cni.cncf.io/networks: other/net}}",
    "metadata: {labels: {forbidden: 'yes'}}",
    "container: {resources: {limits: {nvidia.com/gpu: 8}}}",
];

fn breaking(breaches: &[&str]) -> Value {
    let mut pod = pod("{}");
    for breach in breaches {
        let mut change = yaml(breach);
        if let Some(mut change) = change.as_object_mut().unwrap().remove("container") {
            let container = &mut pod["spec"]["containers"][0];
            let capabilities = "/securityContext/capabilities/add";
            if let Some((Value::Array(new), old)) =
                change.pointer_mut(capabilities).zip(container.pointer(capabilities))
            {
                new.extend_from_slice(items(old));
            }
            json_patch::merge(container, &change);
        }
        json_patch::merge(&mut pod, &change);
    }
    pod
}

#[test]
fn what_request_files_admits_that_pod_and_none_that_breaks_another_check() {
    let cluster = ControlPlane::start();
    cluster.install_multus_crd();
    cluster.namespace("other", &json!({}));
    let network =
        "{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {name: net, namespace: other}}";
    cluster
        .kubectl_with("create -f -", &yaml(network).to_string())
        .assert_ok();
    let _operator = cluster.operator(&[]);
    let mut spec = yaml(TENANTS);
    let more = "
features: {securityContext: {}, accelerators: {}, networkResources: {}}
grants:
  from: [podSecurity/hostIPC, podSecurity/hostPID, podSecurity/hostPorts, podSecurity/privileged, securityContext, accelerators, networkResources, label]
  allow: {capabilities: [IPC_LOCK, NET_ADMIN], hostPaths: [{pathPrefix: /data}]}
";
    json_patch::merge(&mut spec, &yaml(more));
    let label = "{name: label, validations: [{expression: '!object.metadata.?labels.forbidden.hasValue()'}]}";
    spec["rules"].as_array_mut().unwrap().push(yaml(label));
    cluster.apply_policy("tenants", &spec.to_string());

    let alone = BREACHES.map(|breach| vec![breach]);
    let together = [BREACHES[..6].to_vec(), BREACHES[6..].to_vec()];
    for (number, breaches) in alone.iter().chain(&together).enumerate() {
        let pod = breaking(breaches);
        says(
            &cluster.try_pod("default", &pod).denial(),
            &["kubectl podusher request"],
        );
        let param = if pod.to_string().contains("limits") {
            "--param maxGpus=8"
        } else {
            ""
        };
        let request = format!("request r{number} -f - --for 1d --reason test {param}");
        cluster.plugin(request.trim(), &pod.to_string()).assert_ok();
        cluster.plugin(&format!("approve r{number} --yes"), "").assert_ok();
        wait_for(&format!("{breaches:?}"), "", || {
            let reply = cluster.try_pod("default", &pod);
            if reply.is_ok() { String::new() } else { reply.text }
        });
        for other in BREACHES.into_iter().filter(|other| !breaches.contains(other)) {
            let worse = breaking(&[breaches.as_slice(), &[other]].concat());
            assert!(
                cluster.try_pod("default", &worse).is_denied(),
                "{breaches:?} admits {other}"
            );
        }
        cluster.delete(EXEMPTIONS).assert_ok();
        wait("the deletion", || cluster.try_pod("default", &pod).is_denied());
    }

    for (breach, words) in [
        (
            "container: {securityContext: {capabilities: {add: [SYS_MODULE]}}}",
            "no policy grants this",
        ),
        (BREACHES[11], "--param NAME=VALUE"),
    ] {
        let output = cluster.plugin(
            "request no -f - --for 1d --reason test",
            &breaking(&[BREACHES[0], breach]).to_string(),
        );
        assert_eq!(output.code, Some(1));
        says(&output.stdout, &["Nothing was asked for", words]);
    }
    let too_long = cluster.plugin(
        "request no -f - --for 31d --reason test",
        &breaking(&BREACHES[..1]).to_string(),
    );
    says(&too_long.assert_failed(), &["at most 30d"]);
    says(&cluster.plugin("approve", "").assert_ok(), &["No request is pending"]);
}

#[test]
fn a_bad_one_is_refused_when_applied_and_void_if_it_slips_in() {
    let cluster = ControlPlane::start();
    let wide = json!({"from": ["podSecurity"]});
    cluster.post(EXEMPTIONS, &for_ipc("slipped", &wide)).assert_ok();
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("tenants", TENANTS);
    cluster.try_pod("default", &pod_with("hostIPC: true")).denial();
    wait("its state", || {
        status(&cluster, "slipped")["message"]
            .to_string()
            .contains("goes beyond")
    });
    says(
        &cluster.kubectl("get exemptions").assert_ok(),
        &["tenants", "default", "Void"],
    );
    cluster.kubectl("label exemption slipped a=b").assert_ok();

    for (changes, words) in [
        (wide, "goes beyond the policy's grants.from"),
        (json!({"expires": null}), "at most 30d"),
        (json!({"params": {"maxGpus": "8"}}), "must stay a whole number"),
        (
            json!({"params": {"hidden": "ours"}}),
            "goes beyond the policy's grants.params",
        ),
        (json!({"podSelector": {}}), "would select everything"),
        (json!({"serviceAccounts": ["other/default"]}), "another namespace"),
    ] {
        says(&cluster.post(EXEMPTIONS, &for_ipc("bad", &changes)).denial(), &[words]);
    }
    let mut emptied = for_ipc("bad", &json!({}));
    emptied["spec"]["images"] = Value::Null;
    says(
        &cluster.kubectl_with("apply -f -", &emptied.to_string()).assert_failed(),
        &["spec.images"],
    );
    for (field, words) in [
        ("policy", "no policy \"absent\""),
        ("namespace", "no namespace \"absent\""),
    ] {
        let reply = cluster.post(EXEMPTIONS, &for_ipc(field, &json!({field: "absent"})));
        reply.assert_ok();
        says(&reply.warnings.join("\n").replace('\\', ""), &[words]);
    }
}

#[test]
fn its_status_the_audit_and_the_plugin_follow_it_from_creation_to_expiry() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("tenants", TENANTS);
    let plugin = |words: &str, input: &str| {
        cluster
            .plugin(&format!("{words} --inspect {}", operator.inspection()), input)
            .assert_ok()
    };
    let ipc = pod_with("hostIPC: true");
    cluster
        .post(
            "/apis/apps/v1/namespaces/default/deployments",
            &deployment("serve", &ipc),
        )
        .assert_ok();
    let draft = for_ipc("ipc", &json!({})).to_string();
    says(
        &plugin("preview -f - --changes", &draft),
        &["Deployment/serve", "denied"],
    );
    let entries = cluster.get(&format!("{MUTATING}/podusher")).json();

    cluster.kubectl_with("create -f -", &draft).assert_ok();
    for (name, most) in [("older", 8), ("unused", 4)] {
        let changes = json!({"from": null, "params": {"maxGpus": most}});
        cluster.post(EXEMPTIONS, &for_ipc(name, &changes)).assert_ok();
    }
    wait("the Pod", || cluster.create_pod("default", &ipc).is_ok());
    let with_gpus = |count: u8| cluster.try_pod("default", &pod_with_gpus(count)).is_ok();
    wait("the newer value", || with_gpus(4) && !with_gpus(5));
    wait("a word of that", || {
        status(&cluster, "older")["message"]
            .to_string()
            .contains("the newer unused")
    });
    cluster.delete(&format!("{EXEMPTIONS}/older")).assert_ok();
    wait("the count", || status(&cluster, "ipc")["pods"] == 1);
    assert_eq!(cluster.get(&format!("{MUTATING}/podusher")).json(), entries);

    says(
        &plugin("report", ""),
        &["No Pod needs these any more: unused\n", "1 are exempt"],
    );
    says(
        &plugin("debug pod pod", ""),
        &["exemption ipc covers it, and is needed"],
    );
    says(&plugin("debug policy tenants", ""), &["ipc: InForce"]);
    says(&plugin("query /namespace:default/exemption:ipc/pods", ""), &["1"]);
    says(&operator.log(), &["tenants/ipc"]);
    let explained = plugin("explain", "");
    says(
        &explained,
        &[
            "A Pod may have maxGpus GPUs.",
            "maxGpus is 2",
            "The exemption ipc (in force until",
        ],
    );
    assert!(!explained.contains("theirs"));
    cluster.namespace("other", &json!({}));
    assert!(!plugin("explain -n other", "").contains("exemption ipc"));

    let soon = json!({"spec": {"expires": in_seconds(4)}});
    cluster.patch(&format!("{EXEMPTIONS}/ipc"), &soon).assert_ok();
    wait("the Event", || {
        cluster
            .kubectl("get events")
            .stdout
            .contains("The Exemption ipc expires at")
    });
    wait("the expiry", || status(&cluster, "ipc")["state"] == "Expired");
    wait("an audit", || cluster.status("tenants")["audit"]["denied"] == 1);
    let mut next = ipc.clone();
    next["metadata"]["name"] = "next".into();
    says(
        &cluster.try_pod("default", &next).denial(),
        &["the exemption \"ipc\" expired"],
    );
}

fn pod_with_gpus(gpus: u8) -> Value {
    let mut pod = pod(&format!("resources: {{limits: {{nvidia.com/gpu: {gpus}}}}}"));
    pod["metadata"]["name"] = "train".into();
    pod
}

#[test]
fn test_knows_them_and_a_cluster_without_their_crds_works_as_before() {
    let cluster = ControlPlane::start();
    cluster
        .kubectl("delete crd exemptions.podusher.dev exemptionrequests.podusher.dev")
        .assert_ok();
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("tenants", TENANTS);
    let ipc = pod_with("hostIPC: true");
    cluster.try_pod("default", &ipc).denial();
    cluster.plugin("report", "").assert_ok();

    let file = cluster.file("tenants.json");
    std::fs::write(&file, policy("tenants", &yaml(TENANTS)).to_string()).unwrap();
    let test = |changes: Value| {
        let input = json!([ipc, for_ipc("ipc", &changes)]).to_string();
        cluster.plugin(&format!("test -p {} -", file.display()), &input)
    };
    assert_eq!(test(json!({})).code, Some(0));
    assert_eq!(test(json!({"namespace": "other"})).code, Some(1));
    let void = test(json!({"from": ["*"]}));
    assert_eq!(void.code, Some(1));
    says(&void.stderr, &["is void", "goes beyond"]);
    says(
        &test(json!({"podSelecter": {}})).stderr,
        &["spec.podSelecter: unknown field"],
    );
}
