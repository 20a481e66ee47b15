//! Sends a stored reply, and frees it if its client stops reading.

use std::io;

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream::poll_fn;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::limits::ServiceLimits;
use super::meter::Lease;
use super::pace::Pace;
use super::spool::{Spool, read_chunk};

/// A connection holds a few chunks of this size, and nothing else of a reply.
const CHUNK_BYTES: u64 = 128 << 10;

/// A response that streams `reply`, and holds the `leases` until its last chunk is on its way.
///
/// A connection whose client has stalled does not poll its body, so the body could never time out. A task of its own owns
/// the reply instead. That works under any HTTP server, with or without a timeout on writes.
pub(super) fn respond(reply: Spool, leases: [Lease; 2], limits: &ServiceLimits) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_LENGTH, reply.len().to_string()),
    ];
    let pace = Pace::start(limits);
    let (sender, mut chunks) = mpsc::channel(1);
    tokio::spawn(async move {
        // A body that ends short of its length closes the connection, which is all that can still be said.
        pump(reply, &sender, &pace).await.ok();
        drop(leases);
    });
    let stream = poll_fn(move |context| {
        let chunk = chunks.poll_recv(context);
        chunk.map(|chunk| chunk.map(Ok::<_, io::Error>))
    });
    (headers, Body::from_stream(stream)).into_response()
}

async fn pump(reply: Spool, sender: &mpsc::Sender<Bytes>, pace: &Pace) -> io::Result<()> {
    let length = reply.len();
    let is_in_memory = reply.is_in_memory();
    let mut reader = reply.into_reader()?;
    let mut sent = 0;
    while sent < length {
        let count = CHUNK_BYTES.min(length - sent);
        let read = move || read_chunk(&mut reader, count).map(|chunk| (chunk, reader));
        let chunk;
        (chunk, reader) = if is_in_memory {
            read()?
        } else {
            spawn_blocking(read).await??
        };
        let delivery = timeout(pace.patience(sent), sender.send(chunk)).await?;
        delivery.map_err(io::Error::other)?;
        sent += count;
    }
    Ok(())
}
