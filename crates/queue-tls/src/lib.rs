//! How the gateway, the PostgreSQL store and the REPL verify a TLS server.
//!
//! It is `rustls`, but for one thing: a server may present the very certificate that is trusted. That is what
//! `openssl req -x509` makes, and what other clients accept.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, ServerConfig, SignatureScheme};

/// A certificate.
pub type Certificate = CertificateDer<'static>;

/// How much of a server's certificate is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// Nothing: the connection is only encrypted.
    Nothing,
    /// That it is trusted, or signed by one that is.
    Signer,
    /// That too, and that it has the server's name.
    SignerAndName,
}

/// The certificates in a PEM file.
pub fn read_certificates(path: &Path) -> io::Result<Vec<Certificate>> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match read.map_err(|error| about(path, error))? {
        none if none.is_empty() => Err(about(path, "it holds no certificate in PEM")),
        all => Ok(all),
    }
}

/// What the system trusts, or what `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
pub fn system_certificates() -> Vec<Certificate> {
    rustls_native_certs::load_native_certs().certs
}

/// For connecting to a server.
pub fn client(trusted: Vec<Certificate>, check: Check) -> ClientConfig {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let verifier = Arc::new(Verifier { trusted, roots, check, provider: provider.clone() });
    let versions = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    versions
        .expect("the provider has them")
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth()
}

/// For serving with a certificate chain and the key in a PEM file.
pub fn server(chain: Vec<Certificate>, key: &Path) -> io::Result<ServerConfig> {
    // The error of a file that is no key could quote it.
    let read = PrivateKeyDer::from_pem_slice(&std::fs::read(key).map_err(|error| about(key, error))?);
    let private = read.map_err(|_| about(key, "it holds no unencrypted private key in PEM"))?;
    let versions = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    let builder = versions.with_safe_default_protocol_versions().expect("the provider has them").with_no_client_auth();
    builder
        .with_single_cert(chain, private)
        .map_err(|error| about(key, format!("it does not fit the certificate: {error}")))
}

fn about(path: &Path, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{}: {cause}", path.display()))
}

#[derive(Debug)]
struct Verifier {
    trusted: Vec<Certificate>,
    roots: RootCertStore,
    check: Check,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check != Check::Nothing && !self.trusted.iter().any(|trusted| trusted == own) {
            let algorithms = self.provider.signature_verification_algorithms.all;
            let parsed = ParsedCertificate::try_from(own)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, algorithms)?;
        }
        if self.check == Check::SignerAndName {
            verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, own, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, own, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, Issuer, KeyPair};

    use super::*;

    fn accepts(trusted: &Certificate, check: Check, shown: &Certificate, name: &'static str) -> bool {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates([trusted.clone()]);
        let provider = Arc::new(aws_lc_rs::default_provider());
        let verifier = Verifier { trusted: vec![trusted.clone()], roots, check, provider };
        verifier.verify_server_cert(shown, &[], &name.try_into().unwrap(), &[], UnixTime::now()).is_ok()
    }

    #[test]
    fn a_server_needs_a_trusted_signer_and_its_own_name() {
        let authority = |name: &str| {
            let mut params = CertificateParams::new([name.to_owned()]).unwrap();
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            let key = KeyPair::generate().unwrap();
            (params.self_signed(&key).unwrap().der().clone(), Issuer::new(params, key))
        };
        let ((trusted, issuer), (stranger, _)) = (authority("db"), authority("db"));
        let params = CertificateParams::new(["db".to_owned()]).unwrap();
        let signed = params.signed_by(&KeyPair::generate().unwrap(), &issuer).unwrap().der().clone();
        for shown in [&trusted, &signed] {
            assert!(accepts(&trusted, Check::SignerAndName, shown, "db"));
            assert!(!accepts(&trusted, Check::SignerAndName, shown, "other"));
            assert!(accepts(&trusted, Check::Signer, shown, "other"));
            assert!(!accepts(&stranger, Check::Signer, shown, "db"));
            assert!(accepts(&stranger, Check::Nothing, shown, "other"));
        }
    }
}
