//! Conversions and bit packing on every instruction set, against integer arithmetic.

use cipherblas_kernels::{Digit, Isa, Word, pack, packed_bytes, pow2, unpack};
use proptest::collection::vec;
use proptest::prelude::*;

/// Random and extreme fractions, in lengths that leave partial vectors.
fn fractions() -> impl Strategy<Value = Vec<u128>> {
    let power = (0..128u32).prop_map(|shift| 1u128 << shift);
    let word = prop_oneof![
        any::<u128>(),
        power.clone(),
        power.clone().prop_map(|power| power - 1),
        power.prop_map(u128::wrapping_neg),
    ];
    vec(word, 0..70)
}

/// The top `bits` of each fraction, in words of type `W`.
fn narrow<W: Word + TryFrom<u128>>(fractions: &[u128], bits: u32) -> Vec<W> {
    let top = |fraction: &u128| fraction >> (128 - bits) << (W::BITS - bits);
    fractions
        .iter()
        .filter_map(|fraction| W::try_from(top(fraction)).ok())
        .collect()
}

fn digits_sum_to_the_word<W: Word + TryFrom<u128>>(fractions: &[u128], width: u32) {
    let words = narrow::<W>(fractions, W::BITS);
    for isa in Isa::available() {
        let mut sums = vec![W::default(); words.len()];
        let mut values = vec![0.0; words.len()];
        for skip in (0..W::BITS).step_by(width as usize) {
            let digit = Digit {
                skip,
                width: width.min(W::BITS - skip),
            };
            isa.digits(&words, digit, 1.0, &mut values);
            assert!(
                values
                    .iter()
                    .all(|v| v.fract() == 0.0 && v.abs() <= pow2(width as i32 - 1))
            );
            isa.add_fractions(&values, digit.unit(), &mut sums);
        }
        assert_eq!(sums, words, "{}", isa.name());
    }
}

fn packing_is_a_bit_stream<W: Word + TryFrom<u128>>(fractions: &[u128], bits: u32) {
    let mut expected = vec![0u8; packed_bytes(fractions.len(), bits)];
    for at in 0..fractions.len() * bits as usize {
        let index = at / bits as usize;
        let bit = at as u32 % bits;
        expected[at / 8] |= ((fractions[index] >> (128 - bits + bit) & 1) as u8) << (at % 8);
    }
    for isa in Isa::available() {
        let mut bytes = vec![0xaa; expected.len()];
        pack(isa, &narrow::<W>(fractions, W::BITS), bits, &mut bytes);
        assert_eq!(bytes, expected);
        let mut words = vec![W::from(7); fractions.len()];
        unpack(isa, &bytes, bits, &mut words);
        assert_eq!(words, narrow::<W>(fractions, bits));
    }
}

proptest! {
    #[test]
    fn property_digits_recombine(fractions in fractions(), width in 1..=54u32) {
        digits_sum_to_the_word::<u64>(&fractions, width);
        digits_sum_to_the_word::<u128>(&fractions, width);
    }

    #[test]
    fn property_whole_words_convert_like_integers(fractions in fractions()) {
        let words = narrow::<u64>(&fractions, 64);
        for isa in Isa::available() {
            let mut values = vec![0.0; words.len()];
            isa.digits(&words, Digit { skip: 0, width: 64 }, 1.0, &mut values);
            prop_assert!(values.iter().zip(&words).all(|(&v, &word)| v == word as i64 as f64));
            isa.digits(&fractions, Digit { skip: 0, width: 128 }, 1.0, &mut values);
            for (value, &word) in values.iter().zip(&fractions) {
                let exact = word as i128 as f64;
                prop_assert!((value - exact).abs() <= exact.abs() * pow2(-51));
            }
        }
    }

    #[test]
    fn property_fractions_of_any_magnitude(values in vec((-1.0..1.0f64, -200..200i32), 0..70)) {
        let mut values: Vec<f64> = values.iter().map(|&(v, exponent)| v * pow2(exponent)).collect();
        values.extend([0.0, -0.0, 0.5, -0.5, 5e-324, f64::MAX]);
        for isa in Isa::available() {
            let mut short = vec![0u64; values.len()];
            let mut long = vec![0u128; values.len()];
            isa.add_fractions(&values, 1.0, &mut short);
            isa.add_fractions(&values, 1.0, &mut long);
            for ((value, short), long) in values.iter().zip(short).zip(long) {
                prop_assert_eq!(short, (value.fract() * pow2(64)) as i128 as u64);
                let magnitude = (value.fract().abs() * pow2(128)) as u128;
                prop_assert_eq!(long, if *value < 0.0 { magnitude.wrapping_neg() } else { magnitude });
            }
        }
    }

    #[test]
    fn property_rounding_is_to_nearest_even(fractions in fractions(), bits in 1..=64u32) {
        let words = narrow::<u64>(&fractions, 64);
        let unit = 1u128 << (64 - bits);
        let nearest = |&word: &u64| {
            let units = u128::from(word) / unit;
            let rest = u128::from(word) % unit;
            let up = 2 * rest > unit || (2 * rest == unit && units % 2 == 1);
            ((units + u128::from(up)) * unit) as u64
        };
        let expected: Vec<u64> = words.iter().map(nearest).collect();
        for isa in Isa::available() {
            let mut short = words.clone();
            let mut long: Vec<u128> = words.iter().map(|&word| u128::from(word) << 64).collect();
            isa.round(bits, &mut short);
            isa.round(bits, &mut long);
            prop_assert_eq!(&short, &expected);
            prop_assert!(long.iter().zip(&expected).all(|(&l, &e)| l == u128::from(e) << 64));
        }
    }

    #[test]
    fn property_errors_are_differences_of_coin_counts(random in vec(any::<u64>(), 0..70), bits in 8..=64u32) {
        for isa in Isa::available() {
            let mut words = vec![0u64; random.len()];
            isa.add_errors(&random, bits, &mut words);
            for (word, random) in words.iter().zip(&random) {
                let heads = |from: u64| (from..from + 21).map(|i| (random >> i & 1) as i64).sum::<i64>();
                prop_assert_eq!(*word as i64, (heads(21) - heads(0)) << (64 - bits));
            }
        }
    }

    #[test]
    fn property_gaussians_follow_box_and_muller(radius in any::<u64>(), shift in 0..64u32, angle in any::<u64>()) {
        let unit = |word: u64| (word >> 12 | 1) as f64 / 2f64.powi(52);
        for radius in [radius >> shift, !(radius >> shift)] {
            let random = [[radius; 19], [angle; 19]].concat();
            let length = (-2.0 * unit(radius).ln()).sqrt();
            let (sine, cosine) = ((unit(angle) - 0.5) * std::f64::consts::PI).sin_cos();
            let mirror = if angle & 1 == 1 { -1.0 } else { 1.0 };
            let mut twin = [0.0; 38];
            Isa::PORTABLE.gaussians(&random, &mut twin);
            prop_assert!((twin[0] - mirror * length * cosine).abs() <= 1e-12 * length);
            prop_assert!((twin[19] - length * sine).abs() <= 1e-12 * length);
            for isa in Isa::available() {
                let mut out = [0.0; 38];
                isa.gaussians(&random, &mut out);
                prop_assert_eq!(out, twin);
            }
        }
    }

    #[test]
    fn property_packing_round_trips_at_every_width(fractions in fractions()) {
        (1..=64).for_each(|bits| packing_is_a_bit_stream::<u64>(&fractions, bits));
        (1..=128).for_each(|bits| packing_is_a_bit_stream::<u128>(&fractions, bits));
    }
}

#[test]
fn scaled_values_round_to_nearest_and_give_their_norm() {
    for isa in Isa::available() {
        let mut values: Vec<f64> = (-9..10).map(f64::from).collect();
        assert_eq!(isa.round_scaled(2.0, None, &mut values), (180.0, true));
        assert_eq!(isa.round_scaled(0.25, None, &mut values), (44.0, false));
        assert_eq!(
            values[9..],
            [0.0, 0.0, 1.0, 2.0, 2.0, 2.0, 3.0, 4.0, 4.0, 4.0]
        );
        values[17] = f64::NAN;
        assert_eq!(
            isa.round_scaled(1.0, None, &mut values),
            (f64::INFINITY, false)
        );
    }
}

#[test]
fn rounding_at_random_has_no_bias_and_keeps_integers() {
    for isa in Isa::available() {
        for value in [0.1, -7.75, 0.5, 3.0, -pow2(52), pow2(70)] {
            let mut values = vec![value / 4.0; 1 << 16];
            let (_, whole) = isa.round_scaled(4.0, Some(7), &mut values);
            assert_eq!(whole, value.fract() == 0.0);
            assert!(
                values
                    .iter()
                    .all(|&got| got == value.floor() || got == value.ceil())
            );
            let bias = values.iter().map(|got| got - value).sum::<f64>() / values.len() as f64;
            assert!(bias.abs() < 0.01, "{value} is off by {bias}");
        }
    }
}

#[test]
fn top_residues_are_centred_and_one_that_is_too_large_is_noticed() {
    for value in [3, 65537, (1 << 50) - 27] {
        let prime = cipherblas_kernels::Modulus::prime(value).unwrap();
        let shift = u64::BITS - prime.bits();
        let mut rng = fastrand::Rng::with_seed(value);
        let mut residues = vec![0, value / 2, value / 2 + 1, value - 1];
        residues.extend((0..37).map(|_| rng.u64(..value)));
        let words = Vec::from_iter(
            residues
                .iter()
                .map(|residue| residue << shift | rng.u64(..1 << shift)),
        );
        for isa in Isa::available() {
            let mut got = vec![0.0; words.len()];
            assert!(cipherblas_kernels::top_residues(
                isa, prime, &words, &mut got
            ));
            assert_eq!(
                got,
                Vec::from_iter(residues.iter().map(|&residue| prime.centre(residue)))
            );
            for place in 0..words.len() {
                let mut words = words.clone();
                words[place] = value << shift;
                assert!(!cipherblas_kernels::top_residues(
                    isa, prime, &words, &mut got
                ));
            }
        }
    }
}
