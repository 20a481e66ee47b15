//! The keys of a bootstrap.

use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_rlwe::slots::{Engine, EvaluationKeys, KeySet};

use super::raise::{Raise, SparseKeys};

/// What a server needs to bootstrap ciphertexts under one secret. They hold nothing secret, and clones share them.
#[derive(Clone, Debug)]
pub struct BootstrapKeys {
    pub(super) evaluation: EvaluationKeys,
    pub(super) sparse: Arc<SparseKeys>,
}

impl BootstrapKeys {
    /// The keys for the linear maps and for relinearisation. They serve other work too.
    pub fn evaluation(&self) -> &EvaluationKeys {
        &self.evaluation
    }

    /// Writes these keys, for [`Bootstrapper::read_keys`](super::Bootstrapper::read_keys).
    ///
    /// # Errors
    ///
    /// It passes on those of the `sink`.
    pub fn write_to(&self, mut sink: impl Write) -> Result<()> {
        self.sparse.to_sparse.write_to(&mut sink)?;
        self.sparse.from_sparse.write_to(&mut sink)?;
        self.evaluation.write_to(sink)
    }

    pub(super) fn read_from(engine: &Engine, raise: &Raise, mut source: impl Read) -> Result<Self> {
        let to_sparse = KeySet::read_from(&raise.bottom, &mut source)?;
        let from_sparse = KeySet::read_from(&raise.wide, &mut source)?;
        let evaluation = EvaluationKeys::read_from(engine, source)?;
        let [main, sparse] = to_sparse.names();
        if *main != [evaluation.fingerprint()]
            || *from_sparse.names() != [sparse.clone(), main.clone()]
        {
            return Err(Error::Mismatch(
                "the parts of these bootstrapping keys were not made together".into(),
            ));
        }
        Ok(Self {
            evaluation,
            sparse: Arc::new(SparseKeys {
                to_sparse,
                from_sparse,
            }),
        })
    }
}
