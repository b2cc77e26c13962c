//! The HTTPS server. It speaks HTTP/1.1, which is all that the API server uses for a Service.

mod body;
mod connections;

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode, header};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use prometheus_client::metrics::{counter::Counter, family::Family};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::body::read_body;
use self::{
    body::Bodies,
    connections::{Connections, Phase, Slot},
};

const MAX_HEADER_BYTES: usize = 32 << 10;

/// Answers the calls of the API server.
pub trait Handler: Send + Sync + 'static {
    /// Answers a POST with a JSON body.
    fn handle(&self, path: &str, body: Bytes) -> impl Future<Output = Result<Vec<u8>, Refusal>> + Send;
}

/// An HTTP error. Unlike a denial, it makes the API server follow the entry's failure policy.
#[derive(Debug)]
pub struct Refusal {
    /// The status code.
    pub status: StatusCode,
    /// The cause.
    pub message: String,
}

impl Refusal {
    /// A refusal with any status.
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }

    /// The request is malformed.
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// The server cannot answer now.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    /// Nothing is served at the path.
    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "nothing is served at this path")
    }

    /// The refusal as a `Status`, whose message the API server passes on to its client.
    pub fn into_reply(mut self) -> Reply {
        // A parser's message may quote its input at any length.
        self.message.truncate(self.message.floor_char_boundary(2048));
        let (code, reason) = (
            self.status.as_u16(),
            self.status.canonical_reason().unwrap_or_default().replace(' ', ""),
        );
        let status = serde_json::json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": self.message});
        reply(self.status, "application/json", status.to_string())
    }
}

/// An HTTP response.
pub type Reply = http::Response<Full<Bytes>>;

/// Builds a response.
pub fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Reply::new(Full::new(body.into()));
    *reply.status_mut() = status;
    reply
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}

pub(crate) type Refusals = Family<[(&'static str, u16); 1], Counter>;

pub(crate) struct Server<H> {
    pub(crate) handler: H,
    pub(crate) tls: TlsAcceptor,
    pub(crate) refusals: Refusals,
    /// Once cancelled, each reply closes its connection, so that the API server moves to another replica.
    pub(crate) leaving: CancellationToken,
    /// Once cancelled, requests under way finish and no more are taken.
    pub(crate) stop: CancellationToken,
}

impl<H: Handler> Server<H> {
    pub(crate) async fn run(self, listener: TcpListener) {
        let (server, tasks) = (Arc::new(self), TaskTracker::new());
        let (connections, bodies) = (Arc::new(Connections::default()), Arc::new(Bodies::default()));
        let mut sweep = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                stream = accept(&listener) => {
                    let (server, bodies, slot) = (server.clone(), bodies.clone(), connections.admit());
                    tasks.spawn(async move { slot.unless_evicted(server.converse(stream, &slot, &bodies)).await });
                }
                _ = sweep.tick() => connections.sweep(),
                () = server.stop.cancelled() => break,
            }
        }
        drop(listener);
        tasks.close();
        tasks.wait().await;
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
            if head.method != Method::POST {
                return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "only POST is served"));
            }
            slot.enter(Phase::Body);
            let (body, _room) = bodies.read(body).await?;
            slot.enter(Phase::Working);
            self.handler.handle(head.uri.path(), body).await
        };
        let mut reply = match answer.await {
            Ok(body) => reply(StatusCode::OK, "application/json", body),
            Err(refusal) => {
                tracing::debug!(status = refusal.status.as_u16(), cause = ?refusal.message.get(..200).unwrap_or(&refusal.message), "refused a call");
                self.refusals.get_or_create(&[("code", refusal.status.as_u16())]).inc();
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

/// The next connection. Running out of descriptors passes, so it does not end the server.
pub(crate) async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener
            .accept()
            .await
            .and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream))
        {
            Ok(stream) => return stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}
