//! The engine's cases, through the API server.

use podusher_e2e::{Api, ControlPlane, Reply, items, repository, text};
use serde_json::{Value, json};

use crate::case::{self, Case, Outcome};

fn prepare(cluster: &ControlPlane, case: &Case) {
    cluster.namespace(&case.namespace, &json!(case.namespace_labels));
    for object in &case.objects {
        if let Some(namespace) = object["metadata"]["namespace"].as_str() {
            cluster.namespace(namespace, &Value::Null);
            cluster.create_network(object).assert_ok();
        } else {
            cluster.kubectl_with("create -f -", &object.to_string()).assert_ok();
        }
    }
    if !case.is_creation() {
        cluster.create_pod(&case.namespace, &case.pod).assert_ok();
    }
}

fn submit(cluster: &Api, case: &Case) -> Reply {
    let user = cluster.as_user(case.user(), &case.groups);
    if case.is_creation() {
        return user.try_pod(&case.namespace, &case.pod);
    }
    let path = format!("/api/v1/namespaces/{}/pods/pod", case.namespace);
    let subresource = if case.debug.is_some() {
        "/ephemeralcontainers"
    } else if case.resize {
        "/resize"
    } else {
        ""
    };
    user.put(
        &format!("{path}{subresource}?dryRun=All"),
        &case.submitted(cluster.get(&path).assert_ok()),
    )
}

fn outcome(reply: Reply) -> Outcome {
    (
        if reply.is_ok() {
            Ok(reply.json())
        } else {
            Err(text(&reply.json()["message"]).to_owned())
        },
        reply.warnings,
    )
}

/// How `kubectl podusher test` differs from what the API server did.
fn disagreement(
    cluster: &ControlPlane,
    case: &Case,
    real: &Result<Value, String>,
    warnings: &[String],
) -> Option<String> {
    let policies: Vec<_> = case
        .policies
        .iter()
        .map(|(name, spec)| podusher_e2e::policy(name, spec))
        .collect();
    std::fs::write(cluster.file("policies.json"), json!(policies).to_string()).unwrap();
    let namespace = json!({"kind": "Namespace", "metadata": {"name": case.namespace, "labels": case.namespace_labels}});
    let groups: Vec<_> = case.groups.iter().map(|group| format!("--as-group={group}")).collect();
    let words = format!(
        "test -o json -p {} --as={} {} -",
        cluster.file("policies.json").display(),
        case.user(),
        groups.join(" ")
    );
    let output = cluster.plugin(&words, &json!([namespace, case.objects, case.pod]).to_string());
    let report = serde_json::from_str::<Value>(&output.stdout).unwrap_or_default();
    let offline = &report["results"][0];

    let substance = |pod: &Value| json!([pod["metadata"]["labels"], pod["metadata"]["annotations"], pod["spec"]]);
    let difference = match real {
        Ok(pod) => json_patch::diff(&substance(pod), &substance(&offline["pod"]))
            .to_string()
            .replace("[]", ""),
        Err(denial) if offline["denial"].as_str().is_some_and(|own| denial.ends_with(own)) => String::new(),
        Err(_) => format!("it says {}", offline["denial"]),
    };
    let own_warnings = items(&offline["warnings"]);
    let same_warnings = own_warnings.len() == warnings.len()
        && own_warnings
            .iter()
            .all(|own| warnings.iter().any(|real| real.contains(text(own))));
    let agrees = difference.is_empty() && same_warnings && output.code == Some(real.is_err().into());
    // The plugin stands in for a scheme's webhook, which does not run here.
    let is_comparable = !report["assumptions"].to_string().contains("'s webhook");
    (is_comparable && !agrees).then(|| {
        format!(
            "{}: the plugin differs: {difference} {own_warnings:?} {}",
            case.name, output.stderr
        )
    })
}

#[test]
fn every_case_holds_and_the_plugin_agrees() {
    let cluster = ControlPlane::start();
    cluster.grant("everyone", &json!({"kind": "Group", "name": "system:authenticated"}));
    cluster.install_multus_crd();
    let mut cases = case::load(&repository(""));
    if !cfg!(mutating_admission_policy) {
        for case in cases.extract_if(.., |case| case.needs_recent_server) {
            eprintln!("skipped, as the server is too old: {}", case.name);
        }
    }
    cases.iter().for_each(|case| prepare(&cluster, case));
    let untouched: Vec<Outcome> = cases.iter().map(|case| outcome(submit(&cluster, case))).collect();

    let _operator = cluster.operator(&[]);
    cases
        .iter()
        .flat_map(|case| &case.policies)
        .for_each(|(name, spec)| cluster.store_policy(name, spec));
    cluster.await_all_ready();
    let faults = cases.iter().zip(untouched).flat_map(|(case, (pod, own_warnings))| {
        let (result, mut warnings) = outcome(submit(&cluster, case));
        warnings.retain(|warning| !own_warnings.contains(warning) && warning.contains("policy"));
        let disagreement = case
            .is_creation()
            .then(|| disagreement(&cluster, case, &result, &warnings))
            .flatten();
        case.faults(&pod.unwrap_or(Value::Null), (result, warnings))
            .into_iter()
            .chain(disagreement)
    });
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
