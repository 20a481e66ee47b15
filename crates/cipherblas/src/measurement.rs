//! Reading an operand's bounds from a table that is too tall for memory.

use std::fmt;

use cipherblas_base::{Error, Result};
use cipherblas_formula::bounds::Shape;
use cipherblas_formula::element::Element;
use ndarray::{ArrayRef, Dimension};

use crate::operand::Operand;
use crate::sample::Tally;

/// [`Operand::like`] for a table that comes in blocks of rows.
///
/// ```
/// use cipherblas::Measurement;
/// use cipherblas::ndarray::array;
///
/// let mut measurement = Measurement::new(&array![[0.5, 3.0], [1.0, -2.0]]);
/// measurement.add(&array![[0.25, 7.0]])?;
/// let three_rows_up_to_8 = measurement.finish();
/// # Ok::<(), cipherblas::Error>(())
/// ```
#[derive(Clone)]
pub struct Measurement(Tally);

impl Measurement {
    /// Starts with the `first` rows. An integer type declares integers.
    pub fn new<T: Element, D: Dimension>(first: &ArrayRef<T, D>) -> Self {
        Self::of_kind(first, T::IS_INTEGER)
    }

    /// Starts as [`new`](Self::new) does, but declares integers, whichever type holds them.
    #[doc(hidden)]
    pub fn of_integers<T: Element, D: Dimension>(first: &ArrayRef<T, D>) -> Self {
        Self::of_kind(first, true)
    }

    fn of_kind<T: Element, D: Dimension>(first: &ArrayRef<T, D>, integer: bool) -> Self {
        Self(Tally::new(
            T::widen(first.view().into_dyn()).view(),
            integer,
        ))
    }

    /// Adds the `rows` that follow.
    ///
    /// # Errors
    ///
    /// It refuses rows of another shape than the first, and a vector, which has no rows.
    pub fn add<T: Element, D: Dimension>(&mut self, rows: &ArrayRef<T, D>) -> Result<()> {
        if rows.ndim() < 2 || self.0.shape.get(1..) != rows.shape().get(1..) {
            return Err(Error::Invalid(format!(
                "shape mismatch: {} cannot follow the rows of {}",
                Shape(rows.shape()),
                Shape(&self.0.shape)
            )));
        }
        self.0.add(T::widen(rows.view().into_dyn()).view());
        Ok(())
    }

    /// The operand that is like all the rows.
    pub fn finish(self) -> Operand {
        Operand::measured(self.0)
    }
}

impl fmt::Debug for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Measurement").finish_non_exhaustive()
    }
}
