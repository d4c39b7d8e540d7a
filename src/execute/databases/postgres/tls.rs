//! Checks the server's certificate as far as `sslmode` asks.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::execute::databases::tls::{certificates, provider};
use crate::execute::exchange::expand_home;
use crate::execute::failure::{Doing, Failure, Outcome};
use crate::lower::jdbc::url::{Tls, TlsMode};

pub fn config(tls: &Tls) -> Outcome<ClientConfig> {
    let (provider, authority) = (Arc::new(provider()), own_authority(tls));
    let trusted = match &authority {
        _ if tls.mode < TlsMode::VerifyAuthority => Vec::new(),
        Some(path) => certificates(path, "sslrootcert")?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mode = tls.mode.given_own_authority(authority.is_some());
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let verifier = Verifier { mode, trusted, roots, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.doing("cannot set up TLS")?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let (certificate, key) = match (&tls.certificate, &tls.key) {
        (Some(certificate), Some(key)) => (certificate, key),
        (None, None) => return Ok(builder.with_no_client_auth()),
        _ => return Err(Failure::new("`sslcert` and `sslkey` must be given together")),
    };
    let bytes = std::fs::read(expand_home(key)).doing("cannot read `sslkey`")?;
    let key = PrivateKeyDer::from_pem_slice(&bytes).ok().or_else(|| PrivateKeyDer::try_from(bytes).ok());
    let key = key.ok_or_else(|| Failure::new("`sslkey` is not an unencrypted key in PEM or DER"))?;
    builder.with_client_auth_cert(certificates(&expand_home(certificate), "sslcert")?, key).doing("cannot use `sslkey`")
}

fn own_authority(tls: &Tls) -> Option<PathBuf> {
    match tls.root_certificate.as_deref() {
        Some("system") => None,
        Some(path) => Some(expand_home(path)),
        None => Some(expand_home("~/.postgresql/root.crt")).filter(|path| path.exists()),
    }
}

#[derive(Debug)]
struct Verifier {
    mode: TlsMode,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// An unchecked certificate may be of the first version of X.509, which rustls cannot take a key from.
    fn cannot_matter(&self, certificate: &CertificateDer<'_>) -> bool {
        self.mode < TlsMode::VerifyAuthority && ParsedCertificate::try_from(certificate).is_err()
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.mode >= TlsMode::VerifyAuthority {
            let parsed = ParsedCertificate::try_from(certificate)?;
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            ) {
                // A self-signed certificate often calls itself an authority. Its dates were checked before that.
                Err(error)
                    if self.trusted.contains(certificate) && format!("{error:?}").contains("CaUsedAsEndEntity") => {}
                checked => checked?,
            }
            if self.mode == TlsMode::VerifyHost {
                verify_server_name(&parsed, host)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.cannot_matter(certificate) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.cannot_matter(certificate) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
