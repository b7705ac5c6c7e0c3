//! Paths, which may be URLs.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// What stands before `://`, if the path is a URL.
pub fn scheme_of(path: &Path) -> Option<&str> {
    let (scheme, _) = path.to_str()?.split_once("://")?;
    (scheme.len() > 1
        && scheme
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-.:".contains(c)))
    .then_some(scheme)
}

/// The path from the root, without following links. A URL stays as it is.
pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path)
        .ok()
        .filter(|_| scheme_of(path).is_none())
        .unwrap_or_else(|| path.to_owned())
}

/// Refuses a URL, which the file system would take for a directory named `s3:`.
pub fn refuse_url(path: &Path) -> io::Result<()> {
    let refusal = |scheme| {
        io::Error::other(format!(
            "`{scheme}://` is not supported here; give the path of a local file. For a store of your own, \
             take the URL as a `String`, and give the reader or writer that `.store(..)`"
        ))
    };
    scheme_of(path).map(refusal).map_or(Ok(()), Err)
}

/// The one spelling of a path, with every link followed. Its last parts need not exist.
pub fn resolve(path: &Path) -> PathBuf {
    let mut path = absolute(path);
    if scheme_of(&path).is_some() {
        return path;
    }
    for _ in 0..MAX_LINKS {
        let Ok(linked) = fs::read_link(&path) else {
            break;
        };
        path = path.with_file_name("").join(linked);
    }
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(resolved), ..) => resolved,
        (_, Some(directory), Some(name)) => resolve_directory(directory).join(name),
        _ => path,
    }
}

fn resolve_directory(directory: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in directory.components() {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            other => resolved.push(other),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}
