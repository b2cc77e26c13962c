//! An OTLP receiver on loopback. The API server sends to it by gRPC, and Podusher by HTTP.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{
    body::{Body, Bytes, Incoming},
    server::conn::http2,
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest, common::v1::KeyValue, trace::v1::Span,
};
use prost::Message;
use tokio::{net::TcpListener, task::JoinSet};

use crate::{Identity, RUNTIME, Server, free_port};

/// A gRPC message starts with a flag and its length. All zeros is an empty message.
const GRPC_PREFIX: [u8; 5] = [0; 5];

type Received = Arc<Mutex<Vec<ExportTraceServiceRequest>>>;

/// It stops when dropped.
pub struct Collector {
    pub grpc_port: u16,
    pub http_port: u16,
    received: Received,
    _http: Server,
    _grpc: JoinSet<()>,
}

impl Collector {
    /// With an identity, the HTTP port speaks HTTPS.
    pub fn start(identity: Option<&Identity>) -> Self {
        let (grpc_port, http_port) = (free_port(), free_port());
        let received = Received::default();
        let by_http = received.clone();
        let http = Server::start(http_port, identity, move |path, body| {
            if path != "/v1/traces" {
                return (404, Vec::new());
            }
            store(&by_http, &body);
            (200, Vec::new())
        });
        let listener = RUNTIME.block_on(TcpListener::bind(("127.0.0.1", grpc_port))).unwrap();
        let mut grpc = JoinSet::new();
        grpc.spawn_on(accept_grpc(listener, received.clone()), RUNTIME.handle());
        Self {
            grpc_port,
            http_port,
            received,
            _http: http,
            _grpc: grpc,
        }
    }

    /// The attributes of the latest spans' source.
    pub fn resource(&self) -> Vec<KeyValue> {
        let received = self.received.lock().unwrap();
        let resource = received
            .last()
            .and_then(|request| request.resource_spans[0].resource.clone());
        resource.unwrap_or_default().attributes
    }

    /// Every span so far.
    pub fn spans(&self) -> Vec<Span> {
        let mut spans = Vec::new();
        for request in self.received.lock().unwrap().iter() {
            for scope in request.resource_spans.iter().flat_map(|resource| &resource.scope_spans) {
                spans.extend_from_slice(&scope.spans);
            }
        }
        spans
    }
}

fn store(received: &Received, message: &[u8]) {
    received.lock().unwrap().push(Message::decode(message).unwrap());
}

async fn accept_grpc(listener: TcpListener, received: Received) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let received = received.clone();
        let service = service_fn(move |request| export(request, received.clone()));
        connections.spawn(http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service));
    }
}

async fn export(
    request: Request<Incoming>,
    received: Received,
) -> hyper::Result<Response<impl Body<Data = Bytes, Error = Infallible>>> {
    let body = request.into_body().collect().await?.to_bytes();
    store(&received, &body[GRPC_PREFIX.len()..]);
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", HeaderValue::from(0));
    let body = Full::new(Bytes::from_static(&GRPC_PREFIX)).with_trailers(std::future::ready(Some(Ok(trailers))));
    let head = Response::builder().header("content-type", "application/grpc");
    Ok(head.body(body).unwrap())
}
