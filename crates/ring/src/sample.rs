//! Uniform, ternary and error polynomials, drawn from a keystream without branches.

use cipherblas_base::{Keystream, Seed};
use cipherblas_kernels::{BINOMIAL_PAIRS, Isa, TRITS_PER_WORD, Word, pow2};
use zeroize::Zeroizing;

/// The variance of an error coefficient. Its root, 3.24, exceeds the 3.19 of the security table.
pub const ERROR_VARIANCE: f64 = BINOMIAL_PAIRS as f64 / 2.0;

/// Expands the uniform polynomial `index` of `seed` modulo 2^`bits`, from coefficient `first` on.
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

/// A Gaussian number is trusted to this many bits below its deviation. If integers are finer than
/// that, a uniform number of that size is added, so that every low bit is random too.
const GAUSSIAN_BITS: i32 = 30;

/// The bits of that uniform number, for a Gaussian integer with this deviation.
pub fn fine_bits(width: f64) -> u32 {
    let exponent = (width.to_bits() >> 52) as i32 - 1023;
    (exponent - GAUSSIAN_BITS).max(0) as u32
}

/// Draws secret polynomials, and wipes the random words that they came from.
pub struct Sampler {
    random: Zeroizing<Vec<u64>>,
    normals: Zeroizing<Vec<f64>>,
}

impl Sampler {
    /// A sampler for polynomials of up to `degree` coefficients.
    pub fn new(degree: usize) -> Self {
        Self {
            random: Zeroizing::new(vec![0; degree]),
            normals: Zeroizing::default(),
        }
    }

    /// The next `len` little-endian words of the stream. The order of the bytes matters, because
    /// every machine that loads a key must derive the same shared-a secrets from it.
    fn draw(&mut self, stream: &mut Keystream, len: usize) -> &[u64] {
        let random = &mut self.random[..len];
        stream.fill(bytemuck::cast_slice_mut(random));
        for word in &mut *random {
            *word = u64::from_le(*word);
        }
        random
    }

    /// Fills `out` with -1, 0 and 1, each within 2^-62 of equally likely.
    pub fn ternary(&mut self, stream: &mut Keystream, out: &mut [i8]) {
        let random = self.draw(stream, out.len());
        for (out, random) in out.iter_mut().zip(random) {
            *out = (((random >> 2) * 3) >> 62) as i8 - 1;
        }
    }

    /// Fills `out` with −`unit`, 0 and `unit`, from an eighth of the stream that [`ternary`](Self::ternary)
    /// takes. Keys are derived by that one, so files depend on it.
    pub fn trits(&mut self, stream: &mut Keystream, unit: f64, out: &mut [f64]) {
        Isa::best().trits(self.draw(stream, out.len() / TRITS_PER_WORD), unit, out);
    }

    /// An integer below `limit` for each coefficient, within `limit`/2^128 of uniform.
    pub fn below(&mut self, stream: &mut Keystream, limit: u64) -> Zeroizing<Vec<f64>> {
        let len = self.random.len();
        let times = |word: u64| u128::from(word) * u128::from(limit);
        let low = Zeroizing::new(self.draw(stream, len).to_vec());
        let scaled = |(&high, &low)| ((times(high) + (times(low) >> 64)) >> 64) as i64 as f64;
        Zeroizing::new(
            self.draw(stream, len)
                .iter()
                .zip(&*low)
                .map(scaled)
                .collect(),
        )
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

    /// This many standard normal numbers, in constant time.
    pub fn normals(&mut self, stream: &mut Keystream, len: usize) -> &[f64] {
        let even = len.next_multiple_of(2);
        self.normals.resize(self.random.len(), 0.0);
        self.draw(stream, even);
        Isa::best().gaussians(&self.random[..even], &mut self.normals[..even]);
        &self.normals[..len]
    }

    /// Adds Gaussian noise to each coefficient modulo 2^`bits`. Its deviation is `width` units of
    /// that modulus, and it is not rounded to them.
    pub fn add_gaussian<W: Word>(
        &mut self,
        stream: &mut Keystream,
        width: f64,
        bits: u32,
        poly: &mut [W],
    ) {
        let normals = self.normals(stream, poly.len());
        Isa::best().add_fractions(normals, width * pow2(-(bits as i32)), poly);
        let fine = fine_bits(width).min(bits);
        if fine == 0 {
            return;
        }
        for half in (0..W::BITS).step_by(u64::BITS as usize) {
            let random = self.draw(stream, poly.len());
            for (word, &random) in poly.iter_mut().zip(random) {
                let uniform = (W::from(random) << half).signed_shr(bits - fine);
                *word = word.wrapping_add(uniform);
            }
        }
    }

    /// Adds to each coefficient modulo 2^`bits` the difference of two numbers that are uniform in all but its
    /// `skipped` top bits.
    pub fn add_flood<W: Word>(
        &mut self,
        stream: &mut Keystream,
        skipped: u32,
        bits: u32,
        poly: &mut [W],
    ) {
        let kept = !W::from(0) << (W::BITS - bits);
        let width = bits - skipped;
        for join in [W::wrapping_add, W::wrapping_sub] {
            // The pieces of 64 bits lie side by side, so their sum is uniform.
            for above in (0..width).step_by(u64::BITS as usize) {
                let random = self.draw(stream, poly.len());
                for (word, &random) in poly.iter_mut().zip(random) {
                    let piece = W::from(random) << (W::BITS - u64::BITS) >> (skipped + above);
                    *word = join(*word, piece & kept);
                }
            }
        }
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
    fn secrets_and_masks_read_the_stream_as_little_endian_words() {
        let seed = [7; 32];
        let mut bytes = [0; 8 * 64];
        Keystream::new(&seed, 0).fill(&mut bytes);
        let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));

        let mut masks = [0u64; 64];
        mask(&seed, 0, 0, u64::BITS, &mut masks);
        assert_eq!(masks[..], words);

        let mut secret = [0; 64];
        Sampler::new(64).ternary(&mut Keystream::new(&seed, 0), &mut secret);
        let thirds = words.iter().map(|word| (word / (u64::MAX / 3)) as i8 - 1);
        assert_eq!(secret[..], Vec::from_iter(thirds));
    }

    #[test]
    fn a_mask_can_be_expanded_in_pieces() {
        let mut whole = [0u64; 100];
        let mut piece = [0u64; 59];
        let mut next = [0u64; 100];
        mask(&[9; 32], 3, 0, 53, &mut whole);
        mask(&[9; 32], 3, 41, 53, &mut piece);
        mask(&[9; 32], 4, 0, 53, &mut next);
        assert_eq!(whole[41..], piece);
        assert_eq!(whole.iter().fold(0, |all, word| all | word), u64::MAX << 11);
        assert!(next.iter().all(|word| !whole.contains(word)));
    }

    /// Pearson's test at about six deviations, for draws that number their classes.
    fn assert_follows(draws: impl Iterator<Item = usize>, chances: &[f64]) {
        let mut counts = vec![0.0; chances.len()];
        draws.for_each(|class| counts[class] += 1.0);
        let total: f64 = counts.iter().sum();
        let freedom = chances.len() as f64 - 1.0;
        let term =
            |(count, chance): (&f64, &f64)| (count - total * chance).powi(2) / (total * chance);
        let statistic: f64 = counts.iter().zip(chances).map(term).sum();
        assert!(
            statistic < freedom + 6.0 * (2.0 * freedom).sqrt(),
            "{statistic}: {counts:?}"
        );
    }

    #[test]
    fn ternary_values_are_equally_likely_and_independent_of_their_neighbours() {
        let mut values = vec![9; DRAWS];
        Sampler::new(DRAWS).ternary(&mut Keystream::new(&[1; 32], 0), &mut values);
        let class = |run: &[i8]| {
            run.iter()
                .fold(0, |class, value| 3 * class + (value + 1) as usize)
        };
        assert_follows(values.chunks(4).map(class), &[1.0 / 81.0; 81]);
    }

    #[test]
    fn the_trits_of_one_word_are_equally_likely_and_independent() {
        let mut values = vec![9.0; 2 * DRAWS];
        Sampler::new(DRAWS).trits(&mut Keystream::new(&[1; 32], 0), 1.0, &mut values);
        let words = values.len() / TRITS_PER_WORD;
        let class = |word: usize, digits: [usize; 4]| {
            let trits = digits
                .into_iter()
                .map(|digit| (values[digit * words + word] + 1.0) as usize);
            trits.fold(0, |class, trit| 3 * class + trit)
        };
        for digits in [[0, 1, 2, 3], [4, 5, 6, 7], [0, 3, 4, 7]] {
            assert_follows(
                (0..words).map(|word| class(word, digits)),
                &[1.0 / 81.0; 81],
            );
        }
    }

    #[test]
    fn errors_are_binomial_and_at_least_as_wide_as_the_security_table_assumes() {
        let errors = Sampler::new(DRAWS).errors(&mut Keystream::new(&[2; 32], 0));
        // Heads in 2n tosses, less n. Those beyond ±11 are one class at each end.
        let pairs = BINOMIAL_PAIRS as i32;
        let mut chances = [0.0; 23];
        let class = |error: i32| (error.clamp(-11, 11) + 11) as usize;
        let mut chance = 0.25f64.powi(pairs);
        for heads in 0..=2 * pairs {
            chances[class(heads - pairs)] += chance;
            chance *= f64::from(2 * pairs - heads) / f64::from(heads + 1);
        }
        assert_follows(errors.iter().map(|&error| class(error as i32)), &chances);
        let moment = |lag| {
            errors
                .iter()
                .zip(&errors[lag..])
                .map(|(a, b)| a * b)
                .sum::<f64>()
                / DRAWS as f64
        };
        assert!(moment(0).sqrt() > 3.19 && (moment(0) / ERROR_VARIANCE - 1.0).abs() < 0.02);
        assert!((1..9).all(|lag| moment(lag).abs() < 0.02 * ERROR_VARIANCE));
    }

    #[test]
    fn gaussians_have_their_width_their_shape_and_uniform_low_bits() {
        // The chance of each half deviation from 0 up, and of all beyond 3.
        let half = [
            0.191462, 0.149882, 0.091848, 0.044057, 0.016540, 0.004860, 0.001350,
        ];
        let chances = Vec::from_iter(half.iter().rev().chain(&half).copied());
        for width in [1400.0, 1e12, 1e33] {
            let mut words = vec![0u128; DRAWS];
            let stream = &mut Keystream::new(&[5; 32], 0);
            Sampler::new(DRAWS).add_gaussian(stream, width, 120, &mut words);
            let class = |word: &u128| {
                let halves = 2.0 * (*word as i128 >> 8) as f64 / width;
                (halves.floor().clamp(-7.0, 6.0) + 7.0) as usize
            };
            assert_follows(words.iter().map(class), &chances);
            let low = words.iter().map(|word| (word >> 8) as usize % 64);
            assert_follows(low, &[1.0 / 64.0; 64]);
        }
    }

    #[test]
    fn masks_and_bounded_integers_are_uniform_in_their_top_and_bottom_bits() {
        let mut words = vec![0u128; DRAWS];
        mask(&[3; 32], 0, 0, 100, &mut words);
        for shift in [28, 60, 122] {
            assert_follows(
                words.iter().map(|word| (word >> shift) as usize % 64),
                &[1.0 / 64.0; 64],
            );
        }
        let limit = 63 << 44;
        let draws = Sampler::new(DRAWS).below(&mut Keystream::new(&[4; 32], 0), limit);
        assert_follows(
            draws.iter().map(|&draw| (draw as u64 >> 44) as usize),
            &[1.0 / 63.0; 63],
        );
        assert_follows(
            draws.iter().map(|&draw| (draw as u64 % 64) as usize),
            &[1.0 / 64.0; 64],
        );
    }
}
