//! Vector arithmetic on residues against 128-bit integers, on every instruction set.

use cipherblas_kernels::{
    BitField, Combined, InnerSum, Isa, MOST_PAIRS, Modulus, SUBRING_GROUP, Start, WORD_GROUP,
    WordBlock, compact, interleave,
};
use proptest::prelude::*;

/// The first two are the largest primes of 50 and of 48 bits, where sums have the least room.
const PRIMES: [u64; 5] = [(1 << 50) - 27, (1 << 48) - 59, (1 << 31) - 1, 65537, 3];
const LEN: usize = 128;

/// Random vectors, or vectors whose entries all have the largest magnitude.
struct Source {
    rng: fastrand::Rng,
    extreme: bool,
}

impl Source {
    fn vector(&mut self, prime: u64) -> Vec<f64> {
        let half = (prime / 2) as i64;
        let entry = |at: usize| {
            if self.extreme {
                [half, half, -half, half - self.rng.i64(0..2)][at % 4] as f64
            } else {
                self.rng.i64(-half..=half) as f64
            }
        };
        (0..LEN).map(entry).collect()
    }

    fn vectors(&mut self, prime: u64, count: usize) -> Vec<Vec<f64>> {
        (0..count).map(|_| self.vector(prime)).collect()
    }
}

fn cases() -> impl Iterator<Item = (Isa, u64, Modulus)> {
    let primes = |isa| PRIMES.map(|prime| (isa, prime, Modulus::prime(prime).unwrap()));
    Isa::available().into_iter().flat_map(primes)
}

#[track_caller]
fn assert_reduced_to(prime: u64, got: &[f64], want: impl Fn(usize) -> i128) {
    for (at, &got) in got.iter().enumerate() {
        assert_eq!(
            (got as i128 - want(at)) % i128::from(prime),
            0,
            "entry {at} modulo {prime}"
        );
        assert!(
            got.fract() == 0.0 && got.abs() <= (prime / 2 + 1) as f64,
            "{got} modulo {prime}"
        );
    }
}

proptest! {
    #[test]
    fn property_sums_of_products(seed: u64, extreme: bool, terms in 0..20usize) {
        let mut source = Source { rng: fastrand::Rng::with_seed(seed), extreme };
        for (isa, prime, modulus) in cases() {
            let (left, right) = (source.vectors(prime, terms), source.vectors(prime, terms));
            let own = source.vector(prime);
            let other = source.vector(prime);
            for (start, first) in
                [(Start::Zero, &vec![0.0; LEN]), (Start::Output, &own), (Start::From(&other), &other)]
            {
                let mut out = own.clone();
                let pairs = left.iter().zip(&right).map(|(a, b)| [&a[..], b]);
                isa.sum_products(modulus, start, pairs.clone(), &mut out);
                assert_reduced_to(prime, &out, |at| {
                    pairs.clone().fold(first[at] as i128, |sum, [a, b]| sum + a[at] as i128 * b[at] as i128)
                });
            }
        }
    }

    #[test]
    fn property_combinations_of_wider_vectors(seed: u64, extreme: bool, terms in 0..20usize) {
        let mut source = Source { rng: fastrand::Rng::with_seed(seed), extreme };
        for (isa, prime, modulus) in cases() {
            let vectors = source.vectors(1 << 51, terms);
            let own = source.vector(prime);
            let constant = |_| if extreme { prime / 2 } else { source.rng.u64(..prime) };
            let constants: Vec<u64> = (0..=terms).map(constant).collect();
            let terms = vectors.iter().map(|vector| &vector[..]).zip(constants[1..].to_vec());
            let mut out = own.clone();
            isa.combine(modulus, constants[0], terms.clone(), &mut out);
            assert_reduced_to(prime, &out, |at| {
                let all = terms.clone().chain([(&own[..], constants[0])]);
                all.map(|(vector, by)| vector[at] as i128 * i128::from(by)).sum()
            });

            let mut difference = own.clone();
            isa.add_residues(modulus, -1.0, &out, &mut difference);
            assert_reduced_to(prime, &difference, |at| (own[at] - out[at]) as i128);
        }
    }

    #[test]
    fn property_several_combinations_of_residues_of_the_widest_prime(seed: u64, extreme: bool, terms in 1..20usize) {
        let mut source = Source { rng: fastrand::Rng::with_seed(seed), extreme };
        // They are long enough for one whole run and a part of the next.
        let vectors = Vec::from_iter((0..terms).map(|_| source.vectors(PRIMES[0], 3).concat()));
        let constants = PRIMES.map(|prime| Vec::from_iter((0..terms).map(|_| source.vector(prime)[0])));
        for isa in Isa::available() {
            let mut outs = PRIMES.map(|_| vec![f64::NAN; 3 * LEN]);
            let mut outputs = Vec::new();
            for ((prime, constants), out) in PRIMES.iter().zip(&constants).zip(&mut outs) {
                outputs.push(Combined { modulus: Modulus::prime(*prime).unwrap(), constants: constants.clone(), out });
            }
            isa.combine_all(&Vec::from_iter(vectors.iter().map(Vec::as_slice)), &mut outputs);
            for ((prime, constants), out) in PRIMES.iter().zip(&constants).zip(&outs) {
                assert_reduced_to(*prime, out, |at| {
                    vectors.iter().zip(constants).map(|(vector, &by)| vector[at] as i128 * by as i128).sum()
                });
            }
        }
    }

    #[test]
    fn inner_sums_of_both_kinds_follow_each_other_in_the_shortest_vectors(seed: u64) {
        const SHORTEST: usize = 16;
        let mut source = Source { rng: fastrand::Rng::with_seed(seed), extreme: false };
        for (isa, prime, modulus) in cases() {
            let [body, mask, whole, quarter] = [0; 4].map(|_| source.vector(prime)[..SHORTEST].to_vec());
            let repeated = Vec::from_iter((0..SHORTEST).map(|at| quarter[at & !12]));
            let compacted = Vec::from_iter(compact(&repeated, 1).unwrap().copied());
            let mut sums = [0; 2].map(|_| [0; 2].map(|_| vec![0.0; SHORTEST]));
            let inner = sums.iter_mut().zip([&whole, &compacted]).map(|(sums, constants)| {
                InnerSum { pairs: &[0], constants, sums: sums.each_mut().map(|sum| &mut sum[..]) }
            });
            isa.inner_sums(modulus, &[[&body, &mask]], &mut Vec::from_iter(inner));
            for (sums, constants) in sums.iter().zip([&whole, &repeated]) {
                assert_reduced_to(prime, &sums[1], |at| constants[at] as i128 * mask[at] as i128);
            }
        }
    }

    #[test]
    fn property_integers_of_any_size_are_reduced(seed: u64, extreme: bool, shift in -40..900i32) {
        let mut source = Source { rng: fastrand::Rng::with_seed(seed), extreme };
        for (isa, prime, modulus) in cases() {
            let small = source.vector((1 << (54 + shift.min(0))) - 1);
            let large: Vec<f64> = small.iter().map(|value| value * 2f64.powi(shift.max(0))).collect();
            let mut out = vec![f64::NAN; LEN];
            isa.reduce(modulus, &large, (53 + shift) as u32, &mut out);
            let power = (0..shift).fold(1, |power, _| 2 * power % i128::from(prime));
            assert_reduced_to(prime, &out, |at| small[at] as i128 * power);
        }
    }

    #[test]
    fn property_inner_sums(seed: u64, extreme: bool, repeated: bool, count in prop_oneof![1..MOST_PAIRS, Just(MOST_PAIRS)]) {
        let mut source = Source { rng: fastrand::Rng::with_seed(seed), extreme };
        for (isa, prime, modulus) in cases() {
            let [bodies, masks, mut constants] = [0; 3].map(|_| source.vectors(prime, count));
            for constant in constants.iter_mut().filter(|_| repeated) {
                (0..LEN).for_each(|at| constant[at] = constant[at & !12]);
            }
            let pairs: Vec<_> = bodies.iter().zip(&masks).map(|(a, b)| [&a[..], b]).collect();
            let chosen: Vec<u8> = (0..count).map(|_| source.rng.u8(..count as u8)).collect();
            let mut interleaved = vec![f64::NAN; count * LEN];
            for (index, constant) in constants.iter().enumerate() {
                interleave(constant, index, &mut interleaved);
            }
            if repeated {
                let mut spoilt = interleaved.clone();
                spoilt[source.rng.usize(..count * LEN)] += 1.0;
                prop_assert!(compact(&spoilt, count).is_none());
                let quarter = compact(&interleaved, count).unwrap().copied().collect();
                interleaved = quarter;
            }
            let before = [source.vector(prime), source.vector(prime)];
            let mut after = before.clone();
            let sums = after.each_mut().map(|sum| &mut sum[..]);
            isa.inner_sums(modulus, &pairs, &mut [InnerSum { pairs: &chosen, constants: &interleaved, sums }]);
            for member in 0..2 {
                assert_reduced_to(prime, &after[member], |at| {
                    chosen.iter().zip(&constants).fold(before[member][at] as i128, |sum, (&pair, constant)| {
                        sum + constant[at] as i128 * pairs[usize::from(pair)][member][at] as i128
                    })
                });
            }
        }
    }

    #[test]
    fn property_residue_gemm(seed: u64, extreme: bool, rows in 1..=LEN / 4, columns in 1..40usize, terms in prop_oneof![4 => 1..40usize, 1 => Just(300)], small_right: bool, halves: bool) {
        let mut source = Source { rng: fastrand::Rng::with_seed(seed), extreme };
        // The first two have the shortest runs between reductions, and the last three are cut into digits.
        for prime in [(1 << 26) - 5, (1 << 25) + 35, (1 << 24) - 3, 65537, (1 << 26) + 15, (1 << 31) - 1, PRIMES[0]] {
            let mut long = |count| Vec::from_iter((0..count).map(|_| source.vectors(prime, 2).concat()[..8 * rows].to_vec()));
            let left = long(terms);
            let before = long(columns);
            let right = source.vectors(if small_right { 65537 } else { prime }, terms);
            let [a, b] = [&left, &right].map(|side| side.iter().map(Vec::as_slice).collect::<Vec<_>>());
            for isa in Isa::available() {
                let mut after = before.clone();
                let mut sums: Vec<_> = after.iter_mut().map(Vec::as_mut_slice).collect();
                isa.strassen_gemm(Modulus::prime(prime).unwrap(), if halves { 8 } else { 1024 }, &a, &b, &mut sums);
                for (column, sum) in after.iter().enumerate() {
                    assert_reduced_to(prime, sum, |at| {
                        let products = a.iter().zip(&b).map(|(a, b)| a[at] as i128 * b[column] as i128);
                        before[column][at] as i128 + products.sum::<i128>()
                    });
                }
            }
        }
    }

    #[test]
    fn property_word_sums(seed: u64, extreme: bool, terms in 1..=WordBlock::TERMS, is_group: bool, rows in 1..4usize) {
        let mut source = Source { rng: fastrand::Rng::with_seed(seed), extreme };
        let count = if is_group { WORD_GROUP } else { 1 };
        let primes = [786_433, (1 << 24) - 63, 786_433, (1 << 26) - 27, 2_013_265_921, PRIMES[0]];
        let fields = BitField::all(primes.map(|prime| Modulus::prime(prime).unwrap()));
        prop_assert_eq!(Vec::from_iter(fields.iter().map(|field| field.word)), [0, 0, 0, 1, 1, 2]);
        let mut lines = |prime, count| Vec::from_iter(source.vectors(prime, count).iter().map(|vector| *vector.first_chunk::<8>().unwrap()));
        let constants = primes.map(|prime| lines(prime, terms * count));
        let mut words = vec![vec![[0; 8]; terms * count]; 3];
        for (field, constants) in fields.iter().zip(&constants) {
            constants.iter().zip(&mut words[field.word]).for_each(|(residues, words)| field.fill(residues, words));
        }
        for (&field, constants) in fields.iter().zip(&constants) {
            let prime = field.modulus.value();
            let pairs: Vec<[f64; 8]> = lines(prime, 2 * rows * terms);
            let before = lines(prime, 2 * rows * count);
            for isa in Isa::available() {
                let mut after: Vec<[f64; 8]> = before.clone();
                let block = WordBlock { field, sums: count, words: &words[field.word], upcoming: &words[0] };
                isa.word_sums(block, pairs.as_chunks().0.chunks(terms).zip(after.as_chunks_mut().0.chunks_mut(count)));
                for (index, sum) in after.iter().enumerate() {
                    let [row, column, part] = [index / 2 / count, index / 2 % count, index % 2];
                    assert_reduced_to(prime, sum, |at| {
                        let product = |term: usize| pairs[2 * (row * terms + term) + part][at] as i128 * constants[term * count + column][at] as i128;
                        before[index][at] as i128 + (0..terms).map(product).sum::<i128>()
                    });
                }
            }
        }
    }

    #[test]
    fn property_subring_sums(seed: u64, extreme: bool, terms in 1..40usize, count in 1..14usize, log_repeat in 3..8usize) {
        let mut source = Source { rng: fastrand::Rng::with_seed(seed), extreme };
        let repeat = 1 << log_repeat;
        let groups = count.div_ceil(SUBRING_GROUP);
        for (isa, prime, modulus) in cases() {
            let [parts, constants] = [2 * terms, groups * terms].map(|count| source.vectors(prime, count));
            let (parts, constants): (Vec<_>, _) = (parts.iter().map(Vec::as_slice).collect(), constants.concat());
            let constants = &constants.as_chunks().0[..LEN / repeat * groups * terms];
            let mut got = vec![vec![f64::NAN; LEN]; 2 * count];
            let mut sums: Vec<_> = got.iter_mut().map(Vec::as_mut_slice).collect();
            isa.subring_sums(modulus, parts.as_chunks().0, (constants, repeat), sums.as_chunks_mut().0);
            for (index, sum) in got.iter().enumerate() {
                let group = index / 2 / SUBRING_GROUP;
                let place = index / 2 % SUBRING_GROUP;
                assert_reduced_to(prime, sum, |at| {
                    let own = constants[(at / repeat * groups + group) * terms..].iter().zip(parts[index % 2..].iter().step_by(2));
                    own.map(|(constants, part)| constants[place] as i128 * part[at] as i128).sum()
                });
            }
        }
    }

    #[test]
    fn property_tensor_sums(
        seed: u64,
        extreme: bool,
        grid in [1..4usize, 1..4usize],
        // The longest sums take several reductions, and more than one panel.
        terms in prop_oneof![4 => 1..20usize, 1 => Just(130)],
    ) {
        let mut source = Source { rng: fastrand::Rng::with_seed(seed), extreme };
        check_tensor_sums::<2, 2>(&mut source, grid, terms);
        check_tensor_sums::<1, 2>(&mut source, grid, terms);
        check_tensor_sums::<2, 1>(&mut source, grid, terms);
    }
}

fn check_tensor_sums<const A: usize, const B: usize>(
    source: &mut Source,
    [rows, columns]: [usize; 2],
    terms: usize,
) {
    let parts = A + B - 1;
    for (isa, prime, modulus) in cases() {
        let counts = [
            rows * terms * A,
            columns * terms * B,
            rows * columns * parts,
        ];
        let [left, right, before] = counts.map(|count| source.vectors(prime, count));
        let mut after = before.clone();
        let [a, b] = [&left, &right].map(|side| side.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let (a, b) = (a.as_chunks::<A>().0, b.as_chunks::<B>().0);
        let mut sums: Vec<_> = after.iter_mut().map(Vec::as_mut_slice).collect();
        isa.tensor_sums(modulus, terms, a, b, &mut sums);
        for (index, sum) in after.iter().enumerate() {
            let row = index / parts / columns;
            let column = index / parts % columns;
            let part = index % parts;
            assert_reduced_to(prime, sum, |at| {
                let pairs = a[row * terms..][..terms].iter().zip(&b[column * terms..]);
                let product = |(a, b): (&[&[f64]; A], &[&[f64]; B])| -> i128 {
                    let powers = (0..A).filter(|&power| power <= part && part - power < B);
                    powers
                        .map(|power| a[power][at] as i128 * b[part - power][at] as i128)
                        .sum()
                };
                before[index][at] as i128 + pairs.map(product).sum::<i128>()
            });
        }
    }
}

#[test]
fn primes_are_told_from_composites() {
    for value in 0..3000u64 {
        let prime = value > 2 && (2..value).all(|divisor| value % divisor != 0);
        assert_eq!(Modulus::prime(value).is_some(), prime, "{value}");
    }
    // Strong pseudoprimes to the first four and the first eight prime bases, and a wider prime.
    for value in [3_215_031_751, 341_550_071_728_321, (1 << 61) - 1] {
        assert_eq!(Modulus::prime(value), None);
    }
}
