//! What a job takes over from its kept operands, and the scheme that new kept data gets.

use cipherblas_base::{Error, Fingerprint, Result, Security};
use cipherblas_formula::language::printable;
use cipherblas_ir::Parameters;
use cipherblas_program::family::family_of;
use cipherblas_program::scheme::Scheme;

use super::builder::{Accuracy, Job};
use crate::operand::Stored;

impl Job {
    pub(super) fn uses_kept_data(&self) -> bool {
        self.keep.is_some() || self.stored_operands().next().is_some()
    }

    fn stored_operands(&self) -> impl Iterator<Item = (&str, &Stored)> {
        self.operands
            .iter()
            .filter_map(|(name, _, operand)| Some((&name[..], operand.stored()?)))
    }

    /// The job with the scheme and the key's protection that its kept data has, or is to get.
    pub(super) fn with_kept_scheme(mut self) -> Result<Self> {
        if !self.uses_kept_data() {
            return Ok(self);
        }
        if self.keep.is_some_and(|keep| keep.terms.is_some()) {
            // A total starts from zero.
            self.operands
                .iter_mut()
                .filter(|(_, encrypted, _)| *encrypted)
                .for_each(|(.., operand)| operand.allow_zero());
        }
        if self.keep.is_some_and(|keep| keep.is_unlimited) {
            self.check_unlimited()?;
            self.preferences.scheme = Some(Scheme::Ckks);
        }
        match self.inherit()? {
            Some(scheme) => self.preferences.scheme = Some(scheme),
            None if self.preferences.scheme.is_none() && self.preferences.admits_rlwe() => {
                let may_be_exact = matches!(self.accuracy, Accuracy::Default | Accuracy::Exact);
                let is_exact = self.accuracy == Accuracy::Exact
                    || may_be_exact && self.draft(false)?.source.is_integral();
                self.preferences.scheme = Some(if is_exact { Scheme::Bfv } else { Scheme::Ckks });
            }
            None => {}
        }
        match self.preferences.scheme {
            Some(Scheme::Ckks) => self.with_reals(),
            Some(Scheme::Bfv) => self.with_integers(),
            _ => Ok(self),
        }
    }

    /// Refuses what cannot be kept with an unlimited depth.
    fn check_unlimited(&self) -> Result<()> {
        if let Some((name, _)) = self
            .stored_operands()
            .find(|(_, stored)| !stored.facts.holding.room.is_unlimited)
        {
            return Err(Error::Mismatch(format!(
                "`{}` was stored with a limited depth, which no later plan can change; store it again with --keep unlimited",
                printable(name)
            )));
        }
        if self
            .preferences
            .scheme
            .is_some_and(|scheme| scheme != Scheme::Ckks)
            || self.preferences.security > Security::Bits128
        {
            return Err(Error::Unsupported("--keep unlimited stores reals under ckks at 128 bits of security; drop --scheme or --security".into()));
        }
        Ok(())
    }

    /// Takes over what the kept operands have fixed, and gives their scheme if there are any.
    fn inherit(&mut self) -> Result<Option<Scheme>> {
        let Some((name, first)) = self.stored_operands().next() else {
            return Ok(None);
        };
        let name = printable(name);
        let scheme = family_of(&first.facts.parameters, Fingerprint::NONE)?
            .scheme(first.facts.holding.exact);
        for (other, stored) in self.stored_operands() {
            let other = printable(other);
            if stored.key != first.key {
                return Err(Error::Mismatch(format!(
                    "wrong key: `{name}` and `{other}` are kept under different keys; make the keys for one from the other's \
                     secret, with `keygen --reuse`"
                )));
            }
            if stored.facts.parameters != first.facts.parameters {
                return Err(Error::Mismatch(format!(
                    "`{name}` and `{other}` are kept under different parameters; store both with the same --keep, --scheme \
                     and other options"
                )));
            }
        }
        if let Some(named) = self.preferences.scheme.filter(|&named| named != scheme) {
            return Err(Error::Mismatch(format!(
                "`{name}` is kept under {scheme}, which no later plan can change to {named}"
            )));
        }
        let is_private = self
            .stored_operands()
            .any(|(_, stored)| stored.facts.history.private_result);
        let has_noise = matches!(
            first.facts.parameters,
            Parameters::Primes {
                plain_modulus: None,
                ..
            }
        );
        if self.private_result && !is_private && has_noise {
            return Err(Error::Mismatch(format!(
                "`{name}` is kept under a key whose results are protected, and one that is not could reveal all of it; drop \
                 --private-result"
            )));
        }
        self.private_result |= is_private;
        Ok(Some(scheme))
    }

    /// Under CKKS, whole numbers count as reals.
    fn with_reals(mut self) -> Result<Self> {
        if self.accuracy == Accuracy::Exact || self.preferences.hide_plain || self.share_result {
            return Err(Error::Unsupported(
                "kept reals are under ckks, which has no exact, shared or hidden results; for those, store integers".into(),
            ));
        }
        self.operands
            .iter_mut()
            .filter(|(_, encrypted, _)| *encrypted)
            .for_each(|(.., operand)| operand.count_as_real());
        Ok(self)
    }

    /// Under BFV, a reply of reals is computed in fixed point, but only integers are encrypted and kept.
    fn with_integers(mut self) -> Result<Self> {
        let is_exact = self.accuracy == Accuracy::Exact || self.keep.is_some();
        for (name, _, operand) in self
            .operands
            .iter_mut()
            .filter(|(_, encrypted, _)| *encrypted)
        {
            operand.count_as_integer(name)?;
        }
        if is_exact {
            self.accuracy = Accuracy::Exact;
        }
        Ok(self)
    }
}
