//! Replacing a file whole: where its successor is made, and who may read it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// What stands before `://`, if the path is a URL.
pub(crate) fn scheme_of(path: &Path) -> Option<&str> {
    let (scheme, _) = path.to_str()?.split_once("://")?;
    (scheme.len() > 1
        && scheme
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-.:".contains(c)))
    .then_some(scheme)
}

/// A URL stays as it is.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path)
        .ok()
        .filter(|_| scheme_of(path).is_none())
        .unwrap_or_else(|| path.to_owned())
}

/// Refuses a URL, which the file system would take for a directory named `s3:`.
pub(crate) fn refuse_url(path: &Path) -> io::Result<()> {
    let refusal = |scheme| {
        io::Error::other(format!(
            "`{scheme}://` is not supported; give the path of a local file"
        ))
    };
    scheme_of(path).map(refusal).map_or(Ok(()), Err)
}

/// Refuses a path that a rename cannot replace, or should not.
pub(crate) fn check_replaceable(path: &Path) -> io::Result<()> {
    refuse_url(path)?;
    let names_directory = path.as_os_str().as_encoded_bytes().ends_with(b"/");
    if path.ends_with("-")
        || names_directory
        || fs::metadata(path).is_ok_and(|existing| !existing.is_file())
    {
        return Err(io::Error::other(
            "it is not a regular file, and only such a file can be made to appear whole",
        ));
    }
    Ok(())
}

/// The one spelling of a path, with every link followed. Its last parts need not exist.
pub(crate) fn resolve(path: &Path) -> PathBuf {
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

/// Whether two files have the same bytes.
pub(crate) fn are_equal(first: &Path, second: &Path) -> io::Result<bool> {
    let bytes =
        |path| File::open(path).map(|file| BufReader::new(file).bytes().map_while(io::Result::ok));
    Ok(first.metadata()?.len() == second.metadata()?.len() && bytes(first)?.eq(bytes(second)?))
}

/// Creates a file that is at no moment more open than `model`, if that exists.
pub(crate) fn create_like(path: &Path, model: &Path) -> io::Result<File> {
    remove_if_present(path)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    if model.exists() {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0);
    }
    let file = options.read(true).write(true).create_new(true).open(path)?;
    copy_access(model, &file)?;
    Ok(file)
}

/// Gives a file the mode of `model` and, where this user may, its owner and group.
#[cfg(unix)]
pub(crate) fn copy_access(model: &Path, file: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    let own = file.metadata()?;
    let Ok(model) = fs::metadata(model) else {
        // A model that has gone since the file was made must not leave it unreadable.
        return if own.mode() & 0o777 == 0 {
            file.set_permissions(fs::Permissions::from_mode(0o600))
        } else {
            Ok(())
        };
    };
    let mut mode = model.mode() & 0o777;
    if own.gid() != model.gid() && fchown(file, None, Some(model.gid())).is_err() {
        // The members of another group get no more than everyone had.
        mode &= 0o707 | (mode << 3);
    }
    if own.mode() & 0o777 != mode {
        file.set_permissions(fs::Permissions::from_mode(mode))?;
    }
    if own.uid() != model.uid() {
        // Only root may give a file away.
        let _ = fchown(file, Some(model.uid()), None);
    }
    Ok(())
}

#[cfg(not(unix))]
pub(crate) fn copy_access(_model: &Path, _file: &File) -> io::Result<()> {
    Ok(())
}

/// Opens a file of ours to read and write, even if it has the mode of a read-only model.
pub(crate) fn open_own(path: &Path) -> io::Result<File> {
    let open = || OpenOptions::new().read(true).write(true).open(path);
    match open() {
        #[cfg(unix)]
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            use std::os::unix::fs::PermissionsExt;
            let permissions = fs::metadata(path)?.permissions();
            fs::set_permissions(path, fs::Permissions::from_mode(permissions.mode() | 0o600))
                .map_err(|_| error)?;
            let file = open()?;
            file.set_permissions(permissions).map(|()| file)
        }
        opened => opened,
    }
}

pub(crate) fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// Makes a new or changed name survive a power loss. That is not possible on Windows, nor in a
/// directory that this user may not read.
pub(crate) fn flush_directory_of(path: &Path) -> io::Result<()> {
    match path.parent().filter(|_| cfg!(unix)).map(File::open) {
        Some(Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        Some(directory) => directory?.sync_all(),
        None => Ok(()),
    }
}
