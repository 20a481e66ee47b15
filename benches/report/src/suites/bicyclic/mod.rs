//! Products of two encrypted matrices.

mod job;
mod tables;
mod targets;

use crate::bench::Set;
use crate::suite::Suite;

pub const SUITE: Suite = Suite {
    name: "bicyclic",
    title: "Two encrypted matrices",
    about: "\
The race at 64³ has entries in (−1, 1) and a tolerance of 0.001. The others are under the method
`bicyclic`, with entries in (−2, 2) and a tolerance of 0.01, against the bicyclic paper's best method
on SEAL. A *priced* baseline is an estimate: the paper's operation counts are multiplied by SEAL's
measured times, and its additions and rescalings count as free.",
    from: Set::Default,
    run: targets::run,
};

pub const PAPER: Suite = Suite {
    name: "bicyclic-paper",
    title: "The bicyclic paper's tables",
    about: "\
Tables 7 to 14 of Chen, Yang, Wu, Liu and Feng. Their times are from a Core i9-12900K, and include
encryption or key generation. Each stands beside the same algorithm on our engine, unless that would
be slow, and beside the planner's choice.",
    from: Set::Full,
    run: tables::run,
};
