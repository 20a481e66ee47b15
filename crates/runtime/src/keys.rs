//! The public bundle, and the files of both kinds of key.

use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::container::{FileKind, Header, Reader, Writer};
use cipherblas_base::{Error, Fingerprint, Result, Seed, derive_seed};
use cipherblas_program::family::{Public, Secret};
use zeroize::Zeroizing;

use crate::plan::Plan;
use crate::stage;

/// What a client gives to a server, or to others who encrypt for it. It holds nothing secret,
/// and only the keys that its plan uses.
#[derive(Clone, Debug)]
pub struct PublicKeys {
    pub(crate) plan: Fingerprint,
    pub(crate) inner: Arc<dyn Public>,
}

impl PublicKeys {
    /// Loads the keys.
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged, of another kind, of another plan or past the limits.
    pub fn read_from(plan: &Plan, reader: impl Read) -> Result<Self> {
        let mut reader = open(plan, reader, FileKind::PublicKeys)?;
        let bytes = reader.only_block(payload_bytes(plan)?)?;
        Self::from_payload(plan, reader.header().key, &bytes)
    }

    /// Stores the keys.
    pub fn write_to(&self, writer: impl Write) -> Result<()> {
        Writer::new(writer, &self.header(FileKind::PublicKeys))?
            .block(&[&self.inner.to_bytes()], true)
    }

    /// The name of the client's key, which every ciphertext under it carries. It catches mistakes,
    /// but anyone can copy it.
    pub fn fingerprint(&self) -> Fingerprint {
        self.inner.fingerprint()
    }

    fn from_payload(plan: &Plan, name: Fingerprint, bytes: &[u8]) -> Result<Self> {
        let inner = plan
            .family()
            .load_public(&plan.program().keys, name, bytes)?;
        Ok(Self {
            plan: plan.fingerprint(),
            inner,
        })
    }

    fn header(&self, kind: FileKind) -> Header {
        Header {
            kind,
            plan: self.plan,
            key: self.fingerprint(),
            object: Fingerprint::NONE,
        }
    }
}

fn payload_bytes(plan: &Plan) -> Result<u64> {
    plan.family().public_bytes(&plan.program().keys)
}

/// Opens a file of this kind that belongs to `plan`.
pub(crate) fn open<R: Read>(plan: &Plan, reader: R, kind: FileKind) -> Result<Reader<R>> {
    let reader = Reader::new(reader)?;
    if kind == FileKind::Ciphertext && reader.header().kind == FileKind::Kept {
        return Err(Error::Mismatch(
            "this is kept data, which is the server's and is no reply or request; to read it, plan the formula `x` with this file as `x`".into(),
        ));
    }
    let reader = reader.of_kind(kind)?;
    plan.check_owns(kind, reader.header().plan)?;
    Ok(reader)
}

/// A client's secret with its public keys. A secret key file holds both, after a copy of their plan.
#[derive(Debug)]
pub(crate) struct KeyPair {
    pub(crate) secret: Box<dyn Secret>,
    pub(crate) public: PublicKeys,
    /// The format version of its file. Whoever made a key of version 2 has accepted its plan's risks.
    pub(crate) version: u16,
}

impl KeyPair {
    pub(crate) fn generate(plan: &Plan) -> Result<Self> {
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
        let (secret, _) = plan.family().generate()?;
        let inner = plan.family().public_keys(&*secret, &plan.program().keys)?;
        Ok(Self {
            secret,
            public: PublicKeys {
                plan: plan.fingerprint(),
                inner,
            },
            version: 2,
        })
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
        let secret_bytes = plan.family().secret_bytes();
        let name = reader.header().key;
        let bytes = reader.only_block(secret_bytes as u64 + payload_bytes(plan)?)?;
        let (secret, public) = bytes
            .split_at_checked(secret_bytes)
            .ok_or_else(|| Error::malformed("the secret key is too short"))?;
        Ok(Self {
            secret: plan.family().load_secret(name, secret)?,
            public: PublicKeys::from_payload(plan, name, public)?,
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
        let header = self.public.header(FileKind::SecretKey);
        let mut writer = Writer::with_version(writer, &header, self.version)?;
        if self.version > 1 {
            writer.block(&[plan.bytes()], false)?;
        }
        self.secret
            .write(&mut |secret| writer.block(&[secret, &self.public.inner.to_bytes()], true))
    }
}
