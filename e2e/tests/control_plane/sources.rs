//! The ConfigMaps and Secrets from which variables come.

use std::process::Command;

use podusher_e2e::{Api, Collector, ControlPlane, Reply, binary, free_port, items, only_in, parts, says, wait};
use serde_json::{Value, json};

fn try_source(client: &Api, namespace: &str, plural: &str, data: &Value) -> Reply {
    let field = if plural == "secrets" { "stringData" } else { "data" };
    client.post(
        &format!("/api/v1/namespaces/{namespace}/{plural}?dryRun=All"),
        &json!({"metadata": {"name": "env"}, field: data}),
    )
}

#[test]
fn an_outage_refuses_just_the_sources_that_are_denied() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    let parts = parts("referred");
    let mut trials = Vec::new();
    for (settings, number) in items(&parts["sourceSettings"]).iter().zip(0..) {
        let namespace = format!("n{number}");
        cluster.namespace(&namespace, &Value::Null);
        let spec = json!({"match": only_in(&namespace), "features": {"accelerators": settings}});
        cluster.apply_policy(&namespace, &spec.to_string());
        for plural in ["configmaps", "secrets"] {
            trials.extend(
                items(&parts["sources"])
                    .iter()
                    .map(|data| (namespace.clone(), plural, data)),
            );
        }
    }
    let written = || -> Vec<_> {
        let replies = trials
            .iter()
            .map(|(namespace, plural, data)| try_source(&cluster, namespace, plural, data));
        replies.map(|reply| reply.is_ok()).collect()
    };
    let by_webhook = written();
    assert!(by_webhook.contains(&true) && by_webhook.contains(&false));
    drop(operator);
    assert_eq!(written(), by_webhook);
}

#[test]
fn only_a_secret_with_a_guarded_key_is_sent_and_no_value_of_it_is_kept() {
    const VALUES: [&str; 4] = ["hush-one", "aHVzaC1vbmU", "hush-two", "aHVzaC10d28"];
    let collector = Collector::start(None);
    let cluster = ControlPlane::start();
    cluster.install_kind("openreports.io", "v1alpha1", "Report");
    let greedy = json!({"NVIDIA_VISIBLE_DEVICES": VALUES[0], "TOKEN": VALUES[2]});
    let older = json!({"metadata": {"name": "older"}, "stringData": greedy});
    cluster.post("/api/v1/namespaces/default/secrets", &older).assert_ok();
    let mut command = Command::new(binary("podusher"));
    command.arg("--log-level=debug").env(
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        format!("http://127.0.0.1:{}", collector.http_port),
    );
    let port = free_port();
    let operator = cluster.spawn(command, port, port).ready();
    cluster.apply_policy("p", "features: {accelerators: {}}");
    let calls = || {
        operator
            .probes
            .metric(&["podusher_decisions_total", "webhook=\"referred\""])
    };

    try_source(&cluster, "default", "secrets", &json!({"TOKEN": VALUES[2]})).assert_ok();
    cluster
        .patch(
            "/api/v1/namespaces/default/secrets/older",
            &json!({"stringData": {"TOKEN": "new"}}),
        )
        .assert_ok();
    assert!(calls() < 1.0);
    let denial = try_source(&cluster, "default", "secrets", &greedy).denial();
    says(&denial, &["the Secret sets NVIDIA_VISIBLE_DEVICES"]);
    assert!(calls() >= 1.0);

    wait("the span", || {
        collector.spans().iter().any(|span| span.name == "podusher referred")
    });
    let ask = |words: &str| {
        cluster
            .plugin(&format!("--inspect={} {words}", operator.inspection()), "")
            .stdout
    };
    let (decisions, preview) = (
        ask("query /decision -o json"),
        ask("preview -f config/samples/warn-first.yaml"),
    );
    says(&decisions, &["Secret env"]);
    says(&preview, &["Secret default/older: policy warn-first would deny it"]);
    let kept = [
        denial,
        decisions,
        preview,
        operator.log(),
        operator.probes.get("/metrics").text,
        format!("{:?}", collector.spans()),
        cluster.get("/apis/openreports.io/v1alpha1/reports").text,
    ];
    for text in kept {
        assert!(VALUES.iter().all(|value| !text.contains(value)), "{text}");
    }
}
