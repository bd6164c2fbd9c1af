//! TLS with the meanings that `psql` gives to `sslmode`, for the certificates that it accepts.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    SupportedProtocolVersion,
};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::Certificate;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};

use super::settings::{ConnectionParameters, invalid};
use crate::engine::{Context, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Mode {
    pub fn of(settings: &ConnectionParameters) -> Result<Self> {
        let modes = [
            ("disable", Self::Disable),
            ("allow", Self::Allow),
            ("prefer", Self::Prefer),
            ("require", Self::Require),
            ("verify-ca", Self::VerifyCa),
            ("verify-full", Self::VerifyFull),
        ];
        match (settings.choice("sslmode", &modes)?, settings.get("sslrootcert")) {
            (None | Some(Self::VerifyFull), Some("system")) => Ok(Self::VerifyFull),
            // Anyone can get a certificate from a public authority, so only its name proves anything.
            (_, Some("system")) => Err(Error::system("`sslrootcert=system` needs `sslmode=verify-full`")),
            (mode, _) => Ok(mode.unwrap_or(Self::Prefer)),
        }
    }

    /// Whether to encrypt, for each attempt in turn.
    pub fn attempts(self) -> &'static [bool] {
        match self {
            Self::Disable => &[false],
            Self::Allow => &[false, true],
            Self::Prefer => &[true, false],
            _ => &[true],
        }
    }
}

pub fn connector(settings: &ConnectionParameters, mode: Mode) -> Result<MakeRustlsConnect> {
    #[allow(deprecated, reason = "the other provider needs a C build that takes minutes")]
    let provider = Arc::new(crypto::ring::default_provider());
    let verifier = Verifier {
        roots: roots(settings, mode)?,
        checks_name: mode == Mode::VerifyFull,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions(settings)?)
        .context(|| "cannot set up TLS")?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    // Whether the server asked for the certificate is not known here, so `require` is not among the choices.
    let offers_own = settings.choice("sslcertmode", &[("allow", true), ("disable", false)])?.unwrap_or(true);
    let own = settings
        .file("sslcert", ".postgresql/postgresql.crt")
        .filter(|_| offers_own && mode != Mode::Disable);
    let mut config = match own {
        None => builder.with_no_client_auth(),
        Some(own) => {
            let key = settings.file("sslkey", ".postgresql/postgresql.key");
            let key = key.ok_or_else(|| Error::system("the client certificate has no `sslkey`"))?;
            let key = PrivateKeyDer::from_pem_file(&key)
                .context(|| format!("cannot read an unencrypted private key from {}", key.display()))?;
            let key = builder.crypto_provider().key_provider.load_private_key(key);
            let key = key.context(|| "cannot use the client certificate's key")?;
            let identity = rustls::sign::CertifiedKey::new(certificates(&own)?, key);
            builder.with_client_cert_resolver(Arc::new(rustls::sign::SingleCertAndKey::from(identity)))
        }
    };
    config.enable_sni = settings.get("sslsni").is_none_or(|value| value.starts_with('1'));
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(MakeRustlsConnect::new(config))
}

fn versions(settings: &ConnectionParameters) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let bound = |key, default| match settings.get(key).map(str::to_lowercase) {
        None => Ok(default),
        Some(name) => ["tlsv1", "tlsv1.1", "tlsv1.2", "tlsv1.3"]
            .iter()
            .position(|known| *known == name)
            .ok_or_else(|| invalid(key).help("write TLSv1.2 or TLSv1.3")),
    };
    let allowed = bound("ssl_min_protocol_version", 2)?..=bound("ssl_max_protocol_version", 3)?;
    let versions = [(2, &rustls::version::TLS12), (3, &rustls::version::TLS13)];
    let versions: Vec<_> =
        versions.into_iter().filter(|(minor, _)| allowed.contains(minor)).map(|it| it.1).collect();
    if versions.is_empty() {
        return Err(Error::system("`ssl_max_protocol_version` leaves neither TLSv1.2 nor TLSv1.3"));
    }
    Ok(versions)
}

/// The certificates to trust, or `None` where the server's is not checked.
fn roots(settings: &ConnectionParameters, mode: Mode) -> Result<Option<Vec<CertificateDer<'static>>>> {
    let roots = match settings.file("sslrootcert", ".postgresql/root.crt") {
        _ if mode == Mode::Disable => return Ok(None),
        Some(path) if path == Path::new("system") => rustls_native_certs::load_native_certs().certs,
        Some(path) if path.exists() || mode >= Mode::VerifyCa => certificates(&path)?,
        None if mode >= Mode::VerifyCa => {
            return Err(Error::system("there is no root certificate to verify the server with").help(
                "give `sslrootcert=FILE`, or `sslrootcert=system` for the system's, or make ~/.postgresql/root.crt",
            ));
        }
        _ => return Ok(None),
    };
    if settings.file("sslcrl", ".postgresql/root.crl").is_some() || settings.get("sslcrldir").is_some() {
        return Err(Error::system("mapc cannot check a certificate revocation list (`sslcrl`, `sslcrldir`)"));
    }
    Ok(Some(roots))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    read.context(|| format!("cannot read certificates from {}", path.display()))
}

/// rustls alone refuses what PostgreSQL's manual has people make: a self-signed authority as the
/// server's certificate, a version 1 certificate, and a host that only the common name gives.
#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = std::result::Result<T, rustls::Error>;

fn parse(certificate: &CertificateDer) -> Verdict<Certificate> {
    Ok(Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?)
}

impl Verifier {
    fn is_signed_by(&self, certificate: &Certificate, root: &Certificate) -> Option<bool> {
        let signed = certificate.tbs_certificate.to_der().ok()?;
        let key = root.tbs_certificate.subject_public_key_info.subject_public_key.as_bytes()?;
        let signature = certificate.signature.as_bytes()?;
        let mut algorithms = self.algorithms.all.iter();
        Some(
            certificate.tbs_certificate.issuer == root.tbs_certificate.subject
                && algorithms.any(|algorithm| algorithm.verify_signature(key, &signed, signature).is_ok()),
        )
    }

    fn verify_issuer(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        roots: &[CertificateDer<'static>],
        now: UnixTime,
    ) -> Verdict<()> {
        let certificate = parse(server)?;
        let is_version_1 = certificate.tbs_certificate.version == x509_cert::Version::V1;
        let mut signers = roots.iter().filter_map(|root| parse(root).ok());
        let is_trusted = roots.iter().any(|root| root == server)
            || is_version_1 && signers.any(|root| self.is_signed_by(&certificate, &root) == Some(true));
        if is_trusted {
            let validity = certificate.tbs_certificate.validity;
            let [from, until] =
                [validity.not_before, validity.not_after].map(|t| t.to_unix_duration().as_secs());
            let is_current = (from..=until).contains(&now.as_secs());
            return if is_current { Ok(()) } else { Err(CertificateError::Expired.into()) };
        }
        if is_version_1 || certificate.tbs_certificate.issuer == certificate.tbs_certificate.subject {
            return Err(CertificateError::UnknownIssuer.into());
        }
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let parsed = ParsedCertificate::try_from(server)?;
        verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, self.algorithms.all)
    }
}

fn verify_name(server: &CertificateDer, host: &ServerName) -> Verdict<()> {
    let certificate = parse(server)?.tbs_certificate;
    let mut extensions = certificate.extensions.iter().flatten();
    if extensions.any(|extension| extension.extn_id == rfc5280::ID_CE_SUBJECT_ALT_NAME) {
        return verify_server_name(&ParsedCertificate::try_from(server)?, host);
    }
    let host = host.to_str();
    let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
    let mut subject = certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = subject.find(|part| part.oid == rfc4519::CN).map(|part| part.value.value());
    let fits = |name: &str| common_name.is_some_and(|common| common.eq_ignore_ascii_case(name.as_bytes()));
    let is_named = fits(&host) || wildcard.is_some_and(|wildcard| fits(&wildcard));
    if is_named { Ok(()) } else { Err(CertificateError::NotValidForName.into()) }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if let Some(roots) = &self.roots {
            self.verify_issuer(server, intermediates, roots, now)?;
        }
        if self.checks_name {
            verify_name(server, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, server, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        let key = parse(server)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
