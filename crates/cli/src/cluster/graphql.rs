//! One GraphQL exchange, on a connection that is already open.

use anyhow::{Context, Result, anyhow, bail};
use http_body_util::{BodyExt, Limited};
use hyper_util::rt::TokioIo;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use tokio::io::{AsyncRead, AsyncWrite};

const MAX_ANSWER: usize = 64 << 20;

#[derive(Serialize)]
pub struct Request<'a> {
    pub query: &'a str,
    pub variables: &'a Map<String, Value>,
    /// A replica on the host's network asks for it.
    #[serde(skip)]
    pub credential: String,
}

/// A GraphQL response, or the `Status` with which a replica refuses a request before it runs it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    data: Option<Value>,
    errors: Vec<QueryError>,
    kind: String,
    message: String,
}

#[derive(Deserialize)]
struct QueryError {
    message: String,
}

pub async fn post<T: DeserializeOwned>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: &Request<'_>,
) -> Result<T> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let request = http::Request::post("/graphql")
        .header("Host", "localhost")
        .header("Content-Type", "application/json")
        .header("Authorization", format!("Bearer {}", request.credential))
        .body(serde_json::to_string(request)?)?;
    let response = sender.send_request(request).await?;
    let body = Limited::new(response.into_body(), MAX_ANSWER);
    let body = body.collect().await.map_err(|error| anyhow!(error))?;
    read_data(&body.to_bytes())
}

fn read_data<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let Ok(response) = serde_json::from_slice::<Response>(body) else {
        bail!("{}", String::from_utf8_lossy(body).trim());
    };
    if let Some(error) = response.errors.first() {
        bail!("{}", error.message);
    }
    if response.kind == "Status" {
        bail!("{}", response.message);
    }
    let data = response.data.context("the answer has no data")?;
    serde_json::from_value(data).context("the answer is not what was asked for")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_refusal_gives_its_own_words() {
        let refusals = [
            (r#"{"data": null, "errors": [{"message": "too deep"}]}"#, "too deep"),
            (r#"{"kind": "Status", "message": "busy"}"#, "busy"),
            ("not found\n", "not found"),
            ("{}", "the answer has no data"),
        ];
        for (body, expected) in refusals {
            assert_eq!(read_data::<Value>(body.as_bytes()).unwrap_err().to_string(), expected);
        }
        assert_eq!(read_data::<u8>(br#"{"data": 1}"#).unwrap(), 1);
    }
}
