//! Which axes of the operands a formula pairs up, entry by entry. In `x @ w.T`, the columns of `x`
//! *meet* those of `w`, and in `x @ w` they do not.
//!
//! A table's file can leave its shape or its order in doubt. This tells whether the doubt matters.

mod meetings;
#[cfg(test)]
mod tests;
mod walk;

pub use meetings::Meetings;

impl Meetings {
    /// Follows the axes of `operands`, each a name and a shape, through a formula that the library
    /// has parsed. It gives `None` if the shapes do not fit the formula.
    pub fn trace(formula: &str, operands: &[(&str, &[usize])]) -> Option<Self> {
        walk::trace(formula, operands)
    }
}
