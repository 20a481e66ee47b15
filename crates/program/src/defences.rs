//! Which defences a job's results get under RLWE.

use cipherblas_base::limits;
use cipherblas_formula::source::Source;
use cipherblas_rlwe::defence::{Budget, Defences, Sanitising};

/// Those of results that are under the client's one secret.
pub fn of_source(source: &Source) -> Defences {
    let statement = &source.statement;
    let sanitising = if statement.hide_plain {
        Sanitising::Flood {
            values: limits::ENTRIES,
        }
    } else {
        Sanitising::Refresh { secrets: 1 }
    };
    let is_blurred = !statement.private_result && !source.computes_integers();
    Defences {
        sanitising: statement.needs_sanitising().then_some(sanitising),
        budget: is_blurred.then_some(Budget::Key),
    }
}
