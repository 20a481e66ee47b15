//! What the user asks for, and its way to a plan.

mod builder;
mod centring;
mod disclosure;
mod draft;
mod keeping;
mod limits;
mod matrix_norms;
mod planning;
mod precision;
mod sampling;

pub use builder::Job;
