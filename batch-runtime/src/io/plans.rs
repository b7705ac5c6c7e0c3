//! The usual ways to partition a step.

use std::path::{Path, PathBuf};

use batch_core::db::sql::quote;
use batch_core::db::{Database, OpenMode};
use batch_core::error::{Result, fail};
use batch_core::file::Format;
use batch_files::{FileReader, LocalStore, Slice, matching_files};
use serde::{Deserialize, Serialize};

use crate::step::Plan;

impl<'a> Plan<'a, PathBuf> {
    /// A partition for each file that matches a pattern such as `in/*.csv`.
    pub fn files(pattern: impl AsRef<Path> + 'a) -> Self {
        Self::new(move |_| {
            let files = matching_files(&LocalStore, pattern.as_ref())?;
            Ok(files.into_iter().map(|file| file.path).collect::<Vec<_>>())
        })
    }
}

/// A range of an integer key, both ends included. Bind it to a query that has
/// `BETWEEN :first AND :last`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRange {
    /// The least key.
    pub first: i64,
    /// The greatest key.
    pub last: i64,
}

impl<'a> Plan<'a, KeyRange> {
    /// Ranges of equal width that cover an integer column of a table in the job's database.
    pub fn key_ranges(table: &'a str, key: &'a str, count: usize) -> Self {
        Self::new(move |db| ranges(db, table, key, count))
    }

    /// As [`key_ranges`](Self::key_ranges), for a table in another database.
    pub fn key_ranges_in(
        database: impl AsRef<Path> + 'a,
        table: &'a str,
        key: &'a str,
        count: usize,
    ) -> Self {
        Self::new(move |_| {
            ranges(
                &Database::open_with(database.as_ref(), OpenMode::Existing)?.connect()?,
                table,
                key,
                count,
            )
        })
    }
}

fn ranges(db: &batch_core::db::Db, table: &str, key: &str, count: usize) -> Result<Vec<KeyRange>> {
    // With its table's name, SQLite cannot take a misspelt column for a string.
    let table = table
        .splitn(2, '.')
        .map(quote)
        .collect::<Vec<_>>()
        .join(".");
    let key = format!("t.{}", quote(key));
    let sql = format!(
        "SELECT (SELECT min({key}) FROM {table} t), (SELECT max({key}) FROM {table} t), EXISTS \
         (SELECT 1 FROM {table} t WHERE {key} IS NULL)"
    );
    let (least, greatest, has_null): (Option<i64>, Option<i64>, bool) = db.query_one(&sql, ())?;
    if has_null {
        fail!("the key is NULL in some rows of {table}, which no range would hold");
    }
    let Some((least, greatest)) = least.zip(greatest) else {
        return Ok(Vec::new());
    };
    let least = i128::from(least);
    let span = i128::from(greatest) - least + 1;
    let count = (count as i128).clamp(1, span.min(1 << 20));
    Ok((0..count)
        .map(|part| KeyRange {
            first: (least + span * part / count) as i64,
            last: (least + span * (part + 1) / count - 1) as i64,
        })
        .collect())
}

impl<'a> Plan<'a, Slice> {
    /// About equal slices of one large file, for [`FileReader::slice`].
    ///
    /// The reader goes through the file once to find where records start, so a quoted line break
    /// is never cut. Give it the options that the partitions will have.
    pub fn slices<T, F: Format<T> + 'a>(
        mut reader: FileReader<F, T, F::Cursor>,
        count: usize,
    ) -> Self
    where
        T: 'a,
        F::Cursor: 'a,
    {
        let mut plan = Self::new(move |_| reader.find_slices(count));
        plan.upgrade = Some(Slice::upgrade);
        plan
    }
}
