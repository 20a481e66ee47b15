//! A tiled map's constants in a cache.

use std::io;

use cipherblas_base::Result;
use cipherblas_kernels::{ArrayReader, ArrayWriter};
use cipherblas_ring::rns::Factors;
use cipherblas_rlwe::slots::{Engine, Plaintext};

use super::map::{Constants, Row};
use super::{LinearMap, Options, Tiling};

impl LinearMap {
    /// Writes its constants to a cache.
    #[doc(hidden)]
    pub fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.list(&self.batches, |writer, bundle| {
            writer.list(bundle, |writer, rows| {
                writer.list(rows, |writer, row| row.store(writer))
            })
        })
    }

    /// Reverses [`store`](Self::store), for a map that was [tiled](Self::tiled_within) in this way from a matrix of
    /// this `shape`.
    #[doc(hidden)]
    pub fn restore(
        engine: &Engine,
        shape: (usize, usize),
        tiling: Tiling,
        offsets: Option<&[i64]>,
        options: &Options,
        reader: &mut ArrayReader,
    ) -> Result<Self> {
        let schedule = tiling.schedule(shape, offsets, options)?;
        let row = |reader: &mut ArrayReader| Row::restore(engine, options.cached, reader);
        Ok(Self {
            batches: reader.list(|reader| reader.list(|reader| reader.list(row)))?,
            ..Self::empty(engine, schedule, tiling.tiles(shape), options)?
        })
    }
}

impl Row {
    fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.value([self.sum, self.terms])?;
        match &self.constants {
            Constants::Cached(factors) => factors.store(writer),
            Constants::Coefficients(plaintexts) => {
                writer.list(plaintexts, |writer, (place, plain)| {
                    writer.value(*place)?;
                    plain.store(writer)
                })
            }
        }
    }

    fn restore(
        engine: &Engine,
        is_transformed: bool,
        reader: &mut ArrayReader,
    ) -> io::Result<Self> {
        let [sum, terms]: [usize; 2] = reader.value()?;
        let constants = if is_transformed {
            Constants::Cached(Factors::restore(reader)?)
        } else {
            Constants::Coefficients(
                reader.list(|reader| Ok((reader.value()?, Plaintext::restore(engine, reader)?)))?,
            )
        };
        Ok(Self {
            sum,
            constants,
            terms,
        })
    }
}
