//! What the TLS of PostgreSQL and of MySQL share.

use std::path::Path;

use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::execute::failure::{Doing, Outcome};

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
pub fn provider() -> CryptoProvider {
    crypto::ring::default_provider()
}

/// Those of a file in PEM or DER, which this parameter of a URL names.
pub fn certificates(path: &Path, parameter: &str) -> Outcome<Vec<CertificateDer<'static>>> {
    let what = format!("cannot read `{parameter}`");
    let bytes = std::fs::read(path).doing(&what)?;
    let in_pem: Vec<_> = CertificateDer::pem_slice_iter(&bytes).collect::<Result<_, _>>().doing(&what)?;
    Ok(if in_pem.is_empty() { vec![bytes.into()] } else { in_pem })
}
