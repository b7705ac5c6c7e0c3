//! A dry run keeps nothing.

use crate::support::{Place, Ran, assert_has, entries_csv, tests_on};
use crate::targets::{TREE, count};

tests_on!(sqlite, postgres:
    no_statement_can_commit,
    deferred_constraints_are_checked_as_in_a_real_run,
    a_temporary_table_does_not_reach_the_next_step,
);

fn run(place: &Place, how: &str, scripts: &[&str], more: &str) -> Ran {
    place.write("scripts.sql", scripts.join("\n"));
    place
        .spawn(&format!(
            "run scripts --file scripts.sql --how {how} {more}"
        ))
        .wait()
}

fn no_statement_can_commit(place: &Place) {
    place.execute("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)");
    for how in ["inside", "outside", "native"] {
        for script in [
            "DELETE FROM t; END",
            "BEGIN; DELETE FROM t; COMMIT",
            "ROLLBACK; DELETE FROM t",
            "COMMIT; DELETE FROM t",
        ] {
            run(place, how, &[script], "--dry-run").exits(1);
            assert_eq!(count(place), 1, "{how}: {script}");
        }
    }
    run(place, "outside", &["DELETE FROM t; COMMIT"], "--dry-run").says(&["tried to commit"]);
}

fn deferred_constraints_are_checked_as_in_a_real_run(place: &Place) {
    let good = [
        TREE,
        "CREATE TEMP TABLE scratch (id INT)",
        "INSERT INTO t VALUES (1, 2); INSERT INTO t VALUES (2, 1)",
        "INSERT INTO t VALUES (3, 4); INSERT INTO t VALUES (4, 4)",
        "CREATE INDEX i ON t (parent)",
    ];
    run(place, "inside", &good, "--dry-run").exits(0);
    let bad = [
        TREE,
        "INSERT INTO t VALUES (1, 2)",
        "INSERT INTO t VALUES (2, 1)",
    ];
    let ran = run(place, "inside", &bad, "--dry-run").exits(1);
    assert_has(format!("{ran:?}").to_lowercase(), &["foreign key"]);

    place.execute("CREATE TABLE known (id BIGINT PRIMARY KEY); INSERT INTO known VALUES (1), (3)");
    place.execute(
        "CREATE TABLE entries (id BIGINT REFERENCES known DEFERRABLE INITIALLY DEFERRED, name \
         TEXT, cents BIGINT)",
    );
    place.write("in.csv", entries_csv(3, 0));
    place
        .run("run load --input in.csv --dry-run")
        .exits(0)
        .says(&["skipped 1", "line 3"]);
}

fn a_temporary_table_does_not_reach_the_next_step(place: &Place) {
    run(
        place,
        "inside",
        &["CREATE TEMP TABLE scratch (id INT)"; 2],
        "--dry-run",
    )
    .exits(0);
}
