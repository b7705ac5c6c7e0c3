//! A service that has sqlx, and runs a job on the same SQLite file. `.ci/beside` builds it.

use std::collections::BTreeMap;

use batch_runtime::{pass_through, prelude::*, testing::TestJob};
use sqlx::{Connection, SqliteConnection};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let path = std::env::args()
        .nth(1)
        .context("give the path of a new database")?;
    let mut service = SqliteConnection::connect(&format!("sqlite://{path}?mode=rwc")).await?;
    sqlx::query("CREATE TABLE t (id INTEGER PRIMARY KEY)")
        .execute(&mut service)
        .await?;

    let test = TestJob::on(Database::open(&path)?)?;
    let items = [1, 2, 2, 3].map(|id| BTreeMap::from([("id", id)]));
    let load = ChunkStep::new("load", pass_through())
        .chunk(3)
        .skip(Errors::of::<ConstraintViolation>())
        .skip_limit(1);
    let report = test.run_step(
        load.read(IterReader::new(items))
            .write(TableWriter::new("t")),
    )?;
    assert_eq!((report.written, report.skipped), (3, 1));

    let sum: i64 = sqlx::query_scalar("SELECT sum(id) FROM t")
        .fetch_one(&mut service)
        .await?;
    assert_eq!(sum, 6);
    println!("It runs on SQLite {}.", batch_runtime::rusqlite::version());
    Ok(())
}
