//! The router inside an application that has its own server, state and authentication.

use std::future::IntoFuture;
use std::thread;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::map_request;
use axum::routing::get;
use cipherblas_service::Caller;
use tokio::net::TcpListener;

use crate::harness::{SMALL, User, impatient, service, status};

async fn authenticate(mut request: Request) -> Result<Request, StatusCode> {
    let credentials = request.headers().get(header::AUTHORIZATION);
    let account = credentials.and_then(|value| value.to_str().ok());
    let caller = Caller::new(account.ok_or(StatusCode::FORBIDDEN)?);
    request.extensions_mut().insert(caller);
    Ok(request)
}

#[test]
fn the_application_decides_who_may_ask_and_who_is_counted() {
    let service = service(&SMALL, |limits| limits.rows_per_caller = Some(4));
    let application = Router::new()
        .route(
            "/",
            get(|State(text): State<&'static str>| async move { text }),
        )
        .nest("/teams/{team}/private", service.router())
        .layer(map_request(authenticate))
        .with_state("home");
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build().unwrap();
    let socket = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/teams/7/private/", socket.local_addr().unwrap());
    thread::spawn(move || runtime.block_on(axum::serve(socket, application).into_future()));

    assert_eq!(status(impatient(&url).build().unwrap().names()), 403);
    for account in ["ada", "bob"] {
        let user = User::new(&impatient(&url).token(account).build().unwrap(), "job");
        user.assert_gets(&SMALL, 1);
        assert_eq!(status(user.ask(&SMALL.operand(2))), 429);
    }
}
