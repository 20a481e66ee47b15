//! The two products of an encrypted matrix with prepared weights, and the checks on their operands.

use cipherblas_base::{Error, Progress, Result, limits, parallel};
use cipherblas_kernels::{Isa, NarrowStrip, Split, Strip};
use cipherblas_rlwe::{Batch, FixedMasks, Format, with_word};

use super::facts;
use super::strips::{Bias, Columns, cut_strips, share_out};
use super::weights::{MultipliedMasks, Weights};
use crate::{EncryptedMatrix, Orientation};

/// CP-MM: a column-wise encrypted matrix times [right](Weights::right) weights, plus their bias.
/// It runs on the current rayon pool.
///
/// # Errors
///
/// [`Error::Invalid`] if the orientations, the inner dimensions or the bias do not fit, or if
/// encrypted integers meet weights or a bias that are not whole. [`Error::Limit`] if the result could overflow or drown
/// in noise, for inputs within their [declared limits](cipherblas_rlwe::Encoding::with_limit).
pub fn cp_mm(
    x: &EncryptedMatrix,
    weights: &Weights,
    progress: &Progress,
) -> Result<EncryptedMatrix> {
    cp_mm_sum(&[x], weights, progress)
}

/// X·U + Y·V + … as one CP-MM, where the weights hold U above V. The terms share a key, an
/// encoding and their number of rows.
///
/// # Errors
///
/// It refuses one encryption that is given twice, since the bound takes the noises of the terms as
/// independent. For X·U + X·V, multiply X by U + V.
pub fn cp_mm_sum(
    terms: &[&EncryptedMatrix],
    weights: &Weights,
    progress: &Progress,
) -> Result<EncryptedMatrix> {
    multiply(terms, weights, Orientation::ColumnWise, progress)
}

/// PC-MM: [left](Weights::left) weights times a row-wise encrypted matrix, plus their bias.
/// It runs on the current rayon pool.
///
/// # Errors
///
/// It refuses what [`cp_mm`] does, with rows in place of columns.
pub fn pc_mm(
    weights: &Weights,
    x: &EncryptedMatrix,
    progress: &Progress,
) -> Result<EncryptedMatrix> {
    multiply(&[x], weights, Orientation::RowWise, progress)
}

impl Weights {
    /// Multiplies these fixed `masks` by the weights. A product is then one GEMM on the bodies alone, and takes
    /// only a matrix that was [encrypted with them](cipherblas_rlwe::SecretKey::encrypt_with_fixed_masks).
    ///
    /// The product of the masks gives the weights away, as the mask of any bare result does.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] unless there is one mask for each term of the inner dimension.
    #[doc(hidden)]
    pub fn with_fixed_masks(mut self, masks: &FixedMasks) -> Result<Self> {
        let input = EncryptedMatrix::from_blocks(vec![masks.batch()?], self.orientation)?;
        let bias = self.bias.take();
        self.fixed = None;
        let product = multiply(&[&input], &self, self.orientation, &Progress::new())?;
        self.fixed = product.blocks()[0].masks().map(|product| MultipliedMasks {
            params: input.format().params(),
            seed: *masks.seed(),
            product: product.clone(),
        });
        self.bias = bias;
        Ok(self)
    }
}

/// The two products are the same work on the same bytes. From here on, ciphertexts are columns.
fn multiply(
    terms: &[&EncryptedMatrix],
    weights: &Weights,
    orientation: Orientation,
    progress: &Progress,
) -> Result<EncryptedMatrix> {
    let x = check_terms(terms)?;
    check_operands(terms, weights, orientation)?;
    let params = x.format().params();
    let settings = weights.settings;
    let encoding = x.format().encoding().scaled(settings.weight_scale_log2)?;
    let format = Format::stored(params, encoding, weights.outputs, settings.kept_bits)?;
    let facts = facts::of_product(terms, weights)?;
    let zeros = |input: &Batch| {
        let zeros = Batch::zeros(
            format.at_place(input.format().place())?,
            input.key(),
            input.values_each(),
        )?;
        Ok(zeros.with_facts(facts))
    };
    let mut blocks = x.blocks().iter().map(zeros).collect::<Result<Vec<_>>>()?;

    let splits = settings
        .gemms
        .map(|gemms| Split::new(params.log_q(), weights.largest_sum, gemms));
    let inputs: Vec<_> = (0..blocks.len())
        .map(|index| Columns::of(terms, weights.diagonals.len(), index))
        .collect();
    let mut tasks = Vec::new();
    for (index, (input, output)) in inputs.iter().zip(&mut blocks).enumerate() {
        let (masks, bodies) = output.parts_mut();
        let bias = Bias {
            scale: encoding.scale(),
            block_start: index * params.degree(),
        };
        if let Some(masks) = masks.filter(|_| weights.fixed.is_none()) {
            cut_strips(input, None, splits[0], masks, &mut tasks);
        }
        cut_strips(input, Some(bias), splits[1], bodies, &mut tasks);
    }
    let tasks = share_out(tasks, parallel::threads(), weights.block_width());
    progress.expect(tasks.iter().map(|task| task.entries()).sum());
    // Threads take tasks from one queue, so that a slow core delays the end by one task at most.
    match weights.narrow.as_ref().filter(|_| !params.is_wide()) {
        Some(narrow) => {
            parallel::try_for_each_queued(tasks, NarrowStrip::default, |strip, task| {
                task.run_narrow(strip, weights, narrow, progress)
            })
        }
        None => with_word!(params, W => parallel::try_for_each_queued(
            tasks,
            || Strip::<W>::new(Isa::best()),
            |strip, task| task.run(strip, weights, progress),
        )),
    }?;
    if let Some(fixed) = &weights.fixed {
        blocks
            .iter_mut()
            .for_each(|block| block.set_masks(&fixed.product));
    }
    EncryptedMatrix::from_blocks(blocks, orientation)
}

/// Returns the first term, which the others are like in all but their number of ciphertexts.
fn check_terms<'a>(terms: &[&'a EncryptedMatrix]) -> Result<&'a EncryptedMatrix> {
    let outline = |term: &EncryptedMatrix| {
        let places: Vec<_> = term
            .blocks()
            .iter()
            .map(|block| block.format().place())
            .collect();
        let format = term.format();
        let key = term.blocks()[0].key();
        (
            term.orientation(),
            term.line_len(),
            format.params(),
            format.encoding(),
            key,
            places,
        )
    };
    let (first, others) = terms
        .split_first()
        .ok_or_else(|| Error::Invalid("a sum needs a term".into()))?;
    if others.iter().any(|term| outline(term) != outline(first)) {
        return Err(Error::Mismatch(
            "the terms of a sum differ in key, format or rows".into(),
        ));
    }
    let first_blocks = Vec::from_iter(
        terms
            .iter()
            .map(|term| term.blocks()[0].to_bytes_unchecked()),
    );
    if (1..terms.len()).any(|index| first_blocks[..index].contains(&first_blocks[index])) {
        return Err(Error::Invalid(
            "one encrypted matrix is two terms of a sum; give it once, with the sum of its weights"
                .into(),
        ));
    }
    Ok(first)
}

fn check_operands(
    terms: &[&EncryptedMatrix],
    weights: &Weights,
    orientation: Orientation,
) -> Result<()> {
    let x = terms[0];
    if x.orientation() != orientation || weights.orientation != orientation {
        return Err(Error::Invalid(
            "CP-MM takes a column-wise matrix and right weights, and PC-MM a row-wise matrix and \
             left weights"
                .into(),
        ));
    }
    if let Some(MultipliedMasks { params, seed, .. }) = &weights.fixed {
        let has_masks = |block: &Batch| block.format().place() > 0 || block.seed() == Some(seed);
        if terms.len() > 1 || x.format().params() != *params || !x.blocks().iter().all(has_masks) {
            return Err(Error::Mismatch(
                "these weights take only a matrix that was encrypted with their fixed masks".into(),
            ));
        }
    }
    let counts = Vec::from_iter(terms.iter().map(|term| term.format().count()));
    let (dense, added) = counts.split_at(counts.len().saturating_sub(weights.diagonals.len()));
    if added != vec![weights.outputs; weights.diagonals.len()] {
        return Err(Error::Invalid(
            "each diagonal of the weights needs a term with as many columns".into(),
        ));
    }
    let count: usize = dense.iter().sum();
    let inner = weights.inner();
    if count != inner {
        return Err(Error::Invalid(format!(
            "the inner dimensions {count} and {inner} differ"
        )));
    }
    if weights
        .bias
        .as_ref()
        .is_some_and(|bias| ![1, x.line_len()].contains(&bias.ncols()))
    {
        return Err(Error::Invalid(
            "the bias does not broadcast to the result".into(),
        ));
    }
    if x.format().encoding().integer_bits().is_some() && !weights.whole {
        return Err(Error::Invalid(
            "encrypted integers need whole weights and a whole bias".into(),
        ));
    }
    let entries = limits::entries(&[x.line_len(), weights.outputs]);
    limits::check(
        "the number of entries in the result",
        entries,
        limits::ENTRIES,
    )
}
