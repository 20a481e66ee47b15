//! Plaintexts: from slots to a polynomial, and from there into the ring.

use std::{fmt, io};

use cipherblas_base::{Error, Result};
use cipherblas_kernels::{ArrayReader, ArrayWriter, Isa};
use cipherblas_ring::rns::{Basis, Coefficients, Poly, Values};
use cipherblas_ring::sample::round_at_random;
use num_complex::Complex64;

use super::facts::Facts;
use super::{Automorphism, Engine, Layout};
use crate::numbers::{Numbers, zeros};
use crate::sealed::Sealed;

/// What slots are read and written as: `f64` or [`Complex64`] under CKKS, and `i64` under BFV.
///
/// Under BFV each `i64` is one coordinate, so a slot in GF(p^d) takes d of them in a row.
pub trait Slot: Copy + Sealed {
    #[doc(hidden)]
    const EXACT: bool;
    /// The coordinates that one value sets.
    #[doc(hidden)]
    const PARTS: usize = 1;
    #[doc(hidden)]
    fn write(self, coordinates: &mut [f64]);
    #[doc(hidden)]
    fn read(coordinates: &[f64]) -> Self;
}

impl Slot for f64 {
    const EXACT: bool = false;

    fn write(self, coordinates: &mut [f64]) {
        coordinates[0] = self;
    }

    fn read(coordinates: &[f64]) -> Self {
        coordinates[0]
    }
}

impl Sealed for Complex64 {}

impl Slot for Complex64 {
    const EXACT: bool = false;
    const PARTS: usize = 2;

    fn write(self, coordinates: &mut [f64]) {
        coordinates.copy_from_slice(&[self.re, self.im]);
    }

    fn read(coordinates: &[f64]) -> Self {
        Self::new(coordinates[0], coordinates[1])
    }
}

impl Slot for i64 {
    const EXACT: bool = true;

    fn write(self, coordinates: &mut [f64]) {
        coordinates[0] = self as f64;
    }

    fn read(coordinates: &[f64]) -> Self {
        coordinates[0] as i64
    }
}

/// A polynomial with integer coefficients, and its scale. It works at every level, and it is
/// wiped on drop.
#[derive(Clone)]
pub struct Plaintext {
    pub(super) engine: Engine,
    pub(super) coefficients: Numbers,
    pub(super) scale: f64,
    pub(super) facts: Option<Facts>,
}

impl Engine {
    /// The coordinates that one `T` covers.
    pub(super) fn stride<T: Slot>(&self) -> Result<usize> {
        match (T::EXACT, self.plain().is_some()) {
            (true, true) => Ok(1),
            (false, false) => Ok(2),
            _ => Err(Error::Invalid(
                "slots are i64 under BFV, and f64 or Complex64 under CKKS".into(),
            )),
        }
    }

    /// Fills the first slots with `values` and the rest with zeros, at the default scale.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if `T` does not suit the scheme, [`Error::Limit`] for more values than
    /// slots, and [`Error::OutOfBounds`] for a value that is past the [limit](Self::with_limit) or not finite.
    pub fn encode<T: Slot>(&self, values: &[T]) -> Result<Plaintext> {
        self.encode_at(values, self.scale())
    }

    /// Fills the first slots with `values` and the rest with zeros, at this scale.
    pub fn encode_at<T: Slot>(&self, values: &[T], scale: f64) -> Result<Plaintext> {
        let stride = self.stride::<T>()?;
        let mut coordinates = zeros(self.params().degree());
        let given = values.len();
        let room = coordinates.len() / stride;
        if given > room {
            return Err(Error::Limit(format!(
                "a plaintext holds {room} values, not {given}"
            )));
        }
        values
            .iter()
            .zip(coordinates.chunks_mut(stride))
            .for_each(|(value, out)| value.write(out));
        self.encode_as(&coordinates, scale, Layout::Slots, T::PARTS)
    }

    /// Encodes all N coordinates of the slots, in order.
    pub fn encode_coordinates(&self, coordinates: &[f64], scale: f64) -> Result<Plaintext> {
        self.encode_as(coordinates, scale, Layout::Slots, 2)
    }

    /// Encodes all N coordinates, which have this `layout`. Under CKKS, `parts` is 1 if all slots are real, and else 2.
    #[doc(hidden)]
    pub fn encode_as(
        &self,
        coordinates: &[f64],
        scale: f64,
        layout: Layout,
        parts: usize,
    ) -> Result<Plaintext> {
        self.admit(coordinates)?;
        let plain = self.plaintext(self.field().to_coefficients(coordinates), scale)?;
        plain.described(layout, parts)
    }

    /// The plaintext with these N coefficients, whatever that puts in the slots.
    pub fn encode_coefficients(&self, coefficients: &[f64], scale: f64) -> Result<Plaintext> {
        self.admit(coefficients)?;
        let mut copy = Numbers::new(coefficients.to_vec());
        if let Some(prime) = self.plain() {
            Isa::best().reduce(prime, coefficients, prime.bits(), &mut copy);
        }
        self.plaintext(copy, scale)?
            .described(Layout::Coefficients, 1)
    }

    /// Zeros that carry no facts.
    pub(super) fn zero_plaintext(&self, scale: f64) -> Plaintext {
        Plaintext {
            engine: self.clone(),
            coefficients: zeros(self.params().degree()),
            scale,
            facts: None,
        }
    }

    /// Under BFV, reduces integers below 2^100 modulo p.
    #[doc(hidden)]
    pub fn wrap(&self, integers: &mut [f64]) {
        if let Some(prime) = self.plain() {
            Isa::best().reduce(prime, &Numbers::new(integers.to_vec()), 100, integers);
        }
    }

    /// Refuses numbers that this scheme has no place for. It does not branch on any one of them.
    #[doc(hidden)]
    pub fn admit_numbers(&self, numbers: &[f64]) -> Result<()> {
        let all = |test: &dyn Fn(f64) -> bool| numbers.iter().fold(true, |all, &x| all & test(x));
        match self.plain_modulus() {
            Some(p) if !all(&|x| (x.abs() < p as f64) & (x as i64 as f64 == x)) => Err(
                Error::out_of_bounds(format!("a slot holds only integers below {p} in magnitude")),
            ),
            None if !all(&f64::is_finite) => {
                Err(Error::out_of_bounds("a slot holds only finite numbers"))
            }
            _ => Ok(()),
        }
    }

    fn admit(&self, numbers: &[f64]) -> Result<()> {
        let given = numbers.len();
        let degree = self.params().degree();
        if given != degree {
            return Err(Error::Invalid(format!(
                "a plaintext has {degree} numbers, not {given}"
            )));
        }
        self.admit_numbers(numbers)?;
        let is_within = |limit: f64| {
            numbers
                .iter()
                .fold(true, |all, number| all & (number.abs() <= limit))
        };
        match self.limit() {
            Some(limit) if !is_within(limit) => Err(Error::out_of_bounds(format!(
                "a value is past this engine's limit of {limit}; declare a higher one with `Engine::with_limit`, or in `Needs`"
            ))),
            _ => Ok(()),
        }
    }

    fn plaintext(&self, mut coefficients: Numbers, scale: f64) -> Result<Plaintext> {
        self.check_scale(scale)?;
        // Rounding to the nearest could lose every coefficient of one small slot, an error √N times
        // as large.
        if self.plain().is_none() && round_at_random(scale, &mut coefficients).0.is_infinite() {
            return Err(Error::out_of_bounds(format!(
                "a value is too large for the scale {scale:e}"
            )));
        }
        Ok(Plaintext {
            engine: self.clone(),
            coefficients,
            scale,
            facts: None,
        })
    }
}

impl Plaintext {
    /// Gives what has just been encoded its facts, if its engine checks.
    fn described(mut self, layout: Layout, parts: usize) -> Result<Self> {
        let stage = self
            .engine
            .stage(self.engine.params().top_level(), self.scale);
        self.facts = self
            .engine
            .checks
            .then(|| stage.admit(stage.encoded(layout, parts)))
            .transpose()?;
        Ok(self)
    }

    /// These values at another scale, under CKKS.
    pub(super) fn at_scale(&self, scale: f64) -> Result<Self> {
        let mut scaled = self
            .engine
            .plaintext(Numbers::new(self.coefficients()), scale)?;
        let stage = self.engine.stage(0, scale);
        scaled.facts = self.facts.as_ref().map(|facts| stage.rounded(facts));
        Ok(scaled)
    }

    /// Refuses values that are known to lie otherwise.
    #[doc(hidden)]
    pub fn check_layout(&self, needed: &Layout) -> Result<()> {
        self.facts
            .iter()
            .try_for_each(|facts| facts.layout.check_is(needed))
    }

    /// Every slot. `f64` takes the real parts, and integers lie between -p/2 and p/2.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] for a tile of a matrix, which its tiling decodes, and for values in the coefficients.
    pub fn decode<T: Slot>(&self) -> Result<Vec<T>> {
        self.check_layout(&Layout::Slots)?;
        let stride = self.engine.stride::<T>()?;
        Ok(Numbers::new(self.coordinates())
            .chunks(stride)
            .map(T::read)
            .collect())
    }

    /// All N coordinates of the slots.
    pub fn coordinates(&self) -> Vec<f64> {
        self.unscaled(&self.engine.field().to_coordinates(&self.coefficients))
    }

    /// The N coefficients, divided by the scale.
    pub fn coefficients(&self) -> Vec<f64> {
        self.unscaled(&self.coefficients)
    }

    fn unscaled(&self, numbers: &[f64]) -> Vec<f64> {
        let mut result: Vec<f64> = numbers.iter().map(|number| number / self.scale).collect();
        if let Some(prime) = self.engine.plain() {
            // A transform may leave either sign next to ±p/2.
            let p = prime.value() as f64;
            for x in &mut result {
                *x += p * (f64::from(*x < -p / 2.0) - f64::from(*x > p / 2.0));
            }
        }
        result
    }

    /// The factor by which the slots are multiplied.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// The engine that it belongs to.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The image under an automorphism.
    #[must_use]
    pub fn apply(&self, map: Automorphism) -> Self {
        let degree = self.coefficients.len();
        let mut image = zeros(self.coefficients.len());
        for (power, &coefficient) in self.coefficients.iter().enumerate() {
            let power = power.wrapping_mul(map.exponent());
            image[power & (degree - 1)] = if power & degree == 0 {
                coefficient
            } else {
                -coefficient
            };
        }
        Self {
            engine: self.engine.clone(),
            coefficients: image,
            facts: self
                .facts
                .clone()
                .filter(|facts| facts.layout.check_rotates().is_ok()),
            scale: self.scale,
        }
    }

    /// Writes it to a cache.
    #[doc(hidden)]
    pub fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.value(self.scale)?;
        writer.array(&self.coefficients)
    }

    /// Reverses [`store`](Self::store).
    #[doc(hidden)]
    pub fn restore(engine: &Engine, reader: &mut ArrayReader) -> io::Result<Self> {
        Ok(Self {
            engine: engine.clone(),
            scale: reader.value()?,
            coefficients: Numbers::new(reader.array()?.to_vec()),
            facts: None,
        })
    }

    fn largest(&self) -> f64 {
        self.coefficients
            .iter()
            .fold(1.0, |largest, coefficient| coefficient.abs().max(largest))
    }

    /// The polynomial itself, to multiply a ciphertext by.
    #[doc(hidden)]
    pub fn as_factor(&self, basis: Basis) -> Poly<Values> {
        let bits = self.largest().log2() as u32 + 1;
        Poly::from_integers(self.engine.ring(), basis, &self.coefficients, bits).into_values()
    }

    /// What stands for this plaintext in the phase of a ciphertext.
    #[doc(hidden)]
    pub fn as_message(&self, level: usize) -> Result<Poly<Coefficients>> {
        let engine = &self.engine;
        let params = self.engine.params();
        let ring = engine.ring();
        let basis = engine.basis(level);
        let Some(plain) = engine.plain() else {
            let limit = params.product(0..level + 1) / 2.0;
            if self.largest() >= limit {
                return Err(Error::out_of_bounds(format!(
                    "a value times the scale {:e} does not fit the modulus at level {level}",
                    self.scale
                )));
            }
            let bits = limit.min(f64::MAX).log2() as u32 + 1;
            return Ok(
                Poly::from_integers(ring, basis, &self.coefficients, bits).with_secrecy(true)
            );
        };
        // The nearest integer to m·Q/p is (m·Q - r)/p for the remainder r, so it is -r/p modulo Q.
        let mut remainders = self.coefficients.clone();
        Isa::best().combine(plain, ring.product(basis, plain), [], &mut remainders);
        let mut message =
            Poly::from_integers(ring, basis, &remainders, plain.bits()).with_secrecy(true);
        message.scale(|prime| prime.negate(prime.invert(plain.value())));
        Ok(message)
    }
}

impl fmt::Debug for Plaintext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plaintext")
            .field("scale", &self.scale)
            .finish_non_exhaustive()
    }
}
