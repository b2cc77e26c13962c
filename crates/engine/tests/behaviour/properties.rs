//! The engine's invariants, over generated Pods and policies.

use std::collections::BTreeMap;

use podusher_engine::{Effect, NETWORKS, Snapshot};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::support::{creation, mutate, snapshot, with_facts};

fn one_of(choices: Value) -> BoxedStrategy<Value> {
    let Value::Array(choices) = choices else { panic!("not a list") };
    select(choices).boxed()
}

fn list(item: BoxedStrategy<Value>, most: usize) -> BoxedStrategy<Value> {
    vec(item, 0..=most).prop_map(|items| if items.is_empty() { Value::Null } else { items.into() }).boxed()
}

/// An object without the fields that come out null.
fn object<const N: usize>(fields: [(&'static str, BoxedStrategy<Value>); N]) -> BoxedStrategy<Value> {
    let fields = fields.map(|(key, value)| (Just(key), value));
    fields.prop_map(|fields| fields.into_iter().filter(|(_, value)| !value.is_null()).collect()).boxed()
}

fn unknown() -> (&'static str, BoxedStrategy<Value>) {
    ("future", one_of(json!([null, {"a/b~c": [1.5, null, u64::MAX]}])))
}

fn container() -> BoxedStrategy<Value> {
    let variable = object([
        ("name", one_of(json!(["NVIDIA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "DOCKER_RESOURCE_GPU", "A"]))),
        ("value", one_of(json!([null, "void", "void", "none", "all"]))),
    ]);
    let context = object([
        ("privileged", one_of(json!([null, null, false, true]))),
        ("allowPrivilegeEscalation", one_of(json!([null, null, false, true]))),
        ("capabilities", one_of(json!([null, null, {"add": ["CAP_SYS_ADMIN", "NET_RAW"]}]))),
        unknown(),
    ]);
    let mounts = json!([null, null, null, [{"mountPath": "/var/run/nvidia-container-devices/0"}], [{"mountPath": "/a", "mountPropagation": "Bidirectional"}]]);
    object([
        ("image", one_of(json!(["trusted/a", "b"]))),
        ("env", list(variable, 3)),
        ("securityContext", prop_oneof![Just(Value::Null), context].boxed()),
        ("volumeMounts", one_of(mounts)),
        (
            "resources",
            one_of(
                json!([null, {}, {"limits": {"nvidia.com/gpu": "1"}}, {"limits": {"nvidia.com/gpu": "0", "example.com/vf": "1", "hugepages-2Mi": "2Mi"}}]),
            ),
        ),
        unknown(),
    ])
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers"].into_iter().filter_map(|list| pod["spec"][list].as_array()).flatten()
}

/// The API server's rules on the fields that the guards touch.
fn is_valid(pod: &Value) -> bool {
    containers(pod).all(|container| {
        let context = &container["securityContext"];
        let privileged = context["privileged"] == true;
        let needs_escalation = privileged || context["capabilities"].to_string().contains("CAP_SYS_ADMIN");
        let sets_either = !context["privileged"].is_null() || !context["allowPrivilegeEscalation"].is_null();
        (context["allowPrivilegeEscalation"] != false || !needs_escalation)
            && (privileged || !container["volumeMounts"].to_string().contains("Bidirectional"))
            && (pod["spec"]["os"]["name"] != "windows" || !sets_either)
    })
}

fn pods() -> impl Strategy<Value = Value> {
    let spec = object([
        ("containers", vec(container(), 1..3).prop_map(Value::from).boxed()),
        ("initContainers", list(container(), 1)),
        ("schedulerName", one_of(json!([null, "default-scheduler", "mine"]))),
        ("nodeName", one_of(json!([null, null, "gpu", "absent"]))),
        ("os", one_of(json!([null, null, null, {"name": "windows"}]))),
        unknown(),
    ]);
    let metadata = object([
        (
            "annotations",
            one_of(json!([null, {"cdi.k8s.io/a": "nvidia.com/gpu=0"}, {"a": "b"},
        {NETWORKS: "vf"}, {NETWORKS: "vf,vf,vlan", "podusher.dev/network-resources": "example.com/vf=1"}])),
        ),
        unknown(),
    ]);
    let named = object([("metadata", metadata), ("spec", spec), unknown()]).prop_map(|mut pod| {
        for list in ["initContainers", "containers"] {
            for (index, container) in
                pod["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().enumerate()
            {
                container["name"] = format!("{list}{index}").into();
            }
        }
        pod
    });
    named.prop_filter("valid", is_valid)
}

fn policies() -> impl Strategy<Value = BTreeMap<String, Value>> {
    let action = || one_of(json!(["Ignore", "Mutate", "Mutate", "Deny"]));
    let switch = |on: bool| one_of(json!([on, on, on, !on]));
    let features = object([
        (
            "securityContext",
            object([("enabled", switch(true)), ("privileged", action()), ("allowPrivilegeEscalation", action())]),
        ),
        (
            "nvidiaGpuEnv",
            object([("enabled", switch(true)), ("preventPodCreation", switch(false)), ("allowNone", switch(false))]),
        ),
        ("networkResources", one_of(json!([null, {}, {"honorExistingResources": true, "hugepagesDownwardApi": true}]))),
        ("defaultScheduler", one_of(json!([null, {}, {"schedulerName": "other"}]))),
    ]);
    let spec = object([
        ("mode", one_of(json!(["Enforce", "Enforce", "Warn", "Audit"]))),
        ("priority", one_of(json!([0, 1]))),
        ("features", features),
        (
            "exemptions",
            one_of(json!([null, null, [{"name": "e", "from": ["*"], "namespaces": ["ns"], "images": ["trusted/*"]}]])),
        ),
    ]);
    proptest::collection::btree_map("[a-c]", spec, 1..4)
}

fn objects() -> [Value; 3] {
    let network = |name: &str, key: &str, value: &str| {
        let metadata =
            json!({"namespace": "ns", "name": name, "annotations": {format!("k8s.v1.cni.cncf.io/{key}"): value}});
        json!({"kind": "NetworkAttachmentDefinition", "metadata": metadata})
    };
    let node = json!({"kind": "Node", "metadata": {"name": "gpu"}, "status": {"allocatable": {"nvidia.com/gpu": "1"}}});
    [node, network("vf", "resourceName", "example.com/vf"), network("vlan", "nodeSelector", "rack=a")]
}

fn create(snapshot: &Snapshot, pod: &Value) -> (podusher_engine::Decision, Value) {
    mutate(snapshot, creation("ns", None), pod, &objects())
}

/// Every unknown field, by its path.
fn unknown_fields(value: &Value, path: &str) -> Vec<(String, Value)> {
    match value {
        _ if path.ends_with("/future") => vec![(path.into(), value.clone())],
        Value::Object(map) => {
            map.iter().flat_map(|(key, value)| unknown_fields(value, &format!("{path}/{key}"))).collect()
        }
        Value::Array(items) => {
            items.iter().zip(0..).flat_map(|(value, index)| unknown_fields(value, &format!("{path}/{index}"))).collect()
        }
        _ => Vec::new(),
    }
}

fn any_json() -> impl Strategy<Value = Value> {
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

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn an_admitted_pod_is_valid_whole_and_stable(pod in pods(), policies in policies()) {
        let snapshot = snapshot(&policies);
        let (decision, result) = create(&snapshot, &pod);
        if decision.is_denied() {
            prop_assert!(decision.patch.is_empty());
            return Ok(());
        }
        let mut patched = pod.clone();
        json_patch::patch(&mut patched, &decision.patch).unwrap();
        prop_assert_eq!(&patched, &result);
        prop_assert!(is_valid(&result), "{result}");
        prop_assert_eq!(unknown_fields(&result, ""), unknown_fields(&pod, ""));

        let (again, _) = create(&snapshot, &result);
        prop_assert!(again.patch.is_empty() && !again.is_denied(), "{again:?}");
    }

    #[test]
    fn the_backstop_passes_exactly_what_the_guards_leave_alone(pod in pods(), policies in policies()) {
        let snapshot = snapshot(&policies);
        let (decision, _) = create(&snapshot, &pod);
        let guarded = decision.findings.iter().any(|finding| {
            finding.effect != Effect::Warn && matches!(&*finding.feature, "securityContext" | "nvidiaGpuEnv")
        });
        let backstop = with_facts(&objects(), |facts| snapshot.validate(creation("ns", None), &pod, facts));
        prop_assert_eq!(backstop.is_denied(), guarded);
    }

    #[test]
    fn warn_and_audit_policies_make_no_difference(pod in pods(), policies in policies()) {
        let enforcing = snapshot(policies.iter().filter(|(_, spec)| spec["mode"] == "Enforce"));
        let ((all, _), (only, _)) = (create(&snapshot(&policies), &pod), create(&enforcing, &pod));
        prop_assert_eq!((all.denial(), all.patch), (only.denial(), only.patch));
    }

    #[test]
    fn warn_foretells_what_enforce_does(pod in pods(), policies in policies()) {
        let in_mode = |mode: &str| {
            let (name, mut spec) = policies.clone().pop_first().unwrap();
            spec["mode"] = mode.into();
            snapshot([(&name, &spec)])
        };
        let (enforced, _) = create(&in_mode("Enforce"), &pod);
        let mut warned = with_facts(&objects(), |facts| in_mode("Warn").validate(creation("ns", None), &pod, facts));
        warned.findings.retain(|finding| !(enforced.is_denied() && finding.effect.is_change()));
        let outline = |findings: &[podusher_engine::Finding]| findings.iter().map(|f| (f.effect, f.describe())).collect::<Vec<_>>();
        prop_assert_eq!(outline(&warned.findings), outline(&enforced.findings));
    }

    #[test]
    fn the_patch_applies_to_json_of_any_shape(spec in any_json(), metadata in any_json(), policies in policies()) {
        let mut pod = json!({"metadata": metadata, "spec": {"containers": [spec.clone()], "initContainers": spec}});
        let (decision, result) = create(&snapshot(&policies), &pod);
        json_patch::patch(&mut pod, &decision.patch).unwrap();
        prop_assert!(decision.is_denied() || pod == result);
    }
}
