//! Sends requests, waits out a busy service, and turns failures into errors.

use std::io::{Read, Seek};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use cipherblas_runtime::Progress;
use ureq::http::{HeaderValue, Response, StatusCode, header};
use ureq::{Agent, Body, BodyReader, RequestBuilder, SendBody};

use super::body::Files;
use super::transport::{POLL, Watch};
use crate::error::{Error, Result};
use crate::protocol::{KEYS_HEADER, LENGTHS_HEADER};

/// The most that is shown of a refusal.
const REASON_BYTES: u64 = 1000;

/// The most that is read of a list of names.
const TEXT_BYTES: u64 = 1 << 20;

/// A longer body is sent only when the service has agreed to take it.
const ASK_FIRST_BYTES: u64 = 1 << 20;

/// The least wait after a refusal, whatever the service suggests.
const LEAST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct Http {
    /// The service's URL, with no slash at its end.
    pub(super) base: String,
    pub(super) authorization: Option<HeaderValue>,
    pub(super) retry_for: Duration,
    pub(super) watch: Watch,
    pub(super) agent: Agent,
}

impl Http {
    pub(super) fn with_progress(&self, progress: &Progress) -> Self {
        let watch = Watch {
            progress: progress.clone(),
            ..self.watch
        };
        Self {
            agent: watch.agent(self.agent.config().clone()),
            watch,
            ..self.clone()
        }
    }

    pub(super) fn get(&self, path: &str) -> Result<BodyReader<'static>> {
        self.retrying(|| Ok(self.authorized(self.agent.get(self.url(path))).call()))
    }

    pub(super) fn delete(&self, path: &str, keys_id: &str) -> Result<BodyReader<'static>> {
        self.retrying(|| {
            let request = self.authorized(self.agent.delete(self.url(path)));
            Ok(request.header(KEYS_HEADER, keys_id).call())
        })
    }

    pub(super) fn post(
        &self,
        path: &str,
        keys_id: Option<&str>,
        files: &mut [impl Read + Seek],
    ) -> Result<BodyReader<'static>> {
        self.retrying(|| {
            let mut body = Files::rewound(files)?;
            let total: u64 = body.lengths().iter().sum();
            let lengths = Vec::from_iter(body.lengths().iter().map(u64::to_string));
            let mut request = self
                .authorized(self.agent.post(self.url(path)))
                .content_type("application/octet-stream")
                .header(header::CONTENT_LENGTH, total);
            if lengths.len() > 1 {
                request = request.header(LENGTHS_HEADER, lengths.join(","));
            }
            if let Some(id) = keys_id {
                request = request.header(KEYS_HEADER, id);
            }
            if total > ASK_FIRST_BYTES {
                request = request.header(header::EXPECT, "100-continue");
            }
            Ok(request.send(SendBody::from_reader(&mut body)))
        })
    }

    /// Reads a short reply of text.
    pub(super) fn text(&self, reply: impl Read) -> Result<String> {
        let mut bytes = Vec::new();
        let read = reply.take(TEXT_BYTES).read_to_end(&mut bytes);
        read.map_err(|error| self.failure(error.into()))?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Refuses a reply that goes on. Reading to its end also frees the connection for another request.
    pub(super) fn expect_end(&self, reply: impl Read) -> Result<()> {
        if self.text(reply.take(1))?.is_empty() {
            return Ok(());
        }
        Err(self.foreign())
    }

    /// Tells a broken connection from a reply that its loader has refused.
    pub(super) fn loading_failure(&self, error: cipherblas_runtime::Error) -> Error {
        match error {
            cipherblas_runtime::Error::Io(cause) => self.failure(cause.into()),
            other => other.labelled("the service's reply").into(),
        }
    }

    pub(super) fn foreign(&self) -> Error {
        Error::Connection(format!(
            "{} does not answer as a cipherblas service does; check the URL",
            self.base
        ))
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    fn authorized<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match &self.authorization {
            Some(value) => request.header(header::AUTHORIZATION, value),
            None => request,
        }
    }

    /// Sends again for as long as the service is busy and the time allows.
    fn retrying(
        &self,
        mut send: impl FnMut() -> Result<Result<Response<Body>, ureq::Error>>,
    ) -> Result<BodyReader<'static>> {
        let start = Instant::now();
        loop {
            let response = send()?.map_err(|error| self.failure(error))?;
            if response.status().is_success() {
                return Ok(response.into_body().into_reader());
            }
            let remaining = self.retry_for.saturating_sub(start.elapsed());
            let pause = suggested_pause(&response).filter(|pause| *pause <= remaining);
            let refusal = refusal(response);
            self.sleep(pause.ok_or(refusal)?)?;
        }
    }

    fn sleep(&self, pause: Duration) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < pause {
            self.watch.check_cancelled()?;
            thread::sleep(POLL);
        }
        Ok(())
    }

    fn failure(&self, error: ureq::Error) -> Error {
        if let Err(cancelled) = self.watch.check_cancelled() {
            return cancelled.into();
        }
        let base = &self.base;
        Error::Connection(match error {
            ureq::Error::Timeout(ureq::Timeout::PerRead | ureq::Timeout::PerWrite) => format!(
                "{base} was silent for {:?}; if its work takes longer, raise the timeout",
                self.watch.silence
            ),
            ureq::Error::Protocol(_) => return self.foreign(),
            other => format!("the connection to {base} failed: {}", other.into_io()),
        })
    }
}

/// The wait before another try, if the refusal is one that passes.
fn suggested_pause(response: &Response<Body>) -> Option<Duration> {
    let passing = [
        StatusCode::TOO_MANY_REQUESTS,
        StatusCode::SERVICE_UNAVAILABLE,
    ];
    let suggested = response.headers().get(header::RETRY_AFTER);
    let seconds = suggested.and_then(|value| value.to_str().ok()?.parse().ok());
    let pause = Duration::from_secs(seconds.unwrap_or(1)).max(LEAST_PAUSE);
    passing.contains(&response.status()).then_some(pause)
}

fn refusal(response: Response<Body>) -> Error {
    let status = response.status();
    let mut bytes = Vec::new();
    let mut body = response.into_body().into_reader().take(REASON_BYTES);
    // The status stands even if its explanation breaks off.
    body.read_to_end(&mut bytes).ok();
    let text = String::from_utf8_lossy(&bytes).replace(char::is_control, " ");
    let reason = Some(text.trim()).filter(|text| !text.is_empty());
    Error::Refused {
        status: status.as_u16(),
        reason: reason.or(status.canonical_reason()).unwrap_or("").into(),
    }
}

/// The token is not shown.
impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.base)
    }
}
