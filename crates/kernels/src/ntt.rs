//! The negacyclic number-theoretic transform modulo a prime p < 2^50, in `f64` lanes.
//!
//! Residues are signed integers held in floats and are reduced lazily. Fused multiply-add makes
//! each modular product exact. Nothing branches on or indexes by a residue.

use crate::isa::dispatch;
use crate::lanes::{Lanes, Quad, Quads};
use crate::modulus::Field;
use crate::residues::{lines, lines_mut};
use crate::{Isa, Modulus};

/// Sixteen coefficients: the blocks that the last two passes work inside.
type Run = [Quad; 4];

/// Tables for products in Z_p\[X\]/(X^N + 1).
#[derive(Debug)]
pub struct Ntt {
    prime: Modulus,
    degree_inverse: f64,
    forward: Twiddles,
    inverse: Twiddles,
    /// In the conjugate-invariant ring, the square root J of -1 that X^N stands for.
    imaginary_unit: Option<f64>,
}

#[derive(Debug)]
struct Twiddles {
    /// Centred powers of a primitive 2N-th root, in bit-reversed order. Block i of the butterfly
    /// tree uses entry i, and its halves are blocks 2i and 2i + 1.
    tree: Vec<f64>,
    /// The three twiddles of each block of four coefficients, one block to a lane.
    leaves: Vec<[Quad; 3]>,
}

impl Twiddles {
    fn new(root: u64, degree: usize, prime: Modulus) -> Self {
        let mut tree = vec![0.0; degree];
        let mut power = 1;
        for exponent in 0..degree {
            tree[exponent.reverse_bits() >> (usize::BITS - degree.ilog2())] = prime.centre(power);
            power = prime.mul(power, root);
        }
        Self::of_tree(tree)
    }

    /// Those for X^N - J, which is the first half of the tree for X^2N + 1. The `root` has the order 4N.
    fn of_first_half(root: u64, degree: usize, prime: Modulus) -> Self {
        let whole = Self::new(root, 2 * degree, prime).tree;
        let entry = |block: usize| whole[block + (1 << block.max(1).ilog2())];
        Self::of_tree((0..degree).map(entry).collect())
    }

    fn of_tree(tree: Vec<f64>) -> Self {
        let degree = tree.len();
        let leaves = (degree / 4..degree / 2)
            .step_by(4)
            .map(|first| {
                let lanes = [first, first + 1, first + 2, first + 3];
                [lanes, lanes.map(|i| 2 * i), lanes.map(|i| 2 * i + 1)]
                    .map(|at| at.map(|i| tree[i]))
            })
            .collect();
        Self { tree, leaves }
    }

    #[inline(always)]
    fn of_block<L: Lanes>(&self, block: usize) -> [L; 3] {
        let tree = &self.tree;
        [
            L::splat(tree[block]),
            L::splat(tree[2 * block]),
            L::splat(tree[2 * block + 1]),
        ]
    }
}

impl Ntt {
    /// `degree` is a power of two from 16 up, and `prime` is 1 modulo twice that.
    pub fn new(degree: usize, prime: Modulus) -> Self {
        let order = 2 * degree as u64;
        assert!(degree.is_power_of_two() && degree >= 16 && prime.value() % order == 1);
        let root = prime.root_of_unity(order);
        Self {
            prime,
            degree_inverse: prime.centre(prime.invert(degree as u64)),
            forward: Twiddles::new(root, degree, prime),
            inverse: Twiddles::new(prime.invert(root), degree, prime),
            imaginary_unit: None,
        }
    }

    /// Tables for the ring of all a_0 + Σ a_j·(X^j + X^-j) modulo X^2N + 1, after Kim and Song. `prime` is 1 modulo 4N.
    ///
    /// For a root ψ of order 4N, the value at ψ^(4h + 1) is at the [position](Self::position) of the exponent 2h + 1.
    pub fn conjugate_invariant(degree: usize, prime: Modulus) -> Self {
        let order = 4 * degree as u64;
        assert!(degree.is_power_of_two() && degree >= 16 && prime.value() % order == 1);
        let root = prime.root_of_unity(order);
        Self {
            prime,
            // Unfolding doubles each coefficient.
            degree_inverse: prime.centre(prime.invert(2 * degree as u64)),
            forward: Twiddles::of_first_half(root, degree, prime),
            inverse: Twiddles::of_first_half(prime.invert(root), degree, prime),
            imaginary_unit: Some(prime.centre(prime.pow(root, degree as u64))),
        }
    }

    /// Adds `factor` times a_(N - j) to each a_j with j > 0. Modulo X^N - J, X^-j is -J·X^(N - j).
    fn fold(&self, isa: Isa, factor: f64, poly: &mut [f64]) {
        let prime = self.prime.value() as f64;
        let reciprocal = 1.0 / prime;
        let (low, high) = poly.split_at_mut(poly.len() / 2);
        let (middle, high) = high.split_first_mut().expect("the degree is at least 16");
        dispatch!(isa, {
            let reduce =
                |value: f64| (-(value * reciprocal).round_ties_even()).mul_add(prime, value);
            let folded = |own: f64, mirrored: f64| {
                let product = mirrored * factor;
                reduce(own + (reduce(product) + mirrored.mul_add(factor, -product)))
            };
            for (one, other) in low[1..].iter_mut().zip(high.iter_mut().rev()) {
                (*one, *other) = (folded(*one, *other), folded(*other, *one));
            }
            *middle = folded(*middle, *middle);
        })
    }

    /// Where a transform keeps the value at ψ^`exponent`, for an odd exponent below 2N and the
    /// prime's [root](Modulus::root_of_unity) ψ of order 2N. No file may depend on this order.
    pub fn position(degree: usize, exponent: usize) -> usize {
        let leaf = (exponent / 2).reverse_bits() >> (usize::BITS - degree.ilog2());
        leaf & !15 | (leaf & 3) << 2 | leaf >> 2 & 3
    }

    /// Turns integer coefficients of magnitude at most p into reduced values.
    pub fn forward(&self, isa: Isa, poly: &mut [f64]) {
        assert_eq!(poly.len(), self.forward.tree.len());
        if let Some(unit) = self.imaginary_unit {
            self.fold(isa, -unit, poly);
        }
        dispatch!(fitting(isa, poly), L: Widest => {
            forward(Field::<L>::new(self.prime), &self.forward, poly)
        })
    }

    /// Turns values of magnitude at most p into reduced coefficients.
    pub fn inverse(&self, isa: Isa, poly: &mut [f64]) {
        assert_eq!(poly.len(), self.inverse.tree.len());
        dispatch!(fitting(isa, poly), L: Widest => {
            let field = Field::<L>::new(self.prime);
            let scale = L::splat(self.degree_inverse);
            inverse(field, &self.inverse, poly);
            for values in vectors::<L>(poly) {
                *values = field.reduce(field.mul(L::load(values), scale)).store();
            }
        });
        if let Some(unit) = self.imaginary_unit {
            self.fold(isa, unit, poly);
            let prime = self.prime.value() as f64;
            let doubled = 2.0 * poly[0];
            poly[0] = doubled - prime * (doubled / prime).round_ties_even();
        }
    }

    /// Sets `product` to the reduced coefficients of the product of two transformed polynomials.
    pub fn product(&self, isa: Isa, left: &[f64], right: &[f64], product: &mut [f64]) {
        assert!(left.len() == product.len() && right.len() == product.len());
        dispatch!(isa, L: Eight => {
            let field = Field::<L>::new(self.prime);
            let factors = lines(left).iter().zip(lines(right));
            for (out, (left, right)) in lines_mut(product).iter_mut().zip(factors) {
                *out = field.mul(L::load(left), L::load(right)).store();
            }
        });
        self.inverse(isa, product);
    }
}

/// Eight lanes take two runs at a time, and the least degree has only one.
fn fitting(isa: Isa, poly: &[f64]) -> Isa {
    if size_of_val(poly) < 2 * size_of::<Run>() {
        Isa::PORTABLE
    } else {
        isa
    }
}

#[inline(always)]
fn vectors<L: Lanes>(poly: &mut [f64]) -> &mut [L::Memory] {
    bytemuck::cast_slice_mut(poly)
}

/// A product with a factor up to k·p is at most (1/2 + k/8)·p.
impl<L: Lanes> Field<L> {
    /// Two Cooley–Tukey stages. Inputs up to 2.2p give 0.5p + 0.78p + 0.88p, again below 2.2p.
    #[inline(always)]
    fn spread(self, [a, b, c, d]: [L; 4], [whole, low, high]: [L; 3]) -> [L; 4] {
        let a = self.reduce(a);
        let c = self.mul(c, whole);
        let d = self.mul(d, whole);
        let (a, c, b, d) = (
            a.add(c),
            a.sub(c),
            self.mul(b.add(d), low),
            self.mul(b.sub(d), high),
        );
        [a.add(b), a.sub(b), c.add(d), c.sub(d)]
    }

    /// Two Gentleman–Sande stages. Inputs up to p give factors up to 4p and outputs up to p.
    #[inline(always)]
    fn gather(self, [a, b, c, d]: [L; 4], [whole, low, high]: [L; 3]) -> [L; 4] {
        let (a, b, c, d) = (
            a.add(b),
            self.mul(a.sub(b), low),
            c.add(d),
            self.mul(c.sub(d), high),
        );
        [
            self.reduce(a.add(c)),
            self.reduce(b.add(d)),
            self.mul(a.sub(c), whole),
            self.mul(b.sub(d), whole),
        ]
    }
}

/// Applies `butterfly` across the quarters of each of `blocks` equal blocks.
#[inline(always)]
fn radix4_pass<L: Lanes>(
    poly: &mut [f64],
    blocks: usize,
    twiddles: &Twiddles,
    butterfly: impl Fn([L; 4], [L; 3]) -> [L; 4],
) {
    let vectors = vectors::<L>(poly);
    let quarter = vectors.len() / blocks / 4;
    for (index, block) in vectors.chunks_exact_mut(4 * quarter).enumerate() {
        let factors = twiddles.of_block(blocks + index);
        let (low, high) = block.split_at_mut(2 * quarter);
        let (a, b) = low.split_at_mut(quarter);
        let (c, d) = high.split_at_mut(quarter);
        for (((a, b), c), d) in a.iter_mut().zip(b).zip(c).zip(d) {
            let out = butterfly([L::load(a), L::load(b), L::load(c), L::load(d)], factors);
            (*a, *b, *c, *d) = (
                out[0].store(),
                out[1].store(),
                out[2].store(),
                out[3].store(),
            );
        }
    }
}

/// Applies `butterfly` across the quarters of each run, with one run to a quad of lanes.
#[inline(always)]
fn twig_pass<L: Quads>(
    poly: &mut [f64],
    twiddles: &Twiddles,
    butterfly: impl Fn([L; 4], [L; 3]) -> [L; 4],
) {
    let runs: &mut [Run] = bytemuck::cast_slice_mut(poly);
    let wholes = twiddles.tree[runs.len()..].chunks_exact(L::QUADS);
    let halves = twiddles.tree[2 * runs.len()..].chunks_exact(2 * L::QUADS);
    for ((runs, wholes), halves) in runs.chunks_exact_mut(L::QUADS).zip(wholes).zip(halves) {
        let factors = [
            L::from_quads(|run| [wholes[run]; 4]),
            L::from_quads(|run| [halves[2 * run]; 4]),
            L::from_quads(|run| [halves[2 * run + 1]; 4]),
        ];
        store_rows(butterfly(load_rows(runs), factors), runs);
    }
}

/// Applies `butterfly` to each run, with one twiddle to a lane.
#[inline(always)]
fn leaf_pass<L: Quads>(
    poly: &mut [f64],
    twiddles: &Twiddles,
    butterfly: impl Fn([L; 4], [L; 3]) -> [L; 4],
) {
    let runs: &mut [Run] = bytemuck::cast_slice_mut(poly);
    let leaves = twiddles.leaves.chunks_exact(L::QUADS);
    for (runs, leaves) in runs.chunks_exact_mut(L::QUADS).zip(leaves) {
        store_rows(butterfly(load_rows(runs), load_rows(leaves)), runs);
    }
}

/// Sets the `matrices` side by side.
#[inline(always)]
fn load_rows<L: Quads, const ROWS: usize>(matrices: &[[Quad; ROWS]]) -> [L; ROWS] {
    let mut rows = [L::splat(0.0); ROWS];
    for (at, row) in rows.iter_mut().enumerate() {
        *row = L::from_quads(|matrix| matrices[matrix][at]);
    }
    rows
}

#[inline(always)]
fn store_rows<L: Quads>([a, b, c, d]: [L; 4], runs: &mut [Run]) {
    for (at, run) in runs[..L::QUADS].iter_mut().enumerate() {
        *run = [a.quad(at), b.quad(at), c.quad(at), d.quad(at)];
    }
}

/// Applies `butterfly` across the two halves: the stage left over when log2 N is odd.
#[inline(always)]
fn radix2_pass<L: Lanes>(poly: &mut [f64], butterfly: impl Fn(L, L) -> (L, L)) {
    let vectors = vectors::<L>(poly);
    let (low, high) = vectors.split_at_mut(vectors.len() / 2);
    for (a, b) in low.iter_mut().zip(high) {
        let out = butterfly(L::load(a), L::load(b));
        (*a, *b) = (out.0.store(), out.1.store());
    }
}

/// The number of blocks in each radix-4 pass above the runs, from the root down.
#[inline(always)]
fn pass_blocks(degree: usize) -> impl DoubleEndedIterator<Item = usize> {
    (degree.ilog2() % 2..degree.ilog2() - 4)
        .step_by(2)
        .map(|level| 1 << level)
}

#[inline(always)]
fn forward<L: Quads>(field: Field<L>, twiddles: &Twiddles, poly: &mut [f64]) {
    let degree = poly.len();
    if degree.ilog2() % 2 == 1 {
        let root = L::splat(twiddles.tree[1]);
        radix2_pass(
            poly,
            #[inline(always)]
            |a: L, b| {
                let b = field.mul(b, root);
                (a.add(b), a.sub(b))
            },
        );
    }
    for blocks in pass_blocks(degree) {
        radix4_pass(
            poly,
            blocks,
            twiddles,
            #[inline(always)]
            |x, w| field.spread(x, w),
        );
    }
    twig_pass(
        poly,
        twiddles,
        #[inline(always)]
        |x, w| field.spread(x, w),
    );
    // The leaves stay transposed, because pointwise products do not care about the order.
    leaf_pass(
        poly,
        twiddles,
        #[inline(always)]
        |x, w| {
            let [a, b, c, d] = field.spread(L::transpose(x), w);
            [
                field.reduce(a),
                field.reduce(b),
                field.reduce(c),
                field.reduce(d),
            ]
        },
    );
}

/// Undoes [`forward`] up to a factor of N, for values of magnitude at most p.
#[inline(always)]
fn inverse<L: Quads>(field: Field<L>, twiddles: &Twiddles, poly: &mut [f64]) {
    let degree = poly.len();
    leaf_pass(
        poly,
        twiddles,
        #[inline(always)]
        |x, w| L::transpose(field.gather(x, w)),
    );
    twig_pass(
        poly,
        twiddles,
        #[inline(always)]
        |x, w| field.gather(x, w),
    );
    for blocks in pass_blocks(degree).rev() {
        radix4_pass(
            poly,
            blocks,
            twiddles,
            #[inline(always)]
            |x, w| field.gather(x, w),
        );
    }
    if degree.ilog2() % 2 == 1 {
        let root = L::splat(twiddles.tree[1]);
        radix2_pass(
            poly,
            #[inline(always)]
            |a: L, b| (a.add(b), field.mul(a.sub(b), root)),
        );
    }
}
