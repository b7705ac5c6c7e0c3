//! A failure at each database operation in turn, also during the restart.

use batch_runtime::testing::{Sweep, TestJob};
use batch_runtime::{Footer, prelude::*};
use serde::{Deserialize, Serialize};

use crate::support::{Place, assert_has, tests_on};

tests_on!(sqlite, postgres: a_job_of_many_steps_survives_each_operation, a_step_that_retries_survives_each_operation, parallel_work_survives_each_commit);

#[derive(Clone, Serialize, Deserialize)]
struct Payment {
    id: u32,
    cents: i64,
}

#[step]
fn create(db: &Db) -> Result<()> {
    db.execute_batch("CREATE TABLE payments (id INT, cents BIGINT CHECK (cents > 0)); CREATE TABLE audit (note TEXT)")
}

#[step(chunk = 3, skip = [ParseError, ConstraintViolation], skip_limit = 2)]
fn post(payment: Payment, db: &Db, #[state] total: &mut i64) -> Result<Payment> {
    *total += payment.cents;
    db.execute(
        "INSERT INTO audit VALUES (?)",
        format!("posted {}", payment.id),
    )?;
    Ok(payment)
}

#[step(chunk = 3, skip = [ParseError, ConstraintViolation], skip_limit = 2, retry = Transient)]
fn post_patiently(payment: Payment, db: &Db, #[state] total: &mut i64) -> Result<Payment> {
    post(payment, db, total)
}

#[step(chunk = 2, retry = Transient)]
fn report(payment: Payment, #[state] total: &mut i64) -> Payment {
    *total += payment.cents;
    payment
}

#[step(repeat)]
fn tick(db: &Db, total: i64, #[state] rounds: &mut u32) -> Result<Repeat> {
    *rounds += 1;
    db.execute(
        "INSERT INTO audit VALUES (?)",
        format!("round {rounds} of {total}"),
    )?;
    Ok(if *rounds < 2 {
        Repeat::Continue
    } else {
        Repeat::Finished
    })
}

fn input(test: &TestJob) -> Result<()> {
    Ok(std::fs::write(
        test.path("in.csv"),
        "id,cents\n1,10\n2,x\n3,30\n4,40\n5,-5\n6,60\n7,70\n",
    )?)
}

fn write_report(job: &Job, test: &TestJob) -> Result<()> {
    let file =
        CsvWriter::new(test.path("out.csv")).footer(|end: &Footer<i64>| end.state.to_string());
    job.run(
        report::step()
            .read(QueryReader::new("SELECT * FROM payments").unique_key("id"))
            .write(file),
    )
    .map(drop)
}

fn many_steps(test: &TestJob) -> Result<()> {
    test.run(|job| {
        job.run(create::step())?;
        let total = job
            .run(
                post::step()
                    .read(CsvReader::new(test.path("in.csv")))
                    .write(TableWriter::new("payments")),
            )?
            .state;
        job.run(tick::step(total))?;
        write_report(job, test)
    })
}

/// Also holds the undisturbed run to the right values.
fn observe(test: &TestJob) -> Result<Vec<String>> {
    assert_eq!(
        test.db()?
            .query::<u32>("SELECT id FROM payments ORDER BY id", ())?,
        [1, 3, 4, 6, 7]
    );
    assert_eq!(
        std::fs::read_to_string(test.path("out.csv"))?,
        "id,cents\n1,10\n3,30\n4,40\n6,60\n7,70\n210\n"
    );
    test.db()?.query("SELECT note FROM audit ORDER BY note", ())
}

/// SQLite is swept in memory, which is the same code and much quicker.
fn sweep<'a>(kind: &'a Place, run: impl Fn(&TestJob) -> Result<()> + 'a) -> Sweep<'a> {
    Sweep::new(run).setup(input).database(|| {
        Ok(if kind.is_postgres() {
            kind.another()
        } else {
            Place::memory()
        }
        .database())
    })
}

fn a_job_of_many_steps_survives_each_operation(kind: &Place) {
    let trials = sweep(kind, many_steps)
        .every_operation()
        .check(observe)
        .unwrap();
    assert!(trials > 300, "{trials}");
}

#[test]
fn a_job_of_many_steps_survives_each_operation_of_its_restart_too() {
    let trials = sweep(&Place::memory(), many_steps)
        .every_operation()
        .also_in_restart()
        .check(observe)
        .unwrap();
    assert!(trials > 1500, "{trials}");
}

fn a_step_that_retries_survives_each_operation(kind: &Place) {
    let run = |test: &TestJob| {
        test.run(|job| {
            job.run(
                post_patiently::step()
                    .read(CsvReader::new(test.path("in.csv")))
                    .write(TableWriter::new("payments")),
            )?;
            write_report(job, test)
        })
    };
    sweep(kind, run)
        .setup(|test| create(&test.db()?).and(input(test)))
        .every_operation()
        .check(observe)
        .unwrap();
}

#[step(chunk = 2, threads = 2, skip = ConstraintViolation, skip_limit = 2)]
fn on_threads(id: u32) -> Payment {
    Payment {
        id,
        cents: (id % 5).into(),
    }
}

#[cfg(feature = "async")]
#[step(chunk = 2, concurrency = 2, skip = ConstraintViolation, skip_limit = 2)]
async fn concurrently(id: u32) -> Payment {
    tokio::task::yield_now().await;
    on_threads(id)
}

fn parallel_work_survives_each_commit(kind: &Place) {
    let run = |test: &TestJob| {
        test.run(|job| {
            job.run(create::step())?;
            let part = |first: u32| {
                on_threads::step()
                    .read(IterReader::new(first..first + 5))
                    .write(TableWriter::new("payments"))
            };
            job.split(
                || job.run(Partitioned::new("parts", Plan::of([1, 6]), part)),
                || job.run(part(11)),
            )?;
            #[cfg(feature = "async")]
            job.run(
                concurrently::step()
                    .read(IterReader::new(16..21))
                    .write(TableWriter::new("payments")),
            )?;
            Ok(())
        })
    };
    sweep(kind, run)
        .check(|test| {
            test.db()?
                .query::<u32>("SELECT id FROM payments ORDER BY id", ())
        })
        .unwrap();
}

#[test]
fn a_sweep_catches_an_effect_outside_a_step() {
    let careless = |test: &TestJob| {
        test.run(|job| {
            job.run(create::step())?;
            test.db()?
                .execute("INSERT INTO audit VALUES ('in the body')", ())?;
            job.run(tick::step(0))
        })
    };
    let error = Sweep::new(careless)
        .check(|test| test.db()?.query::<String>("SELECT note FROM audit", ()))
        .unwrap_err();
    assert_has(
        error,
        &[
            "after the failures [(Refused, ",
            "the outcome differs",
            "\"in the body\", \"in the body\"",
        ],
    );
}
