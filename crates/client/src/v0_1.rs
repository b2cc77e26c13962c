//! What release 0.1.0 offered, and has a successor.

use std::marker::PhantomData;

use kube::{Client, api::ListParams};
use serde_json::value::RawValue;

use crate::list::List;

/// A list under way. [`List`] holds only one object at a time.
pub struct Pages<'a> {
    /// `None` after the last page.
    list: Option<List>,
    client: PhantomData<&'a Client>,
}

impl<'a> Pages<'a> {
    /// Lists the objects at `path` that a field selector, which may be empty, selects.
    pub fn new(client: &'a Client, path: &str, fields: &str) -> Self {
        Self {
            list: Some(List::new(client, path, ListParams::default().fields(fields))),
            client: PhantomData,
        }
    }

    /// The next page, or `None` after the last.
    pub async fn next(&mut self) -> kube::Result<Option<Vec<Box<RawValue>>>> {
        let Some(mut list) = self.list.take() else {
            return Ok(None);
        };
        let mut page = Vec::new();
        while let Some(object) = list.next().await? {
            page.push(object);
            if page.len() == List::PAGE_SIZE as usize {
                self.list = Some(list);
                break;
            }
        }
        Ok(Some(page))
    }
}
