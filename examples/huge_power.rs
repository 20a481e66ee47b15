//! Encrypted integers are raised to the power 2^100 modulo a prime, exactly.
//!
//! That takes 100 squarings in a row. Each uses up about 30 bits of the chain of primes, and no secure chain has more
//! than 1747. So the server bootstraps after every few squarings, which gives it those bits back.
//!
//! It takes about a minute and 3 GB, so the tests only compile it.

use cipherblas_circuits::exact::{Bootstrapper, Settings};
use cipherblas_rlwe::slots::{Params, SecretKey};
use cipherblas_rlwe::{Entropy, Result, Security};

const PRIME: i64 = 5119;
const SQUARINGS: u32 = 100;

/// x^(2^100) between -p/2 and p/2. By Fermat's little theorem, the exponent counts only modulo p - 1.
fn plain_power(x: i64) -> i64 {
    let exponent = (1i128 << SQUARINGS) % i128::from(PRIME - 1);
    let power = (0..exponent).fold(1, |power, _| power * x % PRIME);
    (power + PRIME / 2) % PRIME - PRIME / 2
}

fn main() -> Result<()> {
    let settings = Settings::thin();
    let engine = settings.engine(PRIME as u64, 5)?;
    let bootstrapper = Bootstrapper::new(&engine, &settings)?;

    // The client makes the keys, and encrypts one integer in each slot.
    let mut entropy = Entropy::from_os()?;
    let key = SecretKey::generate(&engine, &mut entropy);
    let keys = bootstrapper.keys(&key, &mut entropy)?;
    let values = Vec::from_iter((2..).take(engine.hypercube().slots()));
    let mut x = key.encrypt(&engine.encode_thin(&values)?, &mut entropy)?;

    // The server needs only `keys`.
    let mut bits_used = 0.0;
    let mut bootstraps = 0;
    for squaring in 0..SQUARINGS as usize {
        if squaring > 0 && squaring.is_multiple_of(bootstrapper.products()) {
            x = bootstrapper.bootstrap(&x, &keys)?;
            bootstraps += 1;
        }
        let square = x.multiply(&x)?.relinearise(keys.evaluation())?;
        bits_used += x.bits_left() - square.bits_left();
        x = square.trim()?;
    }

    let powers = key.decrypt(&x)?.decode_thin()?;
    let widths = Params::largest(Security::Bits128).map(|(_, bits)| bits);
    let longest_chain = widths.max().unwrap_or(0);
    println!(
        "{SQUARINGS} squarings of {} integers took {bootstraps} bootstraps.",
        values.len()
    );
    println!("They used up {bits_used:.0} bits, and the longest secure chain has {longest_chain}.");
    println!(
        "Modulo {PRIME}, the powers of {:?} are {:?}.",
        &values[..4],
        &powers[..4]
    );
    assert!(bits_used > f64::from(longest_chain));
    assert_eq!(powers, Vec::from_iter(values.into_iter().map(plain_power)));
    Ok(())
}
