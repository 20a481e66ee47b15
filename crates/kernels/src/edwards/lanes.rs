//! Compiles the curve's formulas for each form of the field and each instruction set.

use super::field::{Arithmetic, Bytes, Field};
use super::floats::Floats;
use super::{Addends, Points};
use crate::Isa;
use crate::isa::dispatch;

/// Instructions that this processor has for points: an [`Isa`] for four lanes of floats,
/// `Avx2Integers` for four of integers, or `Ifma` for eight.
pub trait PointLanes: Copy + Send + Sync {
    /// The form of a coordinate.
    type Field: Field;
    /// The points in one [`Points`].
    const LANES: usize = Self::Field::LANES;

    /// Converts points that are about to be added.
    fn prepare(self, points: &Points<Self::Field>) -> Addends<Self::Field>;
    /// Adds `addends`, or subtracts them if `negative`.
    fn add(self, sum: &mut Points<Self::Field>, addends: &Addends<Self::Field>, negative: bool);
    /// Doubles each point.
    fn double(self, points: &mut Points<Self::Field>);
    /// Negates each point.
    fn negate(self, points: &mut Points<Self::Field>);
    /// Swaps the two if `swap`, with no branch.
    fn swap_if(self, swap: bool, one: &mut Points<Self::Field>, other: &mut Points<Self::Field>);

    // The encodings are built from these.
    #[doc(hidden)]
    fn sum(self, a: &Self::Field, b: &Self::Field, negative: bool) -> Self::Field;
    #[doc(hidden)]
    fn product(self, a: &Self::Field, b: &Self::Field) -> Self::Field;
    #[doc(hidden)]
    fn squared(self, a: Self::Field, times: u32) -> Self::Field;
    #[doc(hidden)]
    fn bytes(self, a: Self::Field) -> Bytes;
}

/// `$enter` runs a body in which `A` names the [`Arithmetic`].
macro_rules! point_lanes {
    ($lanes:ty, $field:ty, $enter:ident) => {
        impl PointLanes for $lanes {
            type Field = $field;

            fn prepare(self, points: &Points<$field>) -> Addends<$field> {
                $enter!(self, A => points.prepare::<A>())
            }

            fn add(self, sum: &mut Points<$field>, addends: &Addends<$field>, negative: bool) {
                $enter!(self, A => sum.add::<A>(addends, negative))
            }

            fn double(self, points: &mut Points<$field>) {
                $enter!(self, A => points.double::<A>())
            }

            fn negate(self, points: &mut Points<$field>) {
                $enter!(self, A => points.negate::<A>())
            }

            fn swap_if(self, swap: bool, one: &mut Points<$field>, other: &mut Points<$field>) {
                $enter!(self, _A => one.swap_if(swap, other))
            }

            fn sum(self, a: &$field, b: &$field, negative: bool) -> $field {
                $enter!(self, A => if negative {
                    <A as Arithmetic<_>>::sub(a, b)
                } else {
                    <A as Arithmetic<_>>::add(a, b)
                })
            }

            fn product(self, a: &$field, b: &$field) -> $field {
                let mut product = Field::ZERO;
                $enter!(self, A => A::set_product(&mut product, a, &A::factor(b)));
                product
            }

            fn squared(self, mut a: $field, times: u32) -> $field {
                $enter!(self, A => for _ in 0..times { A::square(&mut a) });
                a
            }

            fn bytes(self, mut a: $field) -> Bytes {
                $enter!(self, A => A::carry(&mut a));
                a.to_bytes()
            }
        }
    };
}

macro_rules! in_floats {
    ($isa:expr, $arithmetic:ident => $body:expr) => {
        dispatch!($isa, $arithmetic: Four => { $body })
    };
}
point_lanes!(Isa, Floats, in_floats);

/// Proof that this processor has AVX2, whose integers are faster for points than its floats.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, Debug)]
pub struct Avx2Integers(());

#[cfg(target_arch = "x86_64")]
mod pairs {
    use super::*;
    use crate::edwards::avx2::{Pairs, Vector, spin};
    use crate::isa::{Level, with_avx2};

    macro_rules! in_pairs {
        ($proof:expr, $arithmetic:ident => $body:expr) => {{
            type $arithmetic = Vector;
            let _: Avx2Integers = $proof;
            // SAFETY: an `Avx2Integers` is made only after the features are detected.
            unsafe {
                with_avx2(
                    #[inline(always)]
                    || $body,
                )
            }
        }};
    }
    point_lanes!(Avx2Integers, Pairs, in_pairs);

    impl Avx2Integers {
        /// The proof, if the processor has the instructions.
        pub fn detect() -> Option<Self> {
            let found = Isa::best().with_four_lanes().0 == Level::Avx2;
            found.then_some(Self(()))
        }

        /// As [`Isa::spin`], with the multiplication of 32-bit integers.
        pub fn spin(self, rounds: usize) -> usize {
            in_pairs!(self, _A => spin(rounds))
        }
    }
}

/// Proof that this processor has AVX-512 with the 52-bit integer multiply-add.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, Debug)]
pub struct Ifma(());

#[cfg(target_arch = "x86_64")]
mod integers {
    use super::*;
    use crate::edwards::ifma::{Integers, Limb, spin};
    use crate::isa::Level;

    impl Ifma {
        /// The proof, if the processor has the instructions.
        pub fn detect() -> Option<Self> {
            let found = Isa::best().0 == Level::Avx512 && is_x86_feature_detected!("avx512ifma");
            found.then_some(Self(()))
        }

        /// As [`Isa::spin`], with this multiply-add.
        pub fn spin(self, rounds: usize) -> usize {
            // SAFETY: an `Ifma` is made only after the features are detected.
            unsafe {
                with_ifma(
                    self,
                    #[inline(always)]
                    || spin(rounds),
                )
            }
        }
    }

    #[target_feature(enable = "avx2,bmi2,avx512f,avx512dq,avx512vl,avx512ifma")]
    fn with_ifma<T>(_: Ifma, kernel: impl FnOnce() -> T) -> T {
        kernel()
    }

    macro_rules! in_integers {
        ($ifma:expr, $arithmetic:ident => $body:expr) => {{
            type $arithmetic = Limb;
            // SAFETY: an `Ifma` is made only after the features are detected.
            unsafe {
                with_ifma(
                    $ifma,
                    #[inline(always)]
                    || $body,
                )
            }
        }};
    }
    point_lanes!(Ifma, Integers, in_integers);
}
