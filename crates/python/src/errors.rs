//! Turns the library's refusals into the package's exceptions.

use cipherblas::Error;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// The exception for a refusal. A failed read or write is Python's own `OSError`.
pub fn raised(error: Error) -> PyErr {
    if let Error::Io(cause) = error {
        return cause.into();
    }
    Python::attach(|py| {
        let details = PyDict::new(py);
        match classify(&error, &details) {
            Ok(class) => exception(class, &error.to_string(), &details),
            Err(failure) => failure,
        }
    })
}

/// An exception of the `class` in `cipherblas._errors`, with these `details` as its attributes.
pub fn exception(class: &str, message: &str, details: &Bound<'_, PyDict>) -> PyErr {
    let made = details
        .py()
        .import("cipherblas._errors")
        .and_then(|module| module.call_method1("from_native", (class, message, details)));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

/// Names the class for an `error`, and fills in its `details`.
fn classify(error: &Error, details: &Bound<'_, PyDict>) -> PyResult<&'static str> {
    Ok(match error {
        Error::Invalid(_) => "InvalidError",
        Error::Unsupported(_) => "UnsupportedError",
        Error::OutOfBounds(entry) => {
            details.set_item("row", entry.row)?;
            details.set_item("column", entry.column)?;
            "OutOfBoundsError"
        }
        Error::Tolerance { best, .. } => {
            details.set_item("best", best)?;
            "ToleranceError"
        }
        Error::Noise {
            bound, accepting, ..
        } => {
            details.set_item("bound", bound)?;
            details.set_item("accepting", accepting)?;
            "NoiseError"
        }
        Error::Limit(_) => "LimitError",
        Error::Mismatch(_) => "MismatchError",
        Error::Damaged(_) => "DamagedError",
        Error::Version { .. } => "VersionError",
        _ => "Error",
    })
}
