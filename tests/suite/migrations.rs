//! The tables of an earlier release are upgraded once, whole, by whoever comes first or by hand.

use std::time::Duration;

use crate::old_formats::{restore_database, version_1};
use crate::support::{Place, Ran, assert_has, entries_csv, tests_on};

tests_on!(sqlite, postgres:
    many_processes_upgrade_one_database_at_once,
    a_kill_at_any_moment_leaves_the_old_tables_or_the_new,
    the_upgrade_can_be_run_by_hand,
    a_later_version_is_refused,
);

fn restore(part: &str, place: &Place) {
    restore_database(
        &version_1()
            .join(if place.is_postgres() {
                "postgres"
            } else {
                "sqlite"
            })
            .join(part),
        place,
    );
}

/// The columns and indexes of the batch tables.
fn shape(place: &Place) -> Vec<String> {
    place.query(match place.is_postgres() {
        true => {
            "SELECT concat_ws(' ', relname, attname, format_type(atttypid, NULL), attnotnull) FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
             WHERE pg_table_is_visible(c.oid) AND relname LIKE 'batch%' AND attnum > 0 ORDER BY 1"
        }
        false => "SELECT name || coalesce(sql, '') FROM sqlite_schema WHERE name LIKE 'batch%' ORDER BY 1",
    })
}

fn current_shape(like: &Place) -> Vec<String> {
    let fresh = like.another();
    fresh.repository();
    shape(&fresh)
}

fn many_processes_upgrade_one_database_at_once(place: &Place) {
    let target = place.another();
    restore("repository", place);
    restore("target", &target);
    target.execute("CREATE TABLE IF NOT EXISTS entries (id BIGINT, name TEXT, cents BIGINT)");
    place.write("in.csv", entries_csv(10, 0));
    let launch = |tag| {
        let mut command = place.command(&format!("run load --input in.csv --tag {tag}"));
        crate::support::Running::of(command.env("BATCH_TARGET", &target.url))
    };
    (0..8)
        .map(launch)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|running| drop(running.wait().exits(0)));
    assert_eq!(shape(place), current_shape(place));
    for database in [place, &target] {
        assert_eq!(
            database.query::<u32>("SELECT version FROM batch_version"),
            [2]
        );
    }
    assert_eq!(target.one::<u32>("SELECT count(*) FROM entries"), 80);
    assert!(!shape(&target).concat().contains("batch_instance"));
}

fn a_kill_at_any_moment_leaves_the_old_tables_or_the_new(place: &Place) {
    restore("repository", place);
    let history =
        || place.query::<(i64, String)>("SELECT id, status FROM batch_execution ORDER BY id");
    let old_shape = shape(place);
    let new_shape = current_shape(place);
    let old_history = history();
    for round in 0.. {
        let running = place.spawn("list");
        std::thread::sleep(Duration::from_micros(round * 400));
        let has_ended = running.kill().code == Some(0);
        let found = shape(place);
        assert!(found == new_shape || (found == old_shape && !has_ended));
        if has_ended {
            break;
        }
    }
    assert_eq!(history(), old_history);
}

fn the_upgrade_can_be_run_by_hand(place: &Place) {
    for part in ["repository", "target"] {
        let place = place.another();
        restore(part, &place);
        let upgrade = place
            .run("schema")
            .exits(0)
            .says(&["Upgrades version 1 to 2"])
            .out;
        assert_eq!(place.one::<u32>("SELECT version FROM batch_version"), 1);
        assert_eq!(upgrade.contains("batch_instance"), part == "repository");
        place.execute(&upgrade);
        assert!(!place.run("schema").exits(0).out.contains("Upgrades"));
        // A target can become a repository later.
        place.run("list").exits(0);
        assert_eq!(shape(&place), current_shape(&place));
    }
}

#[cfg(feature = "postgres")]
#[test]
fn a_user_who_may_not_alter_tables_is_sent_to_schema() {
    let place = Place::postgres();
    restore("repository", &place);
    let user: String = place.one("SELECT current_schema() || '_user'");
    let schema = user.trim_end_matches("_user");
    let grant = format!(
        "GRANT USAGE ON SCHEMA {schema} TO {user}; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL \
         TABLES IN SCHEMA {schema} TO {user}"
    );
    place.execute(&format!("CREATE ROLE {user}; {grant}"));
    let run = |arguments| {
        Ran::of(
            place
                .command(arguments)
                .env("BATCH_DATABASE", format!("{}%20-crole%3D{user}", place.url)),
        )
    };
    run("run fail").exits(1).says(&[
        "cannot upgrade the batch tables from version 1 to 2",
        "`schema`",
    ]);
    place.execute(&run("schema").exits(0).out);
    place.execute(&grant);
    run("run fail").exits(1).says(&["the root cause"]);
}

fn a_later_version_is_refused(place: &Place) {
    place.repository();
    place.execute("UPDATE batch_version SET version = 3");
    let Ran { err, .. } = place.run("list").exits(1);
    assert_has(err, &["version 3", "newer build"]);
}
