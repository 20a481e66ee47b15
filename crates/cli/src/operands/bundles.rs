//! Files of tensors and models, which give several plain operands at once.

use anyhow::{Result, ensure};
use cipherblas::Limits;
use cipherblas_formula::language::Formula;
use cipherblas_formula::names::listed;

use super::models::ModelFile;
use crate::args::Named;
use crate::table::{is_model, tensor_names};

/// The `plain` operands, with each file that has no name replaced by those of its tensors that the formula
/// names. An operand that is given by name keeps its own table.
pub fn expand_bundles(
    formula: &Formula,
    is_encrypted: &dyn Fn(&str) -> bool,
    plain: &[Named],
    limits: Limits,
) -> Result<Vec<Named>> {
    let is_given = |name: &str| is_encrypted(name) || plain.iter().any(|named| named.name == name);
    let mut expanded = Vec::<Named>::new();
    for named in plain {
        if !named.name.is_empty() {
            expanded.push(named.clone());
            continue;
        }
        let file = named.value.display();
        let tensors = if is_model(&named.value) {
            ModelFile::read(&named.value)?.weight_names()
        } else {
            tensor_names(&named.value, limits)?
        };
        let before = expanded.len();
        for name in formula
            .names()
            .filter(|name| !is_given(name) && tensors.iter().any(|tensor| tensor == name))
        {
            match expanded.iter().position(|earlier| earlier.name == name) {
                Some(earlier) => ensure!(
                    earlier >= before,
                    "{} and {file} both hold `{name}`; choose one, as in -p {name}={file}",
                    expanded[earlier].value.display()
                ),
                None => expanded.push(Named {
                    name: name.into(),
                    value: named.value.clone(),
                }),
            }
        }
        ensure!(
            expanded.len() > before,
            "{file} holds no plain operand of the formula; name its tensors as in -p NAME={file}:TENSOR. It has {}",
            listed(&tensors)
        );
    }
    Ok(expanded)
}
