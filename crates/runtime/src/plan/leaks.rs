//! What each side can learn under a plan, as the lines on privacy in its summary.

use cipherblas_base::limits;
use cipherblas_formula::language::printable;
use cipherblas_ir::Secrets;
use cipherblas_program::scheme::Scheme;

use super::checked::Plan;

/// A deep network has dozens of plain operands, and a line names only this many.
const MOST_NAMES: usize = 4;

impl Plan {
    /// What a reply tells the client besides its values.
    pub(super) fn leak_to_the_client(&self) -> String {
        if self.keeps_results() {
            return "a kept result is no reply, and only a later plan can send it".into();
        }
        let source = self.source();
        let results = self.program().results.iter().zip(&source.targets);
        let replies = results
            .map(|(result, target)| self.family().flooded_replies(result.placed(&target.shape)));
        // The replies of one evaluation share those that a flood covers.
        match replies
            .min()
            .flatten()
            .map(|replies| (replies / self.replies() as u64).max(1))
        {
            None => "a reply is re-randomised, and reveals only its values".into(),
            Some(replies) if source.statement.hide_plain => format!(
                "a reply reveals only its values, within a distance of 2^-40 over {replies} such {}",
                if replies == 1 { "reply" } else { "replies" }
            ),
            Some(_) if !source.statement.has_other_parties() => {
                "the client has every operand, so a reply has nothing to reveal".into()
            }
            Some(_) if self.protects_replies() && source.stages.closing.is_some() => {
                "a reply shows only the values that are decrypted".into()
            }
            Some(_) if self.protects_replies() => "a reply shows only the result's entries".into(),
            Some(_) => "one reply can reveal the other parties' operands to the client".into(),
        }
    }

    /// Each entry of a result is one equation in the plain operands, which no cryptography hides.
    pub(super) fn leak_by_values(&self) -> Option<String> {
        let source = self.source();
        let shown = source
            .targets
            .iter()
            .map(|target| limits::entries(&target.shape));
        let shown: u64 = shown.sum();
        let plain = source
            .statement
            .operands
            .iter()
            .filter(|operand| !operand.encrypted);
        let (exposed, others): (Vec<_>, Vec<_>) = plain
            .map(|operand| {
                (
                    limits::entries(&operand.bounds.shape),
                    printable(&operand.name),
                )
            })
            .partition(|&(entries, _)| entries <= shown);
        let listed = exposed.iter().take(MOST_NAMES).map(|(_, name)| &**name);
        let mut names = Vec::from_iter(listed).join(", ");
        if exposed.len() > MOST_NAMES {
            names += &format!(" and {} more", exposed.len() - MOST_NAMES);
        }
        let next = others.into_iter().min();
        let next = next.map(|(entries, name)| (entries.div_ceil(shown), name));
        let line = match (names.is_empty(), next) {
            (true, None) => return None,
            (true, Some((results, name))) => {
                format!("the values of {results} results can determine {name}")
            }
            (false, None) => format!("the values of one result can determine {names}"),
            (false, Some((results, name))) => {
                format!(
                    "the values of one result can determine {names}, and those of {results} can determine {name}"
                )
            }
        };
        (self.protects_replies() && !self.keeps_results()).then_some(line)
    }

    /// What a decrypted result can tell the server.
    pub(super) fn leak_to_the_server(&self) -> String {
        if let Some(values) = self.counted_values() {
            return format!(
                "decrypted results may be shown, up to 2^{} values for each key, which the client counts",
                values.ilog2()
            );
        }
        let line = match self.scheme() {
            Scheme::Ckks if !self.protects_results() => {
                "a decrypted result that reaches the server can reveal the key"
            }
            Scheme::Ckks if self.program().inputs[0].layout.secrets() != Secrets::OfKey => {
                "decrypted results may be shown, for up to 64 replies to each request"
            }
            Scheme::Ckks if self.uses_kept_data() => {
                "decrypted results may be shown, up to 2^40 values for all plans on the key"
            }
            Scheme::Ckks => "decrypted results may be shown, up to 2^40 values for each key",
            Scheme::Bfv => {
                "a decrypted result can be shared, but for a chance of 2^-40 for each reply"
            }
            _ => "a decrypted result can be shared",
        };
        line.into()
    }
}
