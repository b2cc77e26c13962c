//! The engine's cases, through the API server.

use podusher_e2e::{Api, ControlPlane, Reply, repository, text};
use serde_json::{Value, json};

use crate::case::{self, Case, Outcome};

fn prepare(cluster: &ControlPlane, case: &Case) {
    cluster.namespace(&case.namespace, &json!(case.namespace_labels));
    for object in &case.objects {
        if let Some(namespace) = object["metadata"]["namespace"].as_str() {
            cluster.namespace(namespace, &Value::Null);
            cluster.create_network(object).ok();
        } else {
            cluster.post("/api/v1/nodes", object).ok();
        }
    }
    if !case.is_creation() {
        cluster.create_pod(&case.namespace, &case.pod).ok();
    }
}

fn submit(cluster: &Api, case: &Case) -> Reply {
    let user = cluster.as_user(case.user(), &case.groups);
    if case.is_creation() {
        return user.try_pod(&case.namespace, &case.pod);
    }
    let path = format!("/api/v1/namespaces/{}/pods/pod", case.namespace);
    let subresource = if case.debug.is_some() { "/ephemeralcontainers" } else { "" };
    user.put(&format!("{path}{subresource}?dryRun=All"), &case.submitted(cluster.get(&path).ok()))
}

fn outcome(reply: Reply) -> Outcome {
    (if reply.is_ok() { Ok(reply.json()) } else { Err(text(&reply.json()["message"]).to_owned()) }, reply.warnings)
}

#[test]
fn every_case_holds() {
    let cluster = ControlPlane::start();
    cluster.grant("everyone", &json!({"kind": "Group", "name": "system:authenticated"}));
    cluster.install_multus_crd();
    let cases = case::load(&repository(""));
    cases.iter().for_each(|case| prepare(&cluster, case));
    let untouched: Vec<Outcome> = cases.iter().map(|case| outcome(submit(&cluster, case))).collect();

    let _operator = cluster.operator(&[]);
    cases.iter().flat_map(|case| &case.policies).for_each(|(name, spec)| cluster.store_policy(name, spec));
    cluster.await_all_ready();
    let faults = cases.iter().zip(untouched).flat_map(|(case, (pod, own_warnings))| {
        let (result, mut warnings) = outcome(submit(&cluster, case));
        warnings.retain(|warning| !own_warnings.contains(warning) && warning.contains("policy"));
        case.faults(&pod.unwrap_or(Value::Null), (result, warnings))
    });
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
