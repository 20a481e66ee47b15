//! What a job declares about an operand, or measures in a sample of it.

mod declaration;
mod planning;

pub use declaration::Operand;
pub(crate) use declaration::Stored;
