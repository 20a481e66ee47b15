//! One plan of a service, with one client's keys registered.

use std::fmt;
use std::io::{Cursor, Read, Seek};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cipherblas_runtime::{Ciphertext, Plan, Progress, PublicKeys};
use ureq::http::StatusCode;

use super::http::Http;
use crate::error::{Error, Result};
use crate::protocol::is_name;

/// How often one call registers keys that the service has forgotten.
const REGISTRATIONS: usize = 3;

/// Evaluates one plan at a service for one client, as a local `Server` would. [`Remote::register`](crate::Remote::register) gives it.
///
/// If the service has restarted or has made room for others, it registers the keys again. Threads may share it.
#[derive(Clone)]
pub struct RemoteServer {
    http: Http,
    name: String,
    plan: Plan,
    keys: PublicKeys,
    /// What the service calls the keys.
    keys_id: Arc<Mutex<String>>,
}

impl RemoteServer {
    pub(super) fn register(http: Http, name: &str, plan: &Plan, keys: &PublicKeys) -> Result<Self> {
        let server = Self {
            http,
            name: name.into(),
            plan: plan.clone(),
            keys: keys.clone(),
            keys_id: Arc::default(),
        };
        *server.keys_id() = server.send_keys()?;
        Ok(server)
    }

    /// A handle for these keys whose calls are cancelled by `progress`. The service then stops its work too.
    #[must_use]
    pub fn with_progress(&self, progress: &Progress) -> Self {
        Self {
            http: self.http.with_progress(progress),
            ..self.clone()
        }
    }

    /// The plan that the keys were registered for.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Has the service compute the formula on the encrypted operands, given in any order.
    ///
    /// # Errors
    ///
    /// It fails as [`eval_all`](Self::eval_all) does, and refuses a plan with several replies.
    pub fn eval<'a>(&self, inputs: impl IntoIterator<Item = &'a Ciphertext>) -> Result<Ciphertext> {
        let replies = self.plan.replies();
        if replies > 1 {
            return Err(Error::Invalid(format!(
                "this plan has {replies} replies; use `eval_all`"
            )));
        }
        Ok(self.eval_all(inputs)?.swap_remove(0))
    }

    /// Has the service compute every reply, for `Client::decrypt_all`.
    ///
    /// # Errors
    ///
    /// It fails if the service cannot be reached or refuses, and if a reply is damaged or of another plan.
    pub fn eval_all<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a Ciphertext>,
    ) -> Result<Vec<Ciphertext>> {
        let files = inputs.into_iter().map(Ciphertext::to_bytes);
        let mut body = self.eval_files(&mut Vec::from_iter(files.map(Cursor::new)))?;
        let replies =
            (0..self.plan.replies()).map(|_| Ciphertext::read_from(&self.plan, &mut body));
        let replies: Result<Vec<_>, _> = replies.collect();
        let replies = replies.map_err(|error| self.http.loading_failure(error))?;
        self.http.expect_end(body)?;
        Ok(replies)
    }

    /// Streams the file of each encrypted operand to the service, and gives the result's file as a stream. Tables in row
    /// blocks go this way, and a `BlockReader` reads the result. Read it steadily, or the service drops it.
    ///
    /// # Errors
    ///
    /// It fails if a file cannot be read, and if the service cannot be reached or refuses.
    pub fn eval_files<R: Read + Seek>(&self, files: &mut [R]) -> Result<impl Read + Send + use<R>> {
        let path = format!("/plans/{}/eval", self.name);
        let mut registrations = 0;
        loop {
            let id = self.keys_id().clone();
            match self.http.post(&path, Some(&id), files) {
                Err(Error::Refused { status, .. })
                    if status == StatusCode::GONE && registrations < REGISTRATIONS => {}
                outcome => return outcome,
            }
            registrations += 1;
            // Another thread may have registered them meanwhile.
            if *self.keys_id() == id {
                let new_id = self.send_keys()?;
                *self.keys_id() = new_id;
            }
        }
    }

    /// Lets the service free the keys now. Otherwise it keeps them until it needs the room.
    ///
    /// # Errors
    ///
    /// It fails if the service cannot be reached or refuses.
    pub fn unregister(self) -> Result<()> {
        let id = self.keys_id().clone();
        let reply = self.http.delete(&self.keys_path(), &id)?;
        self.http.expect_end(reply)
    }

    fn send_keys(&self) -> Result<String> {
        let mut files = [Cursor::new(self.keys.to_bytes())];
        let reply = self.http.post(&self.keys_path(), None, &mut files)?;
        let id = self.http.text(reply)?;
        if !is_name(&id) {
            return Err(self.http.foreign());
        }
        Ok(id)
    }

    fn keys_path(&self) -> String {
        format!("/plans/{}/keys", self.name)
    }

    fn keys_id(&self) -> MutexGuard<'_, String> {
        self.keys_id.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The keys' id is not shown, because whoever has it can remove them.
impl fmt::Debug for RemoteServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteServer")
            .field("url", &self.http)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
