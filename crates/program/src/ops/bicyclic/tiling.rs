//! How the matrices of a chain are cut into tiles.

use std::fmt;

use cipherblas_base::{Result, limits};
use cipherblas_rlwe_matmul::bicyclic::{Chain, Cycle, Homomorphic, Schedule};
use serde::{Deserialize, Serialize};

/// How a chain is cut into tiles, and how those are multiplied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tiling {
    /// A tile's size along each axis.
    pub sizes: Vec<usize>,
    /// The axis along which two tiles share the lanes of a ciphertext.
    pub paired: Option<usize>,
    /// The fold f and the giant steps g1 and g2 of each product.
    pub schedules: Vec<[usize; 3]>,
}

impl Tiling {
    /// Checks the tiling, on which the other methods rely.
    pub fn chain(&self, cycle: Cycle) -> Result<Chain> {
        let schedule = |&[fold, g1, g2]: &[usize; 3]| Schedule::new(fold, [g1, g2]);
        let schedules: Vec<_> = self.schedules.iter().map(schedule).collect();
        Chain::new(cycle, &self.sizes, self.paired, &schedules)
    }

    /// The ciphertexts along an axis of this length.
    pub fn count(&self, axis: usize, len: usize) -> usize {
        len.div_ceil(self.sizes[axis] << usize::from(self.paired == Some(axis)))
    }

    pub fn rotates_factors(&self) -> bool {
        self.schedules
            .iter()
            .zip(&self.sizes[1..])
            .any(|([fold, ..], inner)| fold < inner)
    }

    /// An estimate of the memory for axes of these lengths: the keys, the expanded factors and
    /// products, and the rotations and sums of one block.
    pub fn bytes(&self, lens: &[usize], degree: usize, limbs: usize, keys: usize) -> u64 {
        let count = |axis: usize| self.count(axis, lens[axis]) as f64;
        let side = Homomorphic::block_side_for(degree, limbs) as f64;
        let working = self
            .schedules
            .iter()
            .enumerate()
            .map(|(at, &[fold, g1, g2])| {
                let open = |axis, giants: usize| {
                    (count(axis) * giants as f64).min(side.max(giants as f64))
                };
                let [rows, columns] = [open(0, g1), open(at + 2, g2)];
                let terms = self.sizes[at + 1] / (fold * g1 * g2);
                let terms = (count(at + 1) * terms as f64).min(terms.max(32) as f64);
                count(0) * (count(at + 1) + count(at + 2))
                    + (rows + columns) * terms
                    + 3.0 * rows * columns
            });
        let right: f64 = (1..lens.len() - 1)
            .map(|axis| count(axis) * count(axis + 1))
            .sum();
        let ciphertexts = right + working.fold(0.0, f64::max) + (keys * (limbs + 1)) as f64;
        (ciphertexts * limits::entries(&[2, limbs, degree, size_of::<f64>()]) as f64) as u64
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |(axis, size): (usize, &usize)| {
            if self.paired == Some(axis) {
                format!("2·{size}")
            } else {
                size.to_string()
            }
        };
        let schedule = |(schedule, &inner): (&[usize; 3], &usize)| match *schedule {
            [1, 1, 1] => "BMM-I".into(),
            [fold, 1, 1] if fold == inner => "BMM-II".into(),
            [1, g1, g2] => format!("BMM-I with {g1}x{g2} giant steps"),
            [fold, 1, 1] => format!("BMM-I with a fold of {fold}"),
            [fold, g1, g2] => format!("BMM-I with {g1}x{g2} giant steps and a fold of {fold}"),
        };
        let sizes: Vec<_> = self.sizes.iter().enumerate().map(size).collect();
        let schedules: Vec<String> = self
            .schedules
            .iter()
            .zip(&self.sizes[1..])
            .map(schedule)
            .collect();
        write!(
            f,
            "tiles of ({}), {}",
            sizes.join(", "),
            schedules.join(", then ")
        )
    }
}
