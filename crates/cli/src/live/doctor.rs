//! `doctor`: checks each link between a policy and a Pod.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use podusher_api::PAUSED_ANNOTATION;
use podusher_engine::{Calls, Policy, items, text};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use super::{
    Cluster, explain,
    replicas::{WEBHOOKS, setting},
};
use crate::output::{self, Colour};

pub async fn doctor(cluster: &Cluster<'_>) -> Result<bool> {
    let (namespace, policies) = (cluster.operator_namespace().await?, cluster.policies().await?);
    let replicas = cluster.replicas().await?;
    let mut configurations = [Value::Null, Value::Null];
    for (configuration, kind) in configurations.iter_mut().zip(["mutating", "validating"]) {
        *configuration = cluster
            .get(&format!("{WEBHOOKS}/{kind}webhookconfigurations/podusher"))
            .await?
            .unwrap_or_default();
    }
    let mut checks = vec![
        ("replicas".to_owned(), check_replicas(cluster).await),
        ("endpoints".into(), check_endpoints(cluster, &namespace).await),
        ("emergency stop".into(), check_pause(cluster, &namespace).await),
        ("webhook entries".into(), check_entries(&policies, &configurations)),
        ("policies".into(), check_policies(&policies)),
    ];
    for pod in &replicas {
        let handshake = tokio::time::timeout(
            Duration::from_secs(15),
            check_certificate(cluster, pod, &configurations[1]),
        )
        .await;
        checks.push((
            format!("certificate of {}", text(&pod["metadata"]["name"])),
            handshake.unwrap_or_else(|_| Err(anyhow!("no answer in time"))),
        ));
    }
    let settings = policies
        .iter()
        .map(|policy| &policy["spec"]["features"]["defaultScheduler"])
        .filter(|setting| setting["enabled"] == true);
    for name in settings
        .map(|setting| text(&setting["schedulerName"]))
        .filter(|name| *name != "default-scheduler")
        .collect::<BTreeSet<_>>()
    {
        checks.push((format!("scheduler {name}"), check_scheduler(cluster, name).await));
    }

    let row = |(check, outcome): &(String, Result<String>)| json!({"check": check, "ok": outcome.is_ok(), "detail": outcome.as_ref().map_or_else(explain, Clone::clone)});
    let rows: Vec<_> = checks.iter().map(row).collect();
    output::either(cluster.global.output, &json!(rows), || {
        for row in &rows {
            let (colour, mark) = if row["ok"] == true {
                (Colour::Green, "ok  ")
            } else {
                (Colour::Red, "FAIL")
            };
            output::coloured(
                colour,
                &format!("{mark} {}: {}", text(&row["check"]), text(&row["detail"])),
            );
        }
    });
    Ok(checks.iter().all(|(_, outcome)| outcome.is_ok()))
}

async fn check_replicas(cluster: &Cluster<'_>) -> Result<String> {
    let answers = cluster
        .ask_each(&json!({"query": "{ server { leader unready } }"}))
        .await?;
    let trouble = |(name, answer): &(String, Result<Value>)| match answer {
        Ok(answer) => answer["server"]["unready"]
            .as_str()
            .map(|why| format!("{name} is not ready: {why}")),
        Err(error) => Some(format!("{name}: {}", explain(error))),
    };
    let troubles: Vec<_> = answers.iter().filter_map(trouble).collect();
    ensure!(troubles.is_empty(), "{}", troubles.join("; "));
    let leader = answers
        .iter()
        .find(|(_, answer)| answer.as_ref().is_ok_and(|answer| answer["server"]["leader"] == true));
    Ok(format!(
        "{} ready, led by {}",
        answers.len(),
        leader.context("none leads")?.0
    ))
}

async fn check_endpoints(cluster: &Cluster<'_>, namespace: &str) -> Result<String> {
    let path = format!(
        "/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices?labelSelector=kubernetes.io%2Fservice-name%3Dpodusher-webhook"
    );
    let slices = cluster.get(&path).await?.unwrap_or_default();
    let endpoints = items(&slices["items"])
        .iter()
        .flat_map(|slice| items(&slice["endpoints"]));
    let ready = endpoints
        .filter(|endpoint| endpoint["conditions"]["ready"] == true)
        .count();
    ensure!(ready > 0, "the Service podusher-webhook leads nowhere");
    Ok(format!("{ready} ready"))
}

async fn check_pause(cluster: &Cluster<'_>, namespace: &str) -> Result<String> {
    let object = cluster
        .get(&format!("/api/v1/namespaces/{namespace}"))
        .await?
        .unwrap_or_default();
    let paused = text(&object["metadata"]["annotations"][PAUSED_ANNOTATION]).eq_ignore_ascii_case("true");
    ensure!(
        !paused,
        "on; lift it with: kubectl annotate namespace {namespace} {PAUSED_ANNOTATION}-"
    );
    Ok("off".into())
}

fn check_entries(policies: &[Value], configurations: &[Value; 2]) -> Result<String> {
    ensure!(
        configurations.iter().all(Value::is_object),
        "a webhook configuration named podusher is missing"
    );
    let for_pods = |entry: &&Value| entry["rules"][0]["resources"][0] == "pods";
    let [mutating, validating] = configurations
        .each_ref()
        .map(|configuration| items(&configuration["webhooks"]).iter().filter(for_pods).count());
    for policy in policies
        .iter()
        .filter(|policy| policy["status"]["matchedNamespaces"] != 0)
    {
        let name = text(&policy["metadata"]["name"]);
        let Calls { mutate, validate, .. } = Policy::compile(name, &policy["spec"]).calls();
        ensure!(
            (mutating > 0 || !mutate) && (validating > 0 || !validate),
            "there is none for the policy {name}"
        );
    }
    Ok(format!("{mutating} mutating and {validating} validating, for Pods"))
}

fn check_policies(policies: &[Value]) -> Result<String> {
    let trouble = |policy: &Value| {
        let failing = items(&policy["status"]["conditions"])
            .iter()
            .find(|condition| condition["status"] == "False");
        let unseen = (policy["status"]["observedGeneration"] != policy["metadata"]["generation"])
            .then_some("not seen by the operator");
        unseen
            .or(failing.map(|condition| text(&condition["message"])))
            .map(|why| format!("{}: {why}", text(&policy["metadata"]["name"])))
    };
    let troubles: Vec<_> = policies.iter().filter_map(trouble).collect();
    ensure!(troubles.is_empty(), "{}", troubles[..troubles.len().min(10)].join("; "));
    Ok(format!("{} ready", policies.len()))
}

/// Shakes hands as the API server would.
async fn check_certificate(cluster: &Cluster<'_>, pod: &Value, configuration: &Value) -> Result<String> {
    let bundle: k8s_openapi::ByteString =
        serde_json::from_value(configuration["webhooks"][0]["clientConfig"]["caBundle"].clone())
            .context("no caBundle is published")?;
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&bundle.0).flatten());
    let builder = rustls::ClientConfig::builder_with_provider(podusher_client::crypto_provider())
        .with_safe_default_protocol_versions()?;
    let connector =
        tokio_rustls::TlsConnector::from(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()));
    let name = format!("podusher-webhook.{}.svc", text(&pod["metadata"]["namespace"]));
    let stream = cluster
        .forward(pod, setting(pod, "port").unwrap_or("443").parse()?)
        .await?;
    connector
        .connect(name.clone().try_into()?, stream)
        .await
        .context("the API server cannot trust it")?;
    Ok(format!("trusted for {name}"))
}

/// A scheduler does not register anywhere, so this looks for its Lease or its Pod.
async fn check_scheduler(cluster: &Cluster<'_>, name: &str) -> Result<String> {
    let mut found = None;
    let place = |object: &Value| {
        format!(
            "{}/{}",
            text(&object["metadata"]["namespace"]),
            text(&object["metadata"]["name"])
        )
    };
    let lease = async |lease: Value| {
        let renewed = text(&lease["spec"]["renewTime"]).parse::<Timestamp>();
        if renewed.is_ok_and(|renewed| Timestamp::now().duration_since(renewed).as_secs() < 120) {
            found = Some(format!("holds the Lease {}", place(&lease)));
        }
        Ok(())
    };
    cluster
        .each(
            "/apis/coordination.k8s.io/v1/leases",
            &format!("metadata.name={name}"),
            lease,
        )
        .await?;
    if found.is_none() {
        let pod = async |pod: Value| {
            let (own, main) = (text(&pod["metadata"]["name"]), &pod["spec"]["containers"][0]);
            let mut words = items(&main["command"]).iter().chain(items(&main["args"]));
            if (own.starts_with(name) && own.contains("scheduler"))
                || words.any(|word| text(word).ends_with(&format!("scheduler-name={name}")))
            {
                found = Some(format!("runs as {}", place(&pod)));
            }
            Ok(())
        };
        cluster.each("/api/v1/pods", "status.phase=Running", pod).await?;
    }
    found.context("no Lease or running Pod has its name, so Pods that are sent to it may stay Pending")
}
