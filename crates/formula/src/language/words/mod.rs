//! The functions of a formula, with numpy's and PyTorch's arguments.

mod functions;
mod layers;
mod products;
mod shapes;
mod statistics;
mod table;
mod word;

pub(super) use products::LARGEST_POWER;
pub(super) use word::Word;
