//! What a plan says of its bootstraps.

use cipherblas_base::limits;

use super::checked::Plan;

impl Plan {
    /// The ciphertexts that one evaluation at the declared shapes bootstraps. A bootstrap gives a ciphertext room for more
    /// multiplications, and takes seconds.
    pub fn bootstraps(&self) -> u64 {
        self.program().bootstraps()
    }

    /// The decrypted values that may be [shown](Self::protects_results) under one key, if they are so few that the client must
    /// count them. Only a plan with bootstraps has such a budget.
    ///
    /// Each distinct reply takes its entries and its verdicts, as a share of this number, from one budget for all plans on
    /// the key. A new [`Client`](crate::Client) counts in memory, and a [stored](crate::Client::save_secret_key) one in a
    /// file beside its key. Past the budget it neither encrypts nor decrypts, unless
    /// [results are private](Self::accept_private_result).
    pub fn counted_values(&self) -> Option<u64> {
        self.program()
            .results
            .iter()
            .filter_map(|result| result.watching.counted_values)
            .min()
    }

    /// Whether a key for this plan is stored with a count. Data of unlimited depth needs one from the start, since a later
    /// plan could not tell a count that was never made from one that was lost.
    #[doc(hidden)]
    pub fn needs_count(&self) -> bool {
        self.counted_values().is_some() || self.uses_kept_data() && self.program().may_bootstrap()
    }

    /// The counted budget, unless the plan's holder has declared that results are private.
    pub(crate) fn enforced_budget(&self) -> Option<u64> {
        self.counted_values()
            .filter(|_| !self.accepted.private_result)
    }

    /// The entries and verdicts in the replies of one evaluation with this many `rows`, or else with the declared ones.
    pub(crate) fn shown_values(&self, rows: Option<usize>) -> u64 {
        let mut values: u64 = 0;
        for (target, result) in self.source().targets.iter().zip(&self.program().results) {
            let mut shape = target.shape.clone();
            if let Some((first, rows)) = shape.first_mut().zip(rows) {
                *first = rows;
            }
            let verdicts = match shape.first() {
                _ if result.watching.tests.is_empty() => 0,
                Some(&rows) if result.watching.has_rows => rows as u64,
                _ => 1,
            };
            values = values
                .saturating_add(limits::entries(&shape))
                .saturating_add(verdicts);
        }
        values
    }
}
