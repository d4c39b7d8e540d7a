//! Keeps the public authorities from vouching for a server whose URL names an authority of its own.
//!
//! The driver always trusts them, and without a check of the host name any web site's certificate would pass.
//! All that it leaves to its caller is the process's cryptography, so there their keys sign nothing.

use std::cell::RefCell;
use std::sync::LazyLock;

use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm as Algorithm,
};

use crate::execute::databases::tls;
use crate::execute::failure::{Failure, Outcome};

thread_local! {
    /// The only authorities of this thread's connections, if there are any.
    static NAMED: RefCell<Vec<CertificateDer<'static>>> = const { RefCell::new(Vec::new()) };
}

/// Holds for the connections that this thread opens from now on. With no authority, it trusts the public ones.
pub fn trust_only(authorities: Vec<CertificateDer<'static>>) -> Outcome<()> {
    static IS_GUARDED: LazyLock<bool> = LazyLock::new(|| {
        let mut provider = tls::provider();
        let plain = provider.signature_verification_algorithms;
        let guard = |&algorithm: &&'static dyn Algorithm| &*Box::leak(Box::new(Guarded(algorithm))) as &dyn Algorithm;
        let all = plain.all.iter().map(guard).collect::<Vec<_>>().leak();
        provider.signature_verification_algorithms = WebPkiSupportedAlgorithms { all, ..plain };
        crypto::CryptoProvider::install_default(provider).is_ok()
    });
    NAMED.set(authorities);
    if *IS_GUARDED { Ok(()) } else { Err(Failure::new("cannot set up TLS")) }
}

#[derive(Debug)]
struct Guarded(&'static dyn Algorithm);

impl Algorithm for Guarded {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let has_key = |certificate: &CertificateDer<'_>| memchr::memmem::find(certificate, key).is_some();
        let is_allowed = NAMED.with_borrow(|named| named.is_empty() || named.iter().any(has_key))
            || !webpki_roots::TLS_SERVER_ROOTS.iter().any(|root| root.subject_public_key_info.ends_with(key));
        if is_allowed { self.0.verify_signature(key, message, signature) } else { Err(InvalidSignature) }
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.0.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.0.signature_alg_id()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first value of some DER: the whole of it, its content, and what follows it.
    fn first(der: &[u8]) -> (&[u8], &[u8], &[u8]) {
        let digits = if der[1] < 128 { 0 } else { usize::from(der[1] - 128) };
        let length = der[1 + digits.min(1)..2 + digits].iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        let (whole, rest) = der.split_at(2 + digits + length);
        (whole, &whole[2 + digits..], rest)
    }

    /// Whether the process's provider accepts the signature of a public authority on its own certificate.
    fn vouches_for_itself(certificate: &[u8]) -> bool {
        let (signed, _, rest) = first(first(certificate).1);
        let signature = &first(first(rest).2).1[1..];
        let keys = webpki_roots::TLS_SERVER_ROOTS.iter().map(|it| &first(first(&it.subject_public_key_info).2).1[1..]);
        let algorithms = crypto::CryptoProvider::get_default().unwrap().signature_verification_algorithms.all;
        keys.filter(|key| memchr::memmem::find(signed, key).is_some())
            .any(|key| algorithms.iter().any(|it| it.verify_signature(key, signed, signature).is_ok()))
    }

    #[test]
    fn a_public_authority_counts_only_if_it_is_named_or_none_is() {
        trust_only(Vec::new()).unwrap();
        let mut public = rustls_native_certs::load_native_certs().certs;
        public.retain(|certificate| vouches_for_itself(certificate));
        let [named, .., other] = &public[..] else { panic!("the system has no public authorities") };
        trust_only(vec![named.clone()]).unwrap();
        assert!(vouches_for_itself(named));
        assert!(!vouches_for_itself(other));
    }
}
