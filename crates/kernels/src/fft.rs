//! Products of real polynomials modulo X^N + 1, by a complex fast Fourier transform.
//!
//! A polynomial of N coefficients is read as one of n = N/2 complex ones modulo X^n − i, with the upper
//! half as their imaginary parts. Each pass splits a modulus X^4m − r⁴ into the four X^m − r·{1, −1, i, −i}.
//! Nothing branches on or indexes by a value.

use std::f64::consts::FRAC_PI_2;

use crate::Isa;
use crate::isa::dispatch;
use crate::lanes::{Lanes, Quad, Quads};

/// Sixteen values: the blocks that the last two passes work inside.
type Run = [Quad; 4];

/// The tables for one degree.
#[derive(Debug)]
pub struct Fft {
    degree: usize,
    /// r for the modulus X^n − r², if log2 n is odd and a first pass halves it.
    halving: Option<Complex<f64>>,
    /// r, r² and r³ for each block, pass after pass, down to the runs.
    branches: Vec<Twiddles>,
    /// r, r² and r³ for the four blocks inside each run, one block to a lane.
    leaves: Vec<[Complex<Quad>; 3]>,
}

/// The three factors of a radix-4 butterfly.
type Twiddles = [Complex<f64>; 3];

#[derive(Clone, Copy, Debug)]
struct Complex<T> {
    re: T,
    im: T,
}

/// exp(2πi·`turns`), for a multiple of 2^-20. The angle is first reduced exactly to at most π/4, which
/// keeps the error under 2.5 roundings.
fn root(turns: f64) -> Complex<f64> {
    let quarters = (4.0 * turns).round();
    let (sine, cosine) = ((4.0 * turns - quarters) * FRAC_PI_2).sin_cos();
    let (re, im) = [
        (cosine, sine),
        (-sine, cosine),
        (-cosine, -sine),
        (sine, -cosine),
    ][quarters as usize % 4];
    Complex { re, im }
}

impl Fft {
    /// `degree` is a power of two from 32 to 2^17.
    pub fn new(degree: usize) -> Self {
        assert!(degree.is_power_of_two() && (32..=1 << 17).contains(&degree));
        // The argument of the constant in the modulus of each block, in turns.
        let mut blocks = vec![0.25];
        let halving = degree.ilog2().is_multiple_of(2).then(|| root(0.125));
        if halving.is_some() {
            blocks = vec![0.125, 0.625];
        }
        let powers = |turns: &f64| [1.0, 2.0, 3.0].map(|power| root(power * turns / 4.0));
        let mut branches = Vec::new();
        while blocks.len() < degree / 8 {
            branches.extend(blocks.iter().map(powers));
            let quarters = |turns: &f64| [0.0, 0.5, 0.25, 0.75].map(|offset| turns / 4.0 + offset);
            blocks = blocks.iter().flat_map(quarters).collect();
        }
        let in_lanes = |four: &[f64; 4]| {
            let lanes = four.each_ref().map(powers);
            [0, 1, 2].map(|power| Complex {
                re: lanes.map(|lane| lane[power].re),
                im: lanes.map(|lane| lane[power].im),
            })
        };
        Self {
            degree,
            halving,
            branches,
            leaves: blocks.as_chunks().0.iter().map(in_lanes).collect(),
        }
    }

    /// The most bits in the coefficients of a polynomial whose [product](Self::product) with a ternary one
    /// rounds to the exact integers.
    ///
    /// By Percival's bound, no coefficient errs by more than 17.3·log2 N roundings of the product of the two
    /// 2-norms. For coefficients up to 2^(bits − 1), that is under 2^(8.3 − 53 + bits − 1)·N, and so under 1/2.
    pub fn exact_bits(degree: usize) -> u32 {
        44 - degree.ilog2()
    }

    /// Turns coefficients into values.
    pub fn forward(&self, isa: Isa, poly: &mut [f64]) {
        assert_eq!(poly.len(), self.degree);
        let (re, im) = bytemuck::cast_slice_mut::<_, Quad>(poly).split_at_mut(self.degree / 8);
        dispatch!(isa.with_four_lanes(), L: Four => { self.spread_all::<L>(re, im) })
    }

    /// Sets `product` to N/2 times the coefficients of the product of two transformed polynomials.
    pub fn product(&self, isa: Isa, left: &[f64], right: &[f64], product: &mut [f64]) {
        assert!([left.len(), right.len(), product.len()] == [self.degree; 3]);
        let factors = [left, right].map(|factor| {
            let (re, im) = bytemuck::cast_slice::<_, Run>(factor).split_at(self.degree / 32);
            Complex { re, im }
        });
        let (re, im) = bytemuck::cast_slice_mut::<_, Quad>(product).split_at_mut(self.degree / 8);
        dispatch!(isa.with_four_lanes(), L: Four => { self.gather_all::<L>(factors, re, im) })
    }

    /// The twiddles of each pass above the runs, from the root down, and those of the runs.
    #[inline(always)]
    fn passes(&self) -> (impl DoubleEndedIterator<Item = &[Twiddles]>, &[Twiddles]) {
        let runs = self.leaves.len();
        let first: usize = if self.halving.is_some() { 2 } else { 1 };
        let count = (runs / first).ilog2() / 2;
        let pass = move |level: u32| {
            let blocks = first << (2 * level);
            &self.branches[(blocks - first) / 3..][..blocks]
        };
        ((0..count).map(pass), pass(count))
    }

    #[inline(always)]
    fn spread_all<L: Quads<Memory = Quad>>(&self, re: &mut [Quad], im: &mut [Quad]) {
        if let Some(root) = self.halving {
            let root = Complex::<L>::splat(root);
            across_halves(
                re,
                im,
                #[inline(always)]
                |low: Complex<L>, high| {
                    let high = high.times(root);
                    (low.plus(high), low.minus(high))
                },
            );
        }
        let (passes, of_runs) = self.passes();
        for twiddles in passes {
            across_quarters::<L>(
                re,
                im,
                twiddles,
                #[inline(always)]
                |quarters, powers| spread(quarters, powers),
            );
        }
        let runs = re
            .as_chunks_mut::<4>()
            .0
            .iter_mut()
            .zip(im.as_chunks_mut::<4>().0);
        for ((re, im), (twig, leaves)) in runs.zip(of_runs.iter().zip(&self.leaves)) {
            let quarters = spread(load_run::<L>(re, im), splat_all(twig));
            // The leaves stay transposed, because pointwise products do not care about the order.
            store_run(spread(transpose(quarters), load_all(leaves)), re, im);
        }
    }

    #[inline(always)]
    fn gather_all<L: Quads<Memory = Quad>>(
        &self,
        [left, right]: [Complex<&[Run]>; 2],
        re: &mut [Quad],
        im: &mut [Quad],
    ) {
        let (passes, of_runs) = self.passes();
        let runs = re
            .as_chunks_mut::<4>()
            .0
            .iter_mut()
            .zip(im.as_chunks_mut::<4>().0);
        for (index, ((re, im), (twig, leaves))) in
            runs.zip(of_runs.iter().zip(&self.leaves)).enumerate()
        {
            let [a, b, c, d] = load_run::<L>(&left.re[index], &left.im[index]);
            let [e, f, g, h] = load_run::<L>(&right.re[index], &right.im[index]);
            let products = [a.times(e), b.times(f), c.times(g), d.times(h)];
            store_run(
                gather(
                    transpose(gather(products, load_all(leaves))),
                    splat_all(twig),
                ),
                re,
                im,
            );
        }
        for twiddles in passes.rev() {
            across_quarters::<L>(
                re,
                im,
                twiddles,
                #[inline(always)]
                |quarters, powers| gather(quarters, powers),
            );
        }
        if let Some(root) = self.halving {
            let root = Complex::<L>::splat(root);
            across_halves(
                re,
                im,
                #[inline(always)]
                |low: Complex<L>, high| (low.plus(high), low.minus(high).over(root)),
            );
        }
    }
}

impl<L: Lanes<Memory = Quad>> Complex<L> {
    #[inline(always)]
    fn new(re: L, im: L) -> Self {
        Self { re, im }
    }

    #[inline(always)]
    fn splat(value: Complex<f64>) -> Self {
        Self::new(L::splat(value.re), L::splat(value.im))
    }

    #[inline(always)]
    fn load(re: &Quad, im: &Quad) -> Self {
        Self::new(L::load(re), L::load(im))
    }

    #[inline(always)]
    fn store(self, re: &mut Quad, im: &mut Quad) {
        *re = self.re.store();
        *im = self.im.store();
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self::new(self.re.add(other.re), self.im.add(other.im))
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self::new(self.re.sub(other.re), self.im.sub(other.im))
    }

    /// `self + i·other`.
    #[inline(always)]
    fn plus_turned(self, other: Self) -> Self {
        Self::new(self.re.sub(other.im), self.im.add(other.re))
    }

    /// `self − i·other`.
    #[inline(always)]
    fn minus_turned(self, other: Self) -> Self {
        Self::new(self.re.add(other.im), self.im.sub(other.re))
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self::new(
            self.re.mul(other.re).sub_product(self.im, other.im),
            self.re.mul(other.im).add_product(self.im, other.re),
        )
    }

    /// The quotient by a `root` of unity.
    #[inline(always)]
    fn over(self, root: Self) -> Self {
        Self::new(
            self.re.mul(root.re).add_product(self.im, root.im),
            self.im.mul(root.re).sub_product(self.re, root.im),
        )
    }
}

/// The remainders of a + b·Y + c·Y² + d·Y³ at Y = r, −r, i·r and −i·r.
#[inline(always)]
fn spread<L: Lanes<Memory = Quad>>(
    [a, b, c, d]: [Complex<L>; 4],
    [root, square, cube]: [Complex<L>; 3],
) -> [Complex<L>; 4] {
    let b = b.times(root);
    let c = c.times(square);
    let d = d.times(cube);
    let [even_sum, even_difference] = [a.plus(c), a.minus(c)];
    let [odd_sum, odd_difference] = [b.plus(d), b.minus(d)];
    [
        even_sum.plus(odd_sum),
        even_sum.minus(odd_sum),
        even_difference.plus_turned(odd_difference),
        even_difference.minus_turned(odd_difference),
    ]
}

/// Undoes [`spread`] up to a factor of 4.
#[inline(always)]
fn gather<L: Lanes<Memory = Quad>>(
    [a, b, c, d]: [Complex<L>; 4],
    [root, square, cube]: [Complex<L>; 3],
) -> [Complex<L>; 4] {
    let [even_sum, odd_sum] = [a.plus(b), a.minus(b)];
    let [even_difference, turned] = [c.plus(d), c.minus(d)];
    [
        even_sum.plus(even_difference),
        odd_sum.minus_turned(turned).over(root),
        even_sum.minus(even_difference).over(square),
        odd_sum.plus_turned(turned).over(cube),
    ]
}

#[inline(always)]
fn splat_all<L: Lanes<Memory = Quad>>([a, b, c]: &Twiddles) -> [Complex<L>; 3] {
    [Complex::splat(*a), Complex::splat(*b), Complex::splat(*c)]
}

#[inline(always)]
fn load_all<L: Lanes<Memory = Quad>>([a, b, c]: &[Complex<Quad>; 3]) -> [Complex<L>; 3] {
    [
        Complex::load(&a.re, &a.im),
        Complex::load(&b.re, &b.im),
        Complex::load(&c.re, &c.im),
    ]
}

#[inline(always)]
fn load_run<L: Lanes<Memory = Quad>>(re: &Run, im: &Run) -> [Complex<L>; 4] {
    [
        Complex::load(&re[0], &im[0]),
        Complex::load(&re[1], &im[1]),
        Complex::load(&re[2], &im[2]),
        Complex::load(&re[3], &im[3]),
    ]
}

#[inline(always)]
fn store_run<L: Lanes<Memory = Quad>>(values: [Complex<L>; 4], re: &mut Run, im: &mut Run) {
    for ((value, re), im) in values.into_iter().zip(re).zip(im) {
        value.store(re, im);
    }
}

#[inline(always)]
fn transpose<L: Quads<Memory = Quad>>([a, b, c, d]: [Complex<L>; 4]) -> [Complex<L>; 4] {
    let re = L::transpose([a.re, b.re, c.re, d.re]);
    let im = L::transpose([a.im, b.im, c.im, d.im]);
    [
        Complex::new(re[0], im[0]),
        Complex::new(re[1], im[1]),
        Complex::new(re[2], im[2]),
        Complex::new(re[3], im[3]),
    ]
}

#[inline(always)]
fn across_halves<L: Lanes<Memory = Quad>>(
    re: &mut [Quad],
    im: &mut [Quad],
    butterfly: impl Fn(Complex<L>, Complex<L>) -> (Complex<L>, Complex<L>),
) {
    let (low_re, high_re) = re.split_at_mut(re.len() / 2);
    let (low_im, high_im) = im.split_at_mut(im.len() / 2);
    for (low, high) in low_re
        .iter_mut()
        .zip(low_im)
        .zip(high_re.iter_mut().zip(high_im))
    {
        let (first, second) = butterfly(Complex::load(low.0, low.1), Complex::load(high.0, high.1));
        first.store(low.0, low.1);
        second.store(high.0, high.1);
    }
}

#[inline(always)]
fn quarters_of(block: &mut [Quad], quarter: usize) -> [&mut [Quad]; 4] {
    let (low, high) = block.split_at_mut(2 * quarter);
    let (a, b) = low.split_at_mut(quarter);
    let (c, d) = high.split_at_mut(quarter);
    [a, b, c, &mut d[..quarter]]
}

/// Applies `butterfly` across the quarters of as many equal blocks as there are `twiddles`.
#[inline(always)]
fn across_quarters<L: Lanes<Memory = Quad>>(
    re: &mut [Quad],
    im: &mut [Quad],
    twiddles: &[Twiddles],
    butterfly: impl Fn([Complex<L>; 4], [Complex<L>; 3]) -> [Complex<L>; 4],
) {
    let quarter = re.len() / twiddles.len() / 4;
    let blocks = re
        .chunks_exact_mut(4 * quarter)
        .zip(im.chunks_exact_mut(4 * quarter));
    for ((re, im), twiddles) in blocks.zip(twiddles) {
        let powers = splat_all(twiddles);
        let [a_re, b_re, c_re, d_re] = quarters_of(re, quarter);
        let [a_im, b_im, c_im, d_im] = quarters_of(im, quarter);
        for at in 0..quarter {
            let loaded = [
                Complex::load(&a_re[at], &a_im[at]),
                Complex::load(&b_re[at], &b_im[at]),
                Complex::load(&c_re[at], &c_im[at]),
                Complex::load(&d_re[at], &d_im[at]),
            ];
            let [a, b, c, d] = butterfly(loaded, powers);
            a.store(&mut a_re[at], &mut a_im[at]);
            b.store(&mut b_re[at], &mut b_im[at]);
            c.store(&mut c_re[at], &mut c_im[at]);
            d.store(&mut d_re[at], &mut d_im[at]);
        }
    }
}
