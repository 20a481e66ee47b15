//! Each suite is one section of the report.

mod additive;
mod bicyclic;
mod blas;
mod bootstrapping;
mod cussen;
mod exact_bootstrapping;
mod formats;
mod halevi_shoup;
pub mod kept;
mod kernels;
mod layer;
mod neighbours;
mod networks;
mod planner;
mod privacy;
mod search;
mod service;
mod slots;
mod spellings;
mod threads;
mod variant;

use crate::suite::Suite;

/// Every suite, in the order of the report.
pub const SUITES: &[Suite] = &[
    layer::SUITE,
    search::SUITE,
    bicyclic::SUITE,
    slots::SUITE,
    additive::SUITE,
    blas::SUITE,
    formats::SUITE,
    halevi_shoup::SUITE,
    bootstrapping::SUITE,
    exact_bootstrapping::SUITE,
    cussen::SUITE,
    planner::BOUNDS,
    planner::SUITE,
    privacy::SUITE,
    neighbours::SUITE,
    spellings::SUITE,
    kept::SUITE,
    networks::SUITE,
    networks::DEEP,
    service::SUITE,
    threads::SUITE,
    kernels::SUITE,
    bicyclic::PAPER,
];
