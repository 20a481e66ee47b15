//! What the user asks for, and its way to a plan.

mod builder;
mod draft;
mod limits;
mod planning;
mod precision;

pub use builder::Job;
