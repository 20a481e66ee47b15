//! The seed of the noise that decrypting adds.

use cipherblas_base::Result;
use cipherblas_ir::encode;
use cipherblas_program::family::Blurring;

use crate::ciphertext::Ciphertext;
use crate::client::Client;

impl Client {
    /// The noise of this `width` for one `purpose` in a `result`. It is the same each time, so that decrypting again shows
    /// nothing new. It is new if anything in the reply is, since two results with the same noise would
    /// show the difference of their own errors.
    pub(crate) fn blurring(
        &self,
        purpose: &str,
        width: f64,
        result: &Ciphertext,
    ) -> Result<Blurring> {
        let index = result.reply().unwrap_or(0);
        let context = encode(&(
            self.plan.fingerprint().as_bytes(),
            index,
            result.shape(),
            width,
        ))?;
        let mut parts = vec![&context[..]];
        parts.extend(result.value.blocks().into_iter().flatten());
        let seed = self.keys.derive_seed(purpose, &parts)?;
        Ok(Blurring { width, seed })
    }
}
