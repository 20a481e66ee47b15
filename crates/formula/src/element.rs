//! The number types of operands and results.

use ndarray::{Array, ArrayD, ArrayViewD, Axis, CowArray, Dimension, IxDyn};

use cipherblas_base::{Error, Result};

/// A number type that operands and results can have: `f32`, `f64`, or an integer of up to 64 bits.
pub trait Element: Copy + Default + 'static + sealed::Convert {}

pub(crate) mod sealed {
    use super::{ArrayViewD, CowArray, IxDyn};

    pub trait Convert: Sized {
        const NAME: &'static str;
        const IS_INTEGER: bool;
        /// Exact, except for integers from 2^53 on, which stay at least that large.
        fn widen(values: ArrayViewD<'_, Self>) -> CowArray<'_, f64, IxDyn>;
        /// `None` if the type would change the value by more than `slack`.
        fn from_real(value: f64, slack: f64) -> Option<Self>;
        /// `None` if the type would change the value.
        fn from_integer(value: i64) -> Option<Self>;
    }
}

macro_rules! integer_elements {
    ($($integer:ty),*) => {$(
        impl Element for $integer {}

        impl sealed::Convert for $integer {
            const NAME: &'static str = stringify!($integer);
            const IS_INTEGER: bool = true;

            fn widen(values: ArrayViewD<'_, Self>) -> CowArray<'_, f64, IxDyn> {
                values.mapv(|value| value as f64).into()
            }

            fn from_real(_: f64, _: f64) -> Option<Self> {
                None
            }

            fn from_integer(value: i64) -> Option<Self> {
                value.try_into().ok()
            }
        }
    )*};
}
integer_elements!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

macro_rules! float_element {
    ($float:ty, $widen:expr) => {
        impl Element for $float {}

        impl sealed::Convert for $float {
            const NAME: &'static str = stringify!($float);
            const IS_INTEGER: bool = false;

            fn widen(values: ArrayViewD<'_, Self>) -> CowArray<'_, f64, IxDyn> {
                $widen(values).into()
            }

            #[inline]
            fn from_real(value: f64, slack: f64) -> Option<Self> {
                let unchanged = Self::MANTISSA_DIGITS == f64::MANTISSA_DIGITS;
                Some(value as Self).filter(|&near| {
                    unchanged || value.is_nan() || (f64::from(near) - value).abs() <= slack
                })
            }

            #[inline]
            fn from_integer(value: i64) -> Option<Self> {
                // Converting back saturates, so 2^63 would pass for the largest integer.
                Some(value as Self).filter(|&near| near as i64 == value && near < i64::MAX as Self)
            }
        }
    };
}
float_element!(f32, |values: ArrayViewD<f32>| values.mapv(f64::from));
float_element!(f64, std::convert::identity);

/// A result before it takes the caller's type.
#[derive(Clone)]
pub enum Numbers {
    Exact(ArrayD<i64>),
    Approximate(ArrayD<f64>),
}

/// The converted entries in row-major order. Collecting reuses the memory if it can.
fn in_place<A: Copy, B>(values: ArrayD<A>, convert: impl FnMut(A) -> B) -> Vec<B> {
    if !values.is_standard_layout() {
        return values.iter().copied().map(convert).collect();
    }
    let len = values.len();
    let (mut all, offset) = values.into_raw_vec_and_offset();
    all.drain(..offset.unwrap_or(0));
    all.truncate(len);
    all.into_iter().map(convert).collect()
}

impl Numbers {
    /// Only these `rows`.
    #[must_use]
    pub fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Exact(values) => Self::Exact(values.select(Axis(0), rows)),
            Self::Approximate(values) => Self::Approximate(values.select(Axis(0), rows)),
        }
    }

    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Exact(values) => values.shape(),
            Self::Approximate(values) => values.shape(),
        }
    }

    /// Keeps the first `len` places along an axis.
    pub fn truncate(&mut self, axis: usize, len: usize) {
        fn leading<T: Clone>(values: &mut ArrayD<T>, axis: Axis, len: usize) {
            if values.len_of(axis) > len {
                *values = values.slice_axis(axis, (..len).into()).to_owned();
            }
        }
        match self {
            Self::Exact(values) => leading(values, Axis(axis), len),
            Self::Approximate(values) => leading(values, Axis(axis), len),
        }
    }

    /// Converts in place where the width is the same, and refuses a type that loses more than
    /// `slack`. The numbers are row-major, and `shape` has as many entries.
    pub fn convert<T: Element, D: Dimension>(
        self,
        shape: &[usize],
        slack: f64,
    ) -> Result<Array<T, D>> {
        let mut fits = true;
        let mut keep = |value: Option<T>| {
            fits &= value.is_some();
            value.unwrap_or_default()
        };
        let (converted, remedy) = match self {
            Self::Exact(values) => (
                in_place(values, |v| keep(T::from_integer(v))),
                "exactly; ask for i64",
            ),
            Self::Approximate(values) => (
                in_place(values, |v| keep(T::from_real(v, slack))),
                "within the tolerance; ask for f64",
            ),
        };
        if !fits {
            return Err(Error::Invalid(format!(
                "{} cannot hold this result {remedy}",
                T::NAME
            )));
        }
        let rank = shape.len();
        let converted = Array::from_shape_vec(shape, converted).expect("the entries are as many");
        converted.into_dimensionality().map_err(|_| {
            Error::Invalid(format!(
                "the result has rank {rank}; ask for that rank, or for a dynamic one"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Ix1, Ix2, array, s};

    use super::*;

    #[test]
    fn a_float_takes_only_the_integers_that_it_holds() {
        let as_f64 =
            |value| Numbers::Exact(array![value].into_dyn()).convert::<f64, Ix1>(&[1], 0.0);
        for (value, fits) in [
            (1 << 53, true),
            ((1 << 53) + 1, false),
            (i64::MAX, false),
            (i64::MIN, true),
        ] {
            assert_eq!(as_f64(value).ok(), fits.then(|| array![value as f64]));
        }
    }

    #[test]
    fn entries_keep_their_order_in_any_layout() {
        let all = array![[1, 2], [3, 4], [5, 6], [7, 8]];
        for values in [all.clone().slice_move(s![1..3, ..]), all.reversed_axes()] {
            let got =
                Numbers::Exact(values.clone().into_dyn()).convert::<i64, Ix2>(values.shape(), 0.0);
            assert_eq!(got.unwrap(), values);
        }
    }
}
