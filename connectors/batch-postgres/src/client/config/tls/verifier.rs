//! Whether to accept a server's certificate. rustls decides, but for three things that libpq
//! accepts and it does not: X.509 version 1, a certificate that is its own root, and a host that
//! only the common name has.

use std::cmp::Reverse;
use std::sync::Arc;

use batch_core::error::{Context, Result, fail};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::crl::CertificateList;
use x509_cert::der::Decode;

use super::x509::X509;

/// The certificates of `sslrootcert`, and the revocation lists.
#[derive(Debug)]
pub(super) struct Trust {
    roots: Vec<CertificateDer<'static>>,
    /// Certificates of the root file that are not trusted in themselves.
    intermediates: Vec<CertificateDer<'static>>,
    checks_revocation: bool,
    standard: Arc<WebPkiServerVerifier>,
}

impl Trust {
    pub fn new(
        mut certificates: Vec<CertificateDer<'static>>,
        mut lists: Vec<CertificateRevocationListDer<'static>>,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self> {
        // rustls takes a root on trust: it looks neither at its dates, nor for it in a revocation
        // list.
        let checks_revocation = !lists.is_empty();
        certificates.retain(|root| {
            X509::parse(root)
                .ok()
                .is_none_or(|root| root.check_dates(UnixTime::now()).is_ok())
        });
        let (intermediates, roots): (Vec<_>, Vec<_>) = certificates.into_iter().partition(|root| {
            checks_revocation && X509::parse(root).is_ok_and(|root| !root.is_self_issued())
        });
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        if store.is_empty() {
            fail!(
                "sslrootcert has no root certificate that is valid now; get the current one for \
                 this server"
            );
        }
        // rustls reads only the first list of an issuer, so that must be the newest.
        lists.sort_by_cached_key(|list| {
            Reverse(
                CertificateList::from_der(list)
                    .ok()
                    .map(|list| list.tbs_cert_list.this_update.to_unix_duration()),
            )
        });
        let standard = WebPkiServerVerifier::builder_with_provider(Arc::new(store), Arc::clone(provider))
            .with_crls(lists)
            .enforce_revocation_expiration()
            .build()
            .context("cannot use the revocation list of sslcrl, sslcrldir or root.crl, which must be of version 2")?;
        Ok(Self {
            roots,
            intermediates,
            checks_revocation,
            standard,
        })
    }
}

/// Without `trust` it only encrypts, as libpq's `require` does.
#[derive(Debug)]
pub(super) struct Verifier {
    pub trust: Option<Trust>,
    pub checks_name: bool,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn verify_chain(
        &self,
        trust: &Trust,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let is_root = trust.roots.contains(certificate);
        match X509::parse(certificate) {
            Ok(parsed) if trust.checks_revocation && (is_root || parsed.is_version_1()) => {
                Err(Error::General(
                    "sslcrl cannot be checked for a certificate that is self-signed or of X.509 \
                     version 1; have a version 3 certificate issued for the server"
                        .to_owned(),
                ))
            }
            Ok(parsed) if is_root => parsed.check_dates(now),
            Ok(parsed) if parsed.is_version_1() => {
                parsed.verify_chain(intermediates, &trust.roots, now, self.algorithms.all)
            }
            _ => {
                let intermediates = [intermediates, &trust.intermediates].concat();
                match trust
                    .standard
                    .verify_server_cert(certificate, &intermediates, host, &[], now)
                {
                    // The name is checked last, so the chain is good.
                    Err(Error::InvalidCertificate(
                        CertificateError::NotValidForName
                        | CertificateError::NotValidForNameContext { .. },
                    )) => Ok(()),
                    outcome => outcome.map(drop),
                }
            }
        }
    }

    /// The handshake's signature, for a certificate that rustls cannot parse.
    fn verify_with_key(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let scheme = self
            .algorithms
            .mapping
            .iter()
            .find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = scheme.map_or(&[][..], |(_, algorithms)| algorithms);
        if X509::parse(certificate)?.has_signed(
            message,
            signed.signature(),
            algorithms.iter().copied(),
        ) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }
}

fn verify_name<'a>(
    certificate: &CertificateDer<'_>,
    mut issuers: impl Iterator<Item = &'a CertificateDer<'a>>,
    host: &ServerName<'_>,
) -> Result<(), Error> {
    let standard = match ParsedCertificate::try_from(certificate) {
        Ok(parsed) => verify_server_name(&parsed, host),
        Err(_) => Err(CertificateError::NotValidForName.into()),
    };
    // An issuer's name constraints were checked against the alternative names only.
    let is_named = standard.is_err()
        && X509::parse(certificate).is_ok_and(|parsed| parsed.has_common_name(host))
        && issuers
            .all(|issuer| X509::parse(issuer).is_ok_and(|issuer| !issuer.has_name_constraints()));
    if is_named { Ok(()) } else { standard }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(trust) = &self.trust {
            self.verify_chain(trust, certificate, intermediates, host, now)?;
            if self.checks_name {
                verify_name(
                    certificate,
                    intermediates
                        .iter()
                        .chain(&trust.intermediates)
                        .chain(&trust.roots),
                    host,
                )?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match ParsedCertificate::try_from(certificate) {
            Ok(_) => crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms),
            Err(_) => self.verify_with_key(message, certificate, signed),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = match ParsedCertificate::try_from(certificate) {
            Ok(parsed) => parsed.subject_public_key_info(),
            Err(_) => X509::parse(certificate)?.public_key()?,
        };
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
