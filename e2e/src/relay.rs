//! A relay on loopback in front of the real API server, which can be made busy, slow or unreachable.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::{Client, client::Body};
use serde_json::json;
use tokio::{net::TcpListener, sync::Notify, task::JoinSet};

use crate::{Api, ControlPlane, RUNTIME, free_port};

/// What the relay does with a request.
#[derive(Clone, Copy, Debug)]
pub enum Treatment {
    Pass,
    Delay(Duration),
    /// 429 with `Retry-After: 1`, as API Priority and Fairness answers.
    Throttle,
    Forbid,
    /// No answer, ever.
    Drop,
}

/// A request that the relay has seen.
#[derive(Clone, Debug)]
pub struct Relayed {
    pub time: Instant,
    /// `watch`, or else the HTTP method.
    pub verb: String,
    pub path: String,
}

type Rule = Box<dyn FnMut(&Relayed) -> Treatment + Send>;

struct Shared {
    upstream: Client,
    rule: Mutex<Rule>,
    seen: Mutex<Vec<Relayed>>,
    hang_up: Notify,
}

/// It stops when dropped.
pub struct Relay {
    /// Leads a program through the relay, as the user `operator`.
    pub kubeconfig: PathBuf,
    pub port: u16,
    shared: Arc<Shared>,
    _task: JoinSet<()>,
}

impl Relay {
    pub fn start(cluster: &ControlPlane) -> Self {
        let port = free_port();
        let kubeconfig = cluster.file(format!("relay-{port}.kubeconfig"));
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "relay",
            "clusters": [{"name": "relay", "cluster": {"server": format!("http://127.0.0.1:{port}")}}],
            "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
        });
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        let shared = Arc::new(Shared {
            upstream: Api::from_kubeconfig(&cluster.file("operator.kubeconfig")).client,
            rule: Mutex::new(Box::new(|_| Treatment::Pass)),
            seen: Mutex::default(),
            hang_up: Notify::new(),
        });
        let listener = RUNTIME.block_on(TcpListener::bind(("127.0.0.1", port))).unwrap();
        let mut task = JoinSet::new();
        task.spawn_on(accept(listener, shared.clone()), RUNTIME.handle());
        Self {
            kubeconfig,
            port,
            shared,
            _task: task,
        }
    }

    /// Decides about each request from now on, and forgets those so far.
    pub fn treat(&self, rule: impl FnMut(&Relayed) -> Treatment + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
        self.shared.seen.lock().unwrap().clear();
    }

    /// Closes every connection, and so every watch.
    pub fn hang_up(&self) {
        self.shared.hang_up.notify_one();
    }

    /// When each request came that has this verb, and whose path ends so.
    pub fn times_of(&self, verb: &str, path_end: &str) -> Vec<Instant> {
        let seen = self.shared.seen.lock().unwrap();
        let wanted = seen
            .iter()
            .filter(|request| request.verb == verb && request.path.ends_with(path_end));
        wanted.map(|request| request.time).collect()
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Ok((stream, _)) = listener.accept() => {
                stream.set_nodelay(true).unwrap();
                let shared = shared.clone();
                let service = service_fn(move |request| relay(request, shared.clone()));
                connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
            () = shared.hang_up.notified() => connections.abort_all(),
        }
    }
}

async fn relay(request: http::Request<Incoming>, shared: Arc<Shared>) -> kube::Result<http::Response<Body>> {
    let (mut head, body) = request.into_parts();
    let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
    let verb = if is_watch {
        "watch".into()
    } else {
        head.method.to_string()
    };
    let relayed = Relayed {
        time: Instant::now(),
        verb,
        path: head.uri.path().into(),
    };
    let treatment = shared.rule.lock().unwrap()(&relayed);
    shared.seen.lock().unwrap().push(relayed);

    let body = podusher_webhook::read_body(body, 8 << 20).await.unwrap_or_default();
    let refusal = |code: u16, text: &str| {
        let head = http::Response::builder().status(code).header("Retry-After", "1");
        Ok(head.body(Body::from(text.as_bytes().to_vec())).unwrap())
    };
    match treatment {
        Treatment::Pass => {}
        Treatment::Delay(delay) => tokio::time::sleep(delay).await,
        Treatment::Throttle => return refusal(429, "Too many requests, please try again later."),
        Treatment::Forbid => return refusal(403, "forbidden"),
        Treatment::Drop => std::future::pending().await,
    }
    head.headers.remove(http::header::HOST);
    shared
        .upstream
        .send(http::Request::from_parts(head, Body::from(body)))
        .await
}
