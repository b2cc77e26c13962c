//! Generates Pods, what is done to them, and policies. The choices are few, so that they often meet.

use std::collections::BTreeMap;

use podusher_engine::{DEFAULT_NETWORK, NETWORKS};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

pub type Policies = BTreeMap<String, Value>;

fn one_of(choices: Value) -> BoxedStrategy<Value> {
    let Value::Array(choices) = choices else {
        panic!("not a list")
    };
    select(choices).boxed()
}

fn list(item: BoxedStrategy<Value>, most: usize) -> BoxedStrategy<Value> {
    vec(item, 0..=most)
        .prop_map(|items| if items.is_empty() { Value::Null } else { items.into() })
        .boxed()
}

/// An object without the fields that come out null.
fn object<const N: usize>(fields: [(&'static str, BoxedStrategy<Value>); N]) -> BoxedStrategy<Value> {
    let fields = fields.map(|(key, value)| (Just(key), value));
    fields
        .prop_map(|fields| fields.into_iter().filter(|(_, value)| !value.is_null()).collect())
        .boxed()
}

fn unknown() -> (&'static str, BoxedStrategy<Value>) {
    ("future", one_of(json!([null, {"a/b~c": [1.5, null, u64::MAX]}])))
}

/// Extreme or oddly spelt. Kubernetes accepts each, and reads many as another number than they say.
pub fn odd_quantity() -> impl Strategy<Value = String> {
    let known = select(&[
        "10E",
        "18446744073709551624",
        "1e4294967296",
        "1e99999",
        "8Ei",
        "+1",
        "01",
        "1000m",
        "0e3",
        "1M",
    ]);
    prop_oneof![
        known.prop_map(str::to_owned),
        "\\+?0{0,2}[0-9]{1,3}(\\.0{0,3})?([kMGTPE]|[KMGTPE]i|[eE]\\+?[0-9]{1,2})?",
        "[1-9][0-9]{18,140}",
    ]
}

fn container() -> BoxedStrategy<Value> {
    let names = json!([
        "NVIDIA_VISIBLE_DEVICES",
        "NVIDIA_VISIBLE_DEVICES",
        "NVIDIA_VISIBLE_DEVICES",
        "DOCKER_RESOURCE_GPU",
        "NVIDIA_IMEX_CHANNELS",
        "NVIDIA_MOFED",
        "AMD_VISIBLE_DEVICES",
        "HABANA_VISIBLE_DEVICES",
        "HABANA_VISIBLE_DEVICES_X",
        "ASCEND_VISIBLE_DEVICES",
        "IX_VISIBLE_DEVICES",
        "ACME_DEVICES",
        "CUDA_DISABLE_CONTROL",
        "A",
    ]);
    let literal = object([
        ("name", one_of(names)),
        ("value", one_of(json!([null, "void", "void", "none", "all"]))),
    ]);
    let fraction = json!({"configMapKeyRef": {"name": "a-shared-gpu-0", "key": "NVIDIA_VISIBLE_DEVICES"}});
    let allocation = json!({"fieldRef": {"fieldPath": "metadata.annotations['huawei.com/Ascend910']"}});
    let of_scheme = one_of(json!([
        {"name": "NVIDIA_VISIBLE_DEVICES", "valueFrom": fraction},
        {"name": "ASCEND_VISIBLE_DEVICES", "valueFrom": allocation},
    ]));
    let variable = prop_oneof![4 => literal, 1 => of_scheme].boxed();
    let limits = json!([
        null, null, {}, {"limits": {"nvidia.com/gpu": "1"}}, {"limits": {"nvidia.com/gpu": "8"}},
        {"limits": {"nvidia.com/gpu": "0", "nvidia.com/gpumem": "1", "example.com/vf": "1", "hugepages-2Mi": "2Mi"}},
        {"limits": {"huawei.com/Ascend910": "1", "amd.com/gpu": "1", "acme.example/xpu": "1"}},
        {"limits": {"volcano.sh/vgpu-number": "1", "habana.ai/gaudi": "1", "iluvatar.com/gpu": "1"}},
        {"limits": {"aliyun.com/gpu-mem": "1", "koordinator.sh/gpu-core": "1"}},
    ]);
    let odd_limits = (
        select(&["nvidia.com/gpu", "amd.com/gpu", "nvidia.com/gpumem", "example.com/vf"]),
        odd_quantity(),
    )
        .prop_map(|(resource, amount)| json!({"limits": {resource: amount}}));
    let sources = json!([null, null, null, null, [{"configMapRef": {"name": "a-shared-gpu-0-evar"}}]]);
    let context = object([
        ("privileged", one_of(json!([null, null, false, true]))),
        ("allowPrivilegeEscalation", one_of(json!([null, null, false, true]))),
        (
            "capabilities",
            one_of(
                json!([null, null, {"add": ["CAP_SYS_ADMIN", "NET_RAW"]}, {"add": ["sys_admin"]}, {"drop": ["MKNOD"]}]),
            ),
        ),
        ("runAsUser", one_of(json!([null, null, null, 0, 1000]))),
        unknown(),
    ]);
    let mounts = json!([null, null, null, [{"mountPath": "/var/run/nvidia-container-devices/0"}], [{"name": "data", "mountPath": "/a", "mountPropagation": "Bidirectional"}], [{"name": "data", "mountPath": "/a", "readOnly": true}]]);
    object([
        ("image", one_of(json!(["trusted/a", "b"]))),
        ("env", list(variable, 3)),
        ("securityContext", prop_oneof![Just(Value::Null), context].boxed()),
        ("volumeMounts", one_of(mounts)),
        ("resources", prop_oneof![7 => one_of(limits), 1 => odd_limits].boxed()),
        ("envFrom", one_of(sources)),
        unknown(),
    ])
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers", "ephemeralContainers"]
        .into_iter()
        .filter_map(|list| pod["spec"][list].as_array())
        .flatten()
}

/// The API server's rules on the fields that the guards touch.
pub fn is_valid(pod: &Value) -> bool {
    containers(pod).all(|container| {
        let context = &container["securityContext"];
        let privileged = context["privileged"] == true;
        let needs_escalation = privileged || context["capabilities"].to_string().contains("CAP_SYS_ADMIN");
        let is_for_linux = !context["privileged"].is_null()
            || !context["allowPrivilegeEscalation"].is_null()
            || !context["seccompProfile"].is_null();
        (context["allowPrivilegeEscalation"] != false || !needs_escalation)
            && (privileged || !container["volumeMounts"].to_string().contains("Bidirectional"))
            && (pod["spec"]["os"]["name"] != "windows" || !is_for_linux)
    })
}

fn annotations() -> BoxedStrategy<Value> {
    let fraction = json!({"gpu-fraction": "0.5", "runai/shared-gpu-configmap": "a-shared-gpu"});
    one_of(json!([
        null, null, null, {"a": "b"},
        {"cdi.k8s.io/a": "nvidia.com/gpu=0"}, {"cdi.k8s.io/a": "example.com/fpga=0,all"}, {"devices.nri.io/pod": "[]"},
        {NETWORKS: "vf"}, {NETWORKS: "vf,vf,vlan", "podusher.dev/network-resources": "example.com/vf=1"},
        {NETWORKS: "other/vf"}, {NETWORKS: "odd"}, {DEFAULT_NETWORK: "other/vf"}, {DEFAULT_NETWORK: "vf"},
        {NETWORKS: "vf", "podusher.dev/network-claims": "example.com/vf"}, {"cdi.k8s.io/a": "amd.com/gpu=0,intel.com/gaudi=0"},
        fraction, fraction, fraction, {"devices.gke.io/container.containers0": "- path: /dev/nvidia0"},
        {"hami.io/vgpu-node": "a", "volcano.sh/vgpu-node": "a"}, {"huawei.com/Ascend910": "Ascend910-0"},
        {"nvidia.com/container.containers0.gpus.devices": "all"}, {"nvidia.com/container.containers0.gpu-memory.request": "1Gi"},
        {"ALIYUN_COM_GPU_MEM_IDX": "0", "scheduling.koordinator.sh/device-allocated": "{}"},
    ]))
}

pub fn pods() -> impl Strategy<Value = Value> {
    let spec = object([
        ("containers", vec(container(), 1..3).prop_map(Value::from).boxed()),
        ("initContainers", list(container(), 1)),
        (
            "schedulerName",
            one_of(json!([null, "default-scheduler", "mine", "kai-scheduler", "volcano"])),
        ),
        ("nodeName", one_of(json!([null, null, "gpu", "absent"]))),
        ("os", one_of(json!([null, null, null, {"name": "windows"}]))),
        (
            "volumes",
            one_of(json!([null, null, null, [{"name": "data", "hostPath": {"path": "/data/a"}}]])),
        ),
        unknown(),
    ]);
    let metadata = object([
        (
            "labels",
            one_of(json!([null, {"tier": "a"}, {"tier": "b", "team": "red"}])),
        ),
        ("annotations", annotations()),
        unknown(),
    ]);
    let named = object([("metadata", metadata), ("spec", spec), unknown()]).prop_map(|mut pod| {
        for list in ["initContainers", "containers"] {
            for (index, container) in pod["spec"]
                .get_mut(list)
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
                .enumerate()
            {
                container["name"] = format!("{list}{index}").into();
            }
        }
        pod
    });
    named.prop_filter("valid", is_valid)
}

/// A request about a Pod.
#[derive(Clone, Debug)]
pub struct Submission {
    pub user: &'static str,
    pub change: Change,
    /// The Pod as it is sent.
    pub pod: Value,
}

#[derive(Clone, Debug)]
pub enum Change {
    Create,
    Update { stored: Value },
    Debug { stored: Value },
}

pub fn submissions() -> impl Strategy<Value = Submission> {
    let creations = pods().prop_map(|pod| (Change::Create, pod));
    let updates = (
        pods(),
        one_of(json!(["trusted/a", "trusted/c", "b"])),
        proptest::option::of(annotations()),
    );
    let updates = updates.prop_map(|(stored, image, annotations)| {
        let mut pod = stored.clone();
        pod["spec"]["containers"][0]["image"] = image;
        if let Some(annotations) = annotations {
            pod["metadata"]["annotations"] = annotations;
        }
        (Change::Update { stored }, pod)
    });
    let debugs = (pods(), container()).prop_map(|(stored, mut container)| {
        let mut pod = stored.clone();
        container["name"] = "debug".into();
        pod["spec"]["ephemeralContainers"] = json!([container]);
        (Change::Debug { stored }, pod)
    });
    let changes = prop_oneof![creations, updates, debugs].prop_filter("valid", |(_, pod)| is_valid(pod));
    (select(&["admin", "tenant"]), changes).prop_map(|(user, (change, pod))| Submission { user, change, pod })
}

fn accelerators() -> BoxedStrategy<Value> {
    let all_vendors = ["nvidia", "amd", "gaudi", "ascend", "iluvatar"];
    let all_schemes = json!([
        {"scheme": "kai"}, {"scheme": "hami", "writers": ["admin"]}, {"scheme": "volcano"}, {"scheme": "koordinator"},
        {"scheme": "gpushare"}, {"scheme": "gkeGpuDirect"}, {"scheme": "ascendVolcano"},
    ]);
    let rows = json!([
        {}, {"vendors": ["amd"]}, {"vendors": all_vendors}, {"sharing": [{"scheme": "kai"}]},
        {"vendors": all_vendors, "sharing": all_schemes}, {"vendors": all_vendors, "sharing": all_schemes},
    ]);
    let acme =
        |word| json!([{"name": "acme", "resourceRegex": ["xpu"], "variable": "ACME_DEVICES", "noDevices": word}]);
    let settings = object([
        ("requests", one_of(json!(["Remove", "Remove", "Deny"]))),
        ("envFrom", one_of(json!(["Ignore", "Warn", "Deny"]))),
        (
            "allowEnv",
            one_of(json!([null, ["NVIDIA_MOFED", "CUDA_DISABLE_CONTROL"]])),
        ),
        ("custom", one_of(json!([null, null, null, acme("none"), acme("void")]))),
    ]);
    let block = (one_of(rows), settings).prop_map(|(mut rows, settings)| {
        json_patch::merge(&mut rows, &settings);
        rows
    });
    prop_oneof![1 => Just(Value::Null), 2 => block].boxed()
}

fn pod_security() -> BoxedStrategy<Value> {
    let wide = json!({"checks": ["privileged", "runAsUser"], "capabilities": ["CAP_SYS_ADMIN", "NET_RAW"], "hostPaths": [{"pathPrefix": "/data"}]});
    let narrow = json!({"capabilities": ["NET_RAW"], "hostPaths": [{"pathPrefix": "/data", "readOnly": true}]});
    let settings = object([
        ("level", one_of(json!(["Baseline", "Restricted", "Restricted"]))),
        ("fix", one_of(json!([true, true, false]))),
        ("allow", one_of(json!([null, wide, wide, narrow]))),
    ]);
    prop_oneof![2 => Just(Value::Null), 1 => settings].boxed()
}

fn images() -> BoxedStrategy<Value> {
    let signed = json!({"prefix": "docker.io", "signers": [{"issuer": "i", "subject": "s"}]});
    let settings = one_of(json!([
        {"allow": [{"prefix": "docker.io/trusted"}], "digests": "Ignore"},
        {"allow": [{"prefix": "docker.io"}]},
        {"allow": [{"prefix": "docker.io"}], "config": "Ignore"},
        {"allow": [signed]},
        {"allow": [{"prefix": "docker.io"}], "digests": "Require"},
    ]));
    prop_oneof![5 => Just(Value::Null), 1 => settings].boxed()
}

fn features(networks: Value) -> BoxedStrategy<Value> {
    let action = || one_of(json!(["Ignore", "Mutate", "Mutate", "Deny"]));
    let switch = |on: bool| one_of(json!([on, on, on, !on]));
    object([
        (
            "securityContext",
            object([
                ("enabled", switch(true)),
                ("privileged", action()),
                ("allowPrivilegeEscalation", action()),
            ]),
        ),
        (
            "nvidiaGpuEnv",
            object([
                ("enabled", one_of(json!([true, false]))),
                ("preventPodCreation", switch(false)),
                ("allowNone", switch(false)),
            ]),
        ),
        ("accelerators", accelerators()),
        ("podSecurity", pod_security()),
        ("images", images()),
        ("networkResources", one_of(networks)),
        (
            "defaultScheduler",
            one_of(json!([null, {"schedulerName": "batch"}, {"schedulerName": "kai-scheduler"}])),
        ),
    ])
}

fn exemptions() -> BoxedStrategy<Value> {
    let exemption = |name: &str| {
        object([
            ("name", Just(name.into()).boxed()),
            (
                "from",
                one_of(json!([
                    ["*"],
                    ["*"],
                    ["securityContext"],
                    ["accelerators"],
                    ["nvidiaGpuEnv", "networkResources", "podSecurity"]
                ])),
            ),
            ("namespaces", one_of(json!([["ns"], ["ns"], ["ns"], ["other"]]))),
            ("users", one_of(json!([null, ["admin"], ["admin"]]))),
            ("images", one_of(json!([null, ["trusted/*"], ["trusted/*"]]))),
            ("expires", one_of(json!([null, null, null, "2020-01-01T00:00:00Z"]))),
        ])
    };
    prop_oneof![
        Just(Value::Null),
        exemption("e").prop_map(|one| json!([one])),
        (exemption("e"), exemption("f")).prop_map(|both| json!(both))
    ]
    .boxed()
}

/// None of these rewrites what a policy or an exemption selects by. That can move a Pod out of another policy.
fn rules() -> BoxedStrategy<Value> {
    let validation = |name: &str, test: &str| json!({"name": name, "validations": [{"expression": test}]});
    let mutation = |name: &str, patch: &str| {
        let mutation = json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": patch}});
        json!({"name": name, "mutations": [mutation]})
    };
    let rules = vec![
        mutation("team", "Object{metadata: {'labels': {'team': 'red'}}}"),
        mutation(
            "variable",
            "Object{spec: {'containers': [{'name': 'containers0', 'env': [{'name': 'B', 'value': 'b'}]}]}}",
        ),
        mutation(
            "greedy",
            "Object{metadata: {'annotations': {'nvidia.cdi.k8s.io': 'all'}}}",
        ),
        mutation(
            "shell",
            "Object{spec: {?'ephemeralContainers': object.spec.?ephemeralContainers.optMap(all, all.map(c, {'name': c.name, 'tty': true}))}}",
        ),
        validation("few", "object.spec.containers.all(c, accelerators(c) < 8)"),
        validation("has-team", "object.?metadata.labels.team.hasValue()"),
        validation("may-fail", "object.spec.schedulerName != 'mine'"),
        validation(
            "trusted",
            "object.spec.containers.exists(c, c.image.matches('^trusted/'))",
        ),
    ];
    let operations = one_of(json!([null, null, ["Create", "Update"], ["Debug", "Update"]]));
    (proptest::sample::subsequence(rules, 0..3), operations)
        .prop_map(|(mut rules, operations)| {
            let Some(first) = rules.first_mut() else {
                return Value::Null;
            };
            first["operations"] = operations;
            rules.into()
        })
        .boxed()
}

/// Policies with features alone, none of which checks the final Pod unless it is a guard.
pub fn policies_without_rules() -> impl Strategy<Value = Policies> {
    let spec = object([
        ("mode", one_of(json!(["Enforce", "Enforce", "Warn", "Audit"]))),
        ("priority", one_of(json!([0, 1]))),
        (
            "features",
            features(json!([null, {}, {"honorExistingResources": true, "hugepagesDownwardApi": true}])),
        ),
        ("exemptions", exemptions()),
    ]);
    proptest::collection::btree_map("[a-c]", spec, 1..4)
}

/// One policy, in one of these modes.
pub fn policy(modes: Value) -> BoxedStrategy<Value> {
    let networks = json!([
        null, null, {}, {"honorExistingResources": true, "hugepagesDownwardApi": true}, {"namespaceIsolation": false},
        {"defaultNetworkNamespace": "other"}, {"resourceNameKeys": ["example.com/resource"]},
    ]);
    let condition = json!({"name": "c", "expression": "object.spec.containers[0].image != 'b'"});
    object([
        ("mode", one_of(modes)),
        ("priority", one_of(json!([0, 1]))),
        ("early", one_of(json!([null, null, true]))),
        ("failurePolicy", one_of(json!(["Fail", "Fail", "Ignore"]))),
        (
            "match",
            one_of(
                json!([null, null, null, {"podSelector": {"matchLabels": {"tier": "a"}}}, {"matchConditions": [condition]}]),
            ),
        ),
        ("features", features(networks)),
        ("rules", rules()),
        ("exemptions", exemptions()),
    ])
}

pub fn policies() -> impl Strategy<Value = Policies> {
    proptest::collection::btree_map(
        "[b-d]",
        policy(json!(["Enforce", "Enforce", "Enforce", "Warn", "Audit"])),
        1..3,
    )
}

/// A `Warn` or `Audit` policy, which now and then is as costly as can be, or does not compile.
pub fn unenforced_policy() -> impl Strategy<Value = Value> {
    let hog = "[lists.range(999)].all(l, l.all(a, l.all(b, l.all(c, true))))";
    let trouble = prop_oneof![8 => Just(None), 1 => Just(Some(hog)), 1 => Just(Some("("))];
    (policy(json!(["Warn", "Audit"])), trouble).prop_map(|(mut spec, trouble)| {
        if let Some(expression) = trouble {
            spec["rules"] = json!([{"name": "trouble", "validations": [{"expression": expression}]}]);
        }
        spec
    })
}

pub fn objects() -> [Value; 6] {
    let network = |namespace: &str, name: &str, key: &str, value: &str| {
        let metadata =
            json!({"namespace": namespace, "name": name, "annotations": {format!("k8s.v1.cni.cncf.io/{key}"): value}});
        json!({"kind": "NetworkAttachmentDefinition", "metadata": metadata})
    };
    let node = json!({"kind": "Node", "metadata": {"name": "gpu"}, "status": {"allocatable": {"nvidia.com/gpu": "1"}}});
    let resources = [
        "nvidia.com/gpu",
        "huawei.com/Ascend910",
        "acme.example/xpu",
        "volcano.sh/vgpu-number",
        "habana.ai/gaudi",
        "iluvatar.com/gpu",
        "aliyun.com/gpu-mem",
    ];
    let allocatable: Value = resources.into_iter().map(|resource| (resource, "8")).collect();
    [
        json!({"kind": "Node", "metadata": {"name": "everything"}, "status": {"allocatable": allocatable}}),
        node,
        network("ns", "vf", "resourceName", "example.com/vf"),
        network("other", "vf", "resourceName", "example.com/vf"),
        network("ns", "vlan", "nodeSelector", "rack=a"),
        network("ns", "odd", "resourceName", "cpu"),
    ]
}

pub fn any_json() -> impl Strategy<Value = Value> {
    let keys = select(&[
        "spec",
        "metadata",
        "annotations",
        "containers",
        "env",
        "name",
        "securityContext",
        "resources",
        "limits",
    ]);
    one_of(json!([null, true, 1, "NVIDIA_VISIBLE_DEVICES"])).prop_recursive(5, 64, 4, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            vec((keys.clone(), inner), 0..6).prop_map(Value::from_iter)
        ]
    })
}
