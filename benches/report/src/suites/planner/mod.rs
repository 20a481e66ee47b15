//! Holds the planner's choices and promises against measurements.

mod bounds;
mod grid;
mod picture;
mod search;

use crate::bench::Set;
use crate::suite::Suite;

pub const BOUNDS: Suite = Suite {
    name: "bounds",
    title: "Bounds against errors",
    about: "\
How many times the promised bound is above the largest error, for random 64×64 matrices that fill
(−1, 1). Only `w` is plain. Most of the error is the shrinking of the result, whose size is known
well. Data that does not fill its bounds has a larger ratio.",
    from: Set::Default,
    run: bounds::run,
};

pub const SUITE: Suite = Suite {
    name: "planner",
    title: "The planner",
    about: "\
The search is one query against 4,096 embeddings of 384 values, at a tolerance of 0.0001. The grid
runs the chosen plan and its rivals for each shape, and draws [the methods' picture](methods.md). The
best rival of each kind runs if its estimate is within twice the least or under 0.3 s, and any other
if it is within 1.5 times and under 2 s. The estimates were fitted to this grid on an AMD Zen 4.",
    from: Set::Default,
    run: |bench| search::run(bench).and_then(|()| grid::run(bench)),
};
