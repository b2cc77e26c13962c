//! `/metrics`, `/healthz` and `/readyz`.

use std::{
    future::ready,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::{Duration, Instant},
};

use bytes::Bytes;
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
/// How long a page that is still being read is given to further readers too.
const SHARING: Duration = Duration::from_secs(10);

/// Readers at one time share one page, so that many slow ones take no more memory than one.
struct Pages {
    registry: Registry,
    latest: Mutex<Weak<Page>>,
}

struct Page {
    text: String,
    made: Instant,
}

/// Keeps a page alive until its response has been sent.
struct Reader(Arc<Page>);

impl AsRef<[u8]> for Reader {
    fn as_ref(&self) -> &[u8] {
        self.0.text.as_bytes()
    }
}

impl Pages {
    fn read(&self) -> Result<Bytes, std::fmt::Error> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(page) = latest.upgrade().filter(|page| page.made.elapsed() < SHARING) {
            return Ok(Bytes::from_owner(Reader(page)));
        }
        let mut text = String::new();
        text::encode(&mut text, &self.registry)?;
        let page = Arc::new(Page {
            text,
            made: Instant::now(),
        });
        *latest = Arc::downgrade(&page);
        Ok(Bytes::from_owner(Reader(page)))
    }
}

pub(crate) async fn serve(listener: TcpListener, health: Health, registry: Registry) {
    let pages = Arc::new(Pages {
        registry,
        latest: Mutex::default(),
    });
    serve_plain(listener, move |request| {
        let answer = respond(request.uri().path(), &health, &pages);
        ready(answer.unwrap_or_else(Refusal::into_reply))
    })
    .await;
}

fn respond(path: &str, health: &Health, pages: &Pages) -> Result<Reply, Refusal> {
    match path {
        "/healthz" => {}
        "/readyz" => health.readiness()?,
        "/metrics" => return scrape(pages),
        _ => return Err(Refusal::not_found()),
    }
    Ok(reply(StatusCode::OK, "text/plain", "ok\n"))
}

fn scrape(pages: &Pages) -> Result<Reply, Refusal> {
    match pages.read() {
        Ok(body) => Ok(reply(StatusCode::OK, OPEN_METRICS, body)),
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

#[cfg(test)]
mod tests {
    use prometheus_client::metrics::counter::Counter;

    use super::*;

    #[test]
    fn a_page_is_shared_while_it_is_being_read_and_fresh_otherwise() {
        let (mut registry, counter) = (Registry::default(), Counter::<u64>::default());
        registry.register("a", "", counter.clone());
        let pages = Pages {
            registry,
            latest: Mutex::default(),
        };
        let slow = pages.read().unwrap();
        counter.inc();
        assert_eq!(pages.read().unwrap().as_ptr(), slow.as_ptr());
        drop(slow);
        assert!(String::from_utf8_lossy(&pages.read().unwrap()).contains("a_total 1"));
    }
}
