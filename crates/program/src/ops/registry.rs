//! Every kind of op.

use cipherblas_base::{Error, Result};
use cipherblas_formula::language::printable;
use cipherblas_ir as ir;

use crate::operation::{Operation, Outcome, Site};
use crate::value::Type;

/// A kind's name, and the check of an op from its stored settings.
type Kind = (&'static str, fn(&[u8], &Site, &[&Type]) -> Result<Outcome>);

const fn kind<Op: Operation>() -> Kind {
    (Op::NAME, |settings, site, args| {
        ir::decode::<Op>(settings)?.check(site, args)
    })
}

#[cfg(feature = "rlwe")]
const RLWE: &[Kind] = &[
    kind::<super::bicyclic::Bicyclic>(),
    kind::<super::coefficients::Coefficients>(),
    kind::<super::cp_mm::CpMm>(),
    kind::<super::diagonal::Diagonal>(),
    kind::<super::sanitise::Sanitise>(),
    kind::<super::shrink::Shrink>(),
    kind::<super::tables::add::Add>(),
    kind::<super::tables::add_plain::AddPlain>(),
    kind::<super::tables::expand::Expand>(),
    kind::<super::network::Network>(),
    kind::<super::tables::gather::Gather>(),
    kind::<super::tables::keep::Keep>(),
    kind::<super::tables::load::Load>(),
    kind::<super::tables::mask::Mask>(),
    kind::<super::tables::multiply::Multiply>(),
    kind::<super::tables::multiply_plain::MultiplyPlain>(),
    kind::<super::tables::pack::Pack>(),
    kind::<super::tables::pack::Spread>(),
    kind::<super::tables::pack::Unpack>(),
    kind::<super::tables::rescale::Rescale>(),
    kind::<super::tables::scale::Scale>(),
    kind::<super::tables::shift::Shift>(),
    kind::<super::tables::sum::Sum>(),
    kind::<super::tables::turn::Frame>(),
    kind::<super::tables::turn::Turn>(),
    kind::<super::tables::windows::Windows>(),
];

#[cfg(feature = "additive")]
const ADDITIVE: &[Kind] = &[
    kind::<super::additive::Additive>(),
    kind::<super::additive_kept::AdditiveKept>(),
];

fn kinds() -> impl Iterator<Item = &'static Kind> {
    let families = [
        #[cfg(feature = "rlwe")]
        RLWE,
        #[cfg(feature = "additive")]
        ADDITIVE,
    ];
    families.into_iter().flatten()
}

/// The name under which a plan stores each kind of op.
pub fn names() -> impl Iterator<Item = &'static str> {
    kinds().map(|(name, _)| *name)
}

pub(crate) fn check(op: &ir::Op, site: &Site, args: &[&Type]) -> Result<Outcome> {
    let (_, check) = kinds().find(|(name, _)| *name == op.kind).ok_or_else(|| {
        let name: String = printable(&op.kind).chars().take(40).collect();
        Error::Invalid(format!("this release has no op `{name}`"))
    })?;
    check(&op.settings, site, args)
}
