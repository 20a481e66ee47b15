//! A program that has passed the checker, and what follows from it.

use cipherblas_formula::interface::Folding;
use cipherblas_ir::{Errors, KeptBits, Key, Layout, Parameters, ValueId};

use crate::family::Placed;
use crate::method::Method;
use crate::operation::{Footprint, Note, Prepare, Total};
use crate::value::{Cut, Input, Watching};

pub struct Checked {
    pub parameters: Parameters,
    /// One for each encrypted operand, in their order.
    pub inputs: Vec<Input>,
    pub steps: Vec<Step>,
    pub results: Vec<Output>,
    /// What the public bundle holds, in order.
    pub keys: Vec<Key>,
    /// Whether the ops take an index with fewer rows as it is. Otherwise they compute, and a reply holds, all
    /// declared rows.
    pub follows_index: bool,
    /// The memory for those keys at the server.
    pub(crate) key_bytes: u64,
}

/// An op that has been checked.
pub struct Step {
    pub kind: String,
    pub args: Vec<ValueId>,
    pub note: Note,
    /// If given, it runs once for each of these blocks.
    pub cut: Option<Cut>,
    /// If given, its value is the sum over those blocks.
    pub total: Option<Total>,
    pub(crate) prepare: Box<dyn Prepare>,
    pub(crate) footprint: Footprint,
    pub(crate) reader_keeps: Option<KeptBits>,
}

/// A result, and how the client decodes it.
pub struct Output {
    pub value: ValueId,
    pub layout: Layout,
    pub folding: Folding,
    /// What the client multiplies every entry by.
    pub factor: f64,
    pub error_bound: f64,
    /// The axis of an index that is filled up, and its length then.
    pub filled: Option<(usize, usize)>,
    /// The deviation of the noise that the client adds to each coefficient as it decrypts.
    pub blur: Option<f64>,
    /// Whether the key's holder learns nothing else of the operands that it does not have.
    pub shows_only_entries: bool,
    /// Whether the key stays safe if the server sees the decrypted result.
    pub may_be_shown: bool,
    /// The errors of its stored values, if it is kept and not sent.
    pub kept: Option<Errors>,
    /// Its measured error is that of the result.
    pub watching: Watching,
}

impl Step {
    /// The blocks that its value comes in, if that is not whole.
    pub fn value_cut(&self) -> Option<&Cut> {
        self.cut.as_ref().filter(|_| self.total.is_none())
    }
}

impl Output {
    /// The shape that is computed for a result of this `shape`.
    pub fn computed_shape(&self, shape: &[usize]) -> Vec<usize> {
        let mut shape = shape.to_vec();
        if let Some((axis, capacity)) = self.filled {
            shape[axis] = capacity;
        }
        shape
    }

    /// The result as its file holds it, if it has this shape.
    pub fn placed(&self, shape: &[usize]) -> Placed<'_> {
        Placed {
            layout: &self.layout,
            shape: self.folding.matrix(&self.computed_shape(shape)),
            seeded: false,
        }
    }
}

impl Checked {
    /// The largest bound of any result.
    pub fn error_bound(&self) -> f64 {
        self.results
            .iter()
            .map(|result| result.error_bound)
            .fold(0.0, f64::max)
    }

    /// The ciphertexts that it bootstraps at the declared shapes.
    pub fn bootstraps(&self) -> u64 {
        self.results
            .iter()
            .map(|result| result.watching.bootstraps)
            .sum()
    }

    /// Whether it bootstraps, or works on kept data that a later plan may bootstrap.
    pub fn may_bootstrap(&self) -> bool {
        let mut holdings = self
            .inputs
            .iter()
            .filter_map(|input| input.layout.holding());
        self.bootstraps() > 0 || holdings.any(|holding| holding.room.is_unlimited)
    }

    /// The method that stands for the program, with a description in plain words.
    pub fn headline(&self) -> (Method, &'static str) {
        let headline = self.steps.iter().find_map(|step| step.note.headline);
        headline.expect("some op gives each result")
    }

    /// The settings that matter most: those of the ops that give the results and send them.
    pub fn details(&self) -> String {
        let from_headline = self
            .steps
            .iter()
            .skip_while(|step| step.note.headline.is_none());
        let details = from_headline.map(|step| &step.note.detail[..]);
        Vec::from_iter(details.filter(|detail| !detail.is_empty())).join(", ")
    }

    /// The blocks that a value comes in, if it has rows of kept data. An input has those that it is loaded in.
    pub fn cut_of(&self, value: ValueId) -> Option<&Cut> {
        match value.checked_sub(self.inputs.len()) {
            Some(step) => self.steps[step].value_cut(),
            None => self
                .steps
                .iter()
                .find(|step| step.args.contains(&value))?
                .value_cut(),
        }
    }

    /// How many ops and results read each value.
    pub(crate) fn readers(&self) -> Vec<usize> {
        let mut readers = vec![0; self.inputs.len() + self.steps.len()];
        let args = self.steps.iter().flat_map(|step| &step.args);
        for &value in args.chain(self.results.iter().map(|result| &result.value)) {
            readers[value] += 1;
        }
        readers
    }

    /// The memory that a client keeps from one request to the next.
    pub fn client_bytes(&self) -> u64 {
        #[cfg(feature = "rlwe")]
        if let ([input], Ok(params)) = (
            &self.inputs[..],
            crate::family::rlwe::params(&self.parameters),
        ) && input.layout.secrets().has_fixed_masks()
        {
            let [_, columns] = input.map.matrix_shape(&input.map.shape);
            return cipherblas_rlwe::FixedMasks::kept_bytes(params, columns);
        }
        0
    }

    /// An estimate of the server's memory for the keys, the prepared operands and one pass.
    pub fn memory(&self) -> u64 {
        let Memory { kept, peak } = memory(&self.steps, self.inputs.len(), self.key_bytes);
        // The second run has prepared operands and keys of its own, and starts when the first has ended.
        let is_paired = matches!(
            self.parameters,
            Parameters::Primes {
                second_modulus: Some(_),
                ..
            }
        );
        kept.saturating_mul(1 + u64::from(is_paired))
            .saturating_add(peak)
    }
}

/// In bytes.
pub(super) struct Memory {
    /// For the keys and the prepared operands.
    kept: u64,
    /// For the values that are alive at once.
    peak: u64,
}

impl Memory {
    pub(super) fn total(&self) -> u64 {
        self.kept.saturating_add(self.peak)
    }
}

/// That of these `steps`, which follow this many `inputs`.
pub(super) fn memory(steps: &[Step], inputs: usize, key_bytes: u64) -> Memory {
    let mut readers = vec![0; inputs + steps.len()];
    steps
        .iter()
        .flat_map(|step| &step.args)
        .for_each(|&arg| readers[arg] += 1);
    let mut kept = key_bytes;
    let mut alive = 0u64;
    let mut peak = 0;
    for step in steps {
        kept = kept.saturating_add(step.footprint.kept);
        // The open sums of a product over rows have three polynomials each, where its value has two.
        if step.total.is_some() {
            kept = kept.saturating_add(step.footprint.value / 2);
        }
        alive = alive.saturating_add(step.footprint.value);
        peak = alive.saturating_add(step.footprint.working).max(peak);
        for &arg in &step.args {
            readers[arg] -= 1;
            if let (0, Some(maker)) = (readers[arg], arg.checked_sub(inputs)) {
                alive = alive.saturating_sub(steps[maker].footprint.value);
            }
        }
    }
    Memory { kept, peak }
}
