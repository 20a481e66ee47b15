//! The public bundle, and the files of both kinds of key.

use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::container::{self, FileKind, Header, Reader, Writer};
use cipherblas_rlwe::{Entropy, Params, PublicKey, SecretKey};

use crate::schedule::{Key, Schedule};
use crate::{Error, Fingerprint, Plan, Result};

/// What a client gives to a server, or to others who encrypt for it. It holds nothing secret,
/// and only the keys that its plan uses.
#[derive(Clone, Debug)]
pub struct PublicKeys {
    pub(crate) plan: Fingerprint,
    fingerprint: Fingerprint,
    pub(crate) encryption: Option<Arc<PublicKey>>,
}

impl PublicKeys {
    /// Loads the keys, and refuses those of another plan.
    pub fn read_from(plan: &Plan, reader: impl Read) -> Result<Self> {
        let mut reader = open(plan, reader, FileKind::PublicKeys)?;
        let bytes = reader.only_block(payload_bytes(plan.schedule(), plan.params())?)?;
        Self::from_bytes(plan, reader.header().key, &bytes)
    }

    /// Stores the keys.
    pub fn write_to(&self, writer: impl Write) -> Result<()> {
        Writer::new(writer, &self.header(FileKind::PublicKeys))?.block(&[&self.to_bytes()], true)
    }

    /// The name of the client's key, which every ciphertext under it carries.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    pub(crate) fn file_bytes(schedule: &Schedule, params: Params) -> Result<u64> {
        Ok(container::file_bytes(1, payload_bytes(schedule, params)?))
    }

    fn from_bytes(plan: &Plan, fingerprint: Fingerprint, bytes: &[u8]) -> Result<Self> {
        let encryption = match plan.schedule().keys.contains(&Key::Encryption) {
            true => Some(Arc::new(PublicKey::from_bytes(plan.params(), fingerprint, bytes)?)),
            false => None,
        };
        Ok(Self { plan: plan.fingerprint(), fingerprint, encryption })
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.encryption.as_ref().map(|key| key.to_bytes()).unwrap_or_default()
    }

    fn header(&self, kind: FileKind) -> Header {
        Header { kind, plan: self.plan, key: self.fingerprint, object: Fingerprint::NONE }
    }
}

fn payload_bytes(schedule: &Schedule, params: Params) -> Result<u64> {
    schedule.keys.iter().map(|Key::Encryption| PublicKey::size(params)).sum()
}

/// Opens a file of this kind that belongs to `plan`.
pub(crate) fn open<R: Read>(plan: &Plan, reader: R, kind: FileKind) -> Result<Reader<R>> {
    let reader = Reader::expecting(reader, kind)?;
    plan.check_owns(kind, reader.header().plan)?;
    Ok(reader)
}

/// A client's secret with its public keys. A secret key file holds both.
#[derive(Debug)]
pub(crate) struct KeyPair {
    pub(crate) secret: SecretKey,
    pub(crate) public: PublicKeys,
}

impl KeyPair {
    pub(crate) fn generate(plan: &Plan) -> Result<Self> {
        let mut entropy = Entropy::from_os()?;
        let secret = SecretKey::generate(plan.params(), &mut entropy);
        let encryption = match plan.schedule().keys.contains(&Key::Encryption) {
            true => Some(Arc::new(secret.public_key(&mut entropy)?)),
            false => None,
        };
        let public =
            PublicKeys { plan: plan.fingerprint(), fingerprint: secret.fingerprint(), encryption };
        Ok(Self { secret, public })
    }

    pub(crate) fn read_from(plan: &Plan, reader: impl Read) -> Result<Self> {
        let mut reader = open(plan, reader, FileKind::SecretKey)?;
        let (params, fingerprint) = (plan.params(), reader.header().key);
        let bytes =
            reader.only_block(params.degree() as u64 + payload_bytes(plan.schedule(), params)?)?;
        let (secret, public) = bytes
            .split_at_checked(params.degree())
            .ok_or_else(|| Error::malformed("the secret key is too short"))?;
        Ok(Self {
            secret: SecretKey::from_bytes(params, fingerprint, secret)?,
            public: PublicKeys::from_bytes(plan, fingerprint, public)?,
        })
    }

    pub(crate) fn write_to(&self, writer: impl Write) -> Result<()> {
        let mut writer = Writer::new(writer, &self.public.header(FileKind::SecretKey))?;
        writer.block(&[&self.secret.to_bytes(), &self.public.to_bytes()], true)
    }
}
