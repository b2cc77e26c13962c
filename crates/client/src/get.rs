//! Reads one object as plain JSON, which keeps the fields that no type knows.

use kube::Client;

/// Reads the object at `path`, or `None` if there is none.
pub async fn get(client: &Client, path: &str) -> kube::Result<Option<serde_json::Value>> {
    let request = http::Request::get(path)
        .body(Vec::new())
        .map_err(kube::Error::HttpError)?;
    match client.request(request).await {
        Ok(object) => Ok(Some(object)),
        Err(kube::Error::Api(status)) if status.code == http::StatusCode::NOT_FOUND => Ok(None),
        Err(error) => Err(error),
    }
}
