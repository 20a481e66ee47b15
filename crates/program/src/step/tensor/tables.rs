//! Tables of ciphertexts and of plaintexts, and work on all their places at once.

use cipherblas_base::Result;
use cipherblas_base::parallel;
use cipherblas_formula::graph::members;
use cipherblas_formula::values::Values;
use cipherblas_rlwe::slots::{Engine, Plaintext};
use cipherblas_rlwe_matmul::bicyclic::Operand;
use ndarray::{ArrayD, Dimension, IxDyn, indices};

use super::program::{Instruction, Kind, Plain, RotationBits};
use crate::family::slots::encode_slots;

/// Fills a table on the current rayon pool.
pub fn table<T: Send>(
    shape: &[usize],
    each: impl Fn(&[usize]) -> Result<T> + Sync,
) -> Result<ArrayD<T>> {
    let entries = parallel::try_map(indices(IxDyn(shape)), |place| each(place.slice()))?;
    Ok(ArrayD::from_shape_vec(shape, entries).expect("each place has an entry"))
}

/// The plain side of an instruction. A factor's table ends in an axis of giant steps and one of
/// baby steps.
#[derive(Debug)]
pub enum PlainTable {
    Terms(ArrayD<Plaintext>),
    Factors(ArrayD<Operand>),
    Numbers(ArrayD<f64>),
}

impl PlainTable {
    pub fn new(
        engine: &Engine,
        instruction: &Instruction,
        plain: &Plain,
        values: &Values,
    ) -> Result<Self> {
        let labels = Vec::from_iter(members(plain.labels));
        let lens = Vec::from_iter(labels.iter().map(|&label| instruction.lens[label]));
        let array = match &plain.view {
            Some(view) => values.evaluate(view, labels.clone()),
            None => ArrayD::ones(vec![1; labels.len()]).into(),
        };
        let array = array
            .broadcast(&lens[..])
            .expect("each axis has its label's length, or 1");
        // The entry at a place of the table, where each label reads its own slot.
        let entry = |place: &[usize], slot: &dyn Fn(usize) -> usize, index: &mut [usize]| {
            for (axis, &label) in labels.iter().enumerate() {
                index[axis] =
                    instruction.spans[label].entry(lens[axis], place[axis], slot(label))?;
            }
            Some(array[&*index] * plain.scale)
        };
        let cube = engine.hypercube();
        let none = RotationBits::default();
        let rotation_bits = if let Kind::Product(.., rotation_bits) = &instruction.kind {
            rotation_bits
        } else {
            &none
        };
        let encode = |place: &[usize], [giant, baby]: [usize; 2]| {
            let mut index = vec![0; labels.len()];
            let [giant, baby] = [
                giant << rotation_bits.giants.start,
                baby << rotation_bits.babies.start,
            ];
            // Rotations wrap around inside each row of slots, and the bit above tells the rows apart.
            let inside = cube.row_len() - 1;
            let moved = |slot: usize, steps: usize, by: fn(usize, usize) -> usize| {
                by(slot, steps) & inside | (slot ^ steps) & !inside
            };
            // This slot meets the factor after its baby step, and is then moved by the giant step.
            let read = |slot: usize, label: usize| match rotation_bits.sharing {
                Some([summed, _]) if summed == label => moved(slot, baby, usize::wrapping_add),
                Some([_, kept]) if kept == label => moved(slot, giant, usize::wrapping_sub),
                _ => slot,
            };
            let slots =
                (0..cube.slots()).map(|slot| entry(place, &|label| read(slot, label), &mut index));
            encode_slots(engine, slots.map(|value| value.unwrap_or(0.0)), 1.0)
        };

        let mut shape = Vec::from_iter(labels.iter().map(|&label| instruction.spans[label].count));
        if let Kind::Add(..) = instruction.kind {
            return table(&shape, |place| encode(place, [0; 2])).map(Self::Terms);
        }
        shape.extend(rotation_bits.steps().into_iter().rev());
        if plain.is_scalar {
            let mut index = vec![0; labels.len()];
            let number = |place: IxDyn| {
                entry(place.slice(), &|_| 0, &mut index)
                    .unwrap_or(0.0)
                    .round()
            };
            return Ok(Self::Numbers(ArrayD::from_shape_fn(shape, number)));
        }
        let steps = |place: &[usize]| [place[labels.len()], place[labels.len() + 1]];
        table(&shape, |place| {
            encode(place, steps(place)).map(Operand::from)
        })
        .map(Self::Factors)
    }
}
