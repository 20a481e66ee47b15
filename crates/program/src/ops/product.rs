//! What the ops that multiply whole inputs have in common.

use cipherblas_base::Result;
use cipherblas_formula::product::Product;
use cipherblas_ir::{self as ir, Layout};

use crate::family::Value;
use crate::method::Method;
use crate::operation::{Note, Site, require};
use crate::value::{Live, Meaning, Type, mistyped};

/// The product that an op states, on its arguments.
pub(super) fn load(stored: &ir::Product, site: &Site, args: &[&Type]) -> Result<Product> {
    let maps = args.iter().map(|arg| Ok(&arg.input()?.map));
    let free = Vec::from_iter(site.free.iter().map(|free| free.result));
    Product::load(
        stored,
        site.source,
        &maps.collect::<Result<Vec<_>>>()?,
        &free,
    )
}

/// Refuses inputs of a single row that the client does not repeat this often.
pub(super) fn check_repeats(product: &Product, args: &[&Type], repeats: usize) -> Result<()> {
    for (arg, &is_single) in args.iter().zip(&product.single_rows) {
        require(!is_single || arg.input()?.map.repeats == repeats)?;
    }
    Ok(())
}

/// The last of an op's `layouts`, if the others are those of its arguments.
pub(super) fn result_layout(mut layouts: Vec<Layout>, args: &[&Type]) -> Result<Layout> {
    let result = layouts.pop().ok_or_else(mistyped)?;
    require(layouts.len() == args.len())?;
    for (layout, arg) in layouts.iter().zip(args) {
        require(*layout == arg.input()?.layout)?;
    }
    Ok(result)
}

pub(super) fn meaning(product: &Product) -> Meaning {
    Meaning {
        target: product.target,
        folding: product.folding.clone(),
        factor: product.factor,
        rounding: product.rounding,
    }
}

pub(super) fn note(method: Method, summary: &'static str, detail: impl ToString) -> Note {
    Note {
        detail: detail.to_string(),
        method: Some(method),
        headline: Some((method, summary)),
    }
}

/// The arguments of an op that reads only inputs.
pub(super) fn inputs(args: &[Live]) -> Vec<Value> {
    args.iter().map(|arg| arg.stored().clone()).collect()
}

/// The value of a product, before it is sanitised or shrunk.
#[cfg(feature = "rlwe")]
pub(super) fn matrix(
    product: &Product,
    layout: Layout,
    defences: cipherblas_rlwe::defence::Defences,
    result: Option<(
        cipherblas_rlwe::readout::Readout,
        cipherblas_rlwe::readout::Noise,
    )>,
) -> Result<Type> {
    let (readout, noise) = result.ok_or_else(crate::value::overflow)?;
    require(readout.is_exact() == product.exact)?;
    Ok(Type::Matrix(crate::value::Matrix {
        meaning: meaning(product),
        layout,
        readout,
        noise,
        defences,
        is_sanitised: false,
    }))
}
