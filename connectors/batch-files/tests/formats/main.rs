//! What each format makes of awkward files, and that it reads back what it wrote.

mod delimited;
mod encodings;
mod fixed_width;
mod ignored;
mod inputs;
mod json;
#[cfg(feature = "parquet")]
mod parquet;
mod totals;
#[cfg(feature = "xlsx")]
mod xlsx;
#[cfg(feature = "xml")]
mod xml;

mod stores;
mod support;
mod typed_output;
