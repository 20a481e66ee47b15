//! What each request does.

use std::io::BufRead;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::map_response_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use cipherblas_runtime::{Plan, PublicKeys};

use super::caller::Caller;
use super::evaluation::{Evaluation, Reply};
use super::keys::Entry;
use super::refusal::Refusal;
use super::state::Shared;
use super::upload::{Upload, discard};
use super::{download, metrics};
use crate::protocol::{KEYS_HEADER, LENGTHS_HEADER};

pub(super) fn router<S>(shared: Arc<Shared>) -> Router<S> {
    Router::new()
        .route("/health", get("ok\n"))
        .route("/metrics", get(report))
        .route("/plans", get(list))
        .route("/plans/{name}", get(plan_file))
        .route("/plans/{name}/keys", post(register).delete(unregister))
        .route("/plans/{name}/eval", post(evaluate))
        .method_not_allowed_fallback(wrong_method)
        .route_layer(map_response_with_state(shared.clone(), count))
        .with_state(shared)
}

/// The plan's name in a path. It is a struct, so that the application's own path may have parameters too.
#[derive(serde::Deserialize)]
struct Named {
    name: String,
}

async fn count(State(shared): State<Arc<Shared>>, response: Response) -> Response {
    let label = [("status", response.status().as_str().into())];
    shared.metrics.responses.get_or_create(&label).inc();
    response
}

async fn wrong_method(request: Request) -> Refusal {
    discard(request);
    let reason = "this route takes another method, which the header `allow` names";
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, reason)
}

async fn report(State(shared): State<Arc<Shared>>) -> Result<impl IntoResponse, Refusal> {
    let metrics = &shared.metrics;
    let keys = shared.keys.usage();
    metrics.open_requests.set(shared.requests.in_use() as i64);
    metrics.body_bytes.set(shared.bodies.in_use() as i64);
    metrics.reply_bytes.set(shared.replies.in_use() as i64);
    metrics.keys.set(keys.keys as i64);
    metrics.key_bytes.set(keys.bytes as i64);
    let text = metrics.text();
    let text = text.map_err(|_| Refusal::internal("the metrics cannot be written"))?;
    Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text))
}

async fn list(State(shared): State<Arc<Shared>>) -> String {
    let names = shared.catalog.names();
    names.into_iter().map(|name| name + "\n").collect()
}

async fn plan_file(
    State(shared): State<Arc<Shared>>,
    Path(path): Path<Named>,
) -> Result<Bytes, Refusal> {
    Ok(shared.catalog.get(&path.name)?.plan_file.clone())
}

async fn register(
    State(shared): State<Arc<Shared>>,
    Path(path): Path<Named>,
    caller: Caller,
    request: Request,
) -> Result<String, Refusal> {
    let mut upload = Upload::new(request);
    let model = shared.catalog.get(&path.name)?;
    let place = shared.requests.lease(&caller, 1)?;
    let mut body_lease = shared.bodies.lease(&caller, 0)?;
    let most = model.sizes.keys;
    let check_size = |bytes| {
        if bytes <= most {
            return Ok(());
        }
        Err(Refusal::too_large(format!(
            "this plan's public keys have {most} bytes, and the body has more; make keys for the plan that the service gives"
        )))
    };
    let receiving = upload.receive(&[], check_size, &mut body_lease, &shared.limits);
    let mut file = receiving.await?.swap_remove(0).into_reader()?;
    let lanes = model.lanes.clone();
    let load = move || {
        let _leases = [place, body_lease];
        let plan = model.server.plan();
        let keys = PublicKeys::read_from(plan, &mut file)?;
        if !file.fill_buf()?.is_empty() {
            return Err(Refusal::malformed("more bytes follow the keys' end"));
        }
        shared.keys.insert(Entry {
            keys,
            plan: plan.fingerprint(),
            owner: caller,
            bytes: model.loaded_key_bytes,
        })
    };
    lanes.for_size(most).run(load).await
}

async fn unregister(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
) -> Result<StatusCode, Refusal> {
    shared.keys.remove(keys_id(&headers)?);
    Ok(StatusCode::NO_CONTENT)
}

async fn evaluate(
    State(shared): State<Arc<Shared>>,
    Path(path): Path<Named>,
    caller: Caller,
    request: Request,
) -> Result<Response, Refusal> {
    let mut upload = Upload::new(request);
    let model = shared.catalog.get(&path.name)?;
    let plan = model.server.plan();
    let keys_id = keys_id(&upload.headers)?.to_owned();
    shared.keys.get(&keys_id, plan.fingerprint())?;
    let lengths = operand_lengths(&upload.headers, plan)?;
    let place = shared.requests.lease(&caller, 1)?;
    let mut body_lease = shared.bodies.lease(&caller, 0)?;

    let all_but_last = &lengths[..lengths.len().saturating_sub(1)];
    let receiving = upload.receive(all_but_last, |_| Ok(()), &mut body_lease, &shared.limits);
    let operands = receiving.await?;
    let received = operands.iter().map(|operand| operand.len());
    if !lengths.is_empty() && !received.eq(lengths) {
        return Err(Refusal::malformed(format!(
            "the header `{LENGTHS_HEADER}` does not add up to the size of the body"
        )));
    }
    let evaluation = Evaluation {
        reply: Reply::new(shared.replies.lease(&caller, 0)?),
        shared: shared.clone(),
        model,
        caller,
        keys_id,
        place,
        _body_lease: body_lease,
    };
    let Evaluation { reply, place, .. } = evaluation.run(operands).await?;
    let leases = [place, reply.lease];
    Ok(download::respond(reply.spool, leases, &shared.limits))
}

fn keys_id(headers: &HeaderMap) -> Result<&str, Refusal> {
    let id = headers.get(KEYS_HEADER).and_then(|id| id.to_str().ok());
    id.ok_or_else(|| {
        Refusal::malformed(format!(
            "the header `{KEYS_HEADER}` is missing; it takes the id that registering public keys gives"
        ))
    })
}

/// The declared size of each operand in the body. A single operand needs none.
fn operand_lengths(headers: &HeaderMap, plan: &Plan) -> Result<Vec<u64>, Refusal> {
    let mut lengths = Vec::new();
    if let Some(list) = headers.get(LENGTHS_HEADER) {
        let items = list.to_str().unwrap_or_default().split(',');
        let parsed: Result<_, _> = items.map(|item| item.trim().parse()).collect();
        lengths = parsed.map_err(|_| {
            Refusal::malformed(format!(
                "the header `{LENGTHS_HEADER}` takes numbers of bytes, with commas between"
            ))
        })?;
    }
    let needed = plan.program().inputs.len();
    let given = lengths.len().max(1);
    if given != needed {
        let reason = format!(
            "the number of encrypted operands is {needed} in the plan and {given} in the request; \
             send each once, with their sizes in the header `{LENGTHS_HEADER}`"
        );
        return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, reason));
    }
    Ok(lengths)
}
