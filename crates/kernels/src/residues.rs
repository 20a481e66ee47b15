//! Sums and products of vectors of reduced residues. Lengths are multiples of 8, results are
//! reduced, and nothing allocates or branches on a residue.

use crate::isa::dispatch;
use crate::lanes::{Lanes, Line};
use crate::modulus::Field;
use crate::{Isa, Modulus, pow2};

pub(crate) fn lines(values: &[f64]) -> &[Line] {
    bytemuck::cast_slice(values)
}

pub(crate) fn lines_mut(values: &mut [f64]) -> &mut [Line] {
    bytemuck::cast_slice_mut(values)
}

/// Terms that one pass over a sum takes. Any modulus allows this many before a reduction.
const PASS_TERMS: usize = 8;

/// An exact sum of products of reduced residues, in two floats.
///
/// For a modulus of b bits, `high` is offset by 1.5·2^(52 + b), so that it rounds each product to
/// a multiple of 2^b, and `low` collects what is lost. A product is below 2^(2b - 2) and a loss is
/// at most 2^(b - 1). So over 2^(53 - b) terms `high` keeps its exponent and `low` stays exact.
#[derive(Clone, Copy)]
pub(crate) struct WideSum<L> {
    high: L,
    low: L,
}

impl<L: Lanes> WideSum<L> {
    pub(crate) fn most_terms(modulus: Modulus) -> usize {
        1 << (53 - modulus.bits()).min(16)
    }

    #[inline(always)]
    pub(crate) fn offset(modulus: Modulus) -> L {
        L::splat(1.5 * pow2(52 + modulus.bits() as i32))
    }

    #[inline(always)]
    pub(crate) fn new(offset: L, start: L) -> Self {
        Self {
            high: offset,
            low: start,
        }
    }

    #[inline(always)]
    pub(crate) fn add_product(&mut self, a: L, b: L) {
        let high = self.high.add_product(a, b);
        self.low = self.low.add(self.high.sub(high).add_product(a, b));
        self.high = high;
    }

    /// Adds a reduced residue, in place of starting from one.
    #[inline(always)]
    pub(crate) fn plus(self, residue: L) -> Self {
        Self {
            low: self.low.add(residue),
            ..self
        }
    }

    #[inline(always)]
    pub(crate) fn reduce(self, field: Field<L>, offset: L) -> L {
        field.reduce(field.reduce(self.high.sub(offset)).add(self.low))
    }
}

/// What a sum starts from.
#[derive(Clone, Copy, Debug)]
pub enum Start<'a> {
    /// Zero. The output's content is not read.
    Zero,
    /// The output's content.
    Output,
    /// Other residues.
    From(&'a [f64]),
}

/// One output of [`Isa::combine_all`].
#[derive(Debug)]
pub struct Combined<'a> {
    /// That of its sum.
    pub modulus: Modulus,
    /// A reduced residue for each vector.
    pub constants: Vec<f64>,
    /// As long as each vector, which is a multiple of 16.
    pub out: &'a mut [f64],
}

/// Hands `terms` to `pass` a few at a time, and at least once, saying which time is the first.
fn in_passes<T: Copy + Default>(terms: impl Iterator<Item = T>, mut pass: impl FnMut(&[T], bool)) {
    let mut held = [T::default(); PASS_TERMS];
    let mut count = 0;
    let mut first = true;
    for term in terms {
        if count == PASS_TERMS {
            pass(&held, first);
            (count, first) = (0, false);
        }
        held[count] = term;
        count += 1;
    }
    pass(&held[..count], first);
}

impl Isa {
    /// Reduces integers of magnitude below 2^`bits`.
    pub fn reduce(self, modulus: Modulus, integers: &[f64], bits: u32, out: &mut [f64]) {
        assert_eq!(integers.len(), out.len());
        let prime = modulus.value() as f64;
        let reciprocal = 1.0 / prime;
        dispatch!(self, {
            // The quotient is right to 51 bits, and what is left over is exact.
            let step = |value: f64| (-(value * reciprocal).round_ties_even()).mul_add(prime, value);
            out.iter_mut()
                .zip(integers)
                .for_each(|(out, &value)| *out = step(value));
            for _ in 0..bits.saturating_sub(51).div_ceil(50) {
                out.iter_mut().for_each(|value| *value = step(*value));
            }
        })
    }

    /// Adds `sign` (1 or -1) times `addend` to `sum`.
    pub fn add_residues(self, modulus: Modulus, sign: f64, addend: &[f64], sum: &mut [f64]) {
        assert_eq!(addend.len(), sum.len());
        dispatch!(self, L: Eight => {
            let field = Field::<L>::new(modulus);
            let sign = L::splat(sign);
            for (sum, addend) in lines_mut(sum).iter_mut().zip(lines(addend)) {
                *sum = field.reduce(L::load(sum).add_loose_product(sign, L::load(addend))).store();
            }
        })
    }

    /// Sets `out` to `own` times itself plus each term's vector times its constant. The vectors
    /// may hold any integers up to 2^50. If `own` is 0, the content of `out` is not read.
    pub fn combine<'a>(
        self,
        modulus: Modulus,
        own: u64,
        terms: impl IntoIterator<Item = (&'a [f64], u64)>,
        out: &mut [f64],
    ) {
        let terms = terms
            .into_iter()
            .map(|(values, by)| (lines(values), modulus.centre(by)));
        in_passes(terms, |terms, first| {
            let own = if first { modulus.centre(own) } else { 1.0 };
            self.combine_pass(modulus, own, terms, lines_mut(out));
        });
    }

    fn combine_pass(self, modulus: Modulus, own: f64, terms: &[(&[Line], f64)], out: &mut [Line]) {
        dispatch!(self, L: Eight => {
            let field = Field::<L>::new(modulus);
            for (at, out) in out.iter_mut().enumerate() {
                let mut sum = L::splat(0.0);
                if own != 0.0 {
                    sum = field.mul(L::load(out), L::splat(own));
                }
                // Each product is at most 5p/8, so nine of them sum exactly.
                for &(values, by) in terms {
                    sum = sum.add(field.mul(L::load(&values[at]), L::splat(by)));
                }
                *out = field.reduce(sum).store();
            }
        })
    }

    /// Sets each of the `outputs` to its own combination of the `vectors`, which hold reduced residues of any primes.
    ///
    /// The vectors are far larger than the cache. So each run of them serves all outputs while it is near.
    pub fn combine_all(self, vectors: &[&[f64]], outputs: &mut [Combined]) {
        /// Lines in a run. Twelve vectors then take 24 kB.
        const RUN: usize = 32;
        let vectors = Vec::from_iter(vectors.iter().map(|vector| lines(vector)));
        let len = vectors[0].len();
        dispatch!(self, L: Eight => {
            for start in (0..len).step_by(RUN) {
                for Combined { modulus, constants, out } in outputs.iter_mut() {
                    let field = Field::<L>::new(*modulus);
                    let offset = WideSum::<L>::offset(*modulus);
                    let out = &mut lines_mut(out)[start..len.min(start + RUN)];
                    // A residue is below 2^49, so for a modulus of b bits a pass sums to less than 2^(51 + b).
                    let passes = vectors.chunks(PASS_TERMS).zip(constants.chunks(PASS_TERMS));
                    for (pass, (vectors, constants)) in passes.enumerate() {
                        for (at, out) in (start..).step_by(2).zip(out.as_chunks_mut::<2>().0) {
                            let mut sums = [WideSum::new(offset, L::splat(0.0)); 2];
                            for (vector, &constant) in vectors.iter().zip(constants) {
                                for (sum, line) in sums.iter_mut().zip(&vector[at..at + 2]) {
                                    sum.add_product(L::load(line), L::splat(constant));
                                }
                            }
                            for (out, sum) in out.iter_mut().zip(sums) {
                                let sum = if pass == 0 { sum } else { sum.plus(L::load(out)) };
                                *out = sum.reduce(field, offset).store();
                            }
                        }
                    }
                }
            }
        })
    }

    /// Sets `out` to `start` plus the pointwise product of each pair.
    pub fn sum_products<'a>(
        self,
        modulus: Modulus,
        start: Start,
        pairs: impl IntoIterator<Item = [&'a [f64]; 2]>,
        out: &mut [f64],
    ) {
        in_passes(
            pairs.into_iter().map(|pair| pair.map(lines)),
            |pairs, first| {
                let start = if first { start } else { Start::Output };
                self.products_pass(modulus, start, pairs, lines_mut(out));
            },
        );
    }

    fn products_pass(
        self,
        modulus: Modulus,
        start: Start,
        pairs: &[[&[Line]; 2]],
        out: &mut [Line],
    ) {
        let other = if let Start::From(values) = start {
            lines(values)
        } else {
            &[]
        };
        dispatch!(self, L: Eight => {
            let field = Field::<L>::new(modulus);
            let offset = WideSum::<L>::offset(modulus);
            for (at, out) in out.iter_mut().enumerate() {
                let first = match start {
                    Start::Zero => &[[0.0; 4]; 2],
                    Start::Output => &*out,
                    Start::From(_) => &other[at],
                };
                let mut sum = WideSum::new(offset, L::load(first));
                for [a, b] in pairs {
                    sum.add_product(L::load(&a[at]), L::load(&b[at]));
                }
                *out = sum.reduce(field, offset).store();
            }
        })
    }
}
