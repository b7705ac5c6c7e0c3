//! Service files, which keep connection settings in sections such as `[shop]`.

use std::path::{Path, PathBuf};

use batch_core::error::{Context, Result, fail};

use super::parameters::{Pair, pair, variable};

/// libpq's is chosen when it is built. This is Debian's.
const SYSTEM_DIRECTORY: &str = "/etc/postgresql-common";

/// The settings of a service and their file: the user's own if it has the service, or else the
/// system's.
pub(super) fn find(service: &str, named_file: Option<&str>) -> Result<(PathBuf, Vec<Pair>)> {
    let own = named_file
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".pg_service.conf")));
    let system = Path::new(
        variable("PGSYSCONFDIR")
            .as_deref()
            .unwrap_or(SYSTEM_DIRECTORY),
    )
    .join("pg_service.conf");
    let files: Vec<PathBuf> = own.into_iter().chain([system]).collect();
    for file in files
        .iter()
        .filter(|file| file.exists() || file.to_str() == named_file)
    {
        let pairs = read(file, service)
            .with_context(|| format!("cannot read the service file {}", file.display()))?;
        if let Some(pairs) = pairs {
            return Ok((file.clone(), pairs));
        }
    }
    let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
    fail!(
        "the service `{service}` is not defined in {}; name its file in PGSERVICEFILE",
        files.join(" or ")
    )
}

fn read(file: &Path, service: &str) -> Result<Option<Vec<Pair>>> {
    let content = std::fs::read(file)?;
    let heading = format!("[{service}]");
    let mut lines = content
        .split(|byte| *byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .zip(1..);
    if !lines.any(|(line, _)| line.starts_with(heading.as_bytes())) {
        return Ok(None);
    }
    lines
        .take_while(|(line, _)| !line.starts_with(b"["))
        .filter(|(line, _)| !line.is_empty() && !line.starts_with(b"#"))
        .map(|(line, number)| parse_line(line).with_context(|| format!("line {number}")))
        .collect::<Result<_>>()
        .map(Some)
}

/// An error does not show the line, which may hold a password.
fn parse_line(line: &[u8]) -> Result<Pair> {
    if line.starts_with(b"ldap") {
        fail!("LDAP lookup is not supported; write the settings into the file");
    }
    let equals = line.iter().position(|byte| *byte == b'=');
    match equals.and_then(|at| pair(str::from_utf8(&line[..at]).ok()?, line[at + 1..].to_vec())) {
        Some(("service" | "servicefile", _)) => {
            fail!("a service cannot refer to another; copy its settings here")
        }
        Some(pair) => Ok(pair),
        None => {
            fail!("expected keyword=value, with a connection keyword and no spaces around the =")
        }
    }
}
