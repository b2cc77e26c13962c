//! A small server of plain HTTP.

use std::{collections::VecDeque, convert::Infallible, time::Duration};

use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpListener, task::JoinHandle, time::timeout};
use tracing::Instrument;

use crate::{reply::Reply, sockets::accept};

const MAX_CONNECTIONS: usize = 64;
const MAX_HEADER_BYTES: usize = 32 << 10;
const HEADER_TIME: Duration = Duration::from_secs(10);
/// A connection takes no further request after this, and has as long again for its last. So a reader that stalls does
/// not hold its response in memory for ever.
const LIFETIME: Duration = Duration::from_secs(30);

/// Serves plain HTTP for ever. Past 64 connections, a new one ends the oldest.
pub async fn serve_plain<F, R>(listener: TcpListener, respond: F)
where
    F: Fn(http::Request<Incoming>) -> R + Clone + Send + Sync + 'static,
    R: Future<Output = Reply> + Send,
{
    let mut open = VecDeque::<JoinHandle<()>>::new();
    loop {
        let stream = accept(&listener).await;
        open.retain(|task| !task.is_finished());
        if open.len() >= MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
        let respond = respond.clone();
        let connection = async move {
            let service = service_fn(|request| async { Ok::<_, Infallible>(respond(request).await) });
            let mut builder = http1::Builder::new();
            builder
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIME)
                .max_buf_size(MAX_HEADER_BYTES);
            let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
            if timeout(LIFETIME, connection.as_mut()).await.is_err() {
                connection.as_mut().graceful_shutdown();
                let _ = timeout(LIFETIME, connection).await;
            }
        };
        open.push_back(tokio::spawn(connection.in_current_span()));
    }
}
