//! What each format makes of awkward files, and that it reads back what it wrote.

mod delimited;
mod ignored;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "xlsx")]
mod xlsx;

mod stores;
mod support;
#[cfg(any(feature = "parquet", feature = "xlsx"))]
mod typed_output;
