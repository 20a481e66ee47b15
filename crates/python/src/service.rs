//! The client of a service.

use std::path::PathBuf;
use std::time::Duration;

use cipherblas::{BlockReader, Progress};
use cipherblas_service::{Error, Result};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;

use crate::ciphertext::RowBlock;
use crate::errors::{exception, raised};
use crate::files::{Source, store};
use crate::keys::PublicKeys;
use crate::limits::Limits;
use crate::plan::Plan;
use crate::threads::Threads;

/// The keywords of `cipherblas.service.Remote`.
#[derive(FromPyObject)]
pub struct Settings {
    token: Option<String>,
    plain_http: bool,
    authorities: Option<PyBackedBytes>,
    timeout: Duration,
    retry_for: Duration,
    limits: Limits,
}

/// A service, and how to reach it.
#[pyclass(frozen, module = "cipherblas._native")]
pub struct Remote(cipherblas_service::Remote);

#[pymethods]
impl Remote {
    #[new]
    fn new(py: Python<'_>, url: &str, settings: Settings) -> PyResult<Self> {
        let mut builder = cipherblas_service::Remote::builder(url)
            .timeout(settings.timeout)
            .retry_for(settings.retry_for)
            .limits(settings.limits.0);
        if let Some(token) = &settings.token {
            builder = builder.token(token);
        }
        if let Some(pem) = &settings.authorities {
            builder = builder.authorities(pem);
        }
        if settings.plain_http {
            builder = builder.plain_http();
        }
        call(py, |_| builder.build().map(Self))
    }

    fn names(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        let remote = self.0.clone();
        call(py, move |progress| remote.with_progress(progress).names())
    }

    fn plan(&self, py: Python<'_>, name: String) -> PyResult<Plan> {
        let remote = self.0.clone();
        call(py, move |progress| {
            remote.with_progress(progress).plan(&name).map(Plan)
        })
    }

    fn register(
        &self,
        py: Python<'_>,
        name: String,
        plan: &Plan,
        keys: &PublicKeys,
    ) -> PyResult<RemoteServer> {
        let remote = self.0.clone();
        let plan = plan.0.clone();
        let keys = keys.0.clone();
        call(py, move |progress| {
            let server = remote.with_progress(progress).register(&name, &plan, &keys);
            server.map(RemoteServer)
        })
    }
}

/// One plan of a service, with one client's keys registered.
#[pyclass(frozen, module = "cipherblas._native")]
pub struct RemoteServer(cipherblas_service::RemoteServer);

#[pymethods]
impl RemoteServer {
    /// Has the service evaluate operands of one row block each.
    fn eval(&self, py: Python<'_>, inputs: Vec<PyRef<'_, RowBlock>>) -> PyResult<RowBlock> {
        let server = self.0.clone();
        let inputs = Vec::from_iter(inputs.iter().flat_map(|input| input.0.clone()));
        call(py, move |progress| {
            server
                .with_progress(progress)
                .eval_all(&inputs)
                .map(RowBlock)
        })
    }

    /// Streams stored operands to the service, and stores each row block of the reply once it is checked.
    fn eval_stored(
        &self,
        py: Python<'_>,
        inputs: Vec<Source>,
        path: Option<PathBuf>,
    ) -> PyResult<Vec<u8>> {
        let server = self.0.clone();
        call(py, move |progress| {
            let files: cipherblas::Result<Vec<_>> = inputs.iter().map(Source::open).collect();
            let reply = server.with_progress(progress).eval_files(&mut files?)?;
            let mut blocks = BlockReader::new(server.plan(), "the service's reply", reply)?;
            Ok(store(path, |writer| {
                blocks.try_for_each(|block| block?.write_to(&mut *writer))
            })?)
        })
    }

    fn unregister(&self, py: Python<'_>) -> PyResult<()> {
        let server = self.0.clone();
        call(py, move |progress| {
            server.with_progress(progress).unregister()
        })
    }
}

/// Runs a `request` on a thread of its own, so that waiting for the network holds up no computation.
fn call<T: Send + 'static>(
    py: Python<'_>,
    request: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let error = match Threads::new(1).run(py, |progress| Ok(request(progress)))? {
        Ok(value) => return Ok(value),
        Err(Error::Cipherblas(error)) => return Err(raised(error)),
        Err(Error::Invalid(message)) => return Err(raised(cipherblas::Error::Invalid(message))),
        Err(error) => error,
    };
    let details = PyDict::new(py);
    if let Error::Refused { status, .. } = &error {
        details.set_item("status", status)?;
    }
    Err(exception("ServiceError", &error.to_string(), &details))
}
