//! Fills a new column of a large table in place: throttled, stoppable and resumable.
//!
//! ```console
//! cargo run --release --example backfill -- run seed --rows 200000
//! cargo run --release --example backfill -- run backfill --stop-after 3s
//! cargo run --release --example backfill -- run backfill --set normalize.rate_limit=unlimited
//! ```
//!
//! With `--features postgres` and `--database postgres://..` it does the same there.

use std::process::ExitCode;

use batch_runtime::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Customer {
    id: u64,
    email: String,
}

#[step]
fn create_customers(db: &Db) -> Result<()> {
    db.execute_batch(
        "CREATE TABLE IF NOT EXISTS customers (id BIGINT PRIMARY KEY, email TEXT NOT NULL, \
         email_key TEXT)",
    )
}

#[step(chunk = auto)]
fn invent(id: u64) -> Customer {
    Customer {
        id,
        email: format!(" Customer.{id}@Example.COM"),
    }
}

/// Make a table to practise on.
#[job]
fn seed(job: &Job, #[param(default = 200_000)] rows: u64) -> Result<()> {
    job.run(create_customers::step())?;
    job.run(
        invent::step()
            .read(IterReader::new(1..=rows))
            .write(TableWriter::new("customers").ignore_duplicates()),
    )?;
    Ok(())
}

/// Short chunks keep the rows' locks short, and the rate leaves the database to the application.
#[step(chunk = 200, rate_limit = 20_000, retry = Transient, retry_limit = 8)]
fn normalize(customer: &Customer) -> Customer {
    Customer {
        id: customer.id,
        email: customer.email.trim().to_lowercase(),
    }
}

/// Give every customer a normalized email key.
#[job]
fn backfill(job: &Job) -> Result<()> {
    let unfilled = QueryReader::new("SELECT id, email FROM customers WHERE email_key IS NULL")
        .unique_key("id");
    let update =
        SqlWriter::new("UPDATE customers SET email_key = :email WHERE id = :id").expect_rows(1);
    // Under the lock, an address that the application changes meanwhile cannot get a stale key.
    job.run(
        normalize::step()
            .read(unfilled.locking().with_total())
            .write(update),
    )?;
    Ok(())
}

fn main() -> ExitCode {
    batch_runtime::launch()
}
