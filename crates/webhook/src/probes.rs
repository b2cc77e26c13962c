//! `/metrics`, `/healthz` and `/readyz`.

use std::{future::ready, sync::Arc};

use http::StatusCode;
use prometheus_client::{encoding::text, registry::Registry};
use tokio::net::TcpListener;

use crate::{
    health::Health,
    metrics::Gauges,
    plain::serve_plain,
    reply::{Refusal, Reply, reply},
};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn serve(listener: TcpListener, health: Health, registry: Registry) {
    let registry = Arc::new(registry);
    serve_plain(listener, move |request| {
        let answer = respond(request.uri().path(), &health, &registry);
        ready(answer.unwrap_or_else(Refusal::into_reply))
    })
    .await;
}

fn respond(path: &str, health: &Health, registry: &Registry) -> Result<Reply, Refusal> {
    match path {
        "/healthz" => {}
        "/readyz" => health.readiness()?,
        "/metrics" => return scrape(registry),
        _ => return Err(Refusal::not_found()),
    }
    Ok(reply(StatusCode::OK, "text/plain", "ok\n"))
}

fn scrape(registry: &Registry) -> Result<Reply, Refusal> {
    let mut body = String::new();
    match text::encode(&mut body, registry) {
        Ok(()) => Ok(reply(StatusCode::OK, OPEN_METRICS, body)),
        Err(error) => Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    }
}

pub(crate) fn register_gauges(
    registry: &mut Registry,
    health: Health,
    is_registration_failing: impl Fn() -> bool + Send + Sync + 'static,
) {
    Gauges::register(registry, move |gauges| {
        gauges.one("ready", "Whether this replica is ready.", health.readiness().is_ok())?;
        gauges.one("leader", "Whether this replica leads.", health.leads())?;
        gauges.one(
            "registration_failing",
            "Whether the leader cannot keep what it owns.",
            is_registration_failing(),
        )?;
        if let Some(expiry) = health.certificate_expiry() {
            let help = "When the served certificate expires.";
            gauges.one("certificate_expiry_timestamp_seconds", help, expiry.as_second())?;
        }
        Ok(())
    });
}
