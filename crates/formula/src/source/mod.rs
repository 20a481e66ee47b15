//! What a plan computes: a statement, its graph, and the way from each result to what the server
//! computes for it.

mod checked;
mod file;
mod index;
mod shapes;
mod target;

pub use checked::{Source, too_wide_for_fixed_point};
pub use file::Origin;
pub use index::Index;
pub use target::{Target, fixed_error, scale_span};
