//! libpq's TLS settings, on rustls.

mod files;
mod verifier;
mod x509;

use std::sync::Arc;

use batch_core::error::{Result, fail};
use rustls::crypto::ring;
use rustls::sign::SingleCertAndKey;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;
use verifier::{Trust, Verifier};

use super::parameters::Parameters;
use super::server::Server;

/// `sslmode`, from the weakest to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: &[(&str, Mode)] = &[
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

#[derive(Clone)]
pub(super) struct Tls {
    mode: Mode,
    pub negotiation: SslNegotiation,
    pub connector: MakeRustlsConnect,
}

impl Tls {
    pub fn new(parameters: &Parameters, servers: &[Server]) -> Result<Self> {
        let has_system_roots = parameters.get("sslrootcert") == Some("system");
        let default = if has_system_roots {
            Mode::VerifyFull
        } else {
            Mode::Prefer
        };
        let mode = parameters.choice("sslmode", MODES)?.unwrap_or(default);
        if has_system_roots && mode != Mode::VerifyFull {
            fail!("sslrootcert=system needs sslmode=verify-full");
        }
        let negotiations = [
            ("postgres", SslNegotiation::Postgres),
            ("direct", SslNegotiation::Direct),
        ];
        let negotiation = parameters
            .choice("sslnegotiation", &negotiations)?
            .unwrap_or_default();
        if negotiation == SslNegotiation::Direct && mode < Mode::Require {
            fail!(
                "a direct {} needs sslmode=require or stronger",
                parameters.describe("sslnegotiation")
            );
        }
        // A socket has no TLS, and so needs none of its files.
        let mode = if servers.iter().all(Server::is_socket) {
            Mode::Disable
        } else {
            mode
        };
        Ok(Self {
            mode,
            negotiation,
            connector: MakeRustlsConnect::new(client_config(parameters, mode)?),
        })
    }

    /// What to try first, and what to try if that is turned down.
    pub fn modes(&self, server: &Server) -> (SslMode, Option<SslMode>) {
        match self.mode {
            _ if server.is_socket() => (SslMode::Disable, None),
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Prefer)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (SslMode::Require, None),
        }
    }
}

fn client_config(parameters: &Parameters, mode: Mode) -> Result<ClientConfig> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds in seconds with only a C compiler"
    )]
    let provider = Arc::new(ring::default_provider());
    let mut verifier = Verifier {
        trust: None,
        checks_name: mode == Mode::VerifyFull,
        algorithms: provider.signature_verification_algorithms,
    };
    let mut identity = None;
    if mode != Mode::Disable {
        if let Some(roots) = files::roots(parameters, mode)? {
            verifier.trust = Some(Trust::new(
                roots,
                files::revocation_lists(parameters)?,
                &provider,
            )?);
        }
        identity = files::identity(parameters, &provider)?;
    }
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions(parameters)?)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity {
        Some(identity) => {
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = parameters
        .text("sslsni")
        .is_none_or(|value| value.starts_with('1'));
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}

fn versions(parameters: &Parameters) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let minor_versions = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let bound = |keyword| {
        parameters
            .get(keyword)
            .map_or(Ok(None), |_| parameters.choice(keyword, &minor_versions))
    };
    let range = bound("ssl_min_protocol_version")?.unwrap_or(2)
        ..=bound("ssl_max_protocol_version")?.unwrap_or(3);
    let versions: Vec<_> = [(3, &TLS13), (2, &TLS12)]
        .iter()
        .filter(|(minor, _)| range.contains(minor))
        .map(|pair| pair.1)
        .collect();
    if versions.is_empty() {
        fail!(
            "{} and {} must leave TLSv1.2 or TLSv1.3",
            parameters.describe("ssl_min_protocol_version"),
            parameters.describe("ssl_max_protocol_version")
        );
    }
    Ok(versions)
}
