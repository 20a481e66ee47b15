//! The cryptography and the certificates of TLS.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::error::{Error, Result};

/// The provider that the application has installed, or else graviola, which needs no C compiler.
pub(crate) fn provider() -> Result<Arc<CryptoProvider>> {
    let installed = CryptoProvider::get_default().cloned();
    installed.or_else(graviola).ok_or_else(|| {
        Error::Invalid(
            "the built-in TLS needs x86-64 with AVX2 and ADX, or AArch64 with its cryptographic extensions; \
             use a proxy for TLS, or call rustls's `CryptoProvider::install_default`"
                .into(),
        )
    })
}

/// graviola panics on a processor that lacks its instructions, so they are checked here.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn graviola() -> Option<Arc<CryptoProvider>> {
    #[cfg(target_arch = "x86_64")]
    let features = [
        is_x86_feature_detected!("adx"),
        is_x86_feature_detected!("aes"),
        is_x86_feature_detected!("avx2"),
        is_x86_feature_detected!("bmi1"),
        is_x86_feature_detected!("bmi2"),
        is_x86_feature_detected!("pclmulqdq"),
    ];
    #[cfg(target_arch = "aarch64")]
    let features = [
        std::arch::is_aarch64_feature_detected!("aes"),
        std::arch::is_aarch64_feature_detected!("pmull"),
        std::arch::is_aarch64_feature_detected!("sha2"),
    ];
    let has_all = features.into_iter().all(|is_present| is_present);
    has_all.then(|| Arc::new(rustls_graviola::default_provider()))
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn graviola() -> Option<Arc<CryptoProvider>> {
    None
}

/// Every certificate in a PEM file, which must have one.
pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    // The parser's own message may quote a line, and the file may be a private key.
    found.ok().filter(|all| !all.is_empty()).ok_or_else(|| {
        Error::Invalid("the certificate is not in PEM, which starts with BEGIN CERTIFICATE".into())
    })
}
