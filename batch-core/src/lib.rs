//! The vocabulary of `batch-runtime`: errors, typed rows, and the traits of readers, writers, file
//! formats, stores and databases.
//!
//! A program depends on `batch-runtime`, which re-exports what it needs from here. A connector
//! depends on this crate alone.

// Each module imports only from those above it; the blank lines keep this order.
pub mod error;

pub mod path;

pub mod stop;

pub mod store;

pub mod record;

pub mod db;

pub mod item;

pub mod file;

pub mod engine;
