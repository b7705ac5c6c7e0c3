//! Faults that are no row's, and names that lead to another table or server.

use batch_runtime::prelude::*;

use crate::databases::write;
use crate::support::postgres::Server;
use crate::support::{Place, assert_has};
use crate::targets::{Id, TABLE, count, fail_at, load};

fn ids() -> Vec<Id> {
    (0..5).map(|id| Id { id }).collect()
}

const REFUSE: &str =
    "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'closed'; END $$";

#[test]
fn a_fault_of_the_whole_table_is_not_skipped() {
    let trigger = format!(
        "{TABLE}; {REFUSE}; CREATE TRIGGER no BEFORE INSERT ON t EXECUTE FUNCTION refuse()"
    );
    for (sql, why) in [
        (trigger.as_str(), "a trigger refuses the statement"),
        ("CREATE TABLE t (id INT) PARTITION BY RANGE (id)", "no partitions"),
        ("CREATE TABLE t (id INT, n INT DEFAULT current_setting('server_encoding')::int)", "no field fills `n`"),
        (
            "CREATE TABLE base (n SERIAL PRIMARY KEY, id INT); INSERT INTO base SELECT generate_series(1, 90);
             CREATE VIEW t AS SELECT id FROM base",
            "no field fills `n`",
        ),
    ] {
        let place = Place::postgres();
        place.execute(sql);
        assert_has(write(&place, ids(), TableWriter::new("t")).unwrap_err(), &[why]);
        assert_has(write(&place, ids(), SqlWriter::new("INSERT INTO t (id) VALUES (:id)")).unwrap_err(), &[why]);
    }
    let place = Place::postgres();
    place.execute("CREATE TABLE t (id INT, code VARCHAR(2))");
    assert_has(
        write(
            &place,
            ids(),
            SqlWriter::new("INSERT INTO t VALUES (:id, 'abc')"),
        )
        .unwrap_err(),
        &["a literal"],
    );
}

#[test]
fn a_fault_that_depends_on_the_row_is_skipped() {
    let trigger = format!(
        "{TABLE}; {REFUSE}; CREATE TRIGGER no BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 4) \
         EXECUTE FUNCTION refuse()"
    );
    for sql in [
        trigger.as_str(),
        "CREATE TABLE t (id INT) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR \
         VALUES FROM (0) TO (4)",
        "CREATE TABLE base (n INT CHECK (n < 4)); CREATE VIEW t AS SELECT n AS id FROM base",
    ] {
        let place = Place::postgres();
        place.execute(sql);
        assert_eq!(
            write(&place, ids(), TableWriter::new("t")).unwrap(),
            [5],
            "{sql}"
        );
    }
}

#[test]
fn a_lagging_sequence_makes_no_row_a_duplicate() {
    for keys in [
        "id INT, other INT",
        "id INT UNIQUE, other INT",
        "id INT UNIQUE, other INT UNIQUE",
    ] {
        let place = Place::postgres();
        place.execute(&format!(
            "CREATE TABLE t (n SERIAL PRIMARY KEY, {keys}); INSERT INTO t (n) SELECT \
             generate_series(1, 90)"
        ));
        let ignore = || write(&place, ids(), TableWriter::new("t").ignore_duplicates());
        assert_has(ignore().unwrap_err(), &["`n`", "sequence"]);
        place.execute("SELECT setval('t_n_seq', 90)");
        assert_eq!((ignore().unwrap(), ignore().unwrap()), (vec![], vec![]));
        assert_eq!(
            count(&place),
            if keys.contains("UNIQUE") { 95 } else { 100 }
        );
    }
}

#[test]
fn a_restart_under_another_search_path_is_refused() {
    let place = Place::postgres();
    let other = Place::postgres();
    let schema: String = other.one("SELECT current_schema()");
    let own: String = place.one("SELECT current_schema()");
    place.execute(TABLE);
    other.execute(TABLE);
    let home = Place::sqlite();
    load(
        &home,
        fail_at(45),
        TableWriter::new("t").database(&place.url),
    )
    .unwrap_err();
    other.execute(&format!("INSERT INTO t SELECT * FROM {own}.t"));
    let url = place.url.replace(&own, &format!("{schema},{own}"));
    assert_has(
        load(&home, fail_at(100), TableWriter::new("t").database(url)).unwrap_err(),
        &["now leads to", &schema],
    );
    assert_eq!(count(&other), 40);
}

#[test]
fn urls_that_differ_only_in_a_later_host_are_two_databases() {
    let servers = [Server::new(), Server::new(), Server::new()];
    // The first server of both is never chosen, as it takes no writes.
    Place::at(|_| servers[0].url())
        .execute("ALTER DATABASE postgres SET default_transaction_read_only = on");
    let [home, target] = [1, 2].map(|index| {
        let hosts = format!(
            "127.0.0.1:{},127.0.0.1:{}",
            servers[0].port, servers[index].port
        );
        Place::at(|_| format!("postgres://batch@{hosts}/postgres?target_session_attrs=read-write"))
    });
    home.execute(TABLE);
    target.execute(TABLE);
    load(
        &home,
        fail_at(100),
        TableWriter::new("t").database(&target.url),
    )
    .unwrap();
    assert_eq!((count(&home), count(&target)), (0, 100));
}
