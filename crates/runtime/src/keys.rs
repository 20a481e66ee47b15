//! The public bundle, and the files of both kinds of key.

use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::container::{FileKind, Header, Reader, Writer};
use cipherblas_base::{Error, Fingerprint, Result, Seed, derive_seed};
use cipherblas_program::family::{Public, Secret};
use zeroize::Zeroizing;

use crate::plan::Plan;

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
        Self::from_bytes(plan, reader.header().key, &bytes)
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

    fn from_bytes(plan: &Plan, name: Fingerprint, bytes: &[u8]) -> Result<Self> {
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
    let reader = Reader::expecting(reader, kind)?;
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
        let (secret, inner) = plan.family().generate(&plan.program().keys)?;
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
        let mut reader = open(plan, reader, FileKind::SecretKey)?;
        if reader.version() > 1 && reader.block(plan.bytes().len() as u64)? != plan.bytes() {
            return Err(Error::malformed(
                "its copy of the plan does not match its fingerprint",
            ));
        }
        let secret_bytes = plan.family().secret_bytes();
        let name = reader.header().key;
        let bytes = reader.only_block(secret_bytes as u64 + payload_bytes(plan)?)?;
        let (secret, public) = bytes
            .split_at_checked(secret_bytes)
            .ok_or_else(|| Error::malformed("the secret key is too short"))?;
        Ok(Self {
            secret: plan.family().load_secret(name, secret)?,
            public: PublicKeys::from_bytes(plan, name, public)?,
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
