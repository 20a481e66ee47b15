//! Nothing on the heap gives a secret key away once its client is dropped. The stack is not covered.
//!
//! The allocator is shared by all threads, so this file has a single test.

mod heap;

use std::collections::HashSet;

use aho_corasick::AhoCorasick;
use cipherblas::ndarray::{Array2, array};
use cipherblas::{Client, Job, Method, Operand, Plan, Result, Scheme, Server};

use heap::Recording;

/// The bytes between the start of a block and its payload.
const BLOCK_PREFIX: usize = 16;
/// The length of the shortest secret, a curve's scalar. No piece this long recurs by chance.
const PIECE: usize = 32;
const PAILLIER_PRIME_BYTES: usize = 192;

type Patterns = Vec<Vec<u8>>;

/// The bytes that a ternary secret has as floats.
fn as_floats(secret: &[u8]) -> Patterns {
    vec![
        secret[..PIECE]
            .iter()
            .flat_map(|&byte| f64::from(byte as i8).to_ne_bytes())
            .collect(),
    ]
}

/// What a sieve holds that found one of Paillier's primes: the remainders of the number that it
/// started from, modulo the small primes.
fn as_sieve_remainders(secret: &[u8]) -> Patterns {
    const SMALL_PRIMES: [u32; 12] = [3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41];
    /// Thirty times the mean gap between primes of this size.
    const FARTHEST_START: u32 = 1 << 15;

    let mut patterns = Vec::new();
    for prime in secret.chunks(PAILLIER_PRIME_BYTES).take(2) {
        let remainder = |divisor| {
            prime
                .iter()
                .rev()
                .fold(0, |rest, &byte| (rest << 8 | u32::from(byte)) % divisor)
        };
        let remainders = SMALL_PRIMES.map(remainder);
        for distance in (0..FARTHEST_START).step_by(2) {
            let of_start = remainders
                .iter()
                .zip(SMALL_PRIMES)
                .map(|(remainder, divisor)| {
                    ((remainder + divisor - distance % divisor) % divisor) as u16
                });
            patterns.push(of_start.flat_map(u16::to_ne_bytes).collect());
        }
    }
    patterns
}

/// Pieces of the heap that dropping the client wiped. They are the secret in whatever forms the
/// client keeps, such as its NTT or the square of a prime.
fn wiped_pieces(before: &[u8], after: &[u8]) -> Patterns {
    // Lengths, addresses and small numbers have few distinct bytes, and do recur.
    let looks_random = |piece: &[u8]| HashSet::<_>::from_iter(piece).len() > PIECE / 2;
    (before.chunks_exact(PIECE).zip(after.chunks_exact(PIECE)))
        .filter(|(before, after)| **after == [0; PIECE] && before != after && looks_random(before))
        .map(|(before, _)| before.to_vec())
        .collect()
}

fn contains_any(heap: &[u8], patterns: &Patterns) -> bool {
    AhoCorasick::new(patterns)
        .expect("the patterns are few")
        .is_match(heap)
}

fn is_modulo_primes(plan: &Plan) -> bool {
    format!("{plan:#}").contains("primes of")
}

/// Makes, stores, loads and uses a key, and then searches what the client left on the heap.
fn check_wiping(plan: &Plan, x: &Array2<i64>) -> Result<()> {
    let server = Server::builder(plan).plain("w", x)?.prepare()?;
    let mut plan_file = Vec::new();
    plan.write_to(&mut plan_file)?;
    // The file is the caller's to wipe. With room to spare, it never moves into the recording.
    let mut key_file = Vec::with_capacity(1 << 26);

    let heap = Recording::start();
    let (client, input) = heap.record(|| -> Result<_> {
        // A plan holds buffers for reuse, so the client has a plan of its own.
        let plan = Plan::read_from(&plan_file[..])?;
        Client::generate(&plan)?.write_secret_key(&mut key_file)?;
        let client = Client::read_secret_key(&plan, &key_file[..])?;
        let input = client.encrypt("x", x)?;
        Ok((client, input))
    })?;
    let reply = server.eval(client.public_keys(), [&input])?;
    let _: Array2<f64> = heap.record(|| client.decrypt(&reply))?;

    let mut public_file = Vec::new();
    client.public_keys().write_to(&mut public_file)?;
    let before = heap.bytes();
    drop(client);
    let after = heap.bytes();

    // A key's file starts as a plan's does, and the secret follows the prefix of its next block.
    let secret = &key_file[plan_file.len() + BLOCK_PREFIX..];
    let stored = vec![secret[..PIECE].to_vec()];
    assert!(
        contains_any(&before, &stored),
        "the search must find a key that is in use"
    );
    let mut kept = wiped_pieces(&before, &after);
    if plan.scheme() == Scheme::Paillier {
        // Its public modulus is held in the same type as its primes, and so is wiped too.
        kept.retain(|piece| !public_file.windows(PIECE).any(|public| public == piece));
    }
    if plan.scheme() == Scheme::Paillier || is_modulo_primes(plan) {
        assert!(
            !kept.is_empty(),
            "the key's working form is not wiped, under {plan}"
        );
    }
    let mut forms = vec![("as stored", stored), ("as kept", kept)];
    match plan.scheme() {
        Scheme::Ckks | Scheme::Bfv => forms.push(("as floats", as_floats(secret))),
        Scheme::Paillier => forms.push(("in a sieve", as_sieve_remainders(secret))),
        _ => {}
    }
    for (form, patterns) in forms {
        assert!(
            !contains_any(&after, &patterns),
            "the secret is left {form}, under {plan}"
        );
    }
    Ok(())
}

#[test]
fn a_secret_is_gone_once_its_client_is_dropped() -> Result<()> {
    let x = array![[1, -2, 3], [0, 2, -1], [3, 1, -3]];
    let job = |formula| -> Result<_> {
        let operand = Operand::integer([3, 3], -3..=3);
        Ok(Job::new(formula)?
            .encrypted("x", operand.clone())
            .plain("w", operand))
    };
    for scheme in [Scheme::Ckks, Scheme::Bfv] {
        let accuracy = |job: Job| {
            if scheme == Scheme::Ckks {
                job.tolerance(0.01)
            } else {
                job
            }
        };

        let linear = accuracy(job("x @ w")?).scheme(scheme).method(Method::Blas);
        let mut plans = linear.alternatives()?.into_iter().map(|(_, _, plan)| plan);
        let modulo_power_of_two = plans.find(|plan| format!("{plan:#}").contains("q = 2^"));
        check_wiping(&modulo_power_of_two.expect("CP-MM has such a modulus"), &x)?;

        // This takes keys for encrypting, rotating and relinearising, all made from the secret.
        let quadratic = accuracy(job("x @ x @ w")?)
            .scheme(scheme)
            .public_encryption();
        let modulo_primes = quadratic.plan()?;
        assert!(is_modulo_primes(&modulo_primes), "{modulo_primes}");
        check_wiping(&modulo_primes, &x)?;
    }
    for scheme in [Scheme::Ristretto, Scheme::P256, Scheme::Paillier] {
        check_wiping(&job("x @ w")?.scheme(scheme).plan()?, &x)?;
    }
    Ok(())
}
