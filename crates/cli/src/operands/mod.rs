//! From the arguments of a command to its operands: which columns each takes, in which order, and with
//! which bounds.

mod bundles;
mod choosing;
mod given;
mod limits;
mod matching;
mod models;
mod opening;
mod program;
mod samples;
mod sampling;
mod settling;
mod vectors;

pub use bundles::expand_bundles;
pub use given::{Content, Given, left_out_json, meetings, plan_operands, shapes, skeleton};
pub use limits::ColumnLimits;
pub use opening::{Tables, hints, open_source};
pub use program::Program;
pub use samples::with_samples;
pub use sampling::{Sampled, note_bad_rows, read_whole};
pub use settling::settle;
