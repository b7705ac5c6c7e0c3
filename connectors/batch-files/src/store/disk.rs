//! Replacing a file whole: where its successor is made, and who may read it.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::Path;

use batch_core::path::refuse_url;

/// Refuses a path that a rename cannot replace, or should not.
pub(super) fn check_replaceable(path: &Path) -> io::Result<()> {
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

/// Creates a file that is at no moment more open than `model`, if that exists.
pub(super) fn create_like(path: &Path, model: &Path) -> io::Result<File> {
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
pub(super) fn copy_access(model: &Path, file: &File) -> io::Result<()> {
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
pub(super) fn copy_access(_model: &Path, _file: &File) -> io::Result<()> {
    Ok(())
}

/// Opens a file of ours to read and write, even if it has the mode of a read-only model.
pub(super) fn open_own(path: &Path) -> io::Result<File> {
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

pub(super) fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// Makes a new or changed name survive a power loss. That is not possible on Windows, nor in a
/// directory that this user may not read.
pub(super) fn flush_directory_of(path: &Path) -> io::Result<()> {
    match path.parent().filter(|_| cfg!(unix)).map(File::open) {
        Some(Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        Some(directory) => directory?.sync_all(),
        None => Ok(()),
    }
}
