//! The HTTPS server. It speaks HTTP/1.1, which is all that the API server uses for a Service.

mod body;
mod connections;

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::body::read_body;
use self::{
    body::Bodies,
    connections::{Connections, Phase, Slot},
};
use crate::{
    callers::Gate,
    reply::{Refusal, Reply, reply},
    sockets::accept,
};

const MAX_HEADER_BYTES: usize = 32 << 10;

/// Answers the calls of the API server.
pub trait Handler: Send + Sync + 'static {
    /// Answers a POST with a JSON body. The path is that of its entry, without the token.
    fn handle(
        &self,
        path: &str,
        headers: &HeaderMap,
        body: Bytes,
    ) -> impl Future<Output = Result<Vec<u8>, Refusal>> + Send;

    /// Whether a path is registered as a [conversion](crate::Health::conversion_path).
    fn is_conversion(&self, _path: &str) -> bool {
        false
    }
}

pub(crate) struct Server<H> {
    handler: H,
    gate: Gate,
    tls: TlsAcceptor,
    refusals: Family<[(&'static str, u16); 1], Counter>,
    /// Once cancelled, each reply closes its connection, so that the API server moves to another replica.
    leaving: CancellationToken,
    /// Once cancelled, requests under way finish and no more are taken.
    stop: CancellationToken,
}

impl<H: Handler> Server<H> {
    pub(crate) fn new(
        handler: H,
        gate: Gate,
        tls: ServerConfig,
        registry: &mut Registry,
        leaving: CancellationToken,
        stop: CancellationToken,
    ) -> Self {
        let refusals = Family::default();
        // A counter that starts at zero shows its first increase.
        drop(refusals.get_or_create(&[("code", 503)]));
        registry.register("refused_calls", "Calls answered with an HTTP error", refusals.clone());
        Self {
            handler,
            gate,
            tls: Arc::new(tls).into(),
            refusals,
            leaving,
            stop,
        }
    }

    pub(crate) async fn run(self, listener: TcpListener) {
        let server = Arc::new(self);
        let conversations = TaskTracker::new();
        let connections = Connections::default();
        let bodies = Arc::new(Bodies::default());
        let mut sweep = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                stream = accept(&listener) => {
                    let (server, bodies) = (server.clone(), bodies.clone());
                    let slot = connections.admit();
                    conversations.spawn(async move {
                        slot.unless_evicted(server.converse(stream, &slot, &bodies)).await;
                    });
                }
                _ = sweep.tick() => connections.sweep(),
                () = server.stop.cancelled() => break,
            }
        }
        drop(listener);
        conversations.close();
        conversations.wait().await;
    }

    async fn converse(&self, stream: TcpStream, slot: &Slot, bodies: &Bodies) {
        let stream = match self.stop.run_until_cancelled(self.tls.accept(stream)).await {
            Some(Ok(stream)) => stream,
            Some(Err(error)) => return tracing::debug!(%error, "TLS handshake failed"),
            None => return,
        };
        slot.enter(Phase::Headers);
        let service = service_fn(|request| async { Ok::<_, Infallible>(self.respond(request, slot, bodies).await) });
        let mut builder = http1::Builder::new();
        builder
            .max_buf_size(MAX_HEADER_BYTES)
            .header_read_timeout(None)
            .auto_date_header(false);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(slot.watch(stream)), service));
        let ended = tokio::select! {
            ended = connection.as_mut() => ended,
            () = self.stop.cancelled() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if let Err(error) = ended {
            tracing::debug!(%error, "connection failed");
        }
    }

    async fn respond(&self, request: http::Request<Incoming>, slot: &Slot, bodies: &Bodies) -> Reply {
        let (head, body) = request.into_parts();
        let answer = async {
            let path = self
                .gate
                .check(head.uri.path(), |path| self.handler.is_conversion(path))?;
            if head.method != Method::POST {
                return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "only POST is served"));
            }
            slot.enter(Phase::Body);
            let (body, _room) = bodies.read(body).await?;
            slot.enter(Phase::Working);
            self.handler.handle(path, &head.headers, body).await
        };
        let mut reply = match answer.await {
            Ok(body) => reply(StatusCode::OK, "application/json", body),
            Err(refusal) => {
                let status = refusal.status.as_u16();
                let cause = &refusal.message[..refusal.message.floor_char_boundary(200)];
                tracing::debug!(status, cause, "refused a call");
                self.refusals.get_or_create(&[("code", status)]).inc();
                refusal.into_reply()
            }
        };
        // The API server keeps a connection even after its endpoint is gone.
        if self.leaving.is_cancelled() || reply.status() == StatusCode::SERVICE_UNAVAILABLE {
            reply
                .headers_mut()
                .insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        slot.enter(Phase::Idle);
        reply
    }
}
