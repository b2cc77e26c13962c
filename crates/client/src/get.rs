//! Reads or posts one object as plain JSON, which keeps the fields that no type knows.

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

/// Posts an object to `path`, and returns the API server's answer.
pub async fn post(client: &Client, path: &str, object: &serde_json::Value) -> kube::Result<serde_json::Value> {
    let request = http::Request::post(path)
        .header(http::header::CONTENT_TYPE, "application/json")
        .body(object.to_string().into_bytes())
        .map_err(kube::Error::HttpError)?;
    client.request(request).await
}
