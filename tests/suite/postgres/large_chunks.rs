//! Chunks that go by `COPY`, and what happens when one cannot begin.

use std::collections::BTreeMap;

use batch_runtime::{ChunkStep, Processor, by_value, prelude::*};

use crate::support::{Place, assert_has};

type Row = BTreeMap<&'static str, u32>;

fn step<'a>(
    id_of: impl Fn(u32) -> Result<u32>,
) -> ChunkStep<'a, impl Processor<In = u32, Out = Row, State = ()>> {
    ChunkStep::new(
        "step",
        by_value(move |n, _| Ok(Some(Row::from([("id", id_of(n)?)])))),
    )
    .chunk(4000)
    .skip(Errors::any())
    .skip_limit(SkipLimit::Unlimited)
}

#[test]
fn a_refused_row_among_thousands_of_skips_is_skipped_too() {
    let place = Place::postgres();
    place.execute("CREATE TABLE t (id INT PRIMARY KEY)");
    let even = |n| match n {
        6000 => Ok(0),
        _ if n % 2 == 1 => Err(ParseError::new("odd").into()),
        _ => Ok(n),
    };
    let report = place
        .test()
        .run_step(
            step(even)
                .read(IterReader::new(0..12_000))
                .write(TableWriter::new("t")),
        )
        .unwrap();
    assert_eq!((report.written, report.skipped), (5999, 6001));
    assert_eq!(
        place.one::<(u32, u32)>("SELECT count(*), (SELECT count(*) FROM batch_skip) FROM t"),
        (5999, 6001)
    );
}

#[test]
fn a_locked_table_is_waited_out() {
    let mut place = Place::postgres();
    place.execute("CREATE TABLE t (id INT PRIMARY KEY)");
    let holder = place.database().connect().unwrap();
    place.url += "&lock_timeout=100ms";
    let lock = |n| -> Result<u32> {
        if n == 4000 {
            holder.execute_batch(
                "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 350; LOCK TABLE t",
            )?;
        }
        Ok(n)
    };
    let patient = ChunkStep::new(
        "step",
        batch_runtime::by_ref(|n: &u32, _| Ok(Some(Row::from([("id", lock(*n)?)])))),
    )
    .chunk(4000)
    .retry(Errors::of::<Transient>())
    .retry_limit(100);
    let report = place
        .test()
        .run_step(
            patient
                .read(IterReader::new(0..12_000))
                .write(TableWriter::new("t")),
        )
        .unwrap();
    assert_eq!(
        (report.written, place.one::<u32>("SELECT count(*) FROM t")),
        (12_000, 12_000)
    );
}

#[test]
fn a_table_that_went_missing_is_named_and_the_step_resumes() {
    let place = Place::postgres();
    place.execute("CREATE TABLE t (id INT PRIMARY KEY)");
    let test = place.test();
    let run = |gone_at: u32| {
        let rename = |n| {
            if n == gone_at {
                place.execute("ALTER TABLE t RENAME TO u");
            }
            Ok(n)
        };
        test.run_step(
            step(rename)
                .read(IterReader::new(0..12_000))
                .write(TableWriter::new("t")),
        )
    };
    assert_has(run(4000).unwrap_err(), &[".t\" does not exist"]);
    assert_has(
        test.execution().unwrap().error.unwrap(),
        &[".t\" does not exist"],
    );
    place.execute("ALTER TABLE u RENAME TO t");
    assert_eq!(
        (
            run(u32::MAX).unwrap().written,
            place.one::<u32>("SELECT count(*) FROM t")
        ),
        (12_000, 12_000)
    );
}

#[test]
fn a_trigger_that_refuses_a_statement_once_loses_no_row() {
    let place = Place::postgres();
    place.execute(
        "CREATE TABLE t (id INT); CREATE SEQUENCE calls;
         CREATE FUNCTION once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF nextval('calls') = 2 THEN RAISE 'not now'; END IF; RETURN NULL; END; $$;
         CREATE TRIGGER once BEFORE INSERT ON t EXECUTE FUNCTION once()",
    );
    let report = place
        .test()
        .run_step(
            step(Ok)
                .read(IterReader::new(0..12_000))
                .write(TableWriter::new("t")),
        )
        .unwrap();
    assert_eq!(
        (report.written, place.one::<u32>("SELECT count(*) FROM t")),
        (12_000, 12_000)
    );
}
