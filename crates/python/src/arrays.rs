//! Copies arrays from and to numpy. Work without the GIL never sees memory that Python can change.

use cipherblas::Error;
use cipherblas::ndarray::ArrayD;
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::errors::raised;

/// A copy of a numpy array of `float64` in the machine's byte order.
pub struct Values(pub ArrayD<f64>);

impl<'py> FromPyObject<'_, 'py> for Values {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let shape: Vec<usize> = array.getattr("shape")?.extract()?;
        let buffer = PyBuffer::<f64>::get(&array.call_method0("ravel")?)?;
        let mut entries = Vec::new();
        entries
            .try_reserve_exact(buffer.item_count())
            .map_err(|_| PyMemoryError::new_err("there is no memory for a copy of the array"))?;
        entries.resize(buffer.item_count(), 0.0);
        buffer.copy_to_slice(array.py(), &mut entries)?;
        ArrayD::from_shape_vec(shape, entries)
            .map(Self)
            .map_err(|cause| raised(Error::Invalid(cause.to_string())))
    }
}

/// An array that becomes a new one in numpy.
pub enum NewArray {
    Real(ArrayD<f64>),
    Integer(ArrayD<i64>),
}

impl<'py> IntoPyObject<'py> for NewArray {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self {
            Self::Real(values) => to_numpy(py, &values, "float64"),
            Self::Integer(values) => to_numpy(py, &values, "int64"),
        }
    }
}

fn to_numpy<'py, T: Element>(
    py: Python<'py>,
    values: &ArrayD<T>,
    dtype: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let numpy = py.import("numpy")?;
    let array = numpy.call_method1("empty", (values.shape(), dtype))?;
    let ordered = values.as_standard_layout();
    let entries = ordered.as_slice().expect("the layout is standard");
    // The flat view of a new array shares its memory.
    PyBuffer::get(&array.call_method0("ravel")?)?.copy_from_slice(py, entries)?;
    Ok(array)
}
