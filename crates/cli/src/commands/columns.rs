//! Which operand's header names the columns of a result.

use cipherblas::Plan;

use crate::console::{self, quoted};

/// An operand's name, and the names of its columns if it has any.
pub type Header<'a> = (&'a str, Vec<String>);

pub fn is_source(plan: &Plan, operand: &str) -> bool {
    plan.column_sources().any(|source| source == operand)
}

/// The names for a result of this shape. There are none if two headers that apply to it disagree.
pub fn kept<'a>(plan: &Plan, headers: &'a [Header], shape: &[usize]) -> &'a [String] {
    let fitting = headers
        .iter()
        .filter(|(operand, names)| is_source(plan, operand) && shape.last() == Some(&names.len()));
    agreed(fitting).unwrap_or_else(|difference| {
        console::note(format_args!(
            "note: the result has no header, because {difference}. Columns are matched by position, so check their order."
        ));
        &[]
    })
}

/// The names that all these headers have, or their first difference.
fn agreed<'a>(mut headers: impl Iterator<Item = &'a Header<'a>>) -> Result<&'a [String], String> {
    let Some((first, names)) = headers.next() else { return Ok(&[]) };
    for (other, others) in headers {
        if let Some((one, two)) = names.iter().zip(others).find(|(one, two)| one != two) {
            let (one, two) = (quoted(one), quoted(two));
            return Err(format!("`{first}` has the column {one} where `{other}` has {two}"));
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_must_agree_in_order() {
        let headers = [("x", ["a", "b"]), ("y", ["a", "b"]), ("z", ["b", "a"])]
            .map(|(operand, names)| (operand, names.map(String::from).into()));
        assert_eq!(agreed(headers[..2].iter()).unwrap(), ["a", "b"]);
        assert_eq!(agreed(headers.iter()).unwrap_err(), "`x` has the column `a` where `z` has `b`");
    }
}
