//! Digit extraction: a division by a power of p that rounds to the nearest integer.

use cipherblas_base::{Error, Result};
use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys, Layout};

use super::arithmetic::Arithmetic;
use super::digits::Digits;
use super::noise::Noise;
use super::polynomial::OddPolynomial;
use super::tracked::Tracked;

/// How the lowest digit of an integer modulo p^e is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extraction {
    /// Halevi and Shoup's lifting polynomial, e - 1 times over. The whole has the degree p^(e - 1).
    Lifting,
    /// Chen and Han's lowest-digit removal, of degree (e - 1)(p - 1) + 1.
    LowestDigit,
    /// Chen and Han's polynomial, or one of lower degree if the digit is known to be small. In a bootstrap it is at most
    /// 15 in magnitude, so the degree is below 31·e whatever p is.
    Shortest,
}

/// Removes the lowest digits in base p of the integer in each slot.
///
/// From x modulo p^e it gives the nearest integer to x/p^v, modulo p^(e - v).
#[derive(Clone, Debug)]
pub struct DigitRemoval {
    /// Entry j has the plaintext modulus p^(e - j), for j up to v.
    engines: Vec<Engine>,
    /// One for each digit that is removed.
    columns: Vec<Column>,
}

/// The work on one digit. It is lifted step by step, since each later digit needs it to one more place.
#[derive(Clone, Debug)]
struct Column {
    /// `None` if nothing is lifted.
    lifting: Option<OddPolynomial>,
    lifts: usize,
    /// It gives the digit to all places at once. Without it, the last lift does.
    whole_digit: Option<OddPolynomial>,
}

impl Column {
    /// `later` counts the digits that are removed after this one.
    fn new(digits: Digits, later: u32, method: Extraction, largest: Option<u64>) -> Result<Self> {
        let is_shorter = |&largest: &u64| {
            2 * largest < digits.prime
                && digits.small_digit_degree(largest) < digits.lowest_digit_degree()
        };
        let whole_digit = match (method, largest.filter(is_shorter)) {
            (Extraction::Lifting, _) => None,
            (Extraction::Shortest, Some(largest)) => Some(digits.small_digit(largest)?),
            _ => Some(digits.lowest_digit()?),
        };
        let lifts = if whole_digit.is_some() {
            later
        } else {
            digits.exponent - 1
        };
        Ok(Self {
            lifting: (lifts > 0).then(|| digits.lifting()).transpose()?,
            lifts: lifts as usize,
            whole_digit,
        })
    }

    fn products(&self) -> usize {
        let lift = self.lifting.as_ref().map_or(0, OddPolynomial::products);
        self.lifts * lift + self.whole_digit.as_ref().map_or(0, OddPolynomial::products)
    }
}

impl DigitRemoval {
    /// Prepares to remove this many `digits` from ciphertexts of an `engine` modulo p^e. They need the key for
    /// relinearisation.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] under CKKS, or unless 1 to e - 1 digits are removed. [`Error::Limit`] if a polynomial's degree
    /// would pass 2047.
    pub fn new(engine: &Engine, digits: u32, method: Extraction) -> Result<Self> {
        Self::of_small_remainder(engine, digits, method, None)
    }

    /// A removal for integers that are within `largest` of a multiple of p^`digits`, if that is given.
    #[doc(hidden)]
    pub fn of_small_remainder(
        engine: &Engine,
        digits: u32,
        method: Extraction,
        largest: Option<u64>,
    ) -> Result<Self> {
        let Digits { prime, exponent } = Digits::of(engine)?;
        if !(1..exponent).contains(&digits) {
            return Err(Error::Invalid(format!(
                "an integer modulo {prime}^{exponent} cannot lose {digits} digits; remove at least one, and keep at least one"
            )));
        }
        let column = |index: u32| {
            let left = Digits {
                prime,
                exponent: exponent - index,
            };
            Column::new(left, digits - 1 - index, method, largest)
        };
        let engines = (0..=digits).map(|index| engine.with_plain_exponent(exponent - index));
        Ok(Self {
            columns: (0..digits).map(column).collect::<Result<_>>()?,
            engines: engines.collect::<Result<_>>()?,
        })
    }

    /// The engine of its results, whose plaintext modulus is p^(e - v).
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if the noise of its parameters cannot be followed.
    pub fn output_engine(&self) -> Result<Engine> {
        self.engines[self.columns.len()].wrapping()
    }

    /// The rounded quotient of each slot, without the primes that its noise has used up. It belongs to the
    /// [`output_engine`](Self::output_engine), so [`SecretKey::for_engine`](cipherblas_rlwe::slots::SecretKey::for_engine)
    /// gives the key that decrypts it.
    ///
    /// # Errors
    ///
    /// Before any work, it returns [`Error::Mismatch`] for other parameters, a missing key, or slots that are not thin.
    /// [`Error::Invalid`] means that the input is unchecked, and [`Error::Limit`] that the result could drown in noise.
    pub fn apply(&self, input: &Ciphertext, keys: &EvaluationKeys) -> Result<Ciphertext> {
        let engine = &self.engines[0];
        engine.check_same(input.engine(), "the ciphertext")?;
        keys.check_suit(input)?;
        keys.relinearisation()?;
        input.linear_pair()?;
        let noise = Noise::of(input)?;
        if let Some(layout) = input.layout() {
            layout.check_is(&engine.hypercube().integer_layout())?;
        }
        let estimate = self.run(&noise)?;
        if !estimate.decrypts() {
            return Err(Error::Limit(format!(
                "too much noise: the {:.0} bits that this ciphertext has left do not last through digit extraction; \
                 lengthen the chain, or take a smaller prime",
                input.bits_left()
            )));
        }
        let result = self.run(&Tracked {
            ciphertext: input.clone().unchecked(),
            noise,
            keys,
        })?;
        let output = result.ciphertext.with_engine(&self.output_engine()?);
        // Values that wrap around are bounded by the plaintext modulus alone.
        output.with_exact_facts(Layout::Thin, f64::MAX, estimate.deviation)
    }

    /// The products of two ciphertexts in one run.
    pub(super) fn products(&self) -> usize {
        self.columns.iter().map(Column::products).sum()
    }

    /// The digit extraction of Chen and Han, with the work on one digit done before that on the next.
    ///
    /// Row i starts as x. It loses each digit j < i, which must be right to i - j + 1 places, and is divided by p each
    /// time. Its lowest digit is then digit i of x. The last row needs every digit to all places, and is the result.
    pub(super) fn run<T: Arithmetic>(&self, x: &T) -> Result<T> {
        let last = self.columns.len();
        let mut rows = vec![x.clone(); last + 1];
        for (index, column) in self.columns.iter().enumerate() {
            // Entry k is this digit, right to k + 1 places.
            let mut lifted = vec![rows[index].clone()];
            if let Some(lifting) = &column.lifting {
                for k in 0..column.lifts {
                    lifted.push(lifting.evaluate(&lifted[k])?);
                }
            }
            let whole = match &column.whole_digit {
                Some(polynomial) => polynomial.evaluate(&rows[index])?,
                None => lifted[column.lifts].clone(),
            };
            let digits = lifted[1..last - index].iter().chain([&whole]);
            for (row, digit) in rows[index + 1..].iter_mut().zip(digits) {
                let multiple = row.add(&digit.times(-1.0))?;
                *row = multiple.divided(&self.engines[index + 1]);
            }
        }
        Ok(rows.swap_remove(last))
    }
}
