//! The API server as playbooks see it: on loopback, behind a secret, and only for reading.
//!
//! The secret is the first step of the path, because kubectl sends no token over plain HTTP.

use std::{fmt::Write, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use http::{Method, StatusCode, header, request::Parts};
use http_body_util::{BodyExt, Limited};
use podusher_webhook::{Host, Refusal, Reply, reply, serve_plain};
use tokio::net::TcpListener;

const MAX_ANSWER: usize = 32 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Returns the URL for the workers' kubeconfig.
pub async fn start(host: Arc<Host>) -> Result<String> {
    let mut bytes = [0; 24];
    podusher_client::crypto_provider()
        .secure_random
        .fill(&mut bytes)
        .map_err(|_| anyhow!("no source of randomness"))?;
    let prefix = bytes.iter().try_fold("/".to_owned(), |mut text, byte| {
        write!(text, "{byte:02x}").map(|()| text)
    })?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}{prefix}", listener.local_addr()?);
    tokio::spawn(serve_plain(listener, move |request: http::Request<_>| {
        let (host, prefix, (head, _)) = (host.clone(), prefix.clone(), request.into_parts());
        async move {
            let whole = head.uri.path_and_query().map_or("", |whole| whole.as_str());
            // Compared in constant time.
            let known = |(given, _): &(&str, &str)| {
                given
                    .bytes()
                    .zip(prefix.bytes())
                    .fold(0, |differs, (a, b)| differs | a ^ b)
                    == 0
            };
            let Some((_, target)) = whole.split_at_checked(prefix.len()).filter(known) else {
                return status(StatusCode::UNAUTHORIZED, "this proxy serves only playbooks");
            };
            match check(&head.method, target, &host.namespace, &host.secret()) {
                Ok(()) => forward(&host, &head, target)
                    .await
                    .unwrap_or_else(|error| status(StatusCode::BAD_GATEWAY, &error.to_string())),
                Err(reason) => status(StatusCode::FORBIDDEN, reason),
            }
        }
    }));
    Ok(url)
}

fn status(code: StatusCode, message: &str) -> Reply {
    Refusal::new(code, message).into_reply()
}

fn check(method: &Method, target: &str, own_namespace: &str, own_secret: &str) -> Result<(), &'static str> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let steps: Vec<_> = path
        .strip_prefix('/')
        .ok_or("the path is malformed")?
        .trim_end_matches('/')
        .split('/')
        .collect();
    // The API server would decode or clean such a path into one that was not checked.
    if path.replace("%3A", ":").replace("%40", "@").contains('%')
        || steps.iter().any(|step| matches!(*step, "" | "." | ".."))
    {
        return Err("the path is not in its plain form");
    }
    let rest = match steps.as_slice() {
        ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
        _ => &[],
    };
    let (namespace, resource) = match rest {
        ["namespaces", namespace, resource @ ..] if !resource.is_empty() => (Some(*namespace), resource),
        _ => (None, rest),
    };
    let watches = query
        .split('&')
        .any(|pair| pair.starts_with("watch") && !pair.eq_ignore_ascii_case("watch=false"));
    match resource {
        _ if method != Method::GET => Err("a hook may only read"),
        _ if watches
            || query
                .split('&')
                .any(|pair| pair.split('=').next().is_some_and(|key| key.contains('%'))) =>
        {
            Err("a hook may not watch")
        }
        ["watch" | "proxy", ..] | [_, _, "exec" | "attach" | "portforward" | "proxy", ..] => {
            Err("a hook may not exec, attach, forward, proxy or watch")
        }
        ["secrets"] if namespace.is_none_or(|namespace| namespace == own_namespace) => {
            Err("that list would hold the hook server's own Secret")
        }
        ["secrets", name, ..] if namespace == Some(own_namespace) && *name == own_secret => {
            Err("a hook may not read the hook server's own Secret")
        }
        _ => Ok(()),
    }
}

/// Passes on no header but `Accept`, and so neither impersonation nor an upgrade.
async fn forward(host: &Host, head: &Parts, target: &str) -> Result<Reply> {
    let mut request = http::Request::get(target).body(kube::client::Body::empty())?;
    request.headers_mut().extend(
        head.headers
            .get(header::ACCEPT)
            .map(|accept| (header::ACCEPT, accept.clone())),
    );
    let exchange = async {
        let (head, body) = host.client.send(request).await?.into_parts();
        let mut answer = reply(
            head.status,
            "application/json",
            Limited::new(body, MAX_ANSWER)
                .collect()
                .await
                .map_err(|error| anyhow!(error))?
                .to_bytes(),
        );
        head.headers
            .get(header::CONTENT_TYPE)
            .map(|kind| answer.headers_mut().insert(header::CONTENT_TYPE, kind.clone()));
        Ok(answer)
    };
    tokio::time::timeout(TIMEOUT, exchange).await?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_reads_pass() {
        let passes = |target: &str| check(&Method::GET, target, "own", "cert").is_ok();
        let reads = [
            "/version",
            "/apis",
            "/api/v1/namespaces/own",
            "/api/v1/namespaces/a/secrets?limit=5",
            "/api/v1/namespaces/own/secrets/other",
            "/api/v1/namespaces/a/pods/exec",
            "/api/v1/namespaces/a/pods/p/log",
        ];
        assert_eq!(reads.into_iter().find(|target| !passes(target)), None);
        let refused = [
            "/api/v1/secrets",
            "/api/v1/namespaces/own/secrets/",
            "/api/v1/namespaces/own/secrets/cert",
            "/api/v1/namespaces/own/secrets/%63ert",
            "/api/v1/namespaces/a/../own/secrets/cert",
            "/api/v1//namespaces/own/secrets/cert",
            "/api/v1/watch/namespaces/own/secrets/cert",
            "/api/v1/namespaces/a/pods?watch=1",
            "/api/v1/namespaces/a/pods/p/exec?command=sh",
            "/api/v1/namespaces/a/services/s/proxy/x",
            "/api/v1/nodes/n/proxy",
        ];
        assert_eq!(refused.into_iter().find(|target| passes(target)), None);
        assert!(check(&Method::POST, "/api/v1/namespaces", "own", "cert").is_err());
    }
}
