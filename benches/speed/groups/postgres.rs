use std::cell::RefCell;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use batch_runtime::{Database, Db};

use super::printed;
use crate::data::{COLUMNS, Shape};
use crate::harness::{Bench, Contender, own};
use crate::server::{Server, program};

fn empty(db: &Db) -> Result<()> {
    db.execute_batch(&format!(
        "DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE TABLE books (id BIGINT PRIMARY \
         KEY, {COLUMNS})"
    ))?;
    Ok(db.execute_batch("CHECKPOINT")?)
}

/// The flushes that count here are the server's, so they are printed apart.
fn race(bench: &Bench, server: &Server, title: &str, contenders: &[Contender]) -> Result<Vec<f64>> {
    let db = Database::open(server.url())?.connect()?;
    let flushes = RefCell::new(Vec::new());
    let prepare =
        || empty(&db).and_then(|()| Ok(db.execute_batch("SELECT pg_stat_reset_shared('wal')")?));
    let seconds = bench.race(title, contenders, prepare, |_| {
        let total = db.query_one("SELECT count(*), sum(ratings) FROM books", ())?;
        flushes.borrow_mut().extend(
            db.query_one::<u64>("SELECT wal_sync FROM pg_stat_wal", ())
                .ok(),
        );
        Ok(total)
    })?;
    println!(
        "  the server's flushes of its log: {:?}",
        flushes
            .borrow()
            .rchunks(contenders.len())
            .next()
            .unwrap_or_default()
    );
    Ok(seconds)
}

pub fn loads(bench: &Bench) -> Result<()> {
    let server = Server::new();
    let rows = bench.rows / 5;
    let url = server.url();
    let clean = bench.input("in.csv", Shape::Clean, rows)?;
    let refused = bench.input("refused.csv", Shape::Refused, rows)?;
    let twice = bench.input("twice.csv", Shape::Duplicates, rows)?;
    let ours = |name: &str, input: &str, way: &str, chunk: &str, total| {
        own(
            name,
            &format!(
                "run load --database {url} --input {input} --way {way} --set import.chunk={chunk}"
            ),
            total,
        )
    };
    let copy = Contender {
        program: program("psql"),
        arguments: [&url, "-c", r"\copy books FROM in.csv (FORMAT csv, HEADER)"]
            .map(str::to_owned)
            .into(),
        ..own(r"psql's \copy", "", clean)
    };
    let unnest = |chunk| {
        own(
            &format!("the UNNEST loop, chunk {chunk}"),
            &format!("loop unnest {url} in.csv {chunk}"),
            clean,
        )
    };
    for (chunk, others) in [
        ("100", vec![unnest(100)]),
        (
            "auto",
            vec![
                copy,
                unnest(10_000),
                ours("ours, upsert", "in.csv", "upsert", "auto", clean),
                ours("ours, SqlWriter", "in.csv", "sql", "auto", clean),
            ],
        ),
    ] {
        let mut contenders = vec![
            ours("ours", "in.csv", "plain", chunk, clean),
            ours(
                "ours, 1% refused by a check",
                "refused.csv",
                "plain",
                chunk,
                refused,
            ),
            ours(
                "ours, 1% refused by the key",
                "twice.csv",
                "plain",
                chunk,
                twice,
            ),
        ];
        contenders.extend(others);
        race(
            bench,
            &server,
            &format!("CSV to PostgreSQL, {rows} rows, chunk {chunk}"),
            &contenders,
        )?;
    }
    Ok(())
}

pub fn queries(bench: &Bench) -> Result<()> {
    let server = Server::new();
    let url = server.url();
    let db = Database::open(server.url())?.connect()?;
    for rows in [bench.rows / 10, bench.rows * 5] {
        let total = bench.input("in.csv", Shape::Clean, rows)?;
        empty(&db)?;
        bench.output(&own(
            "",
            &format!("run load --database {url} --input in.csv --set import.chunk=auto"),
            total,
        ))?;
        db.execute_batch("VACUUM ANALYZE")?;
        let contenders = [
            own(
                "ours",
                &format!("run read --input books.table --source {url}"),
                total,
            ),
            own("a plain loop", &format!("loop query {url}"), total),
        ];
        bench.race(
            &format!("A PostgreSQL query of {rows} rows to nowhere"),
            &contenders,
            || bench.clear(),
            printed,
        )?;
    }
    Ok(())
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn spawn(program: impl AsRef<std::ffi::OsStr>, arguments: &str, stderr: Stdio) -> Result<Process> {
    Ok(Process(
        Command::new(program)
            .args(arguments.split(' '))
            .stdout(Stdio::null())
            .stderr(stderr)
            .spawn()?,
    ))
}

pub fn workers(bench: &Bench) -> Result<()> {
    let server = Server::new();
    let url = server.url();
    let total = bench.input("in.csv", Shape::Clean, 10_000)?;
    let run = |arguments: &str| format!("run load --database {url} --input in.csv {arguments}");
    let contenders = [
        own(
            "10,000 chunks of one row, in 8 partitions",
            &run("--way slices --parts 8 --set import.chunk=1 --set import.workers=8"),
            total,
        ),
        own(
            "1,000 partitions of 10 rows, 8 at a time",
            &run("--way slices --parts 1000 --set import.workers=8"),
            total,
        ),
    ];
    let seconds = race(bench, &server, "The repository's limits", &contenders)?;
    println!(
        "  {:.0} chunks a second; {:.0} partitions a second",
        10_000.0 / seconds[0],
        1000.0 / seconds[1]
    );

    if cfg!(feature = "temporal") {
        let port = crate::server::free_port();
        let temporal = std::env::var("BATCH_TEST_TEMPORAL").unwrap_or("temporal".to_owned());
        let start = format!("server start-dev --headless --ip 127.0.0.1 --port {port}");
        let _temporal = spawn(&temporal, &start, Stdio::null())?;
        let address = format!("127.0.0.1:{port}");
        while !spawn(
            &temporal,
            &format!("workflow list --address {address}"),
            Stdio::null(),
        )?
        .0
        .wait()?
        .success()
        {}
        let worker = |queue| {
            let arguments = format!(
                "worker --database {url} --temporal {address} --slots 1 --task-queue {queue}"
            );
            let mut worker = spawn(std::env::current_exe()?, &arguments, Stdio::piped())?;
            // The race drops the repository's tables, which would end a worker that is still
            // starting.
            let mut greeting = String::new();
            BufReader::new(worker.0.stderr.as_mut().context("no pipe")?)
                .read_line(&mut greeting)?;
            ensure!(
                greeting.starts_with("Waiting"),
                "a worker did not start: {greeting}"
            );
            Ok(worker)
        };
        let _workers = ["four", "four", "four", "four", "one"]
            .into_iter()
            .map(worker)
            .collect::<Result<Vec<_>>>()?;
        let total = bench.input("in.csv", Shape::Clean, 6000)?;
        let on = |queue| {
            own(
                &format!("{queue} worker processes"),
                &run(&format!(
                    "--way waiting --parts 8 --temporal {address} --task-queue {queue}"
                )),
                total,
            )
        };
        race(
            bench,
            &server,
            "A wait-bound job in 8 partitions on Temporal",
            &[on("four"), on("one")],
        )?;
    }
    Ok(())
}
