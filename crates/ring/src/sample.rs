//! Uniform, ternary and error polynomials, drawn from ChaCha20 without branches.

use cipherblas_base::{Keystream, Seed};
use cipherblas_kernels::{BINOMIAL_PAIRS, Isa, Word};
use zeroize::Zeroizing;

/// The variance of an error coefficient. Its root, 3.24, exceeds the 3.19 of the security table.
pub const ERROR_VARIANCE: f64 = BINOMIAL_PAIRS as f64 / 2.0;

/// Expands the public mask `index` of `seed` modulo 2^`bits`, from coefficient `first` on.
/// Each coefficient is the top of one little-endian word of the stream. Files depend on this.
pub fn mask<W: Word>(seed: &Seed, index: usize, first: usize, bits: u32, out: &mut [W]) {
    let mut stream = Keystream::new(seed, index as u64);
    stream.seek(first * size_of::<W>());
    stream.fill(bytemuck::cast_slice_mut(out));
    let kept = !W::from(0) << (W::BITS - bits);
    for word in out {
        *word = W::from_le(*word) & kept;
    }
}

/// [`Isa::round_scaled`] at random. The draws need not be secret.
pub fn round_at_random(scale: f64, values: &mut [f64]) -> (f64, bool) {
    Isa::best().round_scaled(scale, Some(fastrand::Rng::new().u64(..)), values)
}

/// Draws secret polynomials, and wipes the random words that they came from.
pub struct Sampler {
    random: Zeroizing<Vec<u64>>,
}

impl Sampler {
    /// A sampler for polynomials of up to `degree` coefficients.
    pub fn new(degree: usize) -> Self {
        Self { random: Zeroizing::new(vec![0; degree]) }
    }

    fn draw(&mut self, stream: &mut Keystream, len: usize) -> &[u64] {
        let random = &mut self.random[..len];
        stream.fill(bytemuck::cast_slice_mut(random));
        random
    }

    /// Fills `out` with -1, 0 and 1, each within 2^-62 of equally likely.
    pub fn ternary(&mut self, stream: &mut Keystream, out: &mut [i8]) {
        let random = self.draw(stream, out.len());
        for (out, random) in out.iter_mut().zip(random) {
            *out = (((random >> 2) * 3) >> 62) as i8 - 1;
        }
    }

    /// Adds an error modulo 2^`bits` to each coefficient.
    pub fn add_error<W: Word>(
        &mut self,
        isa: Isa,
        stream: &mut Keystream,
        bits: u32,
        poly: &mut [W],
    ) {
        isa.add_errors(self.draw(stream, poly.len()), bits, poly);
    }

    /// Errors as integers, one for each coefficient.
    pub fn errors(&mut self, stream: &mut Keystream) -> Zeroizing<Vec<f64>> {
        let mut words = Zeroizing::new(vec![0u64; self.random.len()]);
        self.add_error(Isa::best(), stream, u64::BITS, &mut words);
        Zeroizing::new(words.iter().map(|&word| f64::from(word as i32)).collect())
    }
}

impl std::fmt::Debug for Sampler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Sampler(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DRAWS: usize = 1 << 16;

    #[test]
    fn a_mask_can_be_expanded_in_pieces() {
        let (mut whole, mut piece, mut next) = ([0u64; 100], [0u64; 59], [0u64; 100]);
        mask(&[9; 32], 3, 0, 53, &mut whole);
        mask(&[9; 32], 3, 41, 53, &mut piece);
        mask(&[9; 32], 4, 0, 53, &mut next);
        assert_eq!(whole[41..], piece);
        assert_eq!(whole.iter().fold(0, |all, word| all | word), u64::MAX << 11);
        assert!(next.iter().all(|word| !whole.contains(word)));
    }

    #[test]
    fn ternary_values_are_equally_likely() {
        let mut values = vec![9; DRAWS];
        Sampler::new(DRAWS).ternary(&mut Keystream::new(&[1; 32], 0), &mut values);
        let counts = [-1, 0, 1].map(|value| values.iter().filter(|&&v| v == value).count());
        assert_eq!(counts.iter().sum::<usize>(), DRAWS);
        assert!(counts.iter().all(|count| count.abs_diff(DRAWS / 3) < 500), "{counts:?}");
    }

    #[test]
    fn errors_have_the_stated_width() {
        let mut words = vec![0u64; DRAWS];
        Sampler::new(DRAWS).add_error(
            Isa::best(),
            &mut Keystream::new(&[2; 32], 0),
            64,
            &mut words,
        );
        let moment = |power| words.iter().map(|&e| (e as i64 as f64).powi(power)).sum::<f64>();
        assert!((moment(1) / DRAWS as f64).abs() < 0.05);
        assert!((moment(2) / DRAWS as f64 / ERROR_VARIANCE - 1.0).abs() < 0.02);
    }
}
