//! Databases and transactions. `sqlite/` and `postgres/` hold all that differs between the two.

mod connection;
mod database;
mod deferred;
mod driver;
mod insert;
mod load;
mod loaded;
mod local_locks;
mod location;
#[cfg(feature = "postgres")]
mod postgres;
mod rehearsal;
mod sql;
mod sqlite;
mod table;

pub use connection::Db;
pub(crate) use database::Access;
pub use database::Database;
pub(crate) use deferred::DeferredChecks;
pub(crate) use driver::{Backend, Dialect, Driver, Lease, Meanwhile, Op, Reply};
pub(crate) use insert::{Insert, OnConflict};
pub(crate) use load::Load;
pub use loaded::Loaded;
pub(crate) use sql::{Change, Statement, Verb, quote, tokens};
pub(crate) use sqlite::Affinity;
pub(crate) use table::{Table, TableName};
