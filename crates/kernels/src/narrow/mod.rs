//! Exact products of residues modulo 2^b with weights of one byte, by dot-product instructions.
//!
//! A residue is cut into digits of 8 or 16 bits. One instruction does eight or four times the
//! products of an `f64` multiply-add, so a residue of 48 bits costs three quarters of one GEMM.

mod dot;

pub use dot::Dot;
use dot::{DotLanes, with_dot};

use crate::memory::Aligned;

/// Columns of weights in one pass. With four vectors of rows, the sums take 24 registers.
const COLUMNS: usize = 6;
/// Words of terms in one pass. Their sum fits a lane: it is at most 256·2^15·2^7, or 512·2^8·2^7.
const DEPTH: usize = 128;

/// Weights from -128 to 127, packed for one instruction.
pub struct NarrowWeights {
    dot: Dot,
    /// The words in a column.
    depth: usize,
    /// For each group of columns, their words term after term.
    words: Vec<[u32; COLUMNS]>,
}

/// The terms in one word.
const fn terms<D: DotLanes>() -> usize {
    (u32::BITS / D::BITS) as usize
}

/// Joins the low bits of each part into one word.
#[inline(always)]
fn join<D: DotLanes>(part: impl Fn(usize) -> u32) -> u32 {
    (0..terms::<D>()).fold(0, |word, at| {
        word | (part(at) & ((1 << D::BITS) - 1)) << (at as u32 * D::BITS)
    })
}

impl NarrowWeights {
    /// Columns must start at a multiple of this.
    pub const GROUP: usize = COLUMNS;

    /// Packs column-major whole `weights`, if each fits a byte.
    pub fn new(dot: Dot, weights: &[f64], inner: usize) -> Option<Self> {
        if !weights
            .iter()
            .all(|weight| (-128.0..=127.0).contains(weight))
        {
            return None;
        }
        with_dot!(dot, D => {
            let depth = inner.div_ceil(terms::<D>());
            let mut words = vec![[0; COLUMNS]; (weights.len() / inner).div_ceil(COLUMNS) * depth];
            for (index, column) in weights.chunks_exact(inner).enumerate() {
                let group = &mut words[index / COLUMNS * depth..];
                for (words, parts) in group.iter_mut().zip(column.chunks(terms::<D>())) {
                    words[index % COLUMNS] = join::<D>(|at| parts.get(at).map_or(0, |&part| part as i32 as u32));
                }
            }
            Some(Self { dot, depth, words })
        })
    }
}

impl std::fmt::Debug for NarrowWeights {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("NarrowWeights(..)")
    }
}

/// A few rows of a residue matrix, as [`Strip`](crate::Strip) but for [`NarrowWeights`].
#[derive(Debug, Default)]
pub struct NarrowStrip {
    rows: usize,
    digits: usize,
    /// For each panel of rows and each digit from the top, the words term after term.
    planes: Vec<Aligned>,
    columns: Vec<u64>,
    product: Vec<u64>,
}

const fn panel_rows<D: DotLanes>() -> usize {
    D::VECTORS * size_of::<D>() / size_of::<u32>()
}

impl NarrowStrip {
    /// Takes in `rows` × `inner` residues of `bits` bits. `read` fills in the column with the given
    /// index.
    pub fn load(
        &mut self,
        weights: &NarrowWeights,
        bits: u32,
        [rows, inner]: [usize; 2],
        mut read: impl FnMut(usize, &mut [u64]),
    ) {
        with_dot!(weights.dot, D => {
            let panel = panel_rows::<D>();
            let depth = weights.depth;
            let height = rows.next_multiple_of(panel);
            assert_eq!(inner.div_ceil(terms::<D>()), depth);
            (self.rows, self.digits) = (rows, bits.div_ceil(D::BITS) as usize);
            self.planes.resize((height * self.digits * depth).div_ceil(16), Aligned::default());
            self.columns.resize(terms::<D>() * height, 0);
            let planes: &mut [u32] = bytemuck::cast_slice_mut(&mut self.planes);
            let shift = |digit: usize| u64::BITS - (digit as u32 + 1) * D::BITS;
            // Adding half of each digit's range, and then flipping its top bit, makes it signed.
            let halves = (0..self.digits).map(|digit| u64::from(D::SIGNED) << (shift(digit) + D::BITS - 1));
            let halves: u64 = halves.sum();
            for word in 0..depth {
                for (index, column) in (word * terms::<D>()..inner).zip(self.columns.chunks_mut(height)) {
                    read(index, &mut column[..rows]);
                    column.iter_mut().for_each(|value| *value = value.wrapping_add(halves) ^ halves);
                }
                for plane in 0..height / panel * self.digits {
                    let columns = &self.columns[plane / self.digits * panel..];
                    let shift = shift(plane % self.digits);
                    let parts: [_; 4] = std::array::from_fn(|at| &columns[at % terms::<D>() * height..][..panel]);
                    for (row, out) in planes[(plane * depth + word) * panel..][..panel].iter_mut().enumerate() {
                        *out = join::<D>(|at| (parts[at][row] >> shift) as u32);
                    }
                }
            }
        })
    }

    /// Multiplies the strip by these `columns` of weights, and hands each column of the product to
    /// `emit` with its place among them.
    pub fn multiply(
        &mut self,
        weights: &NarrowWeights,
        columns: std::ops::Range<usize>,
        mut emit: impl FnMut(usize, &mut [u64]),
    ) {
        assert!(columns.start.is_multiple_of(COLUMNS));
        let depth = weights.depth;
        let groups = columns.len().div_ceil(COLUMNS);
        let words = &weights.words[columns.start / COLUMNS * depth..][..groups * depth];
        with_dot!(weights.dot, D => {
            let panel = panel_rows::<D>();
            let planes = bytemuck::cast_slice::<_, D>(&self.planes);
            let panels = self.rows.div_ceil(panel);
            let slab = groups * COLUMNS * panel;
            self.product.clear();
            self.product.resize(panels * slab, 0);
            for (planes, product) in planes.chunks(self.digits * depth * D::VECTORS).zip(self.product.chunks_mut(slab)) {
                for pass in (0..depth).step_by(DEPTH).map(|first| first..depth.min(first + DEPTH)) {
                    for (digit, plane) in (1..).zip(planes.chunks(depth * D::VECTORS)) {
                        let plane = &plane[pass.start * D::VECTORS..pass.end * D::VECTORS];
                        for (words, product) in words.chunks(depth).zip(product.chunks_mut(COLUMNS * panel)) {
                            add_pass(plane, &words[pass.clone()], u64::BITS - digit * D::BITS, product);
                        }
                    }
                }
            }
            for index in 0..columns.len() {
                for (out, slab) in self.columns.chunks_mut(panel).zip(self.product.chunks(slab)) {
                    out.copy_from_slice(&slab[index * panel..][..panel]);
                }
                emit(index, &mut self.columns[..self.rows]);
            }
        })
    }
}

/// Adds one digit's products for a panel of rows and a group of columns.
#[inline(always)]
fn add_pass<D: DotLanes>(plane: &[D], words: &[[u32; COLUMNS]], shift: u32, product: &mut [u64]) {
    let mut sums = [[D::splat(0); 4]; COLUMNS];
    for (digits, words) in plane.chunks_exact(D::VECTORS).zip(words) {
        for (sums, &word) in sums.iter_mut().zip(words) {
            for vector in 0..D::VECTORS {
                sums[vector] = sums[vector].add_dot(digits[vector], D::splat(word));
            }
        }
    }
    for (sums, product) in sums
        .into_iter()
        .zip(product.chunks_exact_mut(panel_rows::<D>()))
    {
        let sums: &[i32] = bytemuck::cast_slice(&sums[..D::VECTORS]);
        for (out, &sum) in product.iter_mut().zip(sums) {
            *out = out.wrapping_add((i64::from(sum) as u64) << shift);
        }
    }
}
