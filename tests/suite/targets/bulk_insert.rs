//! `Db::insert`.

use batch_runtime::prelude::*;
use serde_json::json;

use super::{Id, TABLE, count};
use crate::databases::write;
use crate::support::{Place, assert_has, tests_on};

tests_on!(memory, sqlite, postgres:
    outside_a_step_it_inserts_all_or_nothing,
    a_skipped_item_leaves_none_of_its_rows,
    a_fault_of_the_whole_table_is_not_skipped,
    it_follows_a_table_that_the_step_changes,
);

fn ids(ids: impl IntoIterator<Item = u32>) -> Vec<Id> {
    ids.into_iter().map(|id| Id { id }).collect()
}

fn outside_a_step_it_inserts_all_or_nothing(place: &Place) {
    place.execute(TABLE);
    let db = place.database().connect().unwrap();
    db.insert("t", &ids(0..2000)).unwrap();
    for _ in 0..2 {
        assert!(
            db.insert("t", &ids([5000, 7, 5001]))
                .unwrap_err()
                .is::<ConstraintViolation>()
        );
    }
    db.insert("t", &ids([])).unwrap();
    assert_has(
        db.insert("missing", &ids([1])).unwrap_err(),
        &["no table \"missing\""],
    );
    assert_eq!(count(place), 2000);
}

fn a_skipped_item_leaves_none_of_its_rows(place: &Place) {
    place.execute(TABLE);
    let orders = vec![ids([1, 2]), ids([3, 2, 4]), ids([5]), ids([6, 1]), ids([7])];
    assert_eq!(
        write(
            place,
            orders,
            DbWriter::new(|lines: &Vec<Id>, db| db.insert("t", lines))
        )
        .unwrap(),
        [2, 4]
    );
    assert_eq!(
        place.query::<u32>("SELECT id FROM t ORDER BY id"),
        [1, 2, 5, 7]
    );
}

fn a_fault_of_the_whole_table_is_not_skipped(place: &Place) {
    place.execute("CREATE TABLE t (id INT, owner INT NOT NULL)");
    let writer = DbWriter::new(|lines: &Vec<Id>, db| db.insert("t", lines));
    assert_has(
        write(place, vec![ids([1])], writer).unwrap_err(),
        &["no field fills `owner`"],
    );
}

fn it_follows_a_table_that_the_step_changes(place: &Place) {
    let items = [json!({ "code": "007" })];
    let twice = |db: &Db, _: &StepContext| {
        db.execute("CREATE TABLE t (code INT)", ())?;
        db.insert("t", &[json!({ "code": 7 })])?;
        db.execute("DROP TABLE t", ())?;
        db.execute("CREATE TABLE t (code TEXT DEFAULT (lower('X')))", ())?;
        db.insert("t", &items)
    };
    place.test().run_step(Tasklet::new("twice", twice)).unwrap();
    assert_eq!(place.query::<String>("SELECT code FROM t"), ["007"]);
}
