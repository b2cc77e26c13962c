//! One repository's manifests, blobs and referrers, and the token that opens it.

use std::fmt::Write;

use http::{HeaderMap, HeaderValue, Method, header};
use http_auth::ChallengeParser;
use quick_cache::sync::Cache;
use serde::Deserialize;
use url::Url;

use crate::{
    error::Error,
    http::{Host, Network, Reply, Request, credentials},
    strict,
};

/// Without these a registry takes an index for unknown.
const MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
                         application/vnd.docker.distribution.manifest.list.v2+json, \
                         application/vnd.docker.distribution.manifest.v2+json";
const MAX_TOKEN: usize = 16 << 10;

/// The header that last opened each repository, by host and path. It is kept until it is refused.
pub(crate) type Tokens = Cache<(String, String), HeaderValue>;

pub(crate) struct Repository<'a> {
    pub(crate) network: &'a Network,
    pub(crate) host: &'a Host,
    pub(crate) path: String,
    pub(crate) tokens: &'a Tokens,
}

/// One page of a list of referrers.
pub(crate) struct Page<T> {
    pub(crate) content: T,
    pub(crate) next: Option<Url>,
}

pub(crate) fn digest_of(bytes: &[u8]) -> String {
    let mut digest = "sha256:".to_owned();
    for byte in ring::digest::digest(&ring::digest::SHA256, bytes).as_ref() {
        let _ = write!(digest, "{byte:02x}");
    }
    digest
}

/// Only such a text may go from a registry's answer into a path, or into a Pod.
pub(crate) fn is_digest(text: &str) -> bool {
    let hex = text.strip_prefix("sha256:").unwrap_or_default();
    hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

impl Repository<'_> {
    /// HEAD does not count against Docker Hub's limit on pulls, but a registry need not give a digest with it.
    pub(crate) async fn resolve(&self, tag: &str) -> Result<Option<String>, Error> {
        let url = self.url("manifests", tag)?;
        let from_header = |headers: &HeaderMap, _: &[u8]| {
            let digest = headers
                .get("docker-content-digest")
                .and_then(|value| value.to_str().ok());
            Ok(digest.filter(|digest| is_digest(digest)).map(str::to_owned))
        };
        match self.send(Method::HEAD, &url, from_header).await? {
            Some(None) => self.send(Method::GET, &url, |_, body| Ok(digest_of(body))).await,
            found => Ok(found.flatten()),
        }
    }

    /// Fetches a manifest by its tag or its digest. `None` if there is none.
    pub(crate) async fn manifest<T>(
        &self,
        reference: &str,
        read: impl Fn(&str) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.content("manifests", reference, |bytes| read(strict::as_text(bytes)?))
            .await
    }

    pub(crate) async fn blob<T>(&self, digest: &str, read: impl Fn(&[u8]) -> Result<T, Error>) -> Result<T, Error> {
        self.content("blobs", digest, read).await?.ok_or(Error::Incomplete)
    }

    async fn content<T>(
        &self,
        kind: &str,
        reference: &str,
        read: impl Fn(&[u8]) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let checked = |_: &HeaderMap, bytes: &[u8]| {
            if is_digest(reference) && digest_of(bytes) != reference {
                return Err(Error::WrongContent);
            }
            read(bytes)
        };
        self.send(Method::GET, &self.url(kind, reference)?, checked).await
    }

    /// `None` if the registry has no API for referrers.
    pub(crate) async fn referrers<T>(
        &self,
        url: &Url,
        read: impl Fn(&str) -> Result<T, Error>,
    ) -> Result<Option<Page<T>>, Error> {
        let page = |headers: &HeaderMap, bytes: &[u8]| {
            let link = headers.get(header::LINK).and_then(|link| link.to_str().ok());
            let target = link.and_then(|link| link.split(['<', '>']).nth(1));
            let next = target
                .map(|target| url.join(target).map_err(|_| Error::Unreadable))
                .transpose()?;
            if next.as_ref().is_some_and(|next| next.origin() != url.origin()) {
                return Err(Error::Diverted("its next page is on another host"));
            }
            let content = read(strict::as_text(bytes)?)?;
            Ok(Page { content, next })
        };
        match self.send(Method::GET, url, page).await {
            // Some older registries answer so for a path that they do not know.
            Err(Error::Status(400 | 405 | 406)) => Ok(None),
            outcome => outcome,
        }
    }

    pub(crate) fn url(&self, kind: &str, reference: &str) -> Result<Url, Error> {
        let name = self.host.name.as_str();
        let scheme = if self.network.options.is_plain(name) {
            "http"
        } else {
            "https"
        };
        let host = if name == "docker.io" {
            "registry-1.docker.io"
        } else {
            name
        };
        Url::parse(&format!("{scheme}://{host}/v2/{}/{kind}/{reference}", self.path)).map_err(|_| Error::Unreadable)
    }

    async fn send<T>(
        &self,
        method: Method,
        url: &Url,
        read: impl Fn(&HeaderMap, &[u8]) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let key = (self.host.name.clone(), self.path.clone());
        let known = self.tokens.get(&key);
        let request = |authorization| Request {
            method: method.clone(),
            url: url.clone(),
            accept: MANIFESTS,
            authorization,
        };
        let challenge = match self.network.send(self.host, request(known), &read).await? {
            Reply::Found(found) => return Ok(Some(found)),
            Reply::NotFound => return Ok(None),
            Reply::Unauthorized(challenge) => challenge,
        };
        // The token has expired, or the file has changed.
        self.tokens.remove(&key);
        let file = self.network.options.registry_auth_file.as_deref();
        let credentials = credentials::read(file, &self.host.name, &self.path).await?;
        let logins = credentials.iter().map(|credential| Some(credential.header.clone()));
        for login in logins.chain([None]).collect::<Vec<_>>() {
            let Some(authorization) = self.answer(challenge.as_ref(), login).await? else {
                continue;
            };
            let found = match self
                .network
                .send(self.host, request(Some(authorization.clone())), &read)
                .await?
            {
                Reply::Found(found) => Some(found),
                Reply::NotFound => None,
                Reply::Unauthorized(_) => continue,
            };
            self.tokens.insert(key, authorization);
            return Ok(found);
        }
        let places: Vec<_> = credentials.into_iter().map(|credential| credential.place).collect();
        Err(if places.is_empty() {
            Error::NoCredentials
        } else {
            Error::BadCredentials(places.join(" and "))
        })
    }

    /// The header that a login earns. `None` if it is refused.
    async fn answer(
        &self,
        challenge: Option<&HeaderValue>,
        login: Option<HeaderValue>,
    ) -> Result<Option<HeaderValue>, Error> {
        let challenge = challenge.and_then(|value| value.to_str().ok()).unwrap_or_default();
        let Some(url) = token_url(challenge, &self.path) else {
            return Ok(login);
        };
        let request = Request {
            method: Method::GET,
            url,
            accept: "application/json",
            authorization: login,
        };
        match self
            .network
            .send(self.host, request, |_, body| read_token(body))
            .await?
        {
            Reply::Found(token) => Ok(Some(token)),
            Reply::NotFound | Reply::Unauthorized(_) => Ok(None),
        }
    }
}

/// `None` if the registry takes a password by itself.
fn token_url(challenge: &str, repository: &str) -> Option<Url> {
    let mut challenges = ChallengeParser::new(challenge).map_while(Result::ok);
    let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    let parameter = |name: &str| {
        let found = bearer.params.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.to_unescaped())
    };
    let mut url = Url::parse(&parameter("realm")?).ok()?;
    url.query_pairs_mut()
        .extend_pairs(parameter("service").map(|service| ("service", service)))
        .append_pair("scope", &format!("repository:{repository}:pull"));
    Some(url)
}

fn read_token(body: &[u8]) -> Result<HeaderValue, Error> {
    #[derive(Deserialize)]
    struct Answer {
        token: Option<String>,
        access_token: Option<String>,
    }
    let answer: Answer = serde_json::from_slice(body).map_err(|_| Error::Unreadable)?;
    let token = answer.token.filter(|token| !token.is_empty()).or(answer.access_token);
    let token = token
        .filter(|token| token.len() <= MAX_TOKEN)
        .ok_or(Error::Unreadable)?;
    let mut header = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| Error::Unreadable)?;
    header.set_sensitive(true);
    Ok(header)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn whatever_a_challenge_says_the_token_is_only_for_pulling_this_repository(junk in "[ -~]{0,40}") {
            let challenge = format!("Basic realm=\"a\", Bearer realm=\"https://auth.example/token\",scope=\"x\",service=\"{junk}\"");
            if let Some(url) = token_url(&challenge, "acme/a") {
                let scopes: Vec<_> = url.query_pairs().filter(|(name, _)| name == "scope").map(|(_, scope)| scope).collect();
                prop_assert_eq!(scopes, ["repository:acme/a:pull"]);
            }
        }
    }
}
