//! A client of the service. Its secret key never leaves the process.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use cipherblas::ndarray::Array2;
use cipherblas::{Ciphertext, Client, Plan, Security};
use ureq::http::{Response, StatusCode, header};
use ureq::{Agent, AsSendBody, Body};

/// The most that is read of a plan, a token or a message, whose sizes no plan gives.
const SMALL_REPLY: u64 = 1 << 20;

pub struct Session {
    http: Http,
    plan: Plan,
    client: Client,
    token: String,
}

impl Session {
    /// Fetches the plan, refuses it if it is too weak, and registers new keys.
    pub fn open(address: SocketAddr, security: Security, tolerance: f64) -> Result<Self> {
        let http = Http::new(address);
        let plan = http
            .plan()?
            .require_security(security)?
            .require_tolerance(tolerance)?;
        let client = Client::generate(&plan)?;
        let token = http.register(&client)?;
        Ok(Self {
            http,
            plan,
            client,
            token,
        })
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Has the service compute its formula on the operand `name`.
    pub fn eval(&mut self, name: &str, data: &Array2<f64>) -> Result<Array2<f64>> {
        let mut request = Vec::new();
        self.client.encrypt(name, data)?.write_to(&mut request)?;
        let send = |token| {
            self.http
                .post("/eval", Some(token), &request, self.plan.sizes().output)
        };
        let reply = match send(&self.token) {
            // The service has restarted, or has made room for other clients.
            Err(error) if Refused::status(&error) == Some(StatusCode::UNAUTHORIZED) => {
                let token = self.http.register(&self.client)?;
                let reply = send(&token);
                self.token = token;
                reply?
            }
            reply => reply?,
        };
        Ok(self
            .client
            .decrypt(&Ciphertext::read_from(&self.plan, &reply[..])?)?)
    }
}

/// The service's routes, over plain HTTP.
pub struct Http {
    agent: Agent,
    address: SocketAddr,
}

impl Http {
    pub fn new(address: SocketAddr) -> Self {
        let config = Agent::config_builder()
            // A proxy named in the environment could not reach a service on loopback.
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(120)));
        Self {
            agent: config.build().into(),
            address,
        }
    }

    pub fn plan(&self) -> Result<Plan> {
        let response = self
            .agent
            .get(format!("http://{}/plan", self.address))
            .call()?;
        Ok(Plan::read_from(&read(response, SMALL_REPLY)?[..])?)
    }

    /// Sends the client's public keys, and gives their token.
    pub fn register(&self, client: &Client) -> Result<String> {
        let mut keys = Vec::new();
        client.public_keys().write_to(&mut keys)?;
        Ok(String::from_utf8(self.post(
            "/keys",
            None,
            &keys,
            SMALL_REPLY,
        )?)?)
    }

    /// Gives a reply of at most `limit` bytes.
    pub fn post(
        &self,
        path: &str,
        token: Option<&str>,
        body: impl AsSendBody,
        limit: u64,
    ) -> Result<Vec<u8>> {
        let mut request = self.agent.post(format!("http://{}{path}", self.address));
        if let Some(token) = token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        // Asking first lets an early refusal arrive as a status, and not as a broken upload.
        read(
            request.header(header::EXPECT, "100-continue").send(body)?,
            limit,
        )
    }
}

fn read(mut response: Response<Body>, limit: u64) -> Result<Vec<u8>> {
    let status = response.status();
    let body = response.body_mut().with_config();
    if !status.is_success() {
        return Err(Refused {
            status,
            why: body.limit(SMALL_REPLY).read_to_string()?,
        }
        .into());
    }
    // ureq refuses a body that reaches its limit.
    Ok(body.limit(limit + 1).read_to_vec()?)
}

/// A reply whose status is not success.
#[derive(Debug)]
pub struct Refused {
    status: StatusCode,
    why: String,
}

impl Refused {
    /// The status behind `error`, if it is a refusal.
    pub fn status(error: &anyhow::Error) -> Option<StatusCode> {
        error.downcast_ref().map(|refused: &Self| refused.status)
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the service answered {}: {}",
            self.status,
            self.why.escape_debug()
        )
    }
}

impl std::error::Error for Refused {}
