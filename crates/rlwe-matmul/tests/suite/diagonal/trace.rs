//! The slot-wise trace, against the trace of the matrix that multiplies by a slot.

use cipherblas_rlwe::slots::{KeyList, Layout};
use cipherblas_rlwe_matmul::diagonal::Trace;

use super::plain::{Fixture, KINDS, POWERS};

const METHODS: [Trace; 3] = [Trace::Hoisted, Trace::Doubling, Trace::MinimalKeys];

/// In each slot, the sum over k of coordinate k of its product with basis element k.
fn plain_trace(f: &Fixture, values: &[f64]) -> Vec<f64> {
    let width = f.engine.hypercube().coordinates();
    let mut traces = vec![0.0; values.len()];
    for k in 0..width {
        let element = Vec::from_iter((0..values.len()).map(|at| f64::from(at % width == k)));
        let product = f.times(values, &element);
        for (trace, slot) in traces.chunks_mut(width).zip(product.chunks(width)) {
            trace[0] = f.add_product(trace[0], 1.0, slot[k]);
        }
    }
    traces
}

#[test]
fn each_method_gives_the_trace() {
    for kind in KINDS.into_iter().chain(POWERS) {
        let mut f = Fixture::small(kind, &[50], 1);
        let (values, secret) = f.sample();
        for method in METHODS {
            let keys = f.keys(&method.keys(f.engine.hypercube()));
            let trace = method.apply(&secret, &keys).unwrap();
            f.assert_holds(&trace, &plain_trace(&f, &values));
        }
    }
}

#[test]
fn each_method_has_the_papers_keys_and_switches() {
    let mut f = Fixture::small((256, Some(17)), &[50], 1);
    let cube = f.engine.hypercube();
    assert_eq!(cube.coordinates(), 32);
    let values = f.random(256);
    let engine = f.engine.wrapping().unwrap();
    let plain = engine.encode_coordinates(&values, 1.0).unwrap();
    let secret = f.key.encrypt(&plain, &mut f.entropy).unwrap();
    for (method, powers, switches) in [
        (Trace::Hoisted, Vec::from_iter(1..32), 31),
        (Trace::Doubling, vec![1, 2, 4, 8, 16], 5),
        (Trace::MinimalKeys, vec![1, 8], 7 + 3),
    ] {
        let list = KeyList::new(powers.into_iter().map(|power| cube.frobenius(power)));
        assert_eq!(method.keys(cube), list);
        let keys = f.keys(&list);
        let trace = method.apply(&secret, &keys).unwrap();
        assert_eq!(keys.switches(), switches);
        assert_eq!(trace.layout(), Some(&Layout::Thin));
        let got = f.key.decrypt(&trace).unwrap().coordinates();
        assert_eq!(got, plain_trace(&f, &values));

        let error = method.apply(&secret, &f.keys(&KeyList::default()));
        assert!(error.unwrap_err().to_string().contains("no key for"));
    }
}
