//! Slots in GF(p^d). This code is not constant-time.
//!
//! The field is built in two steps. The base K is GF(p) if p is 1 modulo 4, and GF(p²) otherwise,
//! and it holds a root of unity ω of order 2N/m, where m is the degree of GF(p^d) over K. Then
//! ζ^m = ω. Writing a plaintext as Σ_(r<m) X^r·a_r(X^m) turns its slots into m transforms over K.
//!
//! Modulo p^r, ω is lifted so that it keeps its order. All else stays the same, since only units are ever inverted.

use cipherblas_kernels::Modulus;
use zeroize::Zeroizing;

use crate::numbers::{Numbers, zeros};
use crate::slots::Hypercube;
use crate::slots::prime_power::PrimePower;

/// The element x + y·ω of K. If K is GF(p), y is 0.
type Base = [u64; 2];

#[derive(Debug)]
pub(super) struct Extension {
    /// p^r.
    pub(super) modulus: Modulus,
    cube: Hypercube,
    /// m.
    width: usize,
    /// ω² = trace·ω - norm, if K is GF(p²).
    trace: u64,
    norm: u64,
    /// Every power of ω.
    powers: Vec<Base>,
}

impl Extension {
    pub(super) fn new(cube: Hypercube, plain: PrimePower) -> Self {
        let quadratic = plain.prime.value() % 4 == 3;
        let width = cube.coordinates() / if quadratic { 2 } else { 1 };
        let order = 2 * cube.degree() / width;
        // With these constants, the arithmetic of K is that of GF(p)[i].
        let mut field = Self {
            modulus: plain.prime,
            cube,
            width,
            trace: 0,
            norm: 1,
            powers: Vec::new(),
        };
        let mut omega = if quadratic {
            field.gaussian_root(order as u128)
        } else {
            [plain.prime.root_of_unity(order as u64), 0]
        };
        field.modulus = plain.modulus;
        omega = field.lifted_root(omega, order, plain.exponent);
        if quadratic {
            let norm = field.mul(omega, field.conjugate(omega))[0];
            field.trace = plain.modulus.add(omega[0], omega[0]);
            field.norm = norm;
            // From here on, the basis of K is 1 and ω.
            omega = [0, 1];
        }
        let powers = std::iter::successors(Some([1, 0]), |&power| Some(field.mul(power, omega)));
        field.powers = powers.take(order).collect();
        field
    }

    /// The root of unity modulo p^`exponent` that equals `root` modulo p, by Hensel's lemma.
    ///
    /// Each step x ← x·(1 + (1 - x^n)/n) doubles the digits to which x^n is 1. The `order` n is a power of two, and
    /// so a unit.
    fn lifted_root(&self, root: Base, order: usize, exponent: u32) -> Base {
        let modulus = self.modulus;
        let inverse = modulus.invert(order as u64);
        let steps = exponent.next_power_of_two().ilog2();
        (0..steps).fold(root, |root, _| {
            let power = (0..order.ilog2()).fold(root, |power, _| self.mul(power, power));
            let defect = self.add([1, 0], power.map(|x| modulus.negate(x)));
            self.mul(root, self.add([1, 0], self.mul(defect, [inverse, 0])))
        })
    }

    /// A root of unity that is a power of x + i, for the least x that makes this a non-square.
    fn gaussian_root(&self, order: u128) -> Base {
        let p = self.modulus.value();
        let is_square = |x: u64| self.modulus.pow(self.modulus.mul(x, x) + 1, p / 2) == 1;
        let base = [
            (0..p)
                .find(|&x| !is_square(x))
                .expect("some norm is not a square"),
            1,
        ];
        let exponent = (u128::from(p) * u128::from(p) - 1) / order;
        (0..u128::BITS).rev().fold([1, 0], |power, bit| {
            let square = self.mul(power, power);
            if exponent >> bit & 1 == 1 {
                self.mul(square, base)
            } else {
                square
            }
        })
    }

    fn is_quadratic(&self) -> bool {
        self.width < self.cube.coordinates()
    }

    fn add(&self, a: Base, b: Base) -> Base {
        [self.modulus.add(a[0], b[0]), self.modulus.add(a[1], b[1])]
    }

    fn mul(&self, a: Base, b: Base) -> Base {
        let p = self.modulus;
        if a[1] | b[1] == 0 {
            return [p.mul(a[0], b[0]), 0];
        }
        let top = p.mul(a[1], b[1]);
        let middle = p.add(p.mul(a[0], b[1]), p.mul(a[1], b[0]));
        self.add(
            [p.mul(a[0], b[0]), middle],
            [p.negate(p.mul(top, self.norm)), p.mul(top, self.trace)],
        )
    }

    fn conjugate(&self, [x, y]: Base) -> Base {
        [
            self.modulus.add(x, self.modulus.mul(y, self.trace)),
            self.modulus.negate(y),
        ]
    }

    fn power(&self, exponent: usize) -> Base {
        self.powers[exponent % self.powers.len()]
    }

    fn inverse_power(&self, exponent: usize) -> Base {
        self.power(exponent.wrapping_neg())
    }

    /// The multiple of ζ^`place` in an element, for a place below m.
    fn part(&self, element: &[f64], place: usize) -> Base {
        [place, place + self.width]
            .map(|at| element.get(at).map_or(0, |&x| self.modulus.canonical(x)))
    }

    /// Adds `factor`·ζ^`exponent`.
    fn add_monomial(&self, factor: Base, exponent: usize, element: &mut [f64]) {
        let place = exponent % self.width;
        let term = self.mul(factor, self.power(exponent / self.width));
        let sum = self.add(self.part(element, place), term);
        for (out, value) in element[place..].iter_mut().step_by(self.width).zip(sum) {
            *out = self.modulus.centre(value);
        }
    }

    /// The cyclic transform of N/m elements at the powers of ω^`step`.
    fn transform(&self, values: &mut [Base], step: usize) {
        let len = values.len();
        for at in 0..len {
            let other = at.reverse_bits() >> (usize::BITS - len.ilog2());
            values.swap(at, other.max(at));
        }
        for half in (0..len.ilog2()).map(|stage| 1 << stage) {
            for block in values.chunks_exact_mut(2 * half) {
                for j in 0..half {
                    let twiddle = self.power(step.wrapping_mul(j * len / (2 * half)));
                    let a = block[j];
                    let b = self.mul(block[half + j], twiddle);
                    block[j] = self.add(a, b);
                    block[half + j] = self.add(a, b.map(|x| self.modulus.negate(x)));
                }
            }
        }
    }

    pub(super) fn to_coordinates(&self, coefficients: &[f64]) -> Numbers {
        let exponents = self.cube.exponents();
        let mut slots = zeros(coefficients.len());
        for r in 0..self.width {
            let twist = |(j, &a)| self.mul([self.modulus.canonical(a), 0], self.power(j));
            let twisted = coefficients[r..]
                .iter()
                .step_by(self.width)
                .enumerate()
                .map(twist);
            let mut values = Zeroizing::new(twisted.collect::<Vec<_>>());
            // Entry u becomes a_r(ω^(2u + 1)).
            self.transform(&mut values, 2);
            for (slot, t) in slots
                .chunks_exact_mut(self.cube.coordinates())
                .zip(&exponents)
            {
                self.add_monomial(values[t / 2 % values.len()], t.wrapping_mul(r), slot);
            }
        }
        slots
    }

    pub(super) fn to_coefficients(&self, slots: &[f64]) -> Numbers {
        let exponents = self.cube.exponents();
        let mut coefficients = zeros(slots.len());
        let len = slots.len() / self.width;
        let frobenius = self.cube.frobenius(1).exponent();
        let share = self.modulus.invert(len as u64);
        let is_constant = |part: &[f64]| part[1..].iter().all(|&x| x == 0.0);
        for r in 0..self.width {
            // If all slots lie in K, as thin ones do, only a_0 is not zero.
            if r == 1 && slots.chunks_exact(self.width).all(is_constant) {
                break;
            }
            let mut values = Zeroizing::new(vec![[0; 2]; len]);
            for (slot, t) in slots.chunks_exact(self.cube.coordinates()).zip(&exponents) {
                let exponent = t.wrapping_mul(r);
                let part = self.part(slot, exponent % self.width);
                let value = self.mul(part, self.inverse_power(exponent / self.width));
                // The coefficients lie in GF(p), so conjugate points have conjugate values.
                values[t.wrapping_mul(frobenius) / 2 % len] = self.conjugate(value);
                values[t / 2 % len] = value;
            }
            self.transform(&mut values, 2usize.wrapping_neg());
            for (j, out) in coefficients[r..].iter_mut().step_by(self.width).enumerate() {
                let [value, _] = self.mul(values[j], self.inverse_power(j));
                *out = self.modulus.centre(self.modulus.mul(value, share));
            }
        }
        coefficients
    }

    pub(super) fn root_power(&self, exponent: usize, coordinate: usize) -> f64 {
        if exponent % self.width == coordinate % self.width {
            self.modulus
                .centre(self.power(exponent / self.width)[coordinate / self.width])
        } else {
            0.0
        }
    }

    pub(super) fn trace(&self, exponent: usize) -> f64 {
        let power = self.power(exponent / self.width);
        let [sum, _] = if self.is_quadratic() {
            self.add(power, self.conjugate(power))
        } else {
            power
        };
        let copies = if exponent.is_multiple_of(self.width) {
            self.width
        } else {
            0
        };
        self.modulus.centre(self.modulus.mul(sum, copies as u64))
    }

    /// The dual of ζ^r·ω^s is ζ^-r·γ_s/m, where the γ are dual to 1 and ω in K.
    pub(super) fn dual(&self, index: usize, power: usize) -> Vec<f64> {
        let p = self.modulus;
        let mut gamma = [1, 0];
        if self.is_quadratic() {
            // With δ = ω - conj(ω), whose square is in GF(p): γ_1 = 1/δ and γ_0 = -conj(ω)/δ.
            let minus_trace = p.negate(self.trace);
            let delta = [p.negate(self.trace), 2];
            let inverse = self.mul(delta, [p.invert(self.mul(delta, delta)[0]), 0]);
            gamma = if index < self.width {
                self.mul([minus_trace, 1], inverse)
            } else {
                inverse
            };
        }
        let image = if power % 2 == 1 {
            self.conjugate(gamma)
        } else {
            gamma
        };
        let exponent = (index % self.width)
            .wrapping_neg()
            .wrapping_mul(self.cube.frobenius(power).exponent());
        let mut dual = vec![0.0; self.cube.coordinates()];
        self.add_monomial(
            self.mul(image, [p.invert(self.width as u64), 0]),
            exponent,
            &mut dual,
        );
        dual
    }

    pub(super) fn add_product(&self, dense: &[f64], sparse: &[f64], sum: &mut [f64]) {
        let parts = (0..self.width).map(|place| (place, self.part(sparse, place)));
        for (shift, factor) in parts.filter(|&(_, factor)| factor != [0; 2]) {
            for place in 0..self.width {
                self.add_monomial(
                    self.mul(self.part(dense, place), factor),
                    place + shift,
                    sum,
                );
            }
        }
    }
}
