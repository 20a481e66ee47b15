//! Any bytes as an ONNX model. One that is accepted must give a formula that reads its operands.
#![no_main]

use std::collections::BTreeSet;

use cipherblas_formula::language::Formula;
use cipherblas_formula::limits::Limits;
use cipherblas_onnx::Model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_bytes(bytes) else {
        return;
    };
    let mut limits = Limits::default();
    limits.formula_bytes = u64::MAX;
    limits.formula_depth = u64::MAX;
    let formula = match Formula::parse(model.formula(), limits) {
        Err(cipherblas_base::Error::Limit(_)) => return,
        outcome => outcome.expect("the importer writes valid formulas"),
    };
    let mut operands = BTreeSet::from_iter(model.inputs().iter().map(|input| &input.name[..]));
    for (name, weight) in model.weights() {
        assert!(operands.insert(name));
        assert!(weight.iter().all(|entry| entry.is_finite()));
    }
    assert_eq!(BTreeSet::from_iter(formula.names()), operands);
});
