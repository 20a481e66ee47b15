//! One secret key for many plans.

use std::io::Read;

use cipherblas_base::container::{FileKind, Reader};
use cipherblas_base::{Error, Result, limits};
use cipherblas_ir::Key;
use cipherblas_program::method::Method;

use crate::client::Client;
use crate::keys::{KeyPair, PublicKeys};
use crate::plan::Plan;

impl Client {
    /// A client of `plan` with this secret key, and with new public keys that have only what the plan needs.
    ///
    /// All plans on one key share its budget of values that may be shown.
    ///
    /// # Errors
    ///
    /// It refuses a plan in another scheme or ring degree. It refuses one that would weaken what is stored under the key:
    /// by a lower level of security, or by results that are not [protected](Plan::protects_results).
    pub fn reuse(&self, plan: &Plan) -> Result<Self> {
        Ok(Self::new(
            plan,
            reused(&self.keys, &self.plan, plan, &plan.program().keys)?,
        ))
    }

    /// Reads a stored secret key of any plan, and [reuses](Self::reuse) it for this one.
    ///
    /// # Errors
    ///
    /// It refuses what `reuse` does, and a file that is damaged or of another kind. A key of format version 1 does not
    /// record its plan, and so serves no other.
    pub fn reuse_secret_key(plan: &Plan, reader: impl Read) -> Result<Self> {
        let (own, keys) = read_with_plan(plan, reader)?;
        Ok(Self::new(
            plan,
            reused(&keys, &own, plan, &plan.program().keys)?,
        ))
    }

    /// Reads a stored secret key as [`reuse_secret_key`](Self::reuse_secret_key) does, only to encrypt and decrypt with. It
    /// may have no public keys.
    #[doc(hidden)]
    pub fn borrow_secret_key(plan: &Plan, reader: impl Read) -> Result<Self> {
        let (own, keys) = read_with_plan(plan, reader)?;
        let is_own = own.fingerprint() == plan.fingerprint();
        Ok(Self::new(
            plan,
            if is_own {
                keys
            } else {
                reused(&keys, &own, plan, &[])?
            },
        ))
    }
}

/// A stored key with the plan that it was made for, which may be `plan`.
fn read_with_plan(plan: &Plan, reader: impl Read) -> Result<(Plan, KeyPair)> {
    let mut reader = Reader::expecting(reader, FileKind::SecretKey)?;
    let own = if reader.version() == 1 || reader.header().plan == plan.fingerprint() {
        KeyPair::skip_plan(plan, &mut reader)?;
        plan.clone()
    } else {
        Plan::from_block(
            &reader.block(limits::PLAN_BYTES)?,
            reader.header(),
            plan.source().limits,
        )?
    };
    let keys = KeyPair::read_rest(&own, reader)?;
    Ok((own, keys))
}

/// The `keys` that were made for the plan `own`, as keys of `plan` with these `public` ones.
fn reused(keys: &KeyPair, own: &Plan, plan: &Plan, public: &[Key]) -> Result<KeyPair> {
    if !public.is_empty() {
        plan.check_measured()?;
    }
    if let Some(cause) = obstacle(own, plan) {
        return Err(Error::Mismatch(format!(
            "wrong plan: the secret key was made for plan {}, and cannot serve plan {}, because {cause}",
            own.fingerprint(),
            plan.fingerprint()
        )));
    }
    let secret = plan
        .family()
        .secret_from(&*keys.secret, keys.public.fingerprint())?;
    let inner = plan.family().public_keys(&*secret, public)?;
    Ok(KeyPair {
        secret,
        public: PublicKeys {
            plan: plan.fingerprint(),
            inner,
        },
        version: keys.version,
    })
}

/// Why the secret of the plan `own` must not serve `plan`.
fn obstacle(own: &Plan, plan: &Plan) -> Option<String> {
    let level = own.security();
    let scheme = |plan: &Plan| match plan.ring_degree() {
        Some(degree) if plan.method() == Method::Network && !plan.uses_kept_data() => {
            format!("a real ring of degree {degree}")
        }
        Some(degree) => format!("a ring of degree {degree}"),
        None => plan.scheme().to_string(),
    };
    // Shown results cost every modulus under the key one bit, whichever plan they come from.
    let has_spare_bit = |plan: &Plan| {
        plan.family()
            .security(1)
            .is_ok_and(|reached| reached >= level)
    };
    let is_blurred = plan
        .program()
        .results
        .iter()
        .any(|result| result.blur.is_some());
    let may_be_shown = own.protects_results() && has_spare_bit(own);
    if scheme(own) != scheme(plan) {
        Some(format!(
            "the key is for {} and the plan for {}. Plan on data that is kept under this key, or with the options that it was stored with",
            scheme(own),
            scheme(plan)
        ))
    } else if plan.security() < level || may_be_shown && !has_spare_bit(plan) {
        Some(format!(
            "its modulus would weaken the key's {0}-bit security; plan again with --security {0}",
            level.bits()
        ))
    } else if own.protects_results() && !plan.protects_results() {
        Some("its results could reveal the key, and with it all that is stored; plan again without --private-result".into())
    } else if is_blurred && !may_be_shown {
        Some("the key was not made for results that are shown; make a new key".into())
    } else {
        None
    }
}
