//! Masks that every request has, under secrets that none has twice.

use std::collections::HashSet;

use cipherblas::ndarray::Array2;
use cipherblas::{Ciphertext, Client, Job, Operand, Plan, Security};
use cipherblas_base::container::{Reader, Writer};
use cipherblas_kernels::{Isa, unpack};

use crate::harness::{Case, assert_refused, plan_by, program_of, reals, stored, times};

const FIXED: &str = "blas on fixed masks";

/// The payloads of a ciphertext's file: its description, its nonces and keys, and each block of rows.
fn blocks(file: &[u8]) -> Vec<Vec<u8>> {
    let mut reader = Reader::new(file).unwrap();
    std::iter::from_fn(|| (!reader.is_finished()).then(|| reader.block(u64::MAX).unwrap()))
        .collect()
}

/// The first thousand residues of a polynomial, as fractions with 64 bits.
fn words(bytes: &[u8], bits: u32) -> Vec<u64> {
    let mut words = vec![0; 1000];
    unpack(Isa::best(), bytes, bits, &mut words);
    words
}

/// The mean distance between two polynomials, as a share of the modulus. Unrelated ones are a quarter apart.
fn distance(one: &[u64], other: &[u64]) -> f64 {
    let differences = one
        .iter()
        .zip(other)
        .map(|(one, other)| (one.wrapping_sub(*other) as i64).unsigned_abs() as f64);
    differences.sum::<f64>() / one.len() as f64 / 2f64.powi(64)
}

/// Three blocks of zeros, times a small matrix.
fn tall(options: fn(Job) -> Job) -> (Case<f64>, Plan) {
    let w = reals(1, (2, 3), 1.0);
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", Operand::real([6144, 2], -1.0..=1.0));
    let plan = plan_by(
        &options(job.plain("w", Operand::like(&w)).tolerance(1e-4)),
        FIXED,
    );
    assert_eq!(plan.ring_degree(), Some(2048));
    (
        Case::new("x @ w", &Array2::zeros((6144, 2))).plain("w", &w),
        plan,
    )
}

#[test]
fn any_number_of_rows_is_within_the_bound_under_each_protection() {
    let w = reals(2, (9, 5), 1.0);
    let b = reals(3, 5, 1.0);
    let case = |rows| {
        Case::new("x @ w + b", &reals(1, (rows, 9), 1.0))
            .plain("w", &w)
            .plain("b", &b)
    };
    for option in [
        |job| job,
        Job::public_plain,
        Job::private_result,
        Job::share_result,
        Job::hide_plain,
    ] {
        let plan = plan_by(&option(case(3000).job().tolerance(1e-3)), FIXED);
        assert!(
            plan.to_string()
                .contains("all requests have the same masks"),
            "{plan}"
        );
        for rows in [1, 3000, 8200] {
            case(rows).check(&plan, &(times(&reals(1, (rows, 9), 1.0), &w) + &b));
        }
    }
}

#[test]
fn no_secret_meets_a_mask_twice_across_blocks_requests_and_restored_keys() {
    for options in [|job| job, crate::harness::unprotected] {
        let (_, plan) = tall(options);
        let client = Client::generate(&plan).unwrap();
        let key = stored(|bytes| client.write_secret_key(bytes));
        let restored = || Client::read_secret_key(&plan, &key[..]).unwrap();
        let mut seeds = HashSet::new();
        let mut bodies = Vec::new();
        for client in [client.clone(), client, restored(), restored()] {
            let request = stored(|bytes| {
                client
                    .encrypt("x", &Array2::<f64>::zeros((6144, 2)))?
                    .write_to(bytes)
            });
            let blocks = blocks(&request);
            let body_bytes = blocks[2].len() - 32;
            for block in &blocks[2..] {
                let (seed, body) = block.split_at(block.len() - body_bytes);
                seeds.extend((!seed.is_empty()).then(|| seed.to_vec()));
                bodies.push(words(body, plan.log_q().unwrap()));
            }
        }
        // Under one mask and one secret, two bodies of zeros would differ only by their errors.
        assert_eq!([seeds.len(), bodies.len()], [1, 12]);
        for (at, one) in bodies.iter().enumerate() {
            assert!(bodies[..at].iter().all(|other| distance(one, other) > 0.2));
        }
    }
}

#[test]
fn subtracting_the_masks_of_two_blocks_or_replies_gives_nothing() {
    let masks = |options| {
        let (case, plan) = tall(options);
        let bits = program_of(&plan).body.results[0]
            .layout
            .kept_bits()
            .unwrap();
        let replies =
            [(); 2].map(|()| blocks(&stored(|bytes| case.evaluate(&plan).1.write_to(bytes))));
        let with_masks = replies.iter().flat_map(|blocks| {
            blocks[2..]
                .iter()
                .filter(|block| block.len() == blocks[2].len())
        });
        Vec::from_iter(with_masks.map(|block| words(block, bits.mask)))
    };
    // Unprotected, every reply has the precomputed masks themselves.
    let bare = masks(Job::public_plain);
    assert!(bare.len() == 2 && bare[0] == bare[1]);
    let protected = masks(|job| job);
    assert_eq!(protected.len(), 6);
    for (at, one) in protected.iter().enumerate() {
        assert!(
            protected[..at]
                .iter()
                .all(|other| distance(one, other) > 0.2)
        );
    }
}

#[test]
fn a_request_with_other_masks_is_refused() {
    let (_, plan) = tall(|job| job);
    let client = Client::generate(&plan).unwrap();
    let request = stored(|bytes| {
        client
            .encrypt("x", &Array2::<f64>::zeros((5, 2)))?
            .write_to(bytes)
    });
    let mut blocks = blocks(&request);
    blocks[2][0] ^= 1;
    let forged = stored(|bytes| {
        let mut writer = Writer::new(bytes, Reader::new(&request[..])?.header())?;
        blocks
            .iter()
            .enumerate()
            .try_for_each(|(at, block)| writer.block(&[block], at == 2))
    });
    assert_refused!(
        Ciphertext::read_from(&plan, &forged[..]),
        Damaged,
        "not those of its plan"
    );
}

#[test]
fn the_modulus_stays_two_bits_below_the_table() {
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", Operand::real([4096, 64], -1.0..=1.0));
    let job = crate::harness::unprotected(job.plain("w", Operand::real([64, 64], -1.0..=1.0)));
    let mut widest = [0; 2];
    for halvings in 10..22 {
        for (label, _, plan) in job
            .clone()
            .tolerance(0.5f64.powi(halvings))
            .alternatives()
            .unwrap()
        {
            let kind = [FIXED, "blas, N"]
                .iter()
                .position(|kind| label.starts_with(kind));
            if let Some(kind) = kind.filter(|_| plan.ring_degree() == Some(2048)) {
                assert_eq!(plan.security(), Security::Bits128);
                widest[kind] = widest[kind].max(plan.log_q().unwrap());
            }
        }
    }
    assert_eq!(widest, [51, 53]);
}

#[test]
fn several_inputs_and_public_encryption_never_get_fixed_masks() {
    let rows = || Operand::real([4096, 8], -1.0..=1.0);
    let job = |formula| {
        Job::new(formula)
            .unwrap()
            .encrypted("x", rows())
            .plain("w", Operand::real([8, 8], -1.0..=1.0))
    };
    let has_them = |job: Job| {
        job.alternatives()
            .unwrap()
            .iter()
            .any(|(label, ..)| label.contains(FIXED))
    };
    assert!(has_them(job("x @ w")));
    assert!(!has_them(job("x @ w").public_encryption()));
    assert!(!has_them(job("(x + y) @ w").encrypted("y", rows())));
}
