//! Tables in files: arrays of numbers, and sheets whose columns have names and may hold text.

mod binary;
pub mod csv;
mod format;
mod frame;
mod hints;
mod input;
pub mod npy;
pub mod npz;
#[cfg(any(test, fuzzing))]
pub mod oracle;
#[cfg(feature = "parquet")]
mod parquet;
mod result;
mod safetensors;
mod sheet;
mod size;
mod source;
mod tensors;

pub use format::Format;
pub use frame::Frame;
pub use hints::{Decimal, HeaderRow, Hints, Separator};
pub use input::STDIN;
pub use result::{Heading, Ids, Rows};
pub use size::bytes;
pub use source::{Request, Source, is_text, tensor_names};
pub use tensors::{Wanted, holds_tensors, is_model, locate};
