//! The plain HTTP side: `/metrics`, `/healthz` and `/readyz`.

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use http::StatusCode;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::{encoding::text, registry::Registry};
use tokio::{net::TcpListener, task::JoinHandle};

use crate::{Host, Refusal, Reply, reply, server};

const MAX_CONNECTIONS: usize = 64;

/// Serves plain HTTP for ever. Past 64 connections, a new one ends the oldest.
pub async fn serve_plain<F, R>(listener: TcpListener, respond: F)
where
    F: Fn(http::Request<Incoming>) -> R + Clone + Send + Sync + 'static,
    R: Future<Output = Reply> + Send,
{
    let mut open = VecDeque::<JoinHandle<()>>::new();
    loop {
        let (stream, respond) = (server::accept(&listener).await, respond.clone());
        open.retain(|task| !task.is_finished());
        if open.len() >= MAX_CONNECTIONS {
            open.pop_front().inspect(tokio::task::JoinHandle::abort);
        }
        open.push_back(tokio::spawn(async move {
            let service = service_fn(|request| async { Ok::<_, Infallible>(respond(request).await) });
            let mut builder = http1::Builder::new();
            builder
                .timer(TokioTimer::new())
                .header_read_timeout(Duration::from_secs(10))
                .max_buf_size(32 << 10);
            let _ = builder.serve_connection(TokioIo::new(stream), service).await;
        }));
    }
}

pub(crate) async fn serve(listener: TcpListener, host: Arc<Host>, registry: Registry) {
    let registry = Arc::new(registry);
    serve_plain(listener, move |request| {
        std::future::ready(respond(request.uri().path(), &host, &registry))
    })
    .await;
}

fn respond(path: &str, host: &Host, registry: &Registry) -> Reply {
    let ok = || reply(StatusCode::OK, "text/plain", "ok\n");
    match path {
        "/healthz" => ok(),
        "/readyz" => host.readiness().map_or_else(Refusal::into_reply, |()| ok()),
        "/metrics" => {
            let mut body = String::new();
            match text::encode(&mut body, registry) {
                Ok(()) => reply(
                    StatusCode::OK,
                    "application/openmetrics-text; version=1.0.0; charset=utf-8",
                    body,
                ),
                Err(error) => Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_reply(),
            }
        }
        _ => Refusal::not_found().into_reply(),
    }
}
