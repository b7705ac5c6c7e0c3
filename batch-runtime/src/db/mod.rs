//! Databases and transactions. `dialect/` has the SQL that differs between them, and `sqlite/` and
//! `postgres/` the drivers and catalogs.

mod bulk;
mod catalog;
mod connection;
mod database;
mod deferred;
mod dialect;
mod driver;
mod dry_run;
mod insert;
mod load;
mod loaded;
mod local_locks;
mod location;
#[cfg(feature = "postgres")]
mod postgres;
mod runs;
mod sql;
mod sqlite;
mod table;
mod witnesses;

pub(crate) use bulk::BulkInsert;
pub(crate) use catalog::{Catalog, DeferredConstraint, View};
pub use connection::Db;
pub(crate) use database::Access;
pub use database::Database;
pub(crate) use deferred::DeferredChecks;
pub(crate) use dialect::Dialect;
pub(crate) use driver::{Backend, Driver, Lease, Meanwhile, Op, Reply};
pub(crate) use insert::{Insert, OnConflict, place_of};
pub(crate) use load::Load;
pub use loaded::Loaded;
use loaded::Stamp;
pub(crate) use runs::{Run, for_each_run};
pub(crate) use sql::{Change, Statement, Verb, is_any, is_blank, quote, tokens, unquoted};
pub(crate) use sqlite::Affinity;
pub(crate) use table::{MAX_VIEW_DEPTH, Table, TableName};
