//! HTTP responses, and errors that become them.

use bytes::Bytes;
use http::{HeaderValue, StatusCode, header};
use http_body_util::Full;
use serde_json::json;

/// A parser's message may quote its input at any length.
const MAX_MESSAGE_BYTES: usize = 2048;

/// An HTTP error. Unlike a denial, it makes the API server follow the entry's failure policy.
#[derive(Debug)]
pub struct Refusal {
    /// The status code.
    pub status: StatusCode,
    /// The cause.
    pub message: String,
}

impl Refusal {
    /// A refusal with any status.
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }

    /// The request is malformed.
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// The server cannot answer now.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    /// Nothing is served at the path.
    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "nothing is served at this path")
    }

    /// The refusal as a `Status`, whose message the API server passes on to its client.
    pub fn into_reply(mut self) -> Reply {
        self.message
            .truncate(self.message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let status = json!({
            "apiVersion": "v1",
            "kind": "Status",
            "status": "Failure",
            "code": self.status.as_u16(),
            "reason": self.status.canonical_reason().unwrap_or_default().replace(' ', ""),
            "message": self.message,
        });
        reply(self.status, "application/json", status.to_string())
    }
}

/// An HTTP response.
pub type Reply = http::Response<Full<Bytes>>;

/// Builds a response.
pub fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Reply::new(Full::new(body.into()));
    *reply.status_mut() = status;
    reply
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}
