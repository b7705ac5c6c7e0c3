//! Jobs for the tests of targets.

use std::path::PathBuf;

use batch_runtime::prelude::*;

/// Runs each line of a file as a step: `inside` its transaction, `outside` it, or on the `native`
/// connection.
#[job]
fn scripts(job: &Job, file: PathBuf, how: String) -> Result<()> {
    for (line, sql) in std::fs::read_to_string(file)?.lines().enumerate() {
        let script = Tasklet::new("script", |db, _| match how.as_str() {
            "inside" => db.execute_batch(sql),
            "outside" => db.execute_outside_transaction(sql),
            #[cfg(feature = "postgres")]
            _ if db.with_sqlite(|_| Ok(())).is_err() => {
                db.with_postgres(async |client| client.batch_execute(sql).await)
            }
            _ => db.with_sqlite(|connection| connection.execute_batch(sql)),
        });
        job.run(script.key(line))?;
    }
    Ok(())
}
