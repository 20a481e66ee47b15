//! Arrays in `.npy` and `.csv` files, and among the tensors of `.safetensors` and `.npz` files.

mod array;
mod binary;
pub mod csv;
mod format;
mod input;
mod npy;
mod npz;
#[cfg(any(test, fuzzing))]
pub mod oracle;
mod safetensors;
mod size;
mod source;
mod tensors;

pub use array::Table;
pub(crate) use array::with_array;
pub use csv::is_integer;
pub use format::Format;
pub use size::bytes;
pub use source::{Request, Source, is_csv};
pub use tensors::locate;
