use ndarray::{Array, ArrayD, ArrayViewD, CowArray, Dimension, IxDyn};

use crate::{Error, Result};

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
                Some(value as Self)
                    .filter(|&near| unchanged || (f64::from(near) - value).abs() <= slack)
            }

            #[inline]
            fn from_integer(value: i64) -> Option<Self> {
                Some(value as Self).filter(|&near| near as i128 == i128::from(value))
            }
        }
    };
}
float_element!(f32, |values: ArrayViewD<f32>| values.mapv(f64::from));
float_element!(f64, std::convert::identity);

/// A result before it takes the caller's type.
pub(crate) enum Numbers {
    Exact(ArrayD<i64>),
    Approximate(ArrayD<f64>),
}

impl Numbers {
    /// Converts in place where the type is the same, and refuses a type that loses more than
    /// `slack`. The numbers are row-major, and `shape` has as many entries.
    pub(crate) fn convert<T: Element, D: Dimension>(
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
            Self::Exact(values) => {
                (values.mapv_into_any(|v| keep(T::from_integer(v))), "exactly; ask for i64")
            }
            Self::Approximate(values) => (
                values.mapv_into_any(|v| keep(T::from_real(v, slack))),
                "within the tolerance; ask for f64",
            ),
        };
        if !fits {
            return Err(Error::Invalid(format!("{} cannot hold this result {remedy}", T::NAME)));
        }
        let rank = shape.len();
        let converted = converted.into_shape_clone(shape).expect("the entries are as many");
        converted.into_dimensionality().map_err(|_| {
            Error::Invalid(format!(
                "the result has rank {rank}; ask for that rank, or for a dynamic one"
            ))
        })
    }
}
