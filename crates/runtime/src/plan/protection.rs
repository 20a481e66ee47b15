//! What a plan protects, and how the side that bears a risk accepts it.

use cipherblas_base::{Error, Result};
use cipherblas_program::scheme::Scheme;

use super::checked::Plan;

impl Plan {
    /// Whether a reply shows the key's holder nothing but the result's entries. That protects the
    /// server's operands and those of other senders. It holds unless the job had `Job::public_plain`,
    /// or the plan is of format version 1 and does not [hide them](Self::hides_plain).
    ///
    /// It also holds where the key's holder has every operand.
    pub fn protects_replies(&self) -> bool {
        let results = &self.program().results;
        results.iter().all(|result| result.shows_only_entries)
    }

    /// Whether the key stays safe if decrypted results reach the server, or are encrypted again. It
    /// holds unless the job had `Job::private_result`, or the plan is of format version 1 and is not
    /// [shareable](Self::is_shareable).
    pub fn protects_results(&self) -> bool {
        let results = &self.program().results;
        results.iter().all(|result| result.may_be_shown)
    }

    /// Declares that the key's holder may learn the operands that this side gives. A
    /// [`Server`](crate::Server) and an [`Encryptor`](crate::Encryptor) need that for a loaded plan
    /// that does not [protect replies](Self::protects_replies).
    #[must_use]
    pub fn accept_public_plain(mut self) -> Self {
        self.accepted.public_plain = true;
        self
    }

    /// Declares that no decrypted result is ever shown to the server or encrypted again. For a loaded
    /// plan that does not [protect results](Self::protects_results), a [`Client`](crate::Client) needs
    /// that to make keys, and to encrypt under a key of format version 1. Such a client spends no
    /// [counted budget](Self::counted_values).
    #[must_use]
    pub fn accept_private_result(mut self) -> Self {
        self.accepted.private_result = true;
        self
    }

    /// Refuses a plan whose replies are unprotected, unless that has been
    /// [accepted](Self::accept_public_plain).
    pub(crate) fn check_replies(&self) -> Result<()> {
        if self.protects_replies() || self.accepted.public_plain {
            return Ok(());
        }
        Err(Error::Mismatch(
            "under this plan one reply can reveal your operands to the key's holder; plan again with \
             the defaults. If they are public, pass --public-plain or call `Plan::accept_public_plain`"
                .into(),
        ))
    }

    /// Whether the client decrypts values that tell it more of the other parties' operands than the results do, as the
    /// scores behind an `argmax` can. That takes `Job::client_steps` or `Job::public_plain`.
    pub fn shows_more_than_results(&self) -> bool {
        let source = self.source();
        source.stages.shows_more && source.statement.has_other_parties()
    }

    /// Declares that the client may see [more than the results](Self::shows_more_than_results). A
    /// [`Server`](crate::Server) needs that for a loaded plan under which it does.
    #[must_use]
    pub fn accept_client_steps(mut self) -> Self {
        self.accepted.client_steps = true;
        self
    }

    /// Refuses a plan that a server must not run without having accepted its [replies](Self::accept_public_plain) or its
    /// [steps on the client](Self::accept_client_steps).
    #[doc(hidden)]
    pub fn check_for_server(&self) -> Result<()> {
        self.check_replies()?;
        let has_public_operands =
            self.accepted.public_plain && !self.source().statement.inherits_other_parties();
        if !self.shows_more_than_results() || self.accepted.client_steps || has_public_operands {
            return Ok(());
        }
        Err(Error::Mismatch(
            "under this plan the client decrypts values that tell more than the result. To allow that, pass --client-steps \
             or call `Plan::accept_client_steps`"
                .into(),
        ))
    }

    /// Refuses a plan whose results are unprotected, unless that has been
    /// [accepted](Self::accept_private_result).
    pub(crate) fn check_results(&self) -> Result<()> {
        if self.protects_results() || self.accepted.private_result {
            return Ok(());
        }
        Err(Error::Mismatch(
            "under this plan a decrypted result can reveal your key to the server; plan again with the \
             defaults. If results are never shown or encrypted again, pass --private-result or call \
             `Plan::accept_private_result`"
                .into(),
        ))
    }

    /// Refuses the plan unless it [hides the plain operands](Self::hides_plain). It is for a server
    /// that is sent a plan.
    pub fn require_hidden_plain(self) -> Result<Self> {
        Some(self).filter(Self::hides_plain).ok_or_else(|| {
            Error::Mismatch(
                "under this plan a reply's errors can reveal the plain operands; ask for a plan that hides them".into(),
            )
        })
    }

    /// Refuses the plan unless its [result can be shared](Self::is_shareable).
    pub fn require_shareable(self) -> Result<Self> {
        Some(self).filter(Self::is_shareable).ok_or_else(|| {
            Error::Mismatch(
                "under this plan a decrypted result has noise that depends on the key; ask for a plan whose result can be shared".into(),
            )
        })
    }

    /// Whether a reply is exact, and reveals its values within a statistical distance of 2^-40: under
    /// `Job::hide_plain` or an additive scheme. That is more than [`protects_replies`](Self::protects_replies).
    pub fn hides_plain(&self) -> bool {
        self.source().statement.hide_plain || self.scheme().is_additive()
    }

    /// Whether a decrypted result has no noise at all, which is so under every scheme but CKKS.
    /// `Job::share_result` asks for that. It is more than [`protects_results`](Self::protects_results).
    pub fn is_shareable(&self) -> bool {
        self.scheme() != Scheme::Ckks
    }
}
