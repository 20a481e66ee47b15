//! Recognises a formula that is one chain of matrix products plus a plain term. The ops that multiply
//! whole inputs need this form.

mod chain;
mod recognise;
mod sum;

pub use recognise::Recognised;
