use cipherblas_base::Result;
use cipherblas_cussen::Group;

/// The ciphertexts under one key, as a group in which adding adds their values.
///
/// An element stands for a strip of a row's bytes: curve points in vector lanes, one point, or one
/// residue. The same operations on each strip of some rows act on the whole rows.
pub trait CiphertextGroup: Group<Element: Send + Sync, Addend: Send> + Sync {
    /// The width of a strip, which can depend on the processor. The last one of a row may be narrower.
    const STRIP_BYTES: usize;

    /// The element for a strip, unless its bytes are invalid.
    fn decode(&self, strip: &[u8]) -> Result<Self::Element>;

    /// A whole strip for each element, one after the other.
    fn encode(&self, elements: &[Self::Element]) -> Result<Vec<u8>>;
}

/// Work that can be done in any scheme's group, by [`PublicKey::with_group`](crate::PublicKey).
pub trait GroupTask {
    /// What the work yields.
    type Output;

    /// Does the work.
    fn run<G: CiphertextGroup>(self, group: &G) -> Self::Output;
}

pub(crate) fn invalid() -> cipherblas_base::Error {
    cipherblas_base::Error::malformed("a ciphertext has an invalid point or residue")
}
