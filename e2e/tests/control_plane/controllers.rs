//! `kubectl podusher test` shows the Pod that real controllers make and a real API server fills in.

use std::sync::{Arc, Mutex};

use podusher_e2e::{ControlPlane, POD_SCHEMA_FILE, items, policy, repository, text, wait, yaml};
use serde_json::{Value, json};

use crate::other_webhooks::neighbour;

const WORKLOADS: &str = "e2e/tests/control_plane/controllers.yaml";

/// The Pods that `test` shows under a policy that does nothing.
fn offline_pods(cluster: &ControlPlane, file: &str, input: &str) -> Vec<Value> {
    std::fs::write(cluster.file("policy.json"), policy("p", &json!({})).to_string()).unwrap();
    let words = format!("test -o json -p {} {file}", cluster.file("policy.json").display());
    let output = yaml(&cluster.plugin(&words, input).assert_ok());
    items(&output["results"])
        .iter()
        .map(|result| result["pod"].clone())
        .collect()
}

/// What a webhook can read of a Pod, with the plugin's placeholders for what was drawn at random.
fn substance(pod: &Value) -> Value {
    let mut kept = json!({"metadata": {}, "spec": pod["spec"]});
    let metadata = &pod["metadata"];
    for field in [
        "generateName",
        "namespace",
        "labels",
        "annotations",
        "finalizers",
        "ownerReferences",
    ] {
        kept["metadata"][field] = metadata[field].clone();
    }
    let last_part = |value: &Value| text(value).rsplit('-').next().unwrap().to_owned();
    let token = items(&pod["spec"]["volumes"]).last().unwrap_or(&Value::Null);
    let mut random = vec![
        (
            text(&metadata["ownerReferences"][0]["uid"]).to_owned(),
            "00000000-0000-0000-0000-000000000000",
        ),
        (text(&metadata["labels"]["pod-template-hash"]).to_owned(), "xxxxxxxx"),
        (last_part(&metadata["labels"]["controller-revision-hash"]), "xxxxxxxx"),
    ];
    if text(&token["name"]).starts_with("kube-api-access-") {
        random.push((text(&token["name"]).to_owned(), "kube-api-access-xxxxx"));
    }
    if metadata["labels"]["app"] == "cron-job" {
        random.push((last_part(&metadata["labels"]["job-name"]), "xxxxxxxx"));
    }
    let mut written = kept.to_string();
    for (actual, placeholder) in random.iter().filter(|(actual, _)| !actual.is_empty()) {
        written = written.replace(actual, placeholder);
    }
    yaml(&written)
}

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "the model is of Kubernetes 1.34")]
fn every_built_in_workload_makes_the_pod_that_test_shows() {
    let cluster = ControlPlane::start();
    let controllers = "--controllers=replicationcontroller,replicaset,deployment,statefulset,daemonset,job,cronjob";
    let _manager = cluster.component("kube-controller-manager", &[controllers]);
    cluster.add_node("node");
    cluster.kubectl(&format!("create -f {WORKLOADS}")).assert_ok();
    // A run is then due at once.
    let status = json!({"status": {"lastScheduleTime": (jiff::Timestamp::now() - jiff::SignedDuration::from_mins(2))}});
    cluster
        .patch("/apis/batch/v1/namespaces/default/cronjobs/cron-job/status", &status)
        .assert_ok();

    let expected = offline_pods(&cluster, WORKLOADS, "");
    assert_eq!(expected.len(), 10);
    let mut differences = Vec::new();
    for offline in &expected {
        let app = text(&offline["metadata"]["labels"]["app"]);
        let real = || {
            cluster
                .get(&format!("/api/v1/namespaces/default/pods?labelSelector=app={app}"))
                .assert_ok()["items"][0]
                .clone()
        };
        wait(app, || real().is_object());
        for step in json_patch::diff(&substance(offline), &substance(&real())).iter() {
            differences.push(format!("{app}: {step}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// A value of a type with every field there, and each flag, number and string at its zero.
fn zero_of(type_name: &str, schema: &Value) -> Value {
    if let Some(item) = type_name.strip_prefix("[]") {
        return json!([zero_of(item, schema)]);
    }
    match (type_name, schema[type_name].as_object()) {
        ("bool", _) => json!(false),
        ("int32" | "int64", _) => json!(0),
        ("string", _) => json!(""),
        ("IntOrString", _) => json!(1),
        ("Quantity", _) => json!("0.0"),
        ("ObjectMeta", _) | (_, None) => json!({}),
        (_, Some(fields)) => fields
            .iter()
            .map(|(name, field)| (name, zero_of(text(&field["type"]), schema)))
            .collect(),
    }
}

/// Takes out the fields that the API requires. Go writes those even when empty, and then refuses the Pod.
fn drop_required(value: &mut Value, type_name: &str, schema: &Value, openapi: &Value) {
    if let (Some(item), Value::Array(items)) = (type_name.strip_prefix("[]"), &mut *value) {
        return items
            .iter_mut()
            .for_each(|own| drop_required(own, item, schema, openapi));
    }
    let Value::Object(fields) = value else { return };
    let mut definitions = openapi.as_object().unwrap().iter();
    let definition = definitions.find(|(name, _)| name.ends_with(&format!(".v1.{type_name}")));
    let required = definition.map_or(&[][..], |(_, definition)| items(&definition["required"]));
    fields.retain(|name, own| {
        let is_zero = [json!(""), json!(0), Value::Null].contains(own);
        let may_be_zero = ["value", "lun", "seconds"].contains(&name.as_str());
        !is_zero || may_be_zero || !required.contains(&json!(name))
    });
    for (name, own) in fields {
        drop_required(own, text(&schema[type_name][name]["type"]), schema, openapi);
    }
}

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "the model is of Kubernetes 1.34")]
fn every_zero_value_is_dropped_kept_or_defaulted_as_the_api_server_has_it() {
    let cluster = ControlPlane::start();
    let schema = yaml(&std::fs::read_to_string(repository(POD_SCHEMA_FILE)).unwrap());
    let seen = Arc::new(Mutex::new(Value::Null));
    let record = seen.clone();
    // Such a Pod is not valid, but a mutating webhook gets it all the same.
    let _webhook = neighbour(&cluster, "recorder", &json!({}), move |pod| {
        *record.lock().unwrap() = pod.clone();
        json!([])
    });
    let openapi = cluster.get("/openapi/v3/api/v1").assert_ok();

    let mut zeros = zero_of("PodSpec", &schema);
    // The admission plugins would refuse these.
    json_patch::merge(
        &mut zeros,
        &json!({"runtimeClassName": null, "preemptionPolicy": null, "ephemeralContainers": null}),
    );
    let mut absent = zeros.clone();
    drop_scalars(&mut absent);
    for spec in [zeros, absent] {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec});
        wait("the webhook", || {
            cluster.try_pod("default", &pod);
            !seen.lock().unwrap().is_null()
        });
        let real = seen.lock().unwrap().take();
        let [offline, real] = [&offline_pods(&cluster, "-", &pod.to_string())[0], &real].map(|pod| {
            let mut spec = substance(pod)["spec"].take();
            drop_required(&mut spec, "PodSpec", &schema, &openapi["components"]["schemas"]);
            spec
        });
        let differences: Vec<_> = json_patch::diff(&offline, &real)
            .iter()
            .map(ToString::to_string)
            .collect();
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    }
}

/// Leaves only the objects, so that each shows its defaults.
fn drop_scalars(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, own| own.is_object() || own[0].is_object());
            fields.values_mut().for_each(drop_scalars);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_scalars),
        _ => {}
    }
}
