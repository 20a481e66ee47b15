/// Keeps other crates from implementing the traits that require it.
pub trait Sealed {}
