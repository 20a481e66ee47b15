//! What the client does to the entries of an operand before it encrypts them.

use ndarray::{CowArray, IxDyn};

use crate::scales::Scales;

/// What is done to an operand's entries before a formula reads them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Form {
    /// The bits of a number that is subtracted from every entry.
    pub centre: Option<u64>,
    /// They bring its lines to one size.
    pub scales: Option<Scales>,
    /// The bits of the number whose whole multiples it is then counted in.
    pub unit: Option<u64>,
}

impl Form {
    pub fn apply<'a>(&self, mut values: CowArray<'a, f64, IxDyn>) -> CowArray<'a, f64, IxDyn> {
        if let Some(centre) = self.centre.map(f64::from_bits) {
            values = values.mapv(|value| value - centre).into();
        }
        if let Some(scales) = &self.scales {
            values = scales.levelled(values.view()).into();
        }
        if let Some(unit) = self.unit {
            values = values.mapv(|value| in_units(value, unit)).into();
        }
        values
    }
}

pub(crate) fn in_units(value: f64, unit: u64) -> f64 {
    (value / f64::from_bits(unit)).round()
}
