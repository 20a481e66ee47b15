//! One secret key for many plans.

use std::io::Read;
use std::path::Path;

use cipherblas_base::container::{FileKind, Reader};
use cipherblas_base::{Error, Progress, Result, limits};
use cipherblas_program::method::Method;

use crate::budget::check_room;
use crate::client::Client;
use crate::key_pair::KeyPair;
use crate::plan::Plan;

impl Client {
    /// A client of `plan` with this secret key, and with new public keys that have only what the plan needs. Making them
    /// reports to this client's [progress](Self::with_progress), and is cancelled by it.
    ///
    /// All plans on one key share its budget of values that may be shown.
    ///
    /// # Errors
    ///
    /// It refuses a plan in another scheme or ring degree. It refuses one that would weaken what is stored under the key:
    /// by a lower level of security, or by results that are not [protected](Plan::protects_results). It refuses a plan with
    /// a [counted budget](Plan::counted_values) if the key has no count, or no room for one evaluation.
    pub fn reuse(&self, plan: &Plan) -> Result<Self> {
        let keys = lend(&self.keys, &self.plan, plan)?;
        Self::with_new_public_keys(plan, keys, &self.progress)
    }

    /// Reads a stored secret key of any plan, and [reuses](Self::reuse) it for this one. It has no count, so a
    /// [counted budget](Plan::counted_values) needs [`reuse_key_file`](Self::reuse_key_file).
    ///
    /// # Errors
    ///
    /// It refuses what `reuse` does, and a file that is damaged or of another kind. A key of format version 1 does not
    /// record its plan, and so serves no other.
    pub fn reuse_secret_key(plan: &Plan, reader: impl Read) -> Result<Self> {
        Self::with_new_public_keys(plan, read_lent(plan, reader)?, &Progress::new())
    }

    /// Loads the secret key at `path` with the count beside it, and [reuses](Self::reuse) it for this plan. Making the
    /// public keys reports to `progress`, and is cancelled by it.
    ///
    /// # Errors
    ///
    /// It refuses what [`reuse_secret_key`](Self::reuse_secret_key) does, and a file that cannot be read.
    pub fn reuse_key_file(
        plan: &Plan,
        path: impl AsRef<Path>,
        progress: &Progress,
    ) -> Result<Self> {
        let keys = KeyPair::open(path.as_ref(), |file| read_lent(plan, file))?;
        Self::with_new_public_keys(plan, keys, progress)
    }

    /// Loads a secret key as [`reuse_key_file`](Self::reuse_key_file) does, only to encrypt and decrypt with. It makes no
    /// public keys.
    #[doc(hidden)]
    pub fn borrow_key_file(plan: &Plan, path: &Path) -> Result<Self> {
        let keys = KeyPair::open(path, |file| {
            let (own, keys) = read_with_plan(plan, file)?;
            if own.fingerprint() == plan.fingerprint() {
                Ok(keys)
            } else {
                lend(&keys, &own, plan)
            }
        })?;
        Ok(Self::new(plan, keys))
    }

    /// Every refusal comes before the first key is made, since they can take minutes.
    fn with_new_public_keys(plan: &Plan, keys: KeyPair, progress: &Progress) -> Result<Self> {
        if !plan.program().keys.is_empty() {
            plan.check_measured()?;
        }
        check_room(&keys.count, plan, None)?;
        keys.public(plan, progress)?;
        Ok(Self::new(plan, keys))
    }
}

/// A stored key of any plan, as a key of `plan`.
fn read_lent(plan: &Plan, reader: impl Read) -> Result<KeyPair> {
    let (own, keys) = read_with_plan(plan, reader)?;
    lend(&keys, &own, plan)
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

/// The `keys` that were made for the plan `own`, as a key of `plan` with no public keys yet.
fn lend(keys: &KeyPair, own: &Plan, plan: &Plan) -> Result<KeyPair> {
    if let Some(cause) = obstacle(own, plan) {
        return Err(Error::Mismatch(format!(
            "wrong plan: the secret key was made for plan {}, and cannot serve plan {}, because {cause}",
            own.fingerprint(),
            plan.fingerprint()
        )));
    }
    keys.lent_to(plan)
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
        let is_test_ring = plan.source().limits.insecure_ring.is_some();
        plan.family()
            .security(1)
            .map_or(is_test_ring, |reached| reached >= level)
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
