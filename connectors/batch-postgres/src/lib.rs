//! PostgreSQL, for `batch-runtime`, which re-exports all that programs need from here.

#[cfg(feature = "client")]
mod client;
mod dialect;

use batch_core::db::{self, Connector};
pub use dialect::PostgresDialect;
#[cfg(feature = "client")]
pub use {client::PostgresExt, tokio_postgres};

db::register!(Connector {
    schemes: &["postgres", "postgresql"],
    usage: "a postgres:// URL",
    #[cfg(feature = "client")]
    open: |url, _| Ok(Box::new(client::Postgres::new(&url.to_string_lossy())?)),
    #[cfg(not(feature = "client"))]
    open: |_, _| batch_core::fail!(
        "this program was built without PostgreSQL; turn on the `postgres` feature of batch-runtime"
    ),
});
