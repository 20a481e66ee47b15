//! The stored files leave out no op, and no way to lay out a ciphertext.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use cipherblas_base::container::Reader;
use cipherblas_ir::{self as ir, Layout, Parameters, Secrets};

/// The program that a plan's or a secret key's file starts with, if it is one of those.
fn program_in(file: &[u8]) -> Option<ir::Program> {
    let block = Reader::new(file).ok()?.block(u64::MAX).ok()?;
    ir::decode(block.strip_prefix(&[0, 2])?).ok()
}

/// The programs in the files under a folder. Each is stored beside ciphertexts.
fn programs_under(path: &Path) -> Vec<ir::Program> {
    if path.is_file() {
        return Vec::from_iter(program_in(&fs::read(path).unwrap()));
    }
    let entries = fs::read_dir(path).unwrap();
    Vec::from_iter(entries.flat_map(|entry| programs_under(&entry.unwrap().path())))
}

fn whole_cases() -> Vec<ir::Program> {
    programs_under(&Path::new(crate::FOLDER).join("v2"))
}

#[test]
fn every_op_is_in_a_stored_plan() {
    let random = crate::plans::files("v2").filter_map(|file| program_in(&file));
    let ops = random
        .chain(whole_cases())
        .flat_map(|program| program.body.ops);
    let stored = BTreeSet::from_iter(ops.map(|op| op.kind));
    let missing = cipherblas_program::ops::names().filter(|&name| !stored.contains(name));
    assert_eq!(Vec::from_iter(missing), [""; 0]);
}

#[test]
fn every_form_of_ciphertext_is_in_a_whole_case() {
    let mut stored = BTreeSet::new();
    for program in whole_cases() {
        let body = program.body;
        match body.parameters {
            Parameters::Primes {
                second_modulus: Some(_),
                ..
            } => _ = stored.insert("two moduli"),
            Parameters::Real { kept: Some(_), .. } => _ = stored.insert("unlimited depth"),
            _ => {}
        }
        let inputs = body.inputs.iter().map(|input| &input.layout);
        let results = body.results.iter().map(|result| &result.layout);
        stored.extend(inputs.chain(results).map(form));
    }
    let all = [
        "coefficients",
        "coefficients with their own secrets",
        "coefficients with zero keys",
        "entries",
        "kept",
        "packed",
        "powers",
        "rows",
        "slots",
        "staggered rows",
        "tensor",
        "tiles",
        "two moduli",
        "unlimited depth",
    ];
    assert_eq!(Vec::from_iter(stored), all);
}

/// A new layout does not compile until it is named here.
fn form(layout: &Layout) -> &'static str {
    match layout {
        Layout::Coefficients { secrets, .. } => match secrets {
            Secrets::OfKey => "coefficients",
            Secrets::OfRequest {
                zero_keys: false, ..
            } => "coefficients with their own secrets",
            Secrets::OfRequest {
                zero_keys: true, ..
            } => "coefficients with zero keys",
        },
        Layout::Entries { .. } => "entries",
        Layout::Kept(_) => "kept",
        Layout::Packed { .. } => "packed",
        Layout::Powers { .. } => "powers",
        Layout::Rows { stagger: None, .. } => "rows",
        Layout::Rows {
            stagger: Some(_), ..
        } => "staggered rows",
        Layout::Slots { .. } => "slots",
        Layout::Tensor { .. } => "tensor",
        Layout::Tiles { .. } => "tiles",
    }
}
