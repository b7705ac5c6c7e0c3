//! The program whose components the XML tests wire together. Files in its working directory steer
//! it.

#[path = "../../examples/io_sample/components.rs"]
mod io_sample;

use std::path::{Path, PathBuf};
use std::{fs, process::ExitCode, thread, time::Duration, time::Instant};

use batch_runtime::xml::ExitStatus;
use batch_runtime::{CommandLine, Param, prelude::*};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Row {
    n: i64,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is refused")]
struct Refused(i64);

/// Notes that the step ran, unless the file `break-STEP` exists.
#[step]
fn note(db: &Db, context: &StepContext) -> Result<()> {
    if Path::new(&format!("break-{}", context.step_name())).exists() {
        return Err("it is broken".into());
    }
    db.execute_batch(
        "CREATE TABLE IF NOT EXISTS notes (step TEXT); CREATE TABLE IF NOT EXISTS rows (n INT)",
    )?;
    db.execute("INSERT INTO notes VALUES (?)", context.step_name())
        .map(drop)
}

#[step]
fn say(status: String) -> ExitStatus {
    status.into()
}

/// Takes the next of three batches, and says when none is left.
#[step]
fn poll(db: &Db) -> Result<ExitStatus> {
    db.execute_batch("CREATE TABLE IF NOT EXISTS polls (n INT); INSERT INTO polls VALUES (1)")?;
    Ok(
        if db.query_one::<i64>("SELECT count(*) FROM polls", ())? <= 3 {
            "MORE"
        } else {
            "EMPTY"
        }
        .into(),
    )
}

/// Completes only if the steps `left` and `right` run at the same time.
#[step]
fn meet(context: &StepContext) -> Result<()> {
    fs::write(context.step_name(), "")?;
    let started = Instant::now();
    while !(Path::new("left").exists() && Path::new("right").exists()) {
        if started.elapsed() > Duration::from_secs(20) {
            return Err("nobody came".into());
        }
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

/// Hangs at the row that the file `hang-N` names, and fails at `break-N` or `break-N-in-STEP`.
fn fragile(row: &Row, context: &StepContext) -> Result<Option<Row>> {
    if fs::rename(format!("hang-{}", row.n), "hanging").is_ok() {
        thread::sleep(Duration::from_secs(60));
    }
    let breaks = [
        format!("break-{}", row.n),
        format!("break-{}-in-{}", row.n, context.step_name()),
    ];
    if breaks.iter().any(|name| Path::new(name).exists()) {
        Err(Refused(row.n).into())
    } else {
        Ok(Some(row.clone()))
    }
}

fn third_time_lucky(row: &Row, context: &StepContext) -> Result<Option<Row>> {
    if context.attempt() < 3 {
        Err(Transient::new("busy").into())
    } else {
        Ok(Some(row.clone()))
    }
}

fn main() -> ExitCode {
    let components = io_sample::all()
        .reader("ten", |_| Ok(IterReader::new((1..=10).map(|n| Row { n }))))
        .reader("query", |_| {
            Ok(QueryReader::<Row>::new("SELECT n FROM source").unique_key("n"))
        })
        .reader("nulls", |_| {
            let ids = "WITH RECURSIVE r (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM r WHERE id \
                < 1200)";
            Ok(
                QueryReader::<Row>::new(format!("{ids} SELECT id, NULL AS n FROM r"))
                    .unique_key("id"),
            )
        })
        .reader("csv", |job| {
            Ok(CsvReader::<Row>::new(job.parameter::<PathBuf>("input")?))
        })
        .param(Param::new::<PathBuf>("input").help("The rows to read"))
        .processor("fragile", |_| Ok(fragile))
        .processor("lucky", |_| Ok(third_time_lucky))
        .processor("text", |_| {
            Ok(|row: &Row, _: &StepContext| Ok(Some(row.n.to_string())))
        })
        .processor("scaleEven", |job| {
            let factor: i64 = job.parameter("factor")?;
            Ok(move |row: &Row, _: &StepContext| {
                Ok((row.n % 2 == 0).then_some(Row { n: row.n * factor }))
            })
        })
        .param(Param::new::<i64>("factor").default(1))
        .writer::<Row, _>("table", |_| Ok(TableWriter::new("rows")))
        .writer::<Row, _>("file", |_| Ok(CsvWriter::new("out.csv")))
        .tasklet("note", |_| Ok(note::step()))
        .tasklet("poll", |_| Ok(poll::step()))
        .tasklet("meet", |_| Ok(meet::step()))
        .tasklet("say", |job| Ok(say::step(job.parameter("status")?)))
        .param(Param::new::<String>("status"))
        .decider("fromFile", |_, _, _| Ok(fs::read_to_string("answer")?))
        .decider("anySkips", |_, _, before| {
            Ok(if before.counts.skipped > 0 {
                "SKIPS"
            } else {
                "CLEAN"
            })
        })
        .decider("rounds", |_, db, _| {
            let rounds: i64 = db.query_one(
                "SELECT count(*) FROM notes WHERE step = 'b' OR step LIKE 'b[%'",
                (),
            )?;
            Ok(if rounds < 3 { "AGAIN" } else { "DONE" })
        })
        .decider("thrice", |_, db, _| {
            Ok(
                if db.query_one::<i64>("SELECT count(*) FROM notes", ())? < 3 {
                    "AGAIN"
                } else {
                    "DONE"
                },
            )
        })
        // It clashes with the parameter of `say`.
        .param(Param::new::<bool>("status"))
        .error("com.example.Refused", Errors::of::<Refused>())
        .error(
            "com.example.RefusedSeven",
            Errors::matching(|Refused(n): &Refused| *n == 7),
        );
    CommandLine::new().components(components).run()
}
