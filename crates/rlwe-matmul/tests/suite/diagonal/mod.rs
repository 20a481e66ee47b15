//! Linear maps on slots, against plain products.

mod coefficients;
mod matrices;
#[path = "../../../../rlwe/tests/suite/slots/plain.rs"]
mod plain;
mod tiled;
mod trace;

use cipherblas_rlwe::slots::Ciphertext;
use cipherblas_rlwe_matmul::diagonal::{Hoisting, KeyStrategy, LinearMap, Options, Split};
use plain::Fixture;
use proptest::prelude::*;
use proptest::sample::select;

fn any_options() -> impl Strategy<Value = Options> {
    let splits = select(vec![
        Split::Flat,
        Split::Root,
        Split::Babies(1),
        Split::Babies(3),
        Split::Cheapest,
    ]);
    let hoistings = select(vec![Hoisting::None, Hoisting::Single, Hoisting::Double]);
    let keys = select(vec![
        KeyStrategy::Full,
        KeyStrategy::Bsgs,
        KeyStrategy::Minimal,
    ]);
    (splits, hoistings, keys, any::<[bool; 2]>()).prop_map(
        |(split, hoisting, keys, [cached, merged])| {
            let mut options = Options::paper(split, keys);
            (options.hoisting, options.cached, options.merged) = (hoisting, cached, merged);
            options
        },
    )
}

/// Applies a map with only its own keys, and checks that it switches as often as it says.
fn run(f: &mut Fixture, map: &LinearMap, input: &Ciphertext) -> Ciphertext {
    let keys = f.keys(&map.schedule().keys());
    let output = map.apply(input, &keys).unwrap();
    assert_eq!(keys.switches(), map.schedule().steps().key_switches());
    output
}
