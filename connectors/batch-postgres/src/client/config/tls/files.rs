//! The certificates, revocation lists and key that the settings name, or that lie in
//! `~/.postgresql`.

use std::path::{Path, PathBuf};

use batch_core::error::{Context, Result, fail};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::{Mode, Parameters};

/// The file that a keyword names, or else the default file if it exists.
fn locate(parameters: &Parameters, keyword: &str, default: &str) -> Option<PathBuf> {
    let default = || {
        Some(std::env::home_dir()?.join(".postgresql").join(default)).filter(|path| path.exists())
    };
    parameters.get(keyword).map(PathBuf::from).or_else(default)
}

/// The objects of a PEM file, which must have at least one.
fn read<T: PemObject>(parameters: &Parameters, keyword: &str, path: &Path) -> Result<Vec<T>> {
    let context = || {
        format!(
            "cannot use {} as {}",
            path.display(),
            parameters.describe(keyword)
        )
    };
    let objects: Vec<T> = T::pem_file_iter(path)
        .and_then(Iterator::collect)
        .with_context(context)?;
    if objects.is_empty() {
        fail!("{}: it has nothing of that kind in PEM format", context());
    }
    Ok(objects)
}

/// The certificates to trust. `None` means that the server's is not checked.
pub(super) fn roots(
    parameters: &Parameters,
    mode: Mode,
) -> Result<Option<Vec<CertificateDer<'static>>>> {
    match locate(parameters, "sslrootcert", "root.crt") {
        Some(path) if path == Path::new("system") => {
            Ok(Some(rustls_native_certs::load_native_certs().certs))
        }
        Some(path) if path.exists() || mode >= Mode::Require => {
            read(parameters, "sslrootcert", &path).map(Some)
        }
        None if mode >= Mode::VerifyCa => {
            fail!(
                "this {} needs sslrootcert=FILE, or sslrootcert=system",
                parameters.describe("sslmode")
            )
        }
        _ => Ok(None),
    }
}

pub(super) fn revocation_lists(
    parameters: &Parameters,
) -> Result<Vec<CertificateRevocationListDer<'static>>> {
    let directory = parameters.get("sslcrldir");
    let takes_default = directory.is_none() && parameters.get("sslrootcert") != Some("system");
    let file = locate(parameters, "sslcrl", "root.crl")
        .filter(|_| takes_default || parameters.get("sslcrl").is_some());
    let mut lists = file.map_or(Ok(Vec::new()), |file| read(parameters, "sslcrl", &file))?;
    if let Some(directory) = directory {
        let pattern = format!("{}/*.r[0-9]*", glob::Pattern::escape(directory));
        let files = glob::glob(&pattern)?.collect::<Result<Vec<_>, _>>()?;
        if files.is_empty() {
            fail!(
                "{} has no revocation list; run `openssl rehash {directory}`",
                parameters.describe("sslcrldir")
            );
        }
        for file in files {
            lists.extend(read(parameters, "sslcrldir", &file)?);
        }
    }
    Ok(lists)
}

/// The client's certificate and key. Without a certificate, it is for the server to say whether it
/// needs one.
pub(super) fn identity(
    parameters: &Parameters,
    provider: &CryptoProvider,
) -> Result<Option<CertifiedKey>> {
    let is_wanted = parameters.get("sslcertmode") != Some("disable");
    let Some(chain) =
        locate(parameters, "sslcert", "postgresql.crt").filter(|path| is_wanted && path.exists())
    else {
        return Ok(None);
    };
    let Some(key) = locate(parameters, "sslkey", "postgresql.key") else {
        fail!(
            "the client certificate {} has no key; give sslkey=FILE, or sslcertmode=disable",
            chain.display()
        );
    };
    let key = private_key(&key)
        .and_then(|key| Ok(provider.key_provider.load_private_key(key)?))
        .with_context(|| {
            format!(
                "cannot use {} as {}",
                key.display(),
                parameters.describe("sslkey")
            )
        })?;
    // The constructor that compares key and certificate refuses X.509 version 1. The server
    // compares them anyway.
    Ok(Some(CertifiedKey::new(
        read(parameters, "sslcert", &chain)?,
        key,
    )))
}

/// The parser's errors are dropped, since they can quote the file.
fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    let content = std::fs::read(path)?;
    if String::from_utf8_lossy(&content).contains("ENCRYPTED") {
        fail!("it is encrypted, and sslpassword is not supported; decrypt it with `openssl pkey`");
    }
    let key = PrivateKeyDer::from_pem_slice(&content)
        .ok()
        .or_else(|| PrivateKeyDer::try_from(content).ok());
    key.context("it has no private key in PEM or DER format")
}
