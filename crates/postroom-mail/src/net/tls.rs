//! Whom postroom trusts: the system's authorities, and what one extra file holds.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// The TLS settings for every connection. `ca_file` holds, in PEM, extra authorities or a
/// server's exact certificate. Nothing turns verification off.
pub fn client_config(ca_file: Option<&Path>) -> Result<Arc<ClientConfig>, TrustError> {
    #[allow(deprecated, reason = "the post-quantum provider is minutes more of C to compile")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let listed = ca_file.map(read_certificates).transpose()?.unwrap_or_default();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(listed.iter().cloned());
    let extra = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());

    let verifier =
        Verifier { listed, extra: extra.build().ok(), system: OnceLock::new(), provider };
    let config = ClientConfig::builder_with_provider(verifier.provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| TrustError(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    Ok(Arc::new(config))
}

/// The file of extra certificates cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TrustError(String);

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, TrustError> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if !found.is_empty() => Ok(found),
        Ok(_) => Err(TrustError(format!("{} holds no certificate in PEM form", path.display()))),
        Err(error) => Err(TrustError(format!("{} cannot be read: {error}", path.display()))),
    }
}

#[derive(Debug)]
struct Verifier {
    listed: Vec<CertificateDer<'static>>,
    extra: Option<Arc<WebPkiServerVerifier>>,
    /// Loaded on first need: reading the system's store would double the start-up time.
    system: OnceLock<Result<rustls_platform_verifier::Verifier, Error>>,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // Proton Bridge serves an authority's certificate as its own, which no chain accepts.
        if self.listed.iter().any(|listed| listed == leaf) {
            return Ok(ServerCertVerified::assertion());
        }
        if let Some(extra) = &self.extra {
            match extra.verify_server_cert(leaf, chain, name, ocsp, now) {
                Err(Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {}
                verdict => return verdict,
            }
        }
        let system = || rustls_platform_verifier::Verifier::new(self.provider.clone());
        let system = self.system.get_or_init(system).as_ref().map_err(Clone::clone)?;
        system.verify_server_cert(leaf, chain, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls12_signature(message, leaf, signed, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature(message, leaf, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
