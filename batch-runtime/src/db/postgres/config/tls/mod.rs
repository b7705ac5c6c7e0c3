//! libpq's `sslmode`, on rustls.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::{Config, config::SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{Context, Result, fail};

pub(super) fn configure(config: &mut Config, parameters: &HashMap<&str, String>) -> Result<MakeRustlsConnect> {
    let file = |name: &str, default: &str| {
        let usual = || Some(std::env::home_dir()?.join(".postgresql").join(default)).filter(|path| path.exists());
        parameters.get(name).map(PathBuf::from).or_else(usual)
    };
    let root_file = file("sslrootcert", "root.crt");
    let system_roots = root_file.as_deref() == Some(Path::new("system"));
    let mode = parameters.get("sslmode").map_or(if system_roots { "verify-full" } else { "prefer" }, String::as_str);
    config.ssl_mode(match mode {
        _ if system_roots && mode != "verify-full" => fail!("sslrootcert=system needs sslmode=verify-full"),
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => fail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
    });
    let roots = match root_file.filter(|_| config.get_ssl_mode() == SslMode::Require) {
        Some(_) if system_roots => Some(rustls_native_certs::load_native_certs().certs),
        Some(path) => Some(certificates(&path)?),
        None if mode.starts_with("verify") => fail!("sslmode={mode} needs sslrootcert=FILE, or sslrootcert=system"),
        None => None,
    };
    let roots = roots.map(|certificates| {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates.iter().cloned());
        (store, certificates)
    });
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds with only a C compiler")]
    let provider = Arc::new(ring::default_provider());
    let verifier =
        Verifier { roots, checks_name: mode == "verify-full", algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(MakeRustlsConnect::new(match file("sslcert", "postgresql.crt").zip(file("sslkey", "postgresql.key")) {
        Some((chain, key)) => {
            let key =
                PrivateKeyDer::from_pem_file(&key).with_context(|| format!("cannot read the key {}", key.display()))?;
            builder.with_client_auth_cert(certificates(&chain)?, key)?
        }
        None => builder.with_no_client_auth(),
    }))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read the certificates in {}", path.display()))
}

/// Without roots it only encrypts, as libpq's `require` does.
#[derive(Debug)]
struct Verifier {
    roots: Option<(RootCertStore, Vec<CertificateDer<'static>>)>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some((store, roots)) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // A self-signed server certificate is commonly given as its own root.
            if !roots.contains(certificate) {
                verify_server_cert_signed_by_trust_anchor(&parsed, store, intermediates, now, self.algorithms.all)?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
