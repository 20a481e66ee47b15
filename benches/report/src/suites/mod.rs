//! Each suite is one section of the report.

mod additive;
mod bicyclic;
mod blas;
mod cussen;
mod formats;
mod halevi_shoup;
mod kernels;
mod layer;
mod planner;
mod privacy;
mod slots;
mod threads;

use anyhow::Result;

use crate::bench::Bench;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Set {
    /// Minutes and under 2 GB on a small board.
    Default,
    /// Every target, and the peers.
    Scoreboard,
    /// Every target, and all of the papers' tables.
    Full,
}

pub struct Suite {
    pub name: &'static str,
    pub title: &'static str,
    /// What it measures, in Markdown.
    pub about: &'static str,
    /// The least set that has it.
    pub from: Set,
    pub run: fn(&mut Bench) -> Result<()>,
}

pub const SUITES: &[Suite] = &[
    layer::SUITE,
    bicyclic::SUITE,
    slots::SUITE,
    additive::SUITE,
    blas::SUITE,
    formats::SUITE,
    halevi_shoup::SUITE,
    cussen::SUITE,
    planner::BOUNDS,
    planner::SUITE,
    privacy::SUITE,
    threads::SUITE,
    kernels::SUITE,
    bicyclic::PAPER,
];
