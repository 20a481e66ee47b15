//! Receives a request's body, within its limits on size and time.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use futures_util::StreamExt;
use tokio::time::timeout;

use super::limits::ServiceLimits;
use super::meter::Lease;
use super::pace::Pace;
use super::refusal::Refusal;
use super::spool::Spool;

/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(5);

pub(super) struct Upload {
    pub(super) headers: HeaderMap,
    body: BodyDataStream,
    /// Whether bytes may be on their way. A client that has asked first sends none until the body is read.
    is_arriving: bool,
}

impl Upload {
    pub(super) fn new(request: Request) -> Self {
        let (parts, body) = request.into_parts();
        Self {
            is_arriving: !parts.headers.contains_key(header::EXPECT) && !body.is_end_stream(),
            headers: parts.headers,
            body: body.into_data_stream(),
        }
    }

    /// Stores a body that holds one file after the other. `lengths` has the size of each but the last. The `lease` grows
    /// with the body, and `check_size` may refuse it sooner.
    pub(super) async fn receive(
        &mut self,
        lengths: &[u64],
        check_size: impl Fn(u64) -> Result<(), Refusal>,
        lease: &mut Lease,
        limits: &ServiceLimits,
    ) -> Result<Vec<Spool>, Refusal> {
        let mut admit = |bytes| check_size(bytes).and_then(|()| lease.grow_to(bytes));
        admit(HttpBody::size_hint(&self.body).lower())?;
        self.is_arriving = true;
        let pace = Pace::start(limits);
        let mut received = 0;
        let mut files = Vec::new();
        let mut current = Spool::new();
        while let Some(mut chunk) = self.next_chunk(pace.patience(received)).await? {
            received += chunk.len() as u64;
            // A chunked body declares no length, so it is counted as it arrives.
            admit(received)?;
            while let Some(length) = lengths.get(files.len())
                && length - current.len() <= chunk.len() as u64
            {
                let end = chunk.split_to((length - current.len()) as usize);
                files.push(current.append(end).await?);
                current = Spool::new();
            }
            current = current.append(chunk).await?;
        }
        self.is_arriving = false;
        files.push(current);
        Ok(files)
    }

    async fn next_chunk(&mut self, patience: Duration) -> Result<Option<Bytes>, Refusal> {
        let Ok(chunk) = timeout(patience, self.body.next()).await else {
            return Err(Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                "the body has stalled or is too slow; send it again",
            ));
        };
        let broken = |_| Refusal::malformed("the body broke off, or its chunks are malformed");
        chunk.transpose().map_err(broken)
    }
}

/// Closing a connection with unread bytes resets it, and its client would never see the refusal.
impl Drop for Upload {
    fn drop(&mut self) {
        if self.is_arriving
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let mut body = std::mem::replace(&mut self.body, Body::empty().into_data_stream());
            runtime.spawn(timeout(LINGER, async move {
                while let Some(Ok(_)) = body.next().await {}
            }));
        }
    }
}

/// Drops a refused `request` so that its client still gets the refusal.
pub(crate) fn discard(request: Request) {
    drop(Upload::new(request));
}
