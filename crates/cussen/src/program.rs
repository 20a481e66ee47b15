//! Straight-line programs of group operations, and their execution.

use alloc::vec::Vec;
use core::fmt;

use crate::{Error, Group, Schedule};

/// The number of an element. The outputs come first, then the inputs, and then scratch space.
pub(crate) type Register = u32;

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Zero(Register),
    Negate(Register),
    Double(Register),
    Copy { to: Register, from: Register },
    Prepare { addend: u8, from: Register },
    Add { to: Register, addend: u8 },
    Subtract { to: Register, addend: u8 },
}

/// The steps that multiply one plain matrix by any vector over any group.
///
/// Its length and its memory accesses depend on the matrix, and not on the vector.
#[derive(Clone)]
pub struct Program {
    pub(crate) schedule: Schedule,
    pub(crate) shape: [usize; 2],
    pub(crate) registers: usize,
    pub(crate) addends: usize,
    pub(crate) operations: u64,
    pub(crate) steps: Vec<Step>,
}

/// Working memory for [`Program::run`], to be reused from one vector to the next.
pub struct Registers<G: Group> {
    elements: Vec<G::Element>,
    addends: Vec<G::Addend>,
}

impl<G: Group> Default for Registers<G> {
    fn default() -> Self {
        Self {
            elements: Vec::new(),
            addends: Vec::new(),
        }
    }
}

impl Program {
    /// The schedule that this follows.
    pub fn schedule(&self) -> Schedule {
        self.schedule
    }

    /// The additions, subtractions and doublings in one run.
    pub fn operations(&self) -> u64 {
        self.operations
    }

    /// The matrix times `vector`, which has one element for each column.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] if the vector has more or fewer elements than the matrix has columns.
    pub fn run<'a, G: Group>(
        &self,
        group: &G,
        vector: impl IntoIterator<Item = G::Element>,
        Registers { elements, addends }: &'a mut Registers<G>,
    ) -> Result<&'a mut [G::Element], Error> {
        let [rows, columns] = self.shape;
        elements.resize(self.registers, group.zero());
        addends.resize(self.addends, group.prepare(&group.zero()));
        let mut vector = vector.into_iter();
        let inputs = elements[rows..rows + columns].iter_mut();
        let given = inputs
            .zip(&mut vector)
            .map(|(input, element)| *input = element)
            .count();
        Error::check_length(
            "the vector",
            given + usize::from(vector.next().is_some()),
            columns,
        )?;

        for (index, &step) in self.steps.iter().enumerate() {
            // Sums are visited in no order that a cache could guess.
            if let Some(&(Step::Add { to, .. } | Step::Subtract { to, .. })) =
                self.steps.get(index + 1)
            {
                group.prefetch(&elements[to as usize]);
            }
            match step {
                Step::Zero(at) => elements[at as usize] = group.zero(),
                Step::Negate(at) => group.negate(&mut elements[at as usize]),
                Step::Double(at) => group.double(&mut elements[at as usize]),
                Step::Copy { to, from } => elements[to as usize] = elements[from as usize].clone(),
                Step::Prepare { addend, from } => {
                    addends[usize::from(addend)] = group.prepare(&elements[from as usize]);
                }
                Step::Add { to, addend } => {
                    group.add(&mut elements[to as usize], &addends[usize::from(addend)]);
                }
                Step::Subtract { to, addend } => {
                    group.subtract(&mut elements[to as usize], &addends[usize::from(addend)]);
                }
            }
        }
        Ok(&mut elements[..rows])
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("shape", &self.shape)
            .finish_non_exhaustive()
    }
}

impl<G: Group> fmt::Debug for Registers<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registers").finish_non_exhaustive()
    }
}
