//! Drafts a network in the real ring.
//!
//! `ranges` decides what is proved and what is watched, and `degrees` gives each activation its polynomial. Those hold
//! for every ring. For each ring and each number of rows in a ciphertext, `precision` shares out the rest of the
//! tolerance, and `primes` and `settings` turn that into a chain. A measured tolerance goes by `simulation`. Where no
//! chain is long enough, or a long one is dear, `bootstraps` lets the layers go down a short one again and again.

mod bootstraps;
mod cost;
mod degrees;
mod design;
mod explanation;
mod fit;
mod footing;
mod joints;
mod levels;
mod offer;
mod precision;
mod primes;
mod proposal;
mod ranges;
mod sample;
mod sendings;
mod settings;
mod simulation;
mod streams;
mod trials;
mod watches;

pub(crate) use proposal::is_network;
pub(super) use proposal::propose;
