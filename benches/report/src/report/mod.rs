//! What a suite has found, as Markdown that reads well as plain text.

mod race;
mod section;
mod table;
mod target;
pub mod units;

pub use race::Race;
pub use section::Section;
pub use table::{Heading, markdown};
pub use target::{Goal, Target};
