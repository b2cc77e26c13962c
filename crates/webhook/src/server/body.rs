//! Reads request bodies within limits on size, time and the memory of all of them together.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use crate::reply::Refusal;

/// An object reaches 3 MiB, and an update holds two.
const MAX_BODY: usize = 8 << 20;
/// A body up to this size, as nearly every Pod's is, never waits for room.
const SMALL_BODY: usize = 64 << 10;
/// What all larger bodies may take together.
const ROOM: usize = 32 << 20;
const ROOM_WAIT: Duration = Duration::from_secs(2);
const READ_TIME: Duration = Duration::from_secs(5);

pub(super) struct Bodies(Semaphore);

impl Default for Bodies {
    fn default() -> Self {
        Self(Semaphore::new(ROOM))
    }
}

impl Bodies {
    /// Reads a body. Its room is free again when the permit is dropped.
    pub(super) async fn read(&self, mut body: Incoming) -> Result<(Bytes, Option<SemaphorePermit<'_>>), Refusal> {
        let declared = body
            .size_hint()
            .exact()
            .map(|size| usize::try_from(size).unwrap_or(usize::MAX));
        if declared.is_some_and(|size| size > MAX_BODY) {
            // A client that is still sending would see a reset in place of the answer.
            let _ = timeout(Duration::from_secs(1), async {
                while let Some(Ok(_)) = body.frame().await {}
            })
            .await;
            return Err(too_large(MAX_BODY));
        }
        let size = declared.unwrap_or(MAX_BODY);
        let mut permit = None;
        if size > SMALL_BODY {
            let waited = timeout(ROOM_WAIT, self.0.acquire_many(u32::try_from(size).unwrap_or(u32::MAX))).await;
            let granted = waited.ok().and_then(Result::ok);
            permit = Some(granted.ok_or_else(|| Refusal::unavailable("too many large requests at once"))?);
        }
        Ok((read_body(body, MAX_BODY).await?, permit))
    }
}

/// Reads a body of at most `limit` bytes, which has five seconds to arrive.
pub async fn read_body(mut body: Incoming, limit: usize) -> Result<Bytes, Refusal> {
    let declared = usize::try_from(body.size_hint().lower())
        .ok()
        .filter(|size| *size <= limit);
    let mut bytes = Vec::with_capacity(declared.ok_or_else(|| too_large(limit))?);
    let read = async {
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| Refusal::bad_request(format!("cannot read the body: {error}")))?;
            let data = frame.data_ref().map_or(&[][..], |data| data);
            if bytes.len() + data.len() > limit {
                return Err(too_large(limit));
            }
            bytes.extend_from_slice(data);
        }
        Ok(())
    };
    timeout(READ_TIME, read)
        .await
        .map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))??;
    Ok(bytes.into())
}

fn too_large(limit: usize) -> Refusal {
    Refusal::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the body is larger than the limit of {limit} bytes"),
    )
}
