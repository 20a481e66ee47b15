//! What a plan may assume about an operand.

use cipherblas::Measurement;
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::errors::raised;
use crate::kept::Kept;
use crate::threads::Threads;

/// The attributes of `cipherblas.Operand`.
#[derive(FromPyObject)]
pub struct Declaration {
    shape: Vec<usize>,
    /// There is none for rows of any size.
    range: Option<[f64; 2]>,
    is_integer: bool,
    norm: Option<f64>,
    spectral: Option<f64>,
    norm1: Option<f64>,
    limits: Option<Vec<f64>>,
    row_limits: Option<Vec<f64>>,
    names: Vec<String>,
}

/// An operand that is declared, measured or kept.
#[pyclass(frozen, module = "cipherblas._native")]
pub struct Operand(pub cipherblas::Operand);

#[pymethods]
impl Operand {
    #[staticmethod]
    fn declared(declaration: Declaration) -> Self {
        use cipherblas::Operand as Bounds;
        let shape = declaration.shape;
        let mut bounds = match declaration.range {
            None => Bounds::any_size(shape),
            Some([low, high]) if declaration.is_integer => {
                Bounds::integer(shape, low as i64..=high as i64)
            }
            Some([low, high]) => Bounds::real(shape, low..=high),
        };
        if let Some(limit) = declaration.norm {
            bounds = bounds.norm(limit);
        }
        if let Some(limit) = declaration.spectral {
            bounds = bounds.spectral_norm(limit);
        }
        if let Some(limit) = declaration.norm1 {
            bounds = bounds.column_one_norm(limit);
        }
        if let Some(limits) = declaration.limits {
            bounds = bounds.column_limits(limits);
        }
        if let Some(limits) = declaration.row_limits {
            bounds = bounds.row_limits(limits);
        }
        Self(bounds.column_names(declaration.names))
    }

    #[staticmethod]
    fn like(
        py: Python<'_>,
        values: Values,
        is_integer: bool,
        margin: f64,
        names: Vec<String>,
        threads: &Threads,
    ) -> PyResult<Self> {
        threads.run(py, move |_| {
            let measurement = if is_integer {
                Measurement::of_integers(&values.0)
            } else {
                Measurement::new(&values.0)
            };
            Ok(Self(
                measurement.finish().margin(margin).column_names(names),
            ))
        })
    }

    #[staticmethod]
    fn kept(data: &Kept) -> PyResult<Self> {
        cipherblas::Operand::kept(&data.0).map(Self).map_err(raised)
    }
}
