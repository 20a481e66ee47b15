//! Who takes which step of a formula.
//!
//! The server multiplies and adds. Any other step is *local*: it falls to a party that has its arguments in the clear.
//!
//! | Stage | Runs in | Reads | Gives |
//! |---|---|---|---|
//! | An opening | `encrypt` | One secret operand | The array that is encrypted for it |
//! | The derived operands | `prepare` | Plain operands | Further plain operands |
//! | The server's | `eval` | All of those | The replies |
//! | The closing | `decrypt` | The replies | The results |
//!
//! A plan stores only the server's graph. Loading it places the steps again, so the rules here are part of the file
//! format, and the stored plans in the tests pin them.

mod any_size;
mod disclosure;
mod evaluate;
mod local;
mod normalising;
mod opening;
mod owners;
mod padding;
mod placement;
mod radii;
mod ranges;
mod slopes;
mod split;
mod systems;

pub use any_size::AnySize;
pub(crate) use local::Ball;
pub use local::Local;
pub use opening::Opening;
pub use padding::Padding;
pub use placement::Consent;
pub use slopes::Outcome;
pub use split::{Heading, Stages};
