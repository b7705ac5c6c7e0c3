//! What differs between the versions of rusqlite that this builds with.
//!
//! A program can link only one SQLite, so we take whichever rusqlite goes with that of its other
//! crates.

use batch_core::error::Result;

use super::classify;

/// The answer of a method that can fail only in later versions.
pub(super) trait MayFail<T> {
    fn into_result(self) -> Result<T>;
}

impl MayFail<()> for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl MayFail<i32> for i32 {
    fn into_result(self) -> Result<i32> {
        Ok(self)
    }
}

impl<T> MayFail<T> for rusqlite::Result<T> {
    fn into_result(self) -> Result<T> {
        self.map_err(classify)
    }
}

#[allow(
    clippy::useless_conversion,
    reason = "it is a `NonZeroI32` in later versions"
)]
pub(super) fn extended_code(error: &rusqlite::Error) -> Option<i32> {
    error.sqlite_error().map(|error| error.extended_code.into())
}

#[allow(
    clippy::useless_conversion,
    reason = "it is a `Vec` in earlier versions"
)]
pub(super) fn column_names(statement: &rusqlite::Statement<'_>) -> Vec<String> {
    statement
        .column_names()
        .into_iter()
        .map(str::to_owned)
        .collect()
}
