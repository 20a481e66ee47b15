//! What a plan says of its bootstraps.

use super::checked::Plan;

impl Plan {
    /// The ciphertexts that one evaluation at the declared shapes bootstraps. A bootstrap gives a ciphertext room for more
    /// multiplications, and takes seconds.
    pub fn bootstraps(&self) -> u64 {
        self.program().bootstraps()
    }

    /// The decrypted values that may be [shown](Self::protects_results) under one key, if they are so few that the client must
    /// count them. Only a plan with bootstraps has such a budget.
    pub fn counted_values(&self) -> Option<u64> {
        self.program()
            .results
            .iter()
            .filter_map(|result| result.watching.counted_values)
            .min()
    }
}
