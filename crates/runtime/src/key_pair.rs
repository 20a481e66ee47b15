//! A secret with all that belongs to it, and the secret key's file.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::OnceLock;

use cipherblas_base::container::{FileKind, Header, Reader, Writer};
use cipherblas_base::{Error, Fingerprint, Progress, Result, Seed, derive_seed};
use cipherblas_program::family::Secret;
use zeroize::Zeroizing;

use crate::count::Count;
use crate::keys::PublicKeys;
use crate::plan::Plan;
use crate::stage;

/// A client's secret with its public keys. A secret key's file holds both, after a copy of their plan. Keys that
/// [stream](cipherblas_program::family::Family::streams_keys) are left out, and are made again if they are needed.
#[derive(Debug)]
pub(crate) struct KeyPair {
    pub(crate) secret: Box<dyn Secret>,
    pub(crate) name: Fingerprint,
    pub(crate) count: Count,
    public: OnceLock<PublicKeys>,
    /// The format version of its file. Whoever made a key of version 2 has accepted its plan's risks.
    pub(crate) version: u16,
}

impl KeyPair {
    pub(crate) fn generate(plan: &Plan, progress: &Progress) -> Result<Self> {
        plan.check_results()?;
        plan.check_measured()?;
        if let Some(kept) = plan
            .source()
            .statement
            .operands
            .iter()
            .find(|operand| operand.kept.is_some())
        {
            return Err(Error::Invalid(format!(
                "this plan reads `{}`, which is kept under an earlier key, so a new key is of no use; pass --reuse with that \
                 secret key, or call `Client::reuse`",
                kept.name
            )));
        }
        stage!("keygen", plan = plan.fingerprint());
        let (secret, name) = plan.family().generate()?;
        let keys = Self {
            secret,
            name,
            count: Count::unspent(),
            public: OnceLock::new(),
            version: 2,
        };
        keys.public(plan, progress)?;
        Ok(keys)
    }

    /// This secret and its count, for another `plan` that it can serve. It has no public keys yet.
    pub(crate) fn lent_to(&self, plan: &Plan) -> Result<Self> {
        Ok(Self {
            secret: plan.family().secret_from(&*self.secret, self.name)?,
            name: self.name,
            count: self.count.clone(),
            public: OnceLock::new(),
            version: self.version,
        })
    }

    /// The public keys for its own `plan`, which are made if there are none yet.
    pub(crate) fn public(&self, plan: &Plan, progress: &Progress) -> Result<&PublicKeys> {
        if let Some(public) = self.public.get() {
            return Ok(public);
        }
        // The whole bundle is one more step, so that families which report no single keys also finish.
        progress.expect(1);
        progress.advance(0)?;
        // No lock is held here: a thread that waits on rayon's pool may take up a task that needs these keys too.
        let made = plan
            .family()
            .public_keys(&*self.secret, &plan.program().keys, progress)?;
        progress.advance(1)?;
        Ok(self.public.get_or_init(|| PublicKeys::new(plan, made)))
    }

    /// Opens the file at `path`, and gives the key that `read` finds in it the count that lies beside it.
    pub(crate) fn open(path: &Path, read: impl FnOnce(&File) -> Result<Self>) -> Result<Self> {
        let attempt = || {
            // A buffer would keep a copy of the secret.
            let mut file = File::open(path)?;
            let mut keys = read(&file)?;
            if file.read(&mut [0])? > 0 {
                return Err(Error::trailing_bytes());
            }
            keys.count = Count::beside(path, keys.name)?;
            Ok(keys)
        };
        attempt().map_err(|error| error.labelled(path.display()))
    }

    pub(crate) fn read_from(plan: &Plan, reader: impl Read) -> Result<Self> {
        let mut reader = Reader::expecting(reader, FileKind::SecretKey)?;
        Self::skip_plan(plan, &mut reader)?;
        Self::read_rest(plan, reader)
    }

    /// Reads past a key's copy of its plan, which must be `plan`.
    pub(crate) fn skip_plan(plan: &Plan, reader: &mut Reader<impl Read>) -> Result<()> {
        plan.check_owns(FileKind::SecretKey, reader.header().plan)?;
        if reader.version() > 1 && reader.block(plan.bytes().len() as u64)? != plan.bytes() {
            return Err(Error::malformed(
                "its copy of the plan does not match its fingerprint",
            ));
        }
        Ok(())
    }

    /// Reads what follows that copy.
    pub(crate) fn read_rest(plan: &Plan, mut reader: Reader<impl Read>) -> Result<Self> {
        let family = plan.family();
        let keys = &plan.program().keys;
        let name = reader.header().key;
        let public_bytes = if family.streams_keys() {
            0
        } else {
            family.public_bytes(keys)?
        };
        let bytes = reader.only_block(family.secret_bytes() as u64 + public_bytes)?;
        let (secret, stored) = bytes
            .split_at_checked(family.secret_bytes())
            .ok_or_else(|| Error::malformed("the secret key is too short"))?;
        let secret = family.load_secret(name, secret)?;
        let public = if family.streams_keys() {
            OnceLock::new()
        } else {
            PublicKeys::new(plan, family.load_public(keys, name, stored)?).into()
        };
        Ok(Self {
            secret,
            name,
            count: Count::unknown(),
            public,
            version: reader.version(),
        })
    }

    /// A secret seed for one `purpose`, from the secret and some public `parts`.
    pub(crate) fn derive_seed(&self, purpose: &str, parts: &[&[u8]]) -> Result<Zeroizing<Seed>> {
        let mut seed = Zeroizing::default();
        self.secret.write(&mut |secret| {
            seed = derive_seed(purpose, [secret].into_iter().chain(parts.iter().copied()));
            Ok(())
        })?;
        Ok(seed)
    }

    pub(crate) fn write_to(&self, plan: &Plan, writer: impl Write) -> Result<()> {
        let public = if plan.family().streams_keys() {
            Vec::new()
        } else {
            self.public(plan, &Progress::new())?.inner.to_bytes()
        };
        let header = Header {
            kind: FileKind::SecretKey,
            plan: plan.fingerprint(),
            key: self.name,
            object: Fingerprint::NONE,
        };
        let mut writer = Writer::with_version(writer, &header, self.version)?;
        if self.version > 1 {
            writer.block(&[plan.bytes()], false)?;
        }
        self.secret
            .write(&mut |secret| writer.block(&[secret, &public], true))
    }
}
