//! Kept data, for people.

use std::fmt;

use cipherblas_base::Fingerprint;
use cipherblas_formula::bounds::Declared;
use cipherblas_formula::language::printable;
use cipherblas_formula::names::listed;
use cipherblas_formula::units::counted;
use cipherblas_program::family::family_of;
use cipherblas_program::kept::reading_error;

use super::data::Kept;
use super::joining::joined;
use super::part::Part;
use crate::kept_description::{Kind, Partial};

/// What it holds, and what it can still do.
impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_alike = |one: &Part, other: &Part| {
            one.description.kind == other.description.kind
                && one.description.operand.name == other.description.operand.name
        };
        for parts in self.parts.chunk_by(is_alike) {
            write_parts(f, parts)?;
        }
        write!(
            f,
            "  trust  all this is its maker's claim, which nobody else can check"
        )
    }
}

fn write_parts(f: &mut fmt::Formatter<'_>, parts: &[Part]) -> fmt::Result {
    let first = &parts[0].description;
    let whole = joined(&Vec::from_iter(parts));
    let count = match (parts.len(), &whole) {
        (1, _) => String::new(),
        (count, Ok(_)) => format!(", in {count} parts"),
        (count, Err(_)) => format!(", in each of {count} messages"),
    };
    let declared = whole.unwrap_or_else(|_| first.declared());
    let name = printable(&declared.name);
    let bounds = &declared.bounds;
    match first.kind {
        Kind::Input => writeln!(f, "  holds  the operand {name}: {bounds}{count}")?,
        Kind::Result(_) => writeln!(f, "  holds  the server's result {name}: {bounds}{count}")?,
        Kind::Total { terms, most_terms } => writeln!(
            f,
            "  holds  the server's total of {}, with room for {} more: {bounds}",
            counted(terms, "term"),
            most_terms.saturating_sub(terms)
        )?,
        Kind::Partial(Partial {
            blocks: [start, end],
            all_blocks,
            is_result,
            ..
        }) => {
            writeln!(
                f,
                "  holds  the server's partial sum over row blocks {start}..{end} of {all_blocks}"
            )?;
            if !is_result {
                return writeln!(f, "  can    be finished by its own plan");
            }
        }
    }
    if !declared.columns.is_empty() {
        writeln!(f, "  names  {}", listed(&declared.columns))?;
    }
    write_abilities(f, &declared)
}

fn write_abilities(f: &mut fmt::Formatter<'_>, declared: &Declared) -> fmt::Result {
    let Some(kept) = &declared.kept else {
        return Ok(());
    };
    let Ok(family) = family_of(&kept.parameters, Fingerprint::NONE) else {
        return Ok(());
    };
    let scheme = family.scheme(kept.holding.exact);
    writeln!(f, "  scheme {scheme}, {family}")?;
    let accuracy = if kept.holding.exact {
        "exactly".into()
    } else {
        format!("within about {:.1e}", reading_error(kept))
    };
    let products = if scheme.is_additive() {
        "products with plain weights".into()
    } else if kept.holding.room.is_unlimited && kept.holding.row_axis() == Some(0) {
        "products and activations to any depth".into()
    } else {
        format!(
            "{} in a row",
            counted(
                kept.holding.room.multiplications.into(),
                "more multiplication"
            )
        )
    };
    writeln!(
        f,
        "  can    be read {accuracy}, and take sums and {products}"
    )?;
    if kept.history.has_other_parties {
        writeln!(
            f,
            "  guard  another party's operand may have gone into it, so every reply from it is protected"
        )?;
    }
    if kept.history.has_gaps {
        writeln!(
            f,
            "  rows   bad ones were left out, so the others cannot meet those of another table"
        )?;
    }
    Ok(())
}
