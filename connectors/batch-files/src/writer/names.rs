//! The names of an output's files, published and hidden.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use batch_core::store::Store;

use crate::compression::Compression;

pub(super) const MAX_FILES: usize = 10_000;

/// A hidden file of one output.
#[derive(Clone, Copy)]
pub(super) enum Hidden {
    /// The records of the file with this index.
    Partial(usize),
    /// That file, compressed or converted.
    Ready(usize),
    /// The extents of the full files of a series, which would make each checkpoint longer than the
    /// last.
    Index,
}

impl Hidden {
    pub fn index(self) -> usize {
        match self {
            Self::Partial(index) | Self::Ready(index) => index,
            Self::Index => 0,
        }
    }
}

pub(super) struct Names {
    pub store: Arc<dyn Store>,
    path: PathBuf,
    pub is_series: bool,
    /// Makes the hidden names this writer's own.
    key: String,
}

impl Names {
    pub fn new(store: Arc<dyn Store>, path: &Path, is_series: bool, step_key: &str) -> Self {
        // Two writers of one step may have names that differ only past what a hidden name keeps.
        let of_path = xxhash_rust::xxh3::xxh3_64(path.as_os_str().as_encoded_bytes()) as u16;
        Self {
            store,
            path: path.to_owned(),
            is_series,
            key: format!("{step_key}{of_path:04x}"),
        }
    }

    /// Where a file is published. If that is a link, it is the file behind it that is replaced.
    pub fn target(&self, index: usize) -> PathBuf {
        self.store.resolve(&self.as_given(index))
    }

    pub fn as_given(&self, index: usize) -> PathBuf {
        if self.is_series {
            numbered(&self.path, &format!("{:05}", index + 1))
        } else {
            self.path.clone()
        }
    }

    /// The file whose permissions a new one takes: its predecessor, or else the first of the
    /// series.
    pub fn model(&self, index: usize) -> PathBuf {
        Some(self.as_given(index))
            .filter(|own| index > 0 && self.store.check_target(own).is_ok() && self.exists(own))
            .unwrap_or_else(|| self.as_given(0))
    }

    pub fn exists(&self, path: &Path) -> bool {
        !self
            .store
            .open(path)
            .is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
    }

    /// The name under which the whole output is claimed.
    pub fn whole(&self) -> PathBuf {
        if self.is_series {
            numbered(&self.path, "*")
        } else {
            self.path.clone()
        }
    }

    /// Generation 0 is format version 1, whose names have no generation and stand beside a link.
    pub fn hidden(&self, hidden: Hidden, generation: u32) -> PathBuf {
        let index = hidden.index();
        let stage = match hidden {
            Hidden::Partial(_) => "partial",
            Hidden::Ready(_) => "ready",
            Hidden::Index => "index",
        };
        match generation {
            0 => self
                .path
                .with_file_name(format!("{}-{index}.{stage}", self.prefix(index))),
            _ => self.target(index).with_file_name(format!(
                "{}-{index}.{generation}.{stage}",
                self.prefix(index)
            )),
        }
    }

    /// A file whose length is the number of files that have been renamed.
    pub fn receipt(&self) -> PathBuf {
        self.target(0)
            .with_file_name(format!("{}.receipt", self.prefix(0)))
    }

    /// Whether this is one of the names that `hidden` gives.
    pub fn is_hidden(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with('.') && name.contains(&format!(".{}-", self.key))
    }

    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn prefix(&self, index: usize) -> String {
        let name: String = self
            .as_given(index)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .chars()
            .take(50)
            .collect();
        format!(".{name}.{}", self.key)
    }
}

/// A file's name before and from its extension, which for a compressed file has two parts.
fn split_name(path: &Path) -> (String, String) {
    let mut name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let plain = if Compression::of(path) == Compression::None {
        name.len()
    } else {
        name.rfind('.').unwrap_or(0)
    };
    let extensions = name.split_off(name[..plain].rfind('.').unwrap_or(plain));
    (name, extensions)
}

fn numbered(path: &Path, number: &str) -> PathBuf {
    let (stem, extensions) = split_name(path);
    path.with_file_name(format!("{stem}-{number}{extensions}"))
}
