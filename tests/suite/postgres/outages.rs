use std::collections::BTreeMap;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use batch_runtime::{pass_through, prelude::*};
use nix::sys::signal::Signal;

use super::proxy::{self, Loss};
use crate::databases::load_into;
use crate::support::postgres::{Server, new_schema};
use crate::support::{Place, Running, assert_has, entries_csv, wait_for};

#[test]
fn a_lost_commit_or_reply_is_looked_up_before_anything_is_written_again() {
    let server = Server::new();
    // With refused rows, in one statement, and by COPY.
    let ways = [(70, 100), (0, 100), (0, 1500)];
    for (loss, (bad_every, chunk)) in [Loss::Reply, Loss::Request]
        .into_iter()
        .flat_map(|loss| ways.map(|way| (loss, way)))
    {
        let rows = 10 * chunk;
        let arguments = format!("--attempts 3 --set enter.chunk={chunk}");
        // The first commits are those of setting up.
        for commit in 8..12 {
            let place = Place::sqlite();
            let target = Place::at(|_| new_schema(&server.url()));
            target.execute("CREATE TABLE entries (id BIGINT PRIMARY KEY, name TEXT, cents BIGINT CHECK (cents >= 0))");
            place.write("in.csv", entries_csv(rows, bad_every));
            let (port, left) = proxy::start(server.port, loss, commit);
            load_into(
                &place,
                &target
                    .url
                    .replace(&server.port.to_string(), &port.to_string()),
                &arguments,
            )
            .exits(0)
            .says(&["attempt 1 failed"]);
            target.assert_entries(rows, bad_every);
            assert!(left.load(SeqCst) < 0);
            assert_eq!(
                place.one::<u64>("SELECT count(*) FROM batch_skip"),
                rows.checked_div(bad_every).unwrap_or(0)
            );
        }
    }
}

#[test]
fn a_step_that_retries_survives_crashes_of_the_server() {
    let server = Server::new();
    let place = Place::at(|_| server.url());
    place.write("in.csv", entries_csv(20_000, 97));
    let running = place.spawn("run load --input in.csv --attempts 200 --pause-micros 100");
    let mut read = 0;
    for _ in 0..3 {
        read = place.wait_for_progress(read + 2000);
        server.crash();
        server.start("");
    }
    running.wait().exits(0);
    place.assert_entries(20_000, 97);
    assert_eq!(place.one::<u32>("SELECT count(*) FROM batch_skip"), 206);
}

#[test]
fn a_query_in_place_survives_a_crash_too() {
    let server = Server::new();
    let place = Place::at(|_| server.url());
    place.run("run seed --rows 6000").exits(0);
    let running = place.spawn(
        "run backfill --set normalize.rate_limit=3000 --set normalize.retry_limit=200 --set \
         normalize.backoff=100ms",
    );
    wait_for(|| (place.one::<u32>("SELECT count(email_key) FROM customers") > 500).then_some(()));
    server.crash();
    server.start("");
    assert_eq!(
        running
            .wait()
            .exits(0)
            .code
            .and(place.latest())
            .unwrap()
            .steps[0]
            .written,
        6000
    );
    assert_eq!(
        place.one::<u32>("SELECT count(email_key) FROM customers"),
        6000
    );
}

#[test]
fn kills_and_crashes_leave_every_row_and_skip_once_in_either_arrangement() {
    let server = Server::new();
    let mut rng = fastrand::Rng::with_seed(13);
    for repository_in_postgres in [false, true] {
        let sqlite = Place::sqlite();
        let postgres = Place::at(|_| new_schema(&server.url()));
        let (place, target) = if repository_in_postgres {
            (&postgres, &sqlite)
        } else {
            (&sqlite, &postgres)
        };
        place.write("in.csv", entries_csv(60_000, 89));
        target.execute(
            "CREATE TABLE entries (id BIGINT, name TEXT, cents BIGINT CHECK (cents >= 0))",
        );
        for round in 0..12 {
            let running = Running::of(
                place
                    .command("run load --input in.csv --pause-micros 20")
                    .env("BATCH_TARGET", &target.url),
            );
            let goal = target.one::<u64>("SELECT count(*) FROM entries") + rng.u64(..3000);
            wait_for(|| (target.one::<u64>("SELECT count(*) FROM entries") >= goal).then_some(()));
            if round % 3 == 2 {
                server.crash();
            }
            assert_ne!(running.kill().code, Some(0));
            if round % 3 == 2 {
                server.start("");
            }
        }
        load_into(place, &target.url, "").exits(0);
        target.assert_entries(60_000, 89);
        assert_eq!(
            place.query::<u64>("SELECT record FROM batch_skip ORDER BY 1"),
            (89..60_000).step_by(89).collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_paused_owner_is_refused_when_it_wakes() {
    let server = Server::new();
    let place = Place::at(|_| server.url());
    place.write("in.csv", entries_csv(30_000, 0));
    let mut paused = place.spawn("run load --input in.csv --pause-micros 20");
    place.wait_for_progress(0);
    paused.signal(Signal::SIGSTOP);
    place.run("run load --input in.csv").exits(4);
    // As the server's keepalives would, had its host vanished.
    place.execute("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'");
    let successor = place.spawn("run load --input in.csv --pause-micros 20");
    wait_for(|| place.latest().filter(|execution| execution.id == 2));
    paused.signal(Signal::SIGCONT);
    paused.wait().exits(1);
    successor.wait().exits(0);
    place.assert_entries(30_000, 0);
}

#[test]
fn an_outage_skips_no_row() {
    let server = Server::new();
    let place = Place::sqlite();
    let target = Place::at(|_| server.url());
    target.execute("CREATE TABLE t (n INT)");
    let crash = batch_runtime::by_ref(|n: &u32, _| {
        Ok(Some(BTreeMap::from([("n", *n)])).inspect(|_| {
            if *n == 15 {
                server.crash()
            }
        }))
    });
    let step = ChunkStep::new("step", crash)
        .chunk(10)
        .retry(Errors::of::<Transient>())
        .skip(Errors::of::<Transient>())
        .skip_limit(SkipLimit::Unlimited);
    let test = place.test();
    assert_has(
        test.run_step(
            step.read(IterReader::new(0..30))
                .write(TableWriter::new("t").database(&target.url)),
        )
        .unwrap_err(),
        &["3 attempts"],
    );
    assert_eq!(test.execution().unwrap().steps[0].skipped, 0);
}

#[derive(Clone, Default)]
struct Retries(std::sync::Arc<AtomicU32>);

impl Listener for Retries {
    fn on_retry(&self, _: &StepContext, _: &Error, _: u32, _: Duration) {
        self.0.fetch_add(1, SeqCst);
    }
}

#[test]
fn a_row_that_stays_locked_is_tried_three_times_and_skipped() {
    #[step(chunk = 10, retry = Transient, retry_limit = 3, skip = Transient, skip_limit = 10)]
    fn touch(id: u32) -> (u32,) {
        (id,)
    }
    let mut place = Place::postgres();
    place.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t SELECT generate_series(1, 10), 0; CREATE SEQUENCE tries");
    let holder = place.database().connect().unwrap();
    holder
        .execute_batch("BEGIN; SELECT * FROM t WHERE id = 4 FOR UPDATE")
        .unwrap();
    place.url += "&lock_timeout=100ms";
    // A sequence is not rolled back, so it counts the tries.
    let update = || {
        SqlWriter::new(
            "UPDATE t SET n = n + 1 WHERE id = $1 AND (SELECT CASE WHEN $1 = 4 THEN \
             nextval('tries') ELSE 1 END) > 0",
        )
    };
    let test = place.test();
    let report = test
        .run_step(touch::step().read(IterReader::new(1..=10)).write(update()))
        .unwrap();
    assert_eq!(
        (
            report.written,
            test.skips().unwrap()[0].record,
            place.one::<u32>("SELECT last_value FROM tries")
        ),
        (9, 4, 3)
    );
    assert_eq!(
        place.query::<u32>("SELECT n FROM t ORDER BY id"),
        [1, 1, 1, 0, 1, 1, 1, 1, 1, 1]
    );

    // A lock on the whole table is no row's fault.
    holder.execute_batch("LOCK TABLE t").unwrap();
    place.execute("UPDATE batch_instance SET identity = ''");
    assert_has(
        test.run_step(touch::step().read(IterReader::new(1..=10)).write(update()))
            .unwrap_err(),
        &["lock timeout"],
    );
    assert_eq!(test.skips().unwrap().len(), 0);
}

#[test]
fn a_locked_row_of_an_upsert_has_the_same_attempts_though_its_failure_comes_with_the_commit() {
    #[step(chunk = 10, retry = Transient, retry_limit = 3, skip = Transient, skip_limit = 10)]
    fn touch(id: u32) -> BTreeMap<&'static str, u32> {
        BTreeMap::from([("id", id), ("n", 1)])
    }
    let mut place = Place::postgres();
    let retries = Retries::default();
    place.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT, tries SERIAL); INSERT INTO t SELECT \
         generate_series(1, 10), 0",
    );
    let holder = place.database().connect().unwrap();
    holder
        .execute_batch("BEGIN; SELECT * FROM t WHERE id = 1 FOR UPDATE")
        .unwrap();
    place.url += "&lock_timeout=100ms";
    let test = place.test();
    let upsert = || TableWriter::new("t").upsert("id");

    // The first row takes a number from the sequence at each try, and a rollback does not give it
    // back.
    let intolerant = touch::step()
        .key("all or none")
        .skip(Errors::of::<ParseError>())
        .listener(retries.clone());
    assert_has(
        test.run_step(intolerant.read(IterReader::new(1..=10)).write(upsert()))
            .unwrap_err(),
        &["3 attempts"],
    );
    assert_eq!(
        (
            place.one::<u32>("SELECT last_value - 10 FROM t_tries_seq"),
            retries.0.load(SeqCst)
        ),
        (3, 2)
    );

    let report = test
        .run_step(touch::step().read(IterReader::new(1..=10)).write(upsert()))
        .unwrap();
    assert_eq!((report.written, report.skipped), (9, 1));
    assert_eq!(
        place.query::<u32>("SELECT n FROM t ORDER BY id"),
        [0, 1, 1, 1, 1, 1, 1, 1, 1, 1]
    );
}

#[test]
fn no_item_is_skipped_for_a_locked_checkpoint() {
    for chunk in [1, 2] {
        let mut place = Place::postgres();
        place.execute("CREATE TABLE t (n INT)");
        let holder = place.database().connect().unwrap();
        place.url += "&lock_timeout=400ms";
        let lock = batch_runtime::by_value(|n: u32, _| {
            if n == 0 {
                holder.execute_batch("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 600; SELECT * FROM batch_checkpoint FOR UPDATE")?;
            }
            Ok(Some(n))
        });
        let step = ChunkStep::new("step", lock)
            .chunk(chunk)
            .skip(Errors::of::<Transient>())
            .skip_limit(10);
        let twice = step
            .map(|n| [BTreeMap::from([("n", n)]), BTreeMap::from([("n", n)])])
            .flatten();
        let test = place.test();
        // Whether the step outlasts the lock is open; a skip is wrong either way.
        let written = test
            .run_step(
                twice
                    .read(IterReader::new(0..2))
                    .write(TableWriter::new("t")),
            )
            .map_or(0, |_| 4);
        assert_eq!(
            (
                test.skips().unwrap().len(),
                place.one::<u32>("SELECT count(*) FROM t")
            ),
            (0, written)
        );
    }
}

#[test]
fn a_deadlock_is_retried() {
    let place = Place::postgres();
    place
        .execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0), (2, 0)");
    let both_hold_one = Barrier::new(2);
    let calls = AtomicU32::new(0);
    let retries = Retries::default();
    let side = |job: &Job, ids: [u32; 2]| {
        let update = DbWriter::new(|id: &u32, db| {
            db.execute("UPDATE t SET n = n + 1 WHERE id = ?", id)?;
            Ok((calls.fetch_add(1, SeqCst) < 2).then(|| both_hold_one.wait()))
        });
        let step = ChunkStep::new("update", pass_through())
            .key(ids[0])
            .chunk(2)
            .retry(Errors::of::<Transient>())
            .listener(retries.clone());
        job.run(step.read(IterReader::new(ids)).write(update))
    };
    place
        .test()
        .run(|job| job.split(|| side(job, [1, 2]), || side(job, [2, 1])))
        .unwrap();
    assert!(place.query::<u32>("SELECT n FROM t") == [2, 2] && retries.0.load(SeqCst) > 0);
}
