//! Loads into the table `entries`, which has no key, so that a repeated row shows.

use std::path::PathBuf;
use std::time::Duration;

use batch_runtime::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub id: u64,
    pub name: String,
    pub cents: i64,
}

#[derive(Clone, Copy)]
pub struct Trouble {
    pub fail_at: Option<u64>,
    pub die_at: Option<u64>,
    pub pause_micros: u64,
}

impl Trouble {
    pub fn strike(self, id: u64) -> Result<()> {
        if self.pause_micros > 0 {
            std::thread::sleep(Duration::from_micros(self.pause_micros));
        }
        if self.die_at == Some(id) {
            crate::die();
        }
        if self.fail_at == Some(id) {
            Err("the planned failure".into())
        } else {
            Ok(())
        }
    }
}

#[step]
fn create_entries(db: &Db) -> Result<()> {
    db.execute_batch("CREATE TABLE IF NOT EXISTS entries (id BIGINT, name TEXT, cents BIGINT CHECK (cents >= 0))")
}

#[step(chunk = 100, skip = [ParseError, ConstraintViolation], skip_limit = unlimited)]
fn enter(entry: Entry, trouble: Trouble) -> Result<Entry> {
    trouble.strike(entry.id).map(|()| entry)
}

#[job]
#[allow(clippy::too_many_arguments)]
fn load(
    job: &Job,
    input: PathBuf,
    tag: Option<String>,
    glob: bool,
    #[param(identifying = false)] fail_at: Option<u64>,
    #[param(identifying = false)] die_at: Option<u64>,
    #[param(identifying = false, default = 0)] pause_micros: u64,
    #[param(identifying = false)] attempts: Option<u32>,
    #[param(secret)] target: Option<String>,
) -> Result<()> {
    let _ = tag;
    let mut create = create_entries::step();
    let mut table = TableWriter::new("entries");
    if let Some(target) = &target {
        create = create.database(target);
        table = table.database(target);
    }
    job.run(create)?;
    let trouble = Trouble {
        fail_at,
        die_at,
        pause_micros,
    };
    let reader = CsvReader::new(input);
    let reader = if glob { reader.glob() } else { reader };
    match attempts {
        None => job.run(enter::step(trouble).read(reader).write(table)),
        Some(_) => job.run(
            enter_patiently::step(trouble)
                .retry_limit(attempts.unwrap_or(1))
                .read(reader)
                .write(table),
        ),
    }
    .map(drop)
}

#[step(name = "enter", chunk = 100, skip = [ParseError, ConstraintViolation], skip_limit = unlimited, retry = Transient, backoff = fixed("100ms"))]
fn enter_patiently(entry: Entry, trouble: Trouble) -> Result<Entry> {
    enter(entry, trouble)
}

#[step(chunk = 10)]
fn invent(id: u64, trouble: Trouble) -> Result<Entry> {
    trouble.strike(id).map(|()| Entry {
        id,
        name: std::process::id().to_string(),
        cents: 1,
    })
}

/// Each row's name is the process that wrote it.
#[job(version = std::env::var("APP_VERSION").unwrap_or_default())]
fn spread(
    job: &Job,
    parts: u64,
    each: u64,
    #[param(identifying = false)] fail_at: Option<u64>,
    #[param(identifying = false, default = 0)] pause_micros: u64,
) -> Result<()> {
    job.run(create_entries::step())?;
    let first = job.run(Tasklet::new("first_id", |db, _| {
        db.execute_batch("CREATE TABLE planned (id INT); INSERT INTO planned VALUES (1)")
            .map(|()| 1)
    }))?;
    let plan = Plan::of((0..parts).map(|part| first + part * each));
    let trouble = Trouble {
        fail_at,
        die_at: None,
        pause_micros,
    };
    let report = job.run(Partitioned::new("invent", plan, |from| {
        invent::step(trouble)
            .read(IterReader::new(from..from + each))
            .write(TableWriter::new("entries"))
    }))?;
    job.run(Tasklet::new("note_total", |db, _| {
        db.execute("INSERT INTO planned VALUES (?)", report.written)
    }))?;
    Ok(())
}
