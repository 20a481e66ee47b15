use std::mem::{replace, take};
use std::ops::Range;

use cipherblas_base::{Error, Progress, Result, limits, parallel};
use cipherblas_kernels::{
    Isa, NarrowStrip, NarrowWeights, Panels, Split, Strip, Word, pack, packed_bytes,
};
use cipherblas_ring::Packed;
use cipherblas_rlwe::{Batch, Format, with_word};

use super::Weights;
use crate::{EncryptedMatrix, Orientation};

/// The most `f64` values in a strip, which makes strips shorter when the inner dimension is huge.
const STRIP_VALUES: usize = 1 << 22;

/// CP-MM: a column-wise encrypted matrix times [right](Weights::right) weights, plus their bias.
/// It runs on the current rayon pool.
///
/// # Errors
///
/// [`Error::Invalid`] if the orientations, the inner dimensions or the bias do not fit, or if
/// encrypted integers meet weights or a bias that are not whole.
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
    let format = Format::stored(params, encoding, weights.outputs(), settings.kept_bits)?;
    let zeros = |input: &Batch| {
        Batch::zeros(
            format.at_place(input.format().place())?,
            input.key(),
            input.values_each(),
        )
    };
    let mut blocks = x.blocks().iter().map(zeros).collect::<Result<Vec<_>>>()?;

    let splits = settings
        .gemms
        .map(|gemms| Split::new(params.log_q(), weights.largest_sum, gemms));
    let inputs: Vec<_> = (0..blocks.len())
        .map(|index| Columns::of(terms, index))
        .collect();
    let mut tasks = Vec::new();
    for (index, (input, output)) in inputs.iter().zip(&mut blocks).enumerate() {
        let (masks, bodies) = output.parts_mut();
        let bias = Bias {
            scale: encoding.scale(),
            block_start: index * params.degree(),
        };
        if let Some(masks) = masks {
            cut_strips(input, None, splits[0], masks, &mut tasks);
        }
        cut_strips(input, Some(bias), splits[1], bodies, &mut tasks);
    }
    let tasks = share_out(tasks, parallel::threads());
    progress.expect(
        tasks
            .iter()
            .map(|task| task.rows * task.outputs.len())
            .sum(),
    );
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
    let first_blocks = Vec::from_iter(terms.iter().map(|term| term.blocks()[0].to_bytes()));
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
    let count: usize = terms.iter().map(|term| term.format().count()).sum();
    let inner = weights.inner;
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
    let entries = limits::entries(&[x.line_len(), weights.outputs()]);
    limits::check(
        "the number of entries in the result",
        entries,
        limits::ENTRIES,
    )
}

/// One block of each term, side by side, with the column at which it starts.
struct Columns<'a>(Vec<(usize, &'a Batch)>);

impl<'a> Columns<'a> {
    fn of(terms: &[&'a EncryptedMatrix], block: usize) -> Self {
        let place = |next: &mut usize, term: &&'a EncryptedMatrix| {
            Some((
                replace(next, *next + term.format().count()),
                &term.blocks()[block],
            ))
        };
        Self(terms.iter().scan(0, place).collect())
    }

    fn last(&self) -> (usize, &'a Batch) {
        self.0[self.0.len() - 1]
    }

    /// The block that holds a column, and the column's index there.
    fn find(&self, column: usize) -> (&'a Batch, usize) {
        let (start, block) = self.0[self.0.partition_point(|(start, _)| *start <= column) - 1];
        (block, column - start)
    }
}

/// What a body needs in order to take its share of the bias.
#[derive(Clone, Copy)]
struct Bias {
    scale: f64,
    block_start: usize,
}

/// A run of coefficients of the masks or of the bodies, for a run of output ciphertexts.
/// Tasks share nothing that they write.
struct Task<'a> {
    isa: Isa,
    input: &'a Columns<'a>,
    /// `None` for masks.
    body: Option<Bias>,
    split: Split,
    first_row: usize,
    rows: usize,
    kept_bits: u32,
    first_output: usize,
    outputs: Vec<&'a mut [u8]>,
}

/// Makes one task for each strip of rows of `output`.
fn cut_strips<'a>(
    input: &'a Columns<'a>,
    body: Option<Bias>,
    split: Split,
    output: &'a mut Packed,
    tasks: &mut Vec<Task<'a>>,
) {
    let (before, last) = input.last();
    let len = if body.is_some() {
        last.values_each()
    } else {
        last.format().params().degree()
    };
    let row_values = (before + last.format().count()) * split.gemms() as usize;
    // A multiple of eight rows starts on a whole byte at every width.
    let height = (STRIP_VALUES / row_values).clamp(8, Panels::ROWS) / 8 * 8;
    let kept_bits = output.bits();
    let mut unclaimed: Vec<&mut [u8]> = output.polynomials_mut().collect();
    for first_row in (0..len).step_by(height) {
        let rows = height.min(len - first_row);
        let claim = |rest: &mut &'a mut [u8]| {
            let (bytes, later) = take(rest).split_at_mut(packed_bytes(rows, kept_bits));
            *rest = later;
            bytes
        };
        let outputs = unclaimed.iter_mut().map(claim).collect();
        tasks.push(Task {
            isa: Isa::best(),
            input,
            body,
            split,
            first_row,
            rows,
            kept_bits,
            first_output: 0,
            outputs,
        });
    }
}

/// Cuts strips across as well when there are too few to keep every thread busy. Each piece
/// expands its strip again, so one thread gets them whole.
fn share_out(strips: Vec<Task>, threads: usize) -> Vec<Task> {
    let pieces = (8 * (threads - 1)).div_ceil(strips.len()).max(1);
    let mut tasks = Vec::new();
    for mut strip in strips {
        let width = strip
            .outputs
            .len()
            .div_ceil(pieces)
            .next_multiple_of(Panels::COLUMNS);
        for first_output in (0..strip.outputs.len()).step_by(width).rev() {
            tasks.push(Task {
                first_output,
                outputs: strip.outputs.split_off(first_output),
                ..strip
            });
        }
    }
    tasks
}

impl Task<'_> {
    fn run<W: Word>(
        mut self,
        strip: &mut Strip<W>,
        weights: &Weights,
        progress: &Progress,
    ) -> Result<()> {
        strip.load(self.split, [self.rows, weights.inner], |index, column| {
            self.read(index, column)
        });
        for tile in self.tiles() {
            strip.multiply(&weights.scaled, tile.clone(), |at, column| {
                self.write(weights, tile.start + at, column)
            });
            progress.advance(self.rows * tile.len())?;
        }
        Ok(())
    }

    /// Runs the task by dot-product instructions. Those are exact, so the split is not used.
    fn run_narrow(
        mut self,
        strip: &mut NarrowStrip,
        weights: &Weights,
        narrow: &NarrowWeights,
        progress: &Progress,
    ) -> Result<()> {
        let bits = self.input.last().1.format().params().log_q();
        strip.load(narrow, bits, [self.rows, weights.inner], |index, column| {
            self.read(index, column)
        });
        for tile in self.tiles() {
            strip.multiply(narrow, tile.clone(), |at, column| {
                self.write(weights, tile.start + at, column)
            });
            progress.advance(self.rows * tile.len())?;
        }
        Ok(())
    }

    /// The output ciphertexts of each tile.
    fn tiles(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let end = self.first_output + self.outputs.len();
        (self.first_output..end)
            .step_by(Panels::COLUMNS)
            .map(move |first| first..end.min(first + Panels::COLUMNS))
    }

    fn read<W: Word>(&self, index: usize, column: &mut [W]) {
        let (block, index) = self.input.find(index);
        match self.body {
            None => block.read_mask(self.isa, index, self.first_row, column),
            Some(_) => block.read_body(self.isa, index, self.first_row, column),
        }
    }

    fn write<W: Word>(&mut self, weights: &Weights, output: usize, column: &mut [W]) {
        if let Some(Bias { scale, block_start }) = self.body {
            weights.add_bias(
                self.isa,
                scale,
                output,
                block_start + self.first_row,
                column,
            );
        }
        self.isa.round(self.kept_bits, column);
        pack(
            self.isa,
            column,
            self.kept_bits,
            self.outputs[output - self.first_output],
        );
    }
}
