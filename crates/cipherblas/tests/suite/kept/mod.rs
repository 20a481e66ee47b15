//! Data that stays at the server, and the later plans that read it.

mod growth;
mod protection;
mod questions;
mod refusals;
mod store;
mod totals;
mod unlimited;
