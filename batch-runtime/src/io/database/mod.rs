//! Reading queries and writing tables, on any database.

mod key;
mod order_by;
mod pages;
mod query_reader;
mod sql_writer;
mod table_writer;
mod views;

pub use key::KeyBounds;
pub use query_reader::QueryReader;
pub use sql_writer::SqlWriter;
pub use table_writer::TableWriter;
