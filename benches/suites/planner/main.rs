//! Holds the planner's choices against measurements, on one thread.
//!
//! `grid` runs the alternatives for each shape, and `small` for the quick ones. `bounds` compares
//! promised bounds with errors, and `search` times a private search.

mod bounds;
mod grid;
mod picture;
mod search;
mod trial;

use anyhow::Result;
use cipherblas_benches::{chosen, on_threads};

fn main() -> Result<()> {
    on_threads(1, || {
        if chosen("search") {
            search::run()?;
        }
        if chosen("bounds") {
            bounds::ratios()?;
        }
        if chosen("grid") || chosen("small") {
            grid::run(!chosen("grid"))?;
        }
        Ok(())
    })
}
