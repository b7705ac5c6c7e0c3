use batch_core::db::{Commit, Guard};
use batch_core::engine::Connection;
use serde::{Deserialize, Serialize};

use super::{expect, expect_equal, expect_planned};
use crate::testing::{Sweep, TestJob};
use crate::{
    ChunkStep, ConstraintViolation, Context, Database, Errors, IterReader, JobDefinition,
    JobRequest, LaunchError, QueryReader, Result, SqlWriter, TableWriter, Tasklet, Transient,
    pass_through,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Account {
    id: i64,
    name: Option<String>,
    share: f64,
    is_open: bool,
}

const TABLE: &str = "(id BIGINT PRIMARY KEY, name VARCHAR(100), share DOUBLE PRECISION CHECK \
    (share >= 0), is_open BOOLEAN)";

fn accounts() -> Vec<Account> {
    let names = [
        Some("O'Brien; --"),
        None,
        Some(""),
        Some("語 \"?\" :id \\ \n"),
        Some(" 007 "),
    ];
    let ids = [i64::MIN, -1, 0, 7, i64::MAX];
    let account = |(id, name): (i64, Option<&str>)| Account {
        id,
        name: name.map(String::from),
        share: 0.1 + 0.2,
        is_open: id > 0,
    };
    ids.into_iter().zip(names).map(account).collect()
}

/// Checks that a database can be a repository, a source and a target: values, transactions,
/// fencing, dry runs, skips, upserts, paging, ownership, and a failure at each commit. `make` gives
/// an empty one for each trial.
///
/// ```
/// use batch_runtime::{Database, testing::check_database};
///
/// check_database(|| Database::open(":memory:"))?;
/// # Ok::<(), batch_runtime::Error>(())
/// ```
///
/// # Errors
///
/// The first thing that the database does not do.
pub fn check_database(make: impl Fn() -> Result<Database>) -> Result<()> {
    let fresh = || TestJob::on(make()?).and_then(|test| create_tables(&test).map(|()| test));
    check_transactions(&fresh()?).context("in transactions")?;
    check_driver(&fresh()?).context("in the driver")?;
    check_errors(&fresh()?).context("in errors")?;
    check_names(&make()?, &make()?).context("in names")?;
    check_upserts(&fresh()?).context("in upserts and statements")?;
    check_ownership(&fresh()?).context("in ownership")?;
    let observe = |test: &TestJob| {
        expect_equal(
            &test
                .skips()?
                .iter()
                .map(|skip| skip.record)
                .collect::<Vec<_>>(),
            &vec![2, 5],
        )?;
        expect_equal(&rows_of(test, "copies")?, &accounts())
    };
    Sweep::new(load_and_copy)
        .database(&make)
        .setup(create_tables)
        .check(observe)
        .map(drop)
        .context("in a load and a copy")
}

fn create_tables(test: &TestJob) -> Result<()> {
    test.db()?.execute_batch(&format!(
        "CREATE TABLE accounts {TABLE}; CREATE TABLE copies {TABLE}"
    ))
}

fn rows_of(test: &TestJob, table: &str) -> Result<Vec<Account>> {
    test.db()?
        .query(&format!("SELECT * FROM {table} ORDER BY id"), ())
}

fn load_and_copy(test: &TestJob) -> Result<()> {
    let mut input = accounts();
    input.insert(1, input[0].clone());
    input.insert(
        4,
        Account {
            id: 1,
            share: -1.0,
            ..input[0].clone()
        },
    );
    let step = |name| {
        let step = ChunkStep::new(name, pass_through::<Account>())
            .chunk(3)
            .retry(Errors::of::<Transient>());
        step.skip(Errors::of::<ConstraintViolation>()).skip_limit(2)
    };
    test.run(|job| {
        job.run(
            step("load")
                .read(IterReader::new(input))
                .write(TableWriter::new("accounts")),
        )?;
        let rows = QueryReader::new("SELECT * FROM accounts").unique_key("id");
        job.run(step("copy").read(rows).write(TableWriter::new("copies")))
            .map(drop)
    })
}

fn check_transactions(test: &TestJob) -> Result<()> {
    let insert = |fails: bool| {
        test.run_step(Tasklet::new("insert", |db, _| {
            for account in accounts() {
                expect_equal(
                    &db.execute(
                        "INSERT INTO accounts VALUES (:id, :name, :share, :is_open)",
                        account,
                    )?,
                    &1,
                )?;
            }
            expect(
                db.execute_batch("COMMIT").is_err(),
                "a step can end its own transaction",
            )?;
            if fails {
                Err(super::PLANNED.into())
            } else {
                Ok(())
            }
        }))
    };
    expect_planned(insert(true))?;
    expect_equal(&rows_of(test, "accounts")?, &Vec::new())?;
    insert(false)?;
    expect_equal(&rows_of(test, "accounts")?, &accounts())
}

/// What the engine takes on trust: savepoints, counts of rows, fencing, and dry runs.
fn check_driver(test: &TestJob) -> Result<()> {
    let database = test.repository.database();
    let db = Connection::open(database)?;
    let insert = |id: i64| db.execute("INSERT INTO accounts (id) VALUES (?)", id);
    let ids = || {
        test.db()?
            .query::<i64>("SELECT id FROM accounts ORDER BY id", ())
    };
    let guard = |sql| Some(Guard { sql, values: &[] });
    const MISS: &str = "UPDATE accounts SET share = 1 WHERE id = 0";

    db.begin(true);
    insert(1)?;
    db.mark()?;
    insert(2)?;
    db.undo()?;
    expect_equal(&db.execute(MISS, ())?, &0).context("the count of an UPDATE of no row")?;
    expect_equal(
        &db.commit(guard("UPDATE accounts SET share = 1"), None)?,
        &Commit::Done,
    )?;
    expect_equal(&ids()?, &vec![1]).context("after a rollback to a savepoint")?;

    db.begin(true);
    insert(3)?;
    expect_equal(&db.commit(guard(MISS), None)?, &Commit::Fenced)
        .and_then(|()| expect_equal(&ids()?, &vec![1]))
        .context("after a guard that changes no row")?;

    db.begin(true);
    insert(4)?;
    let refused = db.commit(guard("UPDATE accounts SET share = -1"), None);
    expect(refused.is_err(), "a guard that fails gives no error")?;
    expect_equal(&ids()?, &vec![1]).context("after a guard that fails")?;

    let dry_run = Connection::open(&database.dry_run()?)?;
    dry_run.transaction(|| dry_run.execute("DELETE FROM accounts", ()))?;
    drop(dry_run);
    expect_equal(&ids()?, &vec![1]).context("after a dry run")
}

/// A fault of the table must not look like that of each row, which a step would skip.
fn check_errors(test: &TestJob) -> Result<()> {
    test.db()?
        .execute_batch("CREATE TABLE narrow (id BIGINT)")?;
    let error = test.db()?.insert("narrow", &accounts()).err();
    expect(
        error.is_some_and(|error| !error.is_of_one_item()),
        "a missing column is not a fatal error",
    )
}

/// Two databases of one name would be taken for one. Those in memory are never opened twice.
fn check_names(first: &Database, second: &Database) -> Result<()> {
    expect(
        !first.is_same_as(second) || first.to_string() == Database::MEMORY,
        "two databases have the same name and route",
    )
}

fn check_upserts(test: &TestJob) -> Result<()> {
    let halved = || {
        accounts().into_iter().map(|account| Account {
            share: 0.5,
            ..account
        })
    };
    let step = |name| ChunkStep::new(name, pass_through::<Account>()).chunk(100);
    test.run(|job| {
        let twice = IterReader::new(accounts().into_iter().chain(halved()));
        job.run(
            step("upsert")
                .read(twice)
                .write(TableWriter::new("accounts").upsert("id")),
        )?;
        job.run(
            step("ignore")
                .read(IterReader::new(accounts()))
                .write(TableWriter::new("accounts").ignore_duplicates()),
        )?;
        // A row that is found counts, even if nothing in it changes.
        let update =
            SqlWriter::new("UPDATE accounts SET share = :share WHERE id = :id").expect_rows(1);
        job.run(step("update").read(IterReader::new(halved())).write(update))
    })?;
    expect_equal(&rows_of(test, "accounts")?, &halved().collect())
}

fn check_ownership(test: &TestJob) -> Result<()> {
    let request = || JobRequest::of(JobDefinition::new("test", |_| Ok(())));
    test.run(|_| {
        let second = test.launcher.run(request());
        expect(
            matches!(second, Err(LaunchError::AlreadyRunning { .. })),
            "a running instance can be launched again",
        )?;
        expect_equal(&test.explorer().running()?.len(), &1)
    })?;
    expect_equal(&test.explorer().running()?.len(), &0)?;
    let third = test.launcher.run(request());
    expect(
        matches!(third, Err(LaunchError::AlreadyComplete { .. })),
        "a completed instance can be launched again",
    )
}
