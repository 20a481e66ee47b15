//! An HTTP service for cipherblas plans, and its client.
//!
//! A `Service` holds prepared servers under names, and gives an axum router to mount in your own application. A
//! `Listener` runs a router by itself, with tokens and TLS. A `Remote` is the client. Its secret key never leaves the process.
//!
//! ```
//! # #[cfg(all(feature = "client", feature = "server"))] {
//! use cipherblas::ndarray::{Array1, array};
//! use cipherblas::{Client, Job, Operand, Server};
//! use cipherblas_service::{Listener, Remote, Service, ServiceLimits};
//!
//! let prices = array![[3, 5], [2, 1], [10, 8]];
//! let plan = Job::new("basket @ prices")?
//!     .encrypted("basket", Operand::integer([3], 0..=100))
//!     .plain("prices", Operand::like(&prices))
//!     .plan()?;
//! let service = Service::new(ServiceLimits::default());
//! service.publish("shop", Server::builder(&plan).plain("prices", &prices)?.prepare()?)?;
//! let listener = Listener::builder(([127, 0, 0, 1], 0)).start(service.router())?;
//!
//! let remote = Remote::new(&listener.url())?;
//! let plan = remote.plan("shop")?.require_tolerance(0.0)?;
//! let client = Client::generate(&plan)?;
//! let server = remote.register("shop", &plan, client.public_keys())?;
//! let reply = server.eval([&client.encrypt("basket", &array![4, 0, 1])?])?;
//! let totals: Array1<i64> = client.decrypt(&reply)?;
//! assert_eq!(totals, array![22, 28]);
//! # }
//! # Ok::<(), cipherblas_service::Error>(())
//! ```
//!
//! The features `client`, `server` and `tls` are on by default. With `client` alone, the crate needs neither axum nor tokio.

#![cfg_attr(not(all(feature = "client", feature = "server")), allow(dead_code))]

#[cfg(feature = "client")]
mod client;
mod error;
#[cfg(feature = "server")]
mod listener;
mod protocol;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "tls")]
mod tls;

#[cfg(feature = "server")]
pub use axum;
#[cfg(feature = "client")]
pub use client::{Remote, RemoteBuilder, RemoteServer};
pub use error::{Error, Result};
#[cfg(feature = "server")]
pub use listener::{Listener, ListenerBuilder};
#[cfg(feature = "server")]
pub use server::{Allowance, Caller, Service, ServiceLimits};

#[cfg(all(doctest, feature = "client", feature = "server"))]
#[doc = include_str!("../../../docs/service.md")]
struct ServiceExamples;
