//! A bound for each column or each row of a table whose lines differ widely in size.

use cipherblas_base::{Error, Result, limits};
use ndarray::{Array1, ArrayD, ArrayViewD, Axis};

use crate::magnitude::{exponent_above, power_of_two};

/// The most lines that a plan lists.
pub const MOST: usize = 1 << 16;

/// Data gets scales if its lines differ by this many bits.
const WIDE: i16 = 10;

/// The entries at place i of `axis` have a magnitude up to 2^`exponents[i]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scales {
    pub axis: usize,
    pub exponents: Vec<i16>,
}

impl Scales {
    pub fn above(axis: usize, magnitudes: impl IntoIterator<Item = f64>) -> Self {
        let exponents = magnitudes
            .into_iter()
            .map(|magnitude| exponent_above(magnitude) as i16)
            .collect();
        Self { axis, exponents }
    }

    /// Those of lines with these largest `magnitudes`, if they differ widely. A line of zeros says
    /// nothing about later data, so it gets the largest.
    pub fn if_uneven(axis: usize, magnitudes: &[f64]) -> Option<Self> {
        if !(2..=MOST).contains(&magnitudes.len()) {
            return None;
        }
        let largest = magnitudes
            .iter()
            .fold(0.0, |most, magnitude| magnitude.max(most));
        let or_largest = |&magnitude: &f64| if magnitude == 0.0 { largest } else { magnitude };
        let scales = Self::above(axis, magnitudes.iter().map(or_largest));
        let [least, most] = scales.span();
        (most - least >= WIDE).then_some(scales)
    }

    /// Limits that cover these, and tell only one number about them beyond the `public` limits of
    /// the lines that they meet.
    ///
    /// A term that is added to those lines has their sizes, and a factor that evens them out has
    /// the reciprocals. So each limit is the public one or its reciprocal, times one common power
    /// of two. `None` means that a single limit for all lines fits better.
    pub fn following(&self, public: &Self) -> Option<Self> {
        let covering = |sign: i16| {
            let pairs = self.exponents.iter().zip(&public.exponents);
            let common = pairs
                .map(|(own, other)| own - sign * other)
                .max()
                .unwrap_or(0);
            Vec::from_iter(public.exponents.iter().map(|other| sign * other + common))
        };
        let total = |sign: &i16| covering(*sign).into_iter().map(i64::from).sum::<i64>();
        let sign = [0, 1, -1]
            .into_iter()
            .min_by_key(total)
            .filter(|&sign| sign != 0)?;
        Some(Self {
            axis: self.axis,
            exponents: covering(sign),
        })
    }

    /// The least exponent and the largest.
    pub fn span(&self) -> [i16; 2] {
        self.exponents
            .iter()
            .fold([i16::MAX, i16::MIN], |[least, most], &exponent| {
                [least.min(exponent), most.max(exponent)]
            })
    }

    /// Refuses scales that no operand of this shape has.
    pub fn validate(&self, name: &str, shape: &[usize]) -> Result<()> {
        let count = self.exponents.len();
        let [least, most] = self.span().map(i32::from);
        let allowed = exponent_above(0.0)..=exponent_above(limits::REAL_MAGNITUDE);
        let fits = shape.get(self.axis) == Some(&count) && (2..=MOST).contains(&count);
        if fits && allowed.contains(&least) && allowed.contains(&most) {
            Ok(())
        } else {
            Err(Error::Invalid(format!(
                "`{name}` has {count} limits for its rows or columns; it needs one for each, from 2 \
             to {MOST} of them, and each is a positive number up to 1e100"
            )))
        }
    }

    /// 2^(`sign`·exponent) for each line, in an array that broadcasts to one of this rank.
    pub(crate) fn powers(&self, sign: i32, rank: usize) -> ArrayD<f64> {
        along(
            self.axis,
            rank,
            self.exponents
                .iter()
                .map(|&exponent| sign * i32::from(exponent)),
        )
    }

    /// The first entry above its line's bound, and that bound.
    pub(crate) fn find_excess(&self, values: ArrayViewD<f64>) -> Option<(Vec<usize>, f64)> {
        let limits = self.powers(1, values.ndim());
        let mut within = true;
        ndarray::azip!((value in &values, limit in limits.broadcast(values.shape())?) {
            within &= value.abs() <= *limit
        });
        let limit = |index: &ndarray::IxDyn| power_of_two(self.exponents[index[self.axis]].into());
        let mut entries = values.indexed_iter().take_while(|_| !within);
        let (index, _) = entries.find(|(index, value)| value.abs() > limit(index))?;
        Some((ndarray::Dimension::slice(&index).to_vec(), limit(&index)))
    }

    /// Divides each line by its bound, which is exact.
    pub fn levelled(&self, values: ArrayViewD<f64>) -> ArrayD<f64> {
        &values * &self.powers(-1, values.ndim())
    }
}

/// For each axis of an array of this `rank`, the exponents of its `scales`. It is empty if there are none.
pub fn stored_exponents(scales: Option<&Scales>, rank: usize) -> Vec<Vec<i32>> {
    let Some(scales) = scales else {
        return Vec::new();
    };
    let mut exponents = vec![Vec::new(); rank];
    exponents[scales.axis] = scales.exponents.iter().copied().map(i32::from).collect();
    exponents
}

/// Powers of two along one axis of an array whose other axes have length 1.
pub(crate) fn along(axis: usize, rank: usize, exponents: impl Iterator<Item = i32>) -> ArrayD<f64> {
    let mut powers = Array1::from_iter(exponents.map(power_of_two)).into_dyn();
    (1..rank)
        .for_each(|added| powers.insert_axis_inplace(Axis(if added <= axis { 0 } else { added })));
    powers
}
