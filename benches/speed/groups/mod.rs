//! The races. In each, a ratio above 1 means slower than the first row.

mod files;
mod operating;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;

use anyhow::{Context, Result};

use crate::data::Total;
use crate::harness::Bench;
#[cfg(feature = "xml")]
pub use sqlite::xml_components;

type Group = fn(&Bench) -> Result<()>;

const GROUPS: &[(&str, Group)] = &[
    ("sqlite", sqlite::main_job),
    ("faults", sqlite::faults),
    ("interfaces", sqlite::interfaces),
    ("shapes", sqlite::shapes),
    ("parallel", sqlite::parallel),
    ("csv-to-csv", files::csv_to_csv),
    ("leniency", files::leniency),
    ("formats", files::formats),
    ("loop-alone", operating::loop_alone),
    ("resume", operating::resume),
    ("history", operating::history),
    ("memory", files::memory),
    #[cfg(feature = "postgres")]
    ("postgres", postgres::loads),
    #[cfg(feature = "postgres")]
    ("query", postgres::queries),
    #[cfg(feature = "postgres")]
    ("workers", postgres::workers),
];

pub fn run(bench: &Bench) -> Result<()> {
    GROUPS
        .iter()
        .filter(|(name, _)| bench.wants(name))
        .try_for_each(|(_, group)| group(bench))
}

/// The total on the first line of a contender's output.
fn printed(output: &str) -> Result<Total> {
    let (rows, ratings) = output
        .lines()
        .next()
        .and_then(|line| line.split_once(' '))
        .context("no total was printed")?;
    Ok((rows.parse()?, ratings.parse()?))
}
