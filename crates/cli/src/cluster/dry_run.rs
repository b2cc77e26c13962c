//! Asks the API server what it would do with a Pod, with the caller's own rights.

use anyhow::{Result, bail};
use http::{StatusCode, header};
use kube::{client::Body, core::response::StatusCause};
use podusher_engine::text;
use serde::Deserialize;
use serde_json::Value;

use super::{Cluster, error::is_lack_of_rights};

pub struct DryRunReply {
    /// The Pod as it would be stored, or why it would not be.
    pub result: Result<Value, String>,
    pub warnings: Vec<String>,
    /// What a refusal holds for programs.
    pub causes: Vec<StatusCause>,
}

impl Cluster {
    /// A refusal of the Pod is an answer. Not being allowed to ask is an error.
    pub async fn dry_run(&self, namespace: &str, pod: &Value) -> Result<DryRunReply> {
        self.dry_run_at(&format!("/api/v1/namespaces/{namespace}/pods"), pod)
            .await
    }

    /// Tries to add an object of any kind to the collection at `path`.
    pub async fn dry_run_at(&self, path: &str, object: &Value) -> Result<DryRunReply> {
        let request = http::Request::post(format!("{path}?dryRun=All"))
            .header(header::CONTENT_TYPE, "application/json")
            .body(Body::from(object.to_string().into_bytes()))?;
        // The typed client would drop the warnings.
        let (head, body) = self.client.send(request).await?.into_parts();
        let warnings = head.headers.get_all(header::WARNING).iter().map(warning_text).collect();
        let body = body.collect_bytes().await?;
        let Ok(answer) = serde_json::from_slice::<Value>(&body) else {
            bail!("the API server answered {}", head.status);
        };

        let message = text(&answer["message"]);
        let cannot_ask = [
            StatusCode::UNAUTHORIZED,
            StatusCode::NOT_FOUND,
            StatusCode::TOO_MANY_REQUESTS,
        ];
        if cannot_ask.contains(&head.status) || is_lack_of_rights(message) {
            bail!("{message}");
        }
        let causes = Vec::deserialize(&answer["details"]["causes"]).unwrap_or_default();
        let result = if head.status.is_success() {
            Ok(answer)
        } else {
            Err(message.to_owned())
        };
        Ok(DryRunReply {
            result,
            warnings,
            causes,
        })
    }
}

/// The header is `299 - "text"`, whose quoting is a part of JSON's.
fn warning_text(header: &header::HeaderValue) -> String {
    let whole = String::from_utf8_lossy(header.as_bytes());
    let quoted = whole.find('"').map_or("", |start| &whole[start..]);
    serde_json::from_str(quoted).unwrap_or_else(|_| whole.to_string())
}
