//! Lists objects a page at a time, each still as text.

use kube::{
    Client,
    api::ListParams,
    core::{ListMeta, Request},
};
use serde::Deserialize;
use serde_json::value::RawValue;

/// A field selector for the Pods that have not finished.
pub const RUNNING_PODS: &str = "status.phase!=Succeeded,status.phase!=Failed";

const PAGE_SIZE: u32 = 200;

/// A list under way.
pub struct Pages<'a> {
    client: &'a Client,
    request: Request,
    /// `None` after the last page.
    params: Option<ListParams>,
}

impl<'a> Pages<'a> {
    /// Lists the objects at `path` that a field selector, which may be empty, selects.
    pub fn new(client: &'a Client, path: &str, fields: &str) -> Self {
        Self {
            client,
            request: Request::new(path),
            params: Some(ListParams::default().fields(fields).limit(PAGE_SIZE)),
        }
    }

    /// The next page, or `None` after the last.
    pub async fn next(&mut self) -> kube::Result<Option<Vec<Box<RawValue>>>> {
        #[derive(Deserialize)]
        struct Page {
            metadata: ListMeta,
            items: Option<Vec<Box<RawValue>>>,
        }
        let Some(params) = self.params.take() else { return Ok(None) };
        let page: Page = self.client.request(self.request.list(&params).map_err(kube::Error::BuildRequest)?).await?;
        self.params =
            page.metadata.continue_.filter(|token| !token.is_empty()).map(|token| params.continue_token(&token));
        Ok(Some(page.items.unwrap_or_default()))
    }
}

/// Reads the object at `path`, or `None` if there is none.
pub async fn get(client: &Client, path: &str) -> kube::Result<Option<serde_json::Value>> {
    match client.request(http::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        found => found.map(Some),
    }
}
