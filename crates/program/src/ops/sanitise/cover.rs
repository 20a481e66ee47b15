//! Gaussian values for the slots that hold no entry under CKKS, imaginary parts included.

use cipherblas_base::Result;
use cipherblas_formula::magnitude::power_of_two;
use cipherblas_rlwe::Entropy;
use cipherblas_rlwe::slots::{Engine, Plaintext};
use ndarray::Array2;

use crate::family::slots::Grid;

pub(super) struct Cover {
    engine: Engine,
    /// The deviation of each value, in the units of the entries.
    width: f64,
    /// For each ciphertext of a block, where the client reads its entries.
    read: Vec<Vec<Place>>,
}

#[derive(Clone)]
struct Place {
    coordinate: usize,
    row: usize,
    column: usize,
}

impl Cover {
    pub(super) fn new(engine: &Engine, grid: &Grid, width: f64) -> Result<Self> {
        // Each coordinate of a block gets its number, from 1. Decoding then tells which are read.
        let degree = engine.params().degree();
        let mut numbers = Array2::zeros(grid.span);
        for index in 0..grid.each {
            let own = Vec::from_iter((1..=degree).map(|at| (index * degree + at) as f64));
            let plain = grid.encode_coordinates(engine, &own, power_of_two(20))?;
            grid.decode((index, &plain), numbers.view_mut())?;
        }
        let mut read = vec![Vec::new(); grid.each];
        for ((row, column), number) in numbers.indexed_iter() {
            // Some layouts read a coordinate with its sign flipped, and some blocks have spare rows.
            if let Some(at) = (number.abs().round() as usize).checked_sub(1) {
                read[at / degree].push(Place {
                    coordinate: at % degree,
                    row,
                    column,
                });
            }
        }
        Ok(Self {
            engine: engine.clone(),
            width,
            read,
        })
    }

    /// A new cover for ciphertext `index` of a block whose entries have this `shape`.
    pub(super) fn draw(
        &self,
        grid: &Grid,
        shape: [usize; 2],
        index: usize,
        entropy: &mut Entropy,
    ) -> Result<Plaintext> {
        let mut coordinates = self.engine.normal_coordinates(entropy);
        for place in &self.read[index] {
            if place.row < shape[0] && place.column < shape[1] {
                coordinates[place.coordinate] = 0.0;
            }
        }
        grid.encode_coordinates(&self.engine, &coordinates, self.width * grid.scale)
    }
}
