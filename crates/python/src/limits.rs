//! Reads the package's `Limits`, and sizes that are written as text.

use pyo3::prelude::*;

/// The library's limits, from an object with the attributes of `cipherblas.Limits`.
pub struct Limits(pub cipherblas::Limits);

impl<'py> FromPyObject<'_, 'py> for Limits {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut limits = cipherblas::Limits::default();
        for (name, field) in [
            ("file", &mut limits.file_bytes),
            ("memory", &mut limits.memory_bytes),
            ("entries", &mut limits.entries),
            ("rows", &mut limits.rows),
            ("formula", &mut limits.formula_bytes),
            ("nesting", &mut limits.formula_depth),
        ] {
            *field = given.getattr(name)?.extract()?;
        }
        Ok(Self(limits))
    }
}

/// The bytes in a size such as `500kB`, if it is one.
#[pyfunction]
pub fn parse_size(text: &str) -> Option<u64> {
    ::parse_size::parse_size(text).ok()
}
