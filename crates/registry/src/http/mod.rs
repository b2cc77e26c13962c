//! One request to a registry, with its redirects, and a body of bounded size.

mod connect;
pub(crate) mod credentials;

use std::{
    sync::{Mutex, OnceLock, PoisonError},
    time::{Duration, Instant},
};

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use tokio::sync::Semaphore;
use url::{Position, Url};

use self::connect::Clients;
use crate::{error::Error, options::Options};

const MAX_REDIRECTS: usize = 5;
const MAX_BODY: usize = 4 << 20;
const BODY_LIMIT: &str = "4 MiB for a manifest, a configuration or a signature";
/// Larger bodies take turns, which bounds the memory of them all.
const SMALL_BODY: usize = 128 << 10;
const MAX_LARGE_BODIES: usize = 4;
const MAX_REQUESTS_PER_HOST: usize = 8;
const MAX_RETRY_AFTER: u64 = 60;

/// What all registries share.
pub(crate) struct Network {
    pub(crate) options: Options,
    /// Most clusters never need them.
    clients: OnceLock<Result<Clients, Error>>,
    large_bodies: Semaphore,
}

/// One registry's share of the network. It can hold up no other.
pub(crate) struct Host {
    /// With any port.
    pub(crate) name: String,
    requests: Semaphore,
    large_body: Semaphore,
    /// Until then it has asked to be left alone.
    resting_until: Mutex<Option<Instant>>,
}

pub(crate) struct Request {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) accept: &'static str,
    pub(crate) authorization: Option<HeaderValue>,
}

pub(crate) enum Reply<T> {
    Found(T),
    NotFound,
    /// With the header `WWW-Authenticate`.
    Unauthorized(Option<HeaderValue>),
}

impl Host {
    pub(crate) fn new(name: String) -> Self {
        Self {
            name,
            requests: Semaphore::new(MAX_REQUESTS_PER_HOST),
            large_body: Semaphore::new(1),
            resting_until: Mutex::default(),
        }
    }

    fn resting_until(&self) -> std::sync::MutexGuard<'_, Option<Instant>> {
        self.resting_until.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn rest(&self, headers: &HeaderMap) {
        let asked = headers
            .get(header::RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let seconds = MAX_RETRY_AFTER.min(asked.unwrap_or(1));
        *self.resting_until() = Some(Instant::now() + Duration::from_secs(seconds));
    }
}

impl Network {
    /// A file of CAs is read at once, so that a mistake in it stops the start.
    pub(crate) fn new(options: Options) -> Result<Self, Error> {
        let network = Self {
            options,
            clients: OnceLock::new(),
            large_bodies: Semaphore::new(MAX_LARGE_BODIES),
        };
        if network.options.registry_ca_file.is_some() {
            network.clients()?;
        }
        Ok(network)
    }

    fn clients(&self) -> Result<&Clients, Error> {
        let clients = self.clients.get_or_init(|| Clients::new(&self.options));
        clients.as_ref().map_err(Error::clone)
    }

    /// The body is only lent to `read`, so that no large one is held while another is waited for.
    pub(crate) async fn send<T>(
        &self,
        host: &Host,
        request: Request,
        read: impl FnOnce(&HeaderMap, &[u8]) -> Result<T, Error>,
    ) -> Result<Reply<T>, Error> {
        let _turn = host.requests.acquire().await;
        if host.resting_until().is_some_and(|until| Instant::now() < until) {
            return Err(Error::RateLimited);
        }
        let (mut head, mut body) = self.follow(host, request).await?.into_parts();
        match head.status {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Ok(Reply::NotFound),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                return Ok(Reply::Unauthorized(head.headers.remove(header::WWW_AUTHENTICATE)));
            }
            StatusCode::TOO_MANY_REQUESTS => {
                host.rest(&head.headers);
                return Err(Error::RateLimited);
            }
            other => return Err(Error::Status(other.as_u16())),
        }
        let (mut bytes, mut turns) = (Vec::new(), None);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Error::Connection("its answer broke off".into()))?;
            let data = frame.into_data().unwrap_or_default();
            if bytes.len() + data.len() > MAX_BODY {
                return Err(Error::OverLimit(BODY_LIMIT));
            }
            if bytes.len() + data.len() > SMALL_BODY && turns.is_none() {
                turns = Some((host.large_body.acquire().await, self.large_bodies.acquire().await));
            }
            bytes.extend_from_slice(&data);
        }
        read(&head.headers, &bytes).map(Reply::Found)
    }

    async fn follow(&self, host: &Host, request: Request) -> Result<http::Response<Incoming>, Error> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let authority = &url[Position::BeforeHost..Position::AfterPort];
            let is_plain = self.options.is_plain(authority);
            if url.scheme() != "https" && !(is_plain && url.scheme() == "http") {
                return Err(Error::Diverted("it has no TLS, and is not in --registry-plain-http"));
            }
            let mut builder = http::Request::builder()
                .method(&request.method)
                .uri(url.as_str())
                .header(header::ACCEPT, request.accept)
                .header(header::USER_AGENT, concat!("podusher/", env!("CARGO_PKG_VERSION")));
            // A store of blobs must not get the registry's token.
            if let Some(authorization) = request
                .authorization
                .as_ref()
                .filter(|_| url.origin() == request.url.origin())
            {
                builder = builder.header(header::AUTHORIZATION, authorization);
            }
            let outgoing = builder.body(Empty::new()).map_err(|_| Error::Unreadable)?;
            let response = self
                .clients()?
                .send(outgoing, is_plain || authority == host.name)
                .await?;
            match response.headers().get(header::LOCATION) {
                Some(location) if response.status().is_redirection() => {
                    let next = location.to_str().ok().and_then(|location| url.join(location).ok());
                    url = next.ok_or(Error::Unreadable)?;
                }
                _ => return Ok(response),
            }
        }
        Err(Error::OverLimit("5 redirects"))
    }
}
