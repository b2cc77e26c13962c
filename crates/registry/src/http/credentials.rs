//! Finds a repository's credentials in a Docker config, as the kubelet does.

use std::{collections::BTreeMap, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::HeaderValue;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::error::Error;

#[derive(Deserialize)]
struct Config {
    auths: BTreeMap<String, Login>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    auth: String,
    username: String,
    password: String,
}

pub(crate) struct Credential {
    /// The host and path that it is for.
    pub(crate) place: String,
    pub(crate) header: HeaderValue,
}

/// Every one that fits, the most specific first.
pub(crate) async fn read(file: Option<&Path>, host: &str, repository: &str) -> Result<Vec<Credential>, Error> {
    let Some(file) = file else {
        return Ok(Vec::new());
    };
    let text = tokio::fs::read_to_string(file)
        .await
        .map_err(|error| Error::in_file(file, error))?;
    // The parser's own message could quote a password.
    find(&text, host, repository).ok_or_else(|| Error::in_file(file, "it is no Docker config with auths"))
}

fn find(text: &str, host: &str, repository: &str) -> Option<Vec<Credential>> {
    let config: Config = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    let mut found = Vec::new();
    for (key, login) in config.auths {
        let (own_host, path) = split_key(&key);
        let encoded = match login.auth.as_str() {
            "" if login.username.is_empty() => continue,
            "" => BASE64_STANDARD.encode(format!("{}:{}", login.username, login.password)),
            auth => auth.trim().to_owned(),
        };
        if fits_host(own_host, host) && repository.starts_with(path) {
            let mut header = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
            header.set_sensitive(true);
            let place = format!("{own_host}/{path}").trim_end_matches('/').to_owned();
            found.push(Credential { place, header });
        }
    }
    found.sort_by(|a, b| b.place.cmp(&a.place));
    Some(found)
}

fn split_key(key: &str) -> (&str, &str) {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let path = ["v1/", "v2/"]
        .iter()
        .find_map(|version| path.strip_prefix(version))
        .unwrap_or(path);
    (if host == "index.docker.io" { "docker.io" } else { host }, path)
}

/// The ports must be equal, and `*` stays within one label.
fn fits_host(pattern: &str, host: &str) -> bool {
    let (pattern, own_port) = pattern.split_once(':').unwrap_or((pattern, ""));
    let (host, port) = host.split_once(':').unwrap_or((host, ""));
    let mut pairs = pattern.split('.').zip(host.split('.'));
    own_port == port
        && pattern.split('.').count() == host.split('.').count()
        && pairs.all(|(own, label)| WildMatch::new(own).matches(label))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_credential_goes_only_to_the_places_that_the_kubelet_would_send_it_to() {
        let keys = [
            "https://index.docker.io/v1/",
            "*.example",
            "r.example/acme",
            "r.example:5000",
        ];
        let auths: BTreeMap<_, _> = keys.map(|key| (key, json!({"username": "a", "password": "b"}))).into();
        let places = |host, repository| {
            let found = find(&json!({"auths": auths}).to_string(), host, repository).unwrap();
            found.into_iter().map(|credential| credential.place).collect::<Vec<_>>()
        };
        assert_eq!(places("docker.io", "library/a"), ["docker.io"]);
        assert_eq!(places("r.example", "acme/a"), ["r.example/acme", "*.example"]);
        assert_eq!(places("r.example:5000", "acme/a"), ["r.example:5000"]);
        assert_eq!(places("a.r.example", "a"), [""; 0]);
    }
}
