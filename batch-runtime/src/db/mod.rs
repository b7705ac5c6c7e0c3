//! Databases and transactions. `sqlite/` and `postgres/` hold all that differs between the two.

mod connection;
mod database;
mod driver;
mod insert;
mod local_locks;
mod password;
#[cfg(feature = "postgres")]
mod postgres;
mod rehearsal;
mod sql;
mod sqlite;

pub use connection::Db;
pub(crate) use database::Access;
pub use database::Database;
pub(crate) use driver::{Backend, Dialect, Driver, Lease, Meanwhile, Op, Reply};
pub(crate) use insert::{Insert, OnConflict};
pub(crate) use password::{has_hidden_password, without_passwords};
pub(crate) use sql::{Statement, quote, tokens};
