//! The wording of errors.

use std::fmt::Display;

use cipherblas_base::Error;

/// For a model that breaks ONNX's own rules.
pub(crate) fn damaged(cause: impl Display) -> Error {
    Error::Damaged(format!("this is no valid ONNX model: {cause}"))
}

/// For a sound model that no formula expresses.
pub(crate) fn unsupported(cause: impl Display) -> Error {
    Error::Unsupported(cause.to_string())
}

/// A name from the file, cut short and with nothing in it that a terminal would act on.
pub(crate) fn quoted(name: &str) -> String {
    const SHOWN: usize = 100;
    let start = String::from_iter(name.chars().take(SHOWN));
    let rest = if start.len() < name.len() { "..." } else { "" };
    format!("`{}{rest}`", start.replace(char::is_control, " "))
}
