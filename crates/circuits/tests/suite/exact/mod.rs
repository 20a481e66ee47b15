//! Exact bootstrapping, against plain arithmetic.

mod bootstrap;
mod extraction;
mod fixture;
mod refusals;
mod secure;
