//! A formula as a graph in index notation, with bounds on every value.
//!
//! An operation names its axes by *labels*: first those of its result, and then those that it sums
//! over. So `*`, `@`, `sum` and `conv2d` are all one [`Op::Product`], and transposes and
//! broadcasting are only [`View`]s. Equal operations are one node.

pub mod arrays;
mod axes;
mod build;
mod division;
mod evaluate;
mod facts;
mod form;
mod interval;
mod node;
mod norms;
mod rounding;
mod selection;
mod validate;
mod view;
mod window;

pub use axes::FreeAxis;
pub use build::{Equation, Graph};
pub use facts::LARGEST_ACTIVATION;
pub use form::Form;
pub use interval::Interval;
pub use node::{Node, Op, Parts};
pub use norms::Norms;
pub use rounding::{Fixed, Rounding, drift};
pub use selection::Move;
pub use view::{Exponents, LARGEST_EXPONENT, Labels, View, first, members, set_of, volume};
pub use window::Window;
