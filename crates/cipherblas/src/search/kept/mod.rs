//! Drafts ops on kept data under RLWE.
//!
//! The first plan chooses [parameters] with room to spare, and every later one inherits them. The layouts follow from the
//! stored ones, so all that is left to search is the precision, and how many primes a question can do without.

mod cost;
mod inputs;
mod layouts;
mod lower;
mod parameters;
mod precision;
mod program;
mod proposal;
mod refusal;
mod scales;
mod space;

pub(super) use proposal::propose;
