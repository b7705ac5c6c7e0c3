//! The password file, whose lines are `host:port:database:user:password`.

use std::path::PathBuf;

use super::parameters::Parameters;

pub(super) struct PasswordFile(Vec<u8>);

impl PasswordFile {
    /// `None` if the file is missing, or others can read it.
    pub fn read(parameters: &Parameters) -> Option<Self> {
        let file = parameters
            .get("passfile")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".pgpass")))?;
        #[cfg(unix)]
        if std::os::unix::fs::PermissionsExt::mode(&file.metadata().ok()?.permissions()) & 0o077
            != 0
        {
            tracing::warn!(file = %file.display(), "the password file is ignored, because others can read it");
            return None;
        }
        std::fs::read(file).ok().map(Self)
    }

    /// The password of the first line that fits the host, port, database and user.
    pub fn find(&self, wanted: [&str; 4]) -> Option<Vec<u8>> {
        self.0
            .split(|byte| *byte == b'\n')
            .filter(|line| !line.starts_with(b"#"))
            .find_map(|line| {
                let mut rest = line.strip_suffix(b"\r").unwrap_or(line);
                for wanted in wanted {
                    let is_wildcard = rest.starts_with(b"*:");
                    let (field, after) = first_field(rest);
                    rest = after.filter(|_| is_wildcard || field == wanted.as_bytes())?;
                }
                Some(first_field(rest).0)
            })
    }
}

/// The first field without its escapes, and what follows its colon.
fn first_field(line: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let mut field = Vec::new();
    let mut bytes = line.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b':' => return (field, Some(bytes.as_slice())),
            b'\\' => field.push(*bytes.next().unwrap_or(byte)),
            _ => field.push(*byte),
        }
    }
    (field, None)
}
