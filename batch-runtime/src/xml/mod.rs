//! Job definitions in Spring Batch's XML namespace.
//!
//! The program registers its readers, processors, writers, tasklets, deciders and errors by name in
//! [`Components`], and a file wires them into jobs. A loaded job is an ordinary [`JobDefinition`].

mod check;
mod components;
mod element;
mod erased;
mod flow;
mod graph;
mod parse;
mod pattern;
mod step;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use components::Components;
pub use flow::{ExitStatus, Outcome};

use crate::{Context, JobDefinition, Result};

impl Components {
    /// The jobs that a file defines. All of the file is checked, and an error names its line.
    ///
    /// The file is UTF-8, at most 1 MiB long and 32 elements deep, and has no `DOCTYPE`.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Vec<JobDefinition>> {
        let load = || {
            let mut bytes = Vec::new();
            File::open(&path)?
                .take(element::MAX_BYTES as u64 + 1)
                .read_to_end(&mut bytes)?;
            self.parse(bytes)
        };
        load().with_context(|| format!("cannot load the jobs of {}", path.as_ref().display()))
    }

    /// As [`load`](Self::load), for XML that is in memory.
    pub fn parse(&self, xml: impl AsRef<[u8]>) -> Result<Vec<JobDefinition>> {
        self.check_names()?;
        let document = element::document(xml.as_ref())?;
        parse::jobs(element::Element::root(&document), self)
    }
}
