//! Lists objects one at a time. A page of 200 can take 300 MB, so it is never held whole.

mod page;

use kube::{
    Client,
    api::ListParams,
    core::{ListMeta, Request},
};
use serde::de::DeserializeOwned;

use self::page::Page;

/// A list under way.
pub struct List {
    client: Client,
    request: Request,
    only_metadata: bool,
    outlasts_its_version: bool,
    /// What asks for the next page. `None` after the last.
    params: Option<ListParams>,
    page: Option<Page>,
    resource_version: Option<String>,
}

impl List {
    /// How many objects one request asks for, unless the parameters say.
    pub const PAGE_SIZE: u32 = 200;

    /// Lists the objects at `path`.
    pub fn new(client: &Client, path: &str, mut params: ListParams) -> Self {
        params.limit.get_or_insert(Self::PAGE_SIZE);
        Self {
            client: client.clone(),
            request: Request::new(path),
            only_metadata: false,
            outlasts_its_version: false,
            params: Some(params),
            page: None,
            resource_version: None,
        }
    }

    /// Asks for just the metadata of each object.
    #[must_use]
    pub fn only_metadata(self) -> Self {
        Self {
            only_metadata: true,
            ..self
        }
    }

    /// Goes on from the same key in a newer version, once etcd has compacted the one that the list began with. No object
    /// that lasts is missed, but no watch may follow such a list.
    #[must_use]
    pub fn outlasting_its_version(self) -> Self {
        Self {
            outlasts_its_version: true,
            ..self
        }
    }

    /// The next object, or `None` after the last.
    pub async fn next<T: DeserializeOwned>(&mut self) -> kube::Result<Option<T>> {
        loop {
            if let Some(page) = &mut self.page {
                if let Some(object) = page.next().await? {
                    return Ok(Some(object));
                }
                let metadata = std::mem::take(&mut page.metadata);
                self.end_page(metadata);
            }
            let Some(params) = &mut self.params else {
                return Ok(None);
            };
            let request = if self.only_metadata {
                self.request.list_metadata(params)
            } else {
                self.request.list(params)
            };
            let request = request.map_err(kube::Error::BuildRequest)?;
            match self.client.request_stream(request).await {
                Ok(body) => self.page = Some(Page::new(body)),
                Err(error) => {
                    let token = token_to_go_on(&error).filter(|_| self.outlasts_its_version);
                    if token.is_none() || token == params.continue_token {
                        return Err(error);
                    }
                    params.continue_token = token;
                }
            }
        }
    }

    fn end_page(&mut self, metadata: ListMeta) {
        self.page = None;
        self.resource_version = metadata.resource_version;
        match (&mut self.params, metadata.continue_) {
            (Some(params), Some(token)) if !token.is_empty() => params.continue_token = Some(token),
            _ => self.params = None,
        }
    }

    /// Once the list has ended, the version from which a watch goes on.
    pub fn resource_version(&self) -> Option<&str> {
        self.resource_version.as_deref()
    }
}

fn token_to_go_on(error: &kube::Error) -> Option<String> {
    match error {
        kube::Error::Api(status) if status.code == 410 => status.metadata.as_ref()?.continue_.clone(),
        _ => None,
    }
}
