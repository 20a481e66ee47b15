//! What every suite declares.

use anyhow::Result;

use crate::bench::{Bench, Set};

/// One section of the report, and the code that measures it.
pub struct Suite {
    pub name: &'static str,
    pub title: &'static str,
    /// What it measures, in Markdown.
    pub about: &'static str,
    /// The least set that has it.
    pub from: Set,
    pub run: fn(&mut Bench) -> Result<()>,
}

#[cfg(test)]
impl Suite {
    /// A suite that measures nothing. A test that named a real one would have to compile its jobs.
    pub fn idle(name: &'static str) -> Self {
        Self {
            name,
            title: "",
            about: "",
            from: Set::Default,
            run: |_| Ok(()),
        }
    }
}
