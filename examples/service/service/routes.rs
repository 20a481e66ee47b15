//! What each request does.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::routing::{get, post};
use cipherblas::{Ciphertext, Plan, PublicKeys, Server};

use super::keys::KeyStore;
use super::limits::Limits;
use super::refusal::Refusal;
use super::workers::Workers;

struct App {
    plan: Plan,
    server: Server,
    keys: KeyStore,
    workers: Workers,
}

pub fn router(plan: Plan, server: Server, limits: Limits) -> cipherblas::Result<Router> {
    let mut plan_file = Vec::new();
    plan.write_to(&mut plan_file)?;
    let app = App {
        plan,
        server,
        keys: KeyStore::new(limits.clients),
        workers: Workers::new(limits),
    };
    Ok(Router::new()
        .route("/plan", get(Bytes::from(plan_file)))
        .route("/keys", post(register))
        .route("/eval", post(eval))
        .with_state(Arc::new(app)))
}

async fn register(State(app): State<Arc<App>>, body: Body) -> Result<String, Refusal> {
    let plan = app.plan.clone();
    let parse = move |bytes: &[u8]| Ok(PublicKeys::read_from(&plan, bytes)?);
    app.keys
        .insert(app.workers.run(body, app.plan.sizes().keys, parse).await?)
}

async fn eval(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Vec<u8>, Refusal> {
    let keys = token(&headers).and_then(|token| app.keys.get(token));
    let keys = keys.ok_or(Refusal::UnknownClient)?;
    let plan = app.plan.clone();
    let server = app.server.clone();
    let compute = move |bytes: &[u8]| {
        let input = Ciphertext::read_from(&plan, bytes)?;
        check_shape(&plan, &input)?;
        let mut reply = Vec::new();
        server.eval(&keys, [&input])?.write_to(&mut reply)?;
        Ok(reply)
    };
    app.workers.run(body, app.plan.sizes().input, compute).await
}

fn token(headers: &HeaderMap) -> Option<&str> {
    headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .strip_prefix("Bearer ")
}

/// A plan may take any number of rows, but its sizes hold only for the declared number.
fn check_shape(plan: &Plan, input: &Ciphertext) -> Result<(), Refusal> {
    match input.operand().and_then(|name| plan.operand_shape(name)) {
        Some(shape) if shape != input.shape() => Err(Refusal::Unusable(format!(
            "the operand must have the shape {shape:?}"
        ))),
        _ => Ok(()),
    }
}
