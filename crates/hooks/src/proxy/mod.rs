//! The API server as playbooks see it: on loopback, behind a secret, and only for reading.
//!
//! The secret is the first step of the path, because kubectl sends no token over plain HTTP.

mod access;

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use http::{StatusCode, header, request::Parts};
use http_body_util::{BodyExt, Limited};
use kube::Client;
use podusher_webhook::{Refusal, Reply, Tasks, Token, reply, serve_plain};
use tokio::{net::TcpListener, time::timeout};

pub use self::access::OwnSecret;

const MAX_ANSWER: usize = 32 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

struct Proxy {
    client: Client,
    own_secret: OwnSecret,
    /// The random first step of every path, with its slash.
    prefix: String,
}

/// Returns the URL for the workers' kubeconfig.
pub async fn start(client: Client, own_secret: OwnSecret, tasks: &mut Tasks) -> Result<String> {
    let prefix = format!("/{}", Token::random()?.reveal());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}{prefix}", listener.local_addr()?);
    let proxy = Arc::new(Proxy {
        client,
        own_secret,
        prefix,
    });
    tasks.spawn(
        "proxy",
        serve_plain(listener, move |request: http::Request<_>| {
            let proxy = proxy.clone();
            let (head, _) = request.into_parts();
            async move { proxy.answer(&head).await }
        }),
    );
    Ok(url)
}

impl Proxy {
    async fn answer(&self, head: &Parts) -> Reply {
        let whole = head.uri.path_and_query().map_or("", |whole| whole.as_str());
        let Some(target) = strip_in_constant_time(whole, &self.prefix) else {
            return refuse(StatusCode::UNAUTHORIZED, "this proxy serves only playbooks");
        };
        if let Err(reason) = access::check(&head.method, target, &self.own_secret) {
            return refuse(StatusCode::FORBIDDEN, &reason.to_string());
        }
        match timeout(TIMEOUT, self.forward(head, target)).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => refuse(StatusCode::BAD_GATEWAY, &error.to_string()),
            Err(elapsed) => refuse(StatusCode::BAD_GATEWAY, &elapsed.to_string()),
        }
    }

    /// Passes on no header but `Accept`, and so neither impersonation nor an upgrade.
    async fn forward(&self, head: &Parts, target: &str) -> Result<Reply> {
        let mut request = http::Request::get(target).body(kube::client::Body::empty())?;
        if let Some(accept) = head.headers.get(header::ACCEPT) {
            request.headers_mut().insert(header::ACCEPT, accept.clone());
        }
        let (upstream, body) = self.client.send(request).await?.into_parts();
        let body = Limited::new(body, MAX_ANSWER)
            .collect()
            .await
            .map_err(|error| anyhow!(error))?;
        let mut answer = reply(upstream.status, "application/json", body.to_bytes());
        if let Some(content_type) = upstream.headers.get(header::CONTENT_TYPE) {
            answer.headers_mut().insert(header::CONTENT_TYPE, content_type.clone());
        }
        Ok(answer)
    }
}

/// As `strip_prefix`, but its time does not tell how much of the prefix was right.
fn strip_in_constant_time<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (given, rest) = text.split_at_checked(prefix.len())?;
    let mut difference = 0;
    for (given, expected) in given.bytes().zip(prefix.bytes()) {
        difference |= given ^ expected;
    }
    if difference == 0 { Some(rest) } else { None }
}

fn refuse(code: StatusCode, message: &str) -> Reply {
    Refusal::new(code, message).into_reply()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_prefix_is_stripped() {
        assert_eq!(strip_in_constant_time("/abc/api", "/abc"), Some("/api"));
        for wrong in ["/abd/api", "/xbc/api", "/ab", ""] {
            assert_eq!(strip_in_constant_time(wrong, "/abc"), None, "{wrong}");
        }
    }
}
