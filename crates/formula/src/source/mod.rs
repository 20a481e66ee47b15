//! What a plan computes: a statement, its graph, and the way from each result to what the server
//! computes for it.

mod checked;
mod decoding;
mod encoding;
mod file;
mod finish;
mod index;
mod shapes;
mod target;
mod totals;

pub use checked::{Source, too_wide_for_fixed_point};
pub use decoding::Estimate;
pub use encoding::{Adjustment, Encoded};
pub use file::Origin;
pub use finish::Finish;
pub use index::Index;
pub use target::{Target, fixed_error, scale_span};
