//! Bounds the memory of one answer. Limits on objects and on fields do not: the two multiply.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use async_graphql::{
    Response, ServerError, ServerResult, Value,
    async_trait::async_trait,
    extensions::{Extension, ExtensionContext, ExtensionFactory, NextExecute, NextResolve, ResolveInfo},
};
use tokio::sync::SetOnce;

const MAX_BYTES: usize = 32 << 20;
/// What a field takes in the answer, besides its name and its text.
const FIELD_BYTES: usize = 160;

pub struct SizeLimit;

impl ExtensionFactory for SizeLimit {
    fn create(&self) -> Arc<dyn Extension> {
        Arc::new(Answer::default())
    }
}

#[derive(Default)]
struct Answer {
    bytes: AtomicUsize,
    /// The first error ends the query. The library would go on, and keep an error for each field that is left.
    error: SetOnce<ServerError>,
}

impl Answer {
    fn grow(&self, bytes: usize) {
        if self.bytes.fetch_add(bytes, Ordering::Relaxed) > MAX_BYTES {
            let message = format!(
                "The answer would take over {} MiB; ask for fewer fields.",
                MAX_BYTES >> 20
            );
            let _ = self.error.set(ServerError::new(message, None));
        }
    }
}

#[async_trait]
impl Extension for Answer {
    async fn execute(
        &self,
        context: &ExtensionContext<'_>,
        operation: Option<&str>,
        next: NextExecute<'_>,
    ) -> Response {
        tokio::select! {
            response = next.run(context, operation) => response,
            error = self.error.wait() => Response::from_errors(vec![error.clone()]),
        }
    }

    async fn resolve(
        &self,
        context: &ExtensionContext<'_>,
        field: ResolveInfo<'_>,
        next: NextResolve<'_>,
    ) -> ServerResult<Option<Value>> {
        self.grow(FIELD_BYTES + field.alias.unwrap_or(field.name).len());
        if !self.error.initialized() {
            match next.run(context, field).await {
                Ok(value) => {
                    if let Some(Value::String(text)) = &value {
                        self.grow(text.len());
                    }
                    return Ok(value);
                }
                Err(error) => drop(self.error.set(error)),
            }
        }
        std::future::pending().await
    }
}
