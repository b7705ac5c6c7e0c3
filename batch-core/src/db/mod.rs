//! Databases and transactions.
//!
//! Apart from [`Database`] and [`Db`], all that is here is unstable: any release may change it.
//!
//! | To add a database | Implement |
//! |---|---|
//! | Its SQL | [`Dialect`] |
//! | What it tells of its tables | [`Catalog`] |
//! | One connection | [`Executor`] and [`Driver`] |
//! | Connecting, and the locks that say who owns an execution | [`Backend`] and [`Lease`] |
//! | The locations that lead to it | A [`Connector`], given to [`register!`] |

mod backend;
mod bulk;
mod catalog;
pub(crate) mod connection;
mod connector;
mod database;
mod dialect;
mod driver;
mod dry_run;
mod insert;
mod intercept;
mod load;
mod loaded;
mod local_locks;
mod runs;
pub mod sql;
mod table;
mod witnesses;

pub use backend::{Backend, Lease};
pub use bulk::BulkInsert;
pub use catalog::{Catalog, DeferredConstraint, View};
pub use connection::Db;
pub use connector::{Connector, OpenMode};
pub use database::Database;
pub use dialect::{ColumnTypes, CopyPage, Dialect, ResultCopy};
pub use driver::{Begin, Commit, Driver, Executor, Guard, IdleWork, Reply};
pub use insert::{Insert, OnConflict, place_of};
pub use intercept::Intercept;
/// Makes a [`Connector`] known to [`Database::open`], in any program that links this crate.
pub use inventory::submit as register;
pub use load::Load;
pub use loaded::{Loaded, Stamp};
pub use local_locks::LocalLocks;
pub use runs::{Run, for_each_run};
use sql::{Statement, quote};
pub use table::{Conversion, MAX_VIEW_DEPTH, Table, TableName};
