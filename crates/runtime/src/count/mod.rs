//! The count of the values that have been shown under a key, for plans with a [budget](crate::Plan::counted_values).

mod file;
mod ledger;
mod shared;

pub(crate) use ledger::{Portion, ReplyName};
pub(crate) use shared::Count;
