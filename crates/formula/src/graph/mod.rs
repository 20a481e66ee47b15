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
mod fixed;
mod fold;
mod form;
mod interval;
mod node;
mod norms;
mod scales;
mod view;
mod window;

pub use axes::FreeAxis;
pub use build::{Graph, Rules};
pub use fixed::Level;
pub use form::Form;
pub use interval::Interval;
pub use node::{Node, Op};
pub use norms::Norms;
pub use scales::Exponents;
pub use view::{Labels, View, first, members, volume};
pub use window::Window;
