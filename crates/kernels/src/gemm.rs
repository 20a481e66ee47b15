//! The floating-point product, blocked after Goto and van de Geijn.
//!
//! A general GEMM copies both factors into its own order on every call. Here the weights are put in
//! that order once, and the left factor is written in it as it is made.

use std::ops::Range;
use std::{fmt, io};

use crate::isa::dispatch;
use crate::lanes::Lanes;
use crate::memory::Aligned;
use crate::{ArrayReader, ArrayWriter, Isa, Storage, prefetch};

/// Columns whose sums stay in registers together.
pub(crate) const GROUP: usize = 6;
/// Rows and terms of the block of the left factor that stays near, which takes 256 kB.
const BLOCK_ROWS: usize = 128;
const BLOCK_TERMS: usize = 256;

/// Compiles `$body` with `$vectors` as the height of a panel, in vectors of the lanes `$lanes`. Its
/// sums take 24 of 32 registers, or 12 of 16.
macro_rules! with_panels {
    ($isa:expr, $lanes:ident, $vectors:ident => $body:block) => {
        dispatch!($isa, $lanes: Widest => {
            const $vectors: usize = size_of::<<$lanes as Lanes>::Memory>() / 16;
            $body
        })
    };
}
pub(crate) use with_panels;

/// Adds the product of a panel of rows and a group of columns, each term after term, to `totals`.
#[inline(always)]
pub(crate) fn add_terms<L: Lanes, const VECTORS: usize, const COLUMNS: usize>(
    vectors: &[[L::Memory; VECTORS]],
    factors: &[[f64; COLUMNS]],
    totals: &mut [[L; VECTORS]; COLUMNS],
) {
    for (vectors, factors) in vectors.iter().zip(factors) {
        for (totals, &factor) in totals.iter_mut().zip(factors) {
            for (total, vector) in totals.iter_mut().zip(vectors) {
                *total = total.add_loose_product(L::load(vector), L::splat(factor));
            }
        }
    }
}

/// The right factor of any number of products.
pub struct Grouped {
    inner: usize,
    /// Each whole group of columns term after term, and then the other columns one by one.
    values: Storage<f64>,
}

impl Grouped {
    /// Reorders a column-major matrix with `inner` rows.
    pub fn new(mut values: Vec<f64>, inner: usize) -> Self {
        assert!(values.len().is_multiple_of(inner));
        let mut columns = Vec::new();
        for group in values.chunks_exact_mut(GROUP * inner) {
            group.clone_into(&mut columns);
            for (term, factors) in group.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
                *factors = std::array::from_fn(|column| columns[column * inner + term]);
            }
        }
        Self {
            inner,
            values: values.into(),
        }
    }

    /// Reverses [`new`](Self::new).
    pub fn to_column_major(&self) -> Vec<f64> {
        let mut values = self.values.to_vec();
        let groups = self.values.chunks_exact(GROUP * self.inner);
        for (columns, group) in values.chunks_exact_mut(GROUP * self.inner).zip(groups) {
            for (at, value) in group.iter().enumerate() {
                columns[at % GROUP * self.inner + at / GROUP] = *value;
            }
        }
        values
    }

    /// Writes it to a cache.
    pub fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.value(self.inner)?;
        writer.array(&self.values)
    }

    /// Reverses [`store`](Self::store).
    pub fn restore(reader: &mut ArrayReader) -> io::Result<Self> {
        Ok(Self {
            inner: reader.value()?,
            values: reader.array()?,
        })
    }

    /// The number of rows.
    pub fn inner(&self) -> usize {
        self.inner
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.values.len() / self.inner
    }
}

/// A left factor of a few hundred rows. Its buffers are reused from one factor to the next.
pub struct Panels {
    isa: Isa,
    /// The rows, padded to whole panels. The padding's products are never read.
    height: usize,
    inner: usize,
    /// For each block of terms and each panel of rows, the vectors term after term.
    values: Vec<Aligned>,
    product: Vec<Aligned>,
}

impl Panels {
    /// The rows of a tile of the product on which GEMM is at full speed, and which stays in cache.
    pub const ROWS: usize = 256;
    /// Its columns.
    pub const COLUMNS: usize = 64 * GROUP;

    /// An empty factor.
    pub fn new(isa: Isa) -> Self {
        Self {
            isa,
            height: 0,
            inner: 0,
            values: Vec::new(),
            product: Vec::new(),
        }
    }

    /// Takes in `rows` × `inner` values. `read` fills in the column with the given index.
    pub fn load(&mut self, [rows, inner]: [usize; 2], mut read: impl FnMut(usize, &mut [f64])) {
        with_panels!(self.isa, L, VECTORS => {
            type Term = [<L as Lanes>::Memory; VECTORS];
            let panels = (rows * size_of::<f64>()).div_ceil(size_of::<Term>());
            (self.height, self.inner) = (panels * size_of::<Term>() / size_of::<f64>(), inner);
            self.values.resize(self.height * inner / 8, Aligned::default());
            let mut column = vec![0.0; self.height];
            let blocks = bytemuck::cast_slice_mut::<_, Term>(&mut self.values);
            for (terms, block) in term_blocks(inner).zip(blocks.chunks_mut(panels * depth(inner))) {
                for (at, index) in terms.clone().enumerate() {
                    read(index, &mut column[..rows]);
                    for (panel, term) in bytemuck::cast_slice(&column).iter().enumerate() {
                        block[panel * terms.len() + at] = *term;
                    }
                }
            }
        })
    }

    /// The product with these `columns` of `right`, column by column. Each has padding at its end.
    /// The range starts at a multiple of 6, and ends at one or at the last column.
    pub fn multiply(
        &mut self,
        right: &Grouped,
        columns: Range<usize>,
    ) -> impl Iterator<Item = &[f64]> {
        let height = self.height;
        let inner = self.inner;
        let whole = |column: usize| column.is_multiple_of(GROUP) || column == right.columns();
        assert!(right.inner == inner && whole(columns.start) && whole(columns.end));
        self.product
            .resize(height * columns.len() / 8, Aligned::default());
        let product: &mut [f64] = bytemuck::cast_slice_mut(&mut self.product);
        let (left, right) = (bytemuck::cast_slice(&self.values), &right.values[..]);
        let right = &right[columns.start * inner..columns.end * inner];
        self.isa.multiply_panels(left, right, inner, product);
        product.chunks_exact(height)
    }
}

/// The terms in a block. Blocks are equal, so that the last is not a short one.
fn depth(inner: usize) -> usize {
    inner.div_ceil(inner.div_ceil(BLOCK_TERMS))
}

/// The most additions that any term of a sum passes through. Each block of terms is summed from
/// zero, and is then added to the blocks before it.
pub(crate) fn longest_run(inner: usize) -> usize {
    let inner = inner.max(1);
    depth(inner) + inner.div_ceil(depth(inner)) - 1
}

fn term_blocks(inner: usize) -> impl Iterator<Item = Range<usize>> {
    let depth = depth(inner);
    (0..inner)
        .step_by(depth)
        .map(move |first| first..inner.min(first + depth))
}

impl Isa {
    /// The plain product, for comparisons. `left` and `product` are dense and column-major.
    pub fn gemm(self, left: &[f64], right: &Grouped, product: &mut [f64]) {
        let height = left.len() / right.inner;
        let mut panels = Panels::new(self);
        assert_eq!(product.len(), height * right.columns());
        for first in (0..height).step_by(Panels::ROWS) {
            let rows = Panels::ROWS.min(height - first);
            panels.load([rows, right.inner], |index, column| {
                column.copy_from_slice(&left[index * height + first..][..rows]);
            });
            for start in (0..right.columns()).step_by(Panels::COLUMNS) {
                let tile = start..right.columns().min(start + Panels::COLUMNS);
                for (index, column) in tile.clone().zip(panels.multiply(right, tile)) {
                    product[index * height + first..][..rows].copy_from_slice(&column[..rows]);
                }
            }
        }
    }

    fn multiply_panels(self, left: &[f64], right: &[f64], inner: usize, product: &mut [f64]) {
        let height = left.len() / inner;
        let grouped = right.len() / inner / GROUP * GROUP;
        let (groups, singles) = right.split_at(grouped * inner);
        let (of_groups, of_singles) = product.split_at_mut(grouped * height);
        with_panels!(self, L, VECTORS => {
            for terms in term_blocks(inner) {
                for first in (0..height).step_by(BLOCK_ROWS) {
                    let rows = first..height.min(first + BLOCK_ROWS);
                    let values = &left[terms.start * height + first * terms.len()..];
                    let values = &values[..rows.len() * terms.len()];
                    let block = Block { values, rows, height, terms: terms.clone(), inner };
                    block.multiply::<L, VECTORS, GROUP>(groups, of_groups);
                    block.multiply::<L, VECTORS, 1>(singles, of_singles);
                }
            }
        })
    }
}

/// Some `rows` of `height` and some `terms` of `inner`.
struct Block<'a> {
    values: &'a [f64],
    rows: Range<usize>,
    height: usize,
    terms: Range<usize>,
    inner: usize,
}

impl Block<'_> {
    /// Adds its share to the product, or sets that if these are the first terms.
    #[inline(always)]
    fn multiply<L: Lanes, const VECTORS: usize, const COLUMNS: usize>(
        &self,
        right: &[f64],
        product: &mut [f64],
    ) {
        let terms = self.terms.clone();
        let panel = size_of::<[L::Memory; VECTORS]>() / 8;
        let panels = bytemuck::cast_slice::<_, L::Memory>(self.values)
            .as_chunks::<VECTORS>()
            .0;
        let groups = right.as_chunks::<COLUMNS>().0.chunks_exact(self.inner);
        let upcoming = groups.clone().cycle().skip(1);
        let sums = product.chunks_exact_mut(COLUMNS * self.height);
        let share = terms.len().div_ceil(self.rows.len() / panel);
        for ((group, upcoming), sums) in groups.zip(upcoming).zip(sums) {
            // Each panel fetches its share of the next group, which comes from far away.
            let mut upcoming = upcoming[terms.clone()].chunks(share);
            for (row, vectors) in self
                .rows
                .clone()
                .step_by(panel)
                .zip(panels.chunks(terms.len()))
            {
                let mut ahead = upcoming.next().unwrap_or_default().as_flattened().chunks(8);
                let mut totals = [[L::splat(0.0); VECTORS]; COLUMNS];
                for column in 0..COLUMNS {
                    prefetch(&sums[column * self.height + row..][..panel]);
                }
                let (vectors, last_vectors) = vectors.as_chunks::<4>();
                let (factors, last_factors) = group[terms.clone()].as_chunks::<4>();
                for (vectors, factors) in vectors.iter().zip(factors) {
                    if let Some(line) = ahead.next() {
                        prefetch(&line[0]);
                    }
                    add_terms(vectors, factors, &mut totals);
                }
                add_terms(last_vectors, last_factors, &mut totals);
                for (column, totals) in totals.into_iter().enumerate() {
                    let sums = &mut sums[column * self.height + row..][..panel];
                    let sums: &mut [L::Memory] = bytemuck::cast_slice_mut(sums);
                    for (total, sum) in totals.into_iter().zip(sums) {
                        *sum = if terms.start == 0 {
                            total
                        } else {
                            total.add(L::load(sum))
                        }
                        .store();
                    }
                }
            }
        }
    }
}

impl fmt::Debug for Grouped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Grouped(..)")
    }
}

impl fmt::Debug for Panels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Panels(..)")
    }
}
