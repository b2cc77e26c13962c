//! Reviews show in the API server's own traces.

use std::process::Command;

use opentelemetry_proto::tonic::{
    common::v1::{AnyValue, any_value::Value},
    trace::v1::Span,
};
use podusher_e2e::{Collector, ControlPlane, Identity, Replica, binary, free_port, pod, privileged_pod, says, wait};

use crate::GUARD;

fn operator_with(cluster: &ControlPlane, variables: &[(&str, &str)]) -> Replica {
    let mut command = Command::new(binary("podusher"));
    command.envs(variables.iter().copied());
    let port = free_port();
    cluster.spawn(command, port, port).ready()
}

fn strings(value: &AnyValue) -> Vec<String> {
    match &value.value {
        Some(Value::StringValue(text)) => vec![text.clone()],
        Some(Value::ArrayValue(list)) => list.values.iter().flat_map(strings).collect(),
        other => panic!("{other:?} is not text"),
    }
}

/// Every attribute, as `key=value,value`.
fn attributes(span: &Span) -> Vec<String> {
    let mut all = Vec::new();
    for attribute in &span.attributes {
        let values = strings(attribute.value.as_ref().unwrap());
        all.push(format!("{}={}", attribute.key, values.join(",")));
    }
    all
}

fn reviews(collector: &Collector) -> Vec<Span> {
    let mut spans = collector.spans();
    spans.retain(|span| span.name == "podusher mutate");
    spans
}

#[test]
fn a_review_is_a_child_of_the_api_servers_call_and_holds_nothing_of_the_pod() {
    let collector = Collector::start(None);
    let mut cluster = ControlPlane::start();
    cluster.trace_to(&collector);
    let endpoint = format!("http://127.0.0.1:{}", collector.http_port);
    let _operator = operator_with(&cluster, &[("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint)]);
    cluster.apply_policy("guards", GUARD);
    cluster.try_pod("default", &pod("{}")).assert_ok();
    cluster.try_pod("default", &privileged_pod()).denial();

    let parent_of = |child: &Span| {
        let mut spans = collector.spans().into_iter();
        spans.find(|span| span.trace_id == child.trace_id && span.span_id == child.parent_span_id)
    };
    let ancestors = |span: &Span| {
        let ancestors = std::iter::successors(parent_of(span), parent_of);
        ancestors.map(|span| span.name).collect::<Vec<_>>()
    };
    wait("both reviews inside the API server's spans", || {
        let is_inside_call = |review| ancestors(review).contains(&"Call mutating webhook".to_owned());
        let reviews = reviews(&collector);
        reviews.len() == 2 && reviews.iter().all(is_inside_call)
    });
    let reviews = reviews(&collector);
    let expected = |denied_by: &str, verdict: &str| {
        [
            "podusher.policies=guards".to_owned(),
            format!("podusher.denied_by={denied_by}"),
            "podusher.exempted=".to_owned(),
            format!("podusher.verdict={verdict}"),
        ]
    };
    assert_eq!(attributes(&reviews[0]), expected("", "changed"));
    assert_eq!(attributes(&reviews[1]), expected("guards", "denied"));
    assert!(reviews.iter().all(|review| review.events.is_empty()));
}

#[test]
fn the_last_spans_reach_a_collector_over_https_at_shutdown() {
    let identity = Identity::new(&["127.0.0.1"]);
    let collector = Collector::start(Some(&identity));
    let cluster = ControlPlane::start();
    std::fs::write(cluster.file("collector.crt"), &identity.authority).unwrap();
    let endpoint = format!("https://127.0.0.1:{}", collector.http_port);
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "collector.crt"),
        ("OTEL_BSP_SCHEDULE_DELAY", "3600000"),
    ];
    let mut operator = operator_with(&cluster, &variables);
    cluster.apply_policy("guards", GUARD);
    cluster.try_pod("default", &privileged_pod()).denial();
    assert_eq!(reviews(&collector).len(), 0);

    operator.signal("INT");
    assert_eq!(operator.process.finish(), Some(0));
    assert_eq!(reviews(&collector).len(), 1);
}

#[test]
fn a_dead_collector_or_a_wrong_setting_is_logged_and_stops_no_review() {
    let cluster = ControlPlane::start();
    let dead = format!("127.0.0.1:{}", free_port());
    let mistakes = [
        (format!("http://{dead}"), "http/protobuf", "cannot export traces"),
        (format!("http://{dead}"), "grpc", "set it to http/protobuf"),
        (format!("https://{dead}"), "", "needs OTEL_EXPORTER_OTLP_CERTIFICATE"),
        (dead, "", "must start with http://"),
    ];
    cluster.store_policy("guards", &podusher_e2e::yaml(GUARD));
    for (endpoint, protocol, complaint) in mistakes {
        let variables = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_BSP_SCHEDULE_DELAY", "100"),
        ];
        let operator = operator_with(&cluster, &variables);
        wait("Pods to be guarded", || {
            cluster.try_pod("default", &privileged_pod()).is_denied()
        });
        wait("a word about traces", || operator.log().contains("traces"));
        says(&operator.log(), &[complaint]);
    }
}

#[test]
fn the_source_is_described_as_the_specification_says() {
    let cluster = ControlPlane::start();
    cluster.store_policy("guards", &podusher_e2e::yaml(GUARD));
    let listed = "service.name=listed, service.version=mine,team=a%2Cb%20c";
    for (name, attributes, expected) in [
        ("", "", ["podusher", env!("CARGO_PKG_VERSION"), ""]),
        ("", listed, ["listed", "mine", "a,b c"]),
        ("named", listed, ["named", "mine", "a,b c"]),
    ] {
        let collector = Collector::start(None);
        let endpoint = format!("http://127.0.0.1:{}", collector.http_port);
        let variables = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
            ("OTEL_TRACES_EXPORTER", "console,OTLP"),
            ("OTEL_SERVICE_NAME", name),
            ("OTEL_RESOURCE_ATTRIBUTES", attributes),
            ("OTEL_BSP_SCHEDULE_DELAY", "100"),
        ];
        let _operator = operator_with(&cluster, &variables);
        wait("a span", || {
            cluster.try_pod("default", &privileged_pod()).is_denied() && !collector.spans().is_empty()
        });
        let resource = collector.resource();
        let found = ["service.name", "service.version", "team"].map(|key| {
            let attribute = resource.iter().find(|attribute| attribute.key == key);
            attribute
                .map(|attribute| strings(attribute.value.as_ref().unwrap()).concat())
                .unwrap_or_default()
        });
        assert_eq!(found, expected);
    }
}
