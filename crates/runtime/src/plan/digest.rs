//! A digest of what loading derives from a plan's bytes.

use cipherblas_base::{Fingerprint, Result};
use cipherblas_program::stored::encode;

use super::checked::Plan;

impl Plan {
    /// A hash of the layouts, the steps, and the numbers that the client multiplies by before it
    /// encrypts and after it decrypts.
    ///
    /// A file stores only part of these. If a release derived the rest differently, it would
    /// decrypt a stored reply wrongly, so tests hold stored plans to their digests. It is not a
    /// stable interface.
    #[doc(hidden)]
    pub fn derivation_digest(&self) -> Result<Fingerprint> {
        let problem = self.problem();
        let schedule = self.schedule();
        let interface = &problem.interface;

        let mut bytes = encode(schedule)?;
        for step in &schedule.steps {
            bytes.extend(step.operation().derived(problem, &schedule.parameters)?);
        }
        for input in &interface.inputs {
            let window = input
                .window
                .map(|window| [window.kernel, window.stride, window.padding]);
            let multipliers = (&input.form.scales, input.form.unit);
            bytes.extend(encode(&(
                input.operand,
                multipliers,
                window,
                &input.folding.0,
            ))?);
        }
        let multipliers = (interface.factor, &interface.exponents, interface.unit);
        bytes.extend(encode(&(
            multipliers,
            &interface.shape,
            &interface.folding.0,
        ))?);
        Ok(Fingerprint::of(&bytes))
    }
}
