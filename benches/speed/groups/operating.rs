use std::process::Command;

use anyhow::{Result, ensure};

use super::{printed, sqlite};
use crate::data::Shape;
use crate::harness::{Bench, own};

pub fn loop_alone(bench: &Bench) -> Result<()> {
    let items = bench.rows * 100;
    let contender = own(
        &format!("{items} items"),
        &format!("run nowhere --items {items}"),
        (items, 0),
    );
    let seconds = bench.race(
        "Items from memory to nowhere",
        &[contender],
        || bench.clear(),
        printed,
    )?;
    println!("  {:.1} ns an item", seconds[0] * 1e9 / items as f64);
    Ok(())
}

pub fn resume(bench: &Bench) -> Result<()> {
    let rows = bench.rows * 15;
    bench.input("in.csv", Shape::Clean, rows)?;
    bench.clear()?;
    let run = format!(
        "run resume --input in.csv --database run/batch.db --at {}",
        rows / 100 * 95
    );
    ensure!(
        Command::new(std::env::current_exe()?)
            .args(run.split(' '))
            .output()?
            .status
            .code()
            == Some(5)
    );
    let title = format!(
        "Resuming at 95% of {} MB",
        std::fs::metadata("in.csv")?.len() / 1_000_000
    );
    bench
        .race(
            &title,
            &[own(
                "to the first new record",
                &format!("{run} --probe"),
                (1, 0),
            )],
            || Ok(()),
            printed,
        )
        .map(drop)
}

pub fn history(bench: &Bench) -> Result<()> {
    let total = bench.input("in.csv", Shape::Clean, 10)?;
    let contenders = [
        own(
            "ours, on a new repository",
            "run load --input in.csv",
            total,
        ),
        own("the plain loop", "loop plain in.csv 100", total),
    ];
    sqlite::race(
        bench,
        "A job of 10 rows",
        &sqlite::books_table(),
        &contenders,
    )?;

    bench.output(&own("", "run nowhere --items 1", total))?;
    let db = rusqlite::Connection::open("run/batch.db")?;
    db.execute_batch(
        "CREATE TEMP TABLE n AS WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i <= 100000) SELECT i FROM n;
         INSERT INTO batch_instance SELECT i, job, hex(randomblob(16)), parameters, afresh, status, created_at FROM batch_instance, n;
         INSERT INTO batch_execution (id, instance_id, job, status, parameters, settings, process_id, started_at, ended_at)
             SELECT i, i, job, status, parameters, settings, process_id, started_at, ended_at FROM batch_execution, n;
         INSERT INTO batch_step (step_key, instance_id, name, input) SELECT i, i, 'pass', '' FROM n;
         INSERT INTO batch_checkpoint (step_key, identity, execution_id, done) SELECT i, '', i, TRUE FROM n;
         INSERT INTO batch_step_execution (execution_id, step_key, status, started_at, ended_at)
             SELECT i, i, status, started_at, ended_at FROM batch_step_execution, n;",
    )?;
    drop(db);
    let commands = [
        "run nowhere --items 10 --new-instance",
        "list",
        "list nowhere --status completed",
        "status",
    ];
    let completed = |output: &str| Ok((output.contains("COMPLETED").into(), 0));
    bench
        .race(
            "With 100,000 old executions",
            &commands.map(|command| own(command, command, (1, 0))),
            || Ok(()),
            completed,
        )
        .map(drop)
}
