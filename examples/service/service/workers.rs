//! Admits a bounded number of requests, and runs their work off the async thread.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use http_body_util::LengthLimitError;
use tokio::sync::Semaphore;

use super::limits::Limits;
use super::refusal::Refusal;

pub struct Workers {
    places: Arc<Semaphore>,
    turns: Arc<Semaphore>,
    upload: Duration,
}

impl Workers {
    pub fn new(limits: Limits) -> Self {
        Self {
            places: Arc::new(Semaphore::new(limits.requests)),
            turns: Arc::new(Semaphore::new(limits.workers)),
            upload: limits.upload,
        }
    }

    /// Reads a body of at most `limit` bytes, and gives it to `work` on a thread that may block.
    pub async fn run<T: Send + 'static>(
        &self,
        body: Body,
        limit: u64,
        work: impl FnOnce(&[u8]) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        // The place is taken before the body is read, so it bounds buffered bytes too.
        let place = self
            .places
            .clone()
            .try_acquire_owned()
            .map_err(|_| Refusal::Busy)?;
        let upload = tokio::time::timeout(self.upload, read(body, limit));
        let bytes = upload.await.map_err(|_| Refusal::TooSlow)??;
        let turn = self
            .turns
            .clone()
            .acquire_owned()
            .await
            .map_err(Refusal::internal)?;
        let task = tokio::task::spawn_blocking(move || {
            // A client that hangs up does not stop the work, so the work holds the permits.
            let _permits = (place, turn);
            work(&bytes)
        });
        task.await.map_err(Refusal::internal)?
    }
}

async fn read(body: Body, limit: u64) -> Result<Bytes, Refusal> {
    if body.size_hint().lower() > limit {
        return Err(Refusal::TooLarge { limit });
    }
    // A chunked body declares no length, so it is counted as it arrives.
    let bytes = to_bytes(body, usize::try_from(limit).unwrap_or(usize::MAX)).await;
    bytes.map_err(|error| match error.into_inner() {
        cause if cause.is::<LengthLimitError>() => Refusal::TooLarge { limit },
        cause => Refusal::Malformed(cause.to_string()),
    })
}
