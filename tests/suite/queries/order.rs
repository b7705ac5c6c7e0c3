//! A query's `ORDER BY` against its key.

use batch_runtime::testing::Collector;
use batch_runtime::{by_ref, pass_through, prelude::*};
use serde::Deserialize;

use super::{Row, fill};
use crate::support::{Place, assert_has, tests_on};

tests_on!(sqlite, postgres: an_order_that_disagrees_with_the_key_is_refused, a_refused_order_has_two_ways_forward);

fn an_order_that_disagrees_with_the_key_is_refused(place: &Place) {
    fill(place, "PRIMARY KEY", 20);
    place.execute(
        "UPDATE t SET n = id % 3; CREATE TABLE u AS SELECT 21 - id AS id, id AS other FROM t",
    );
    // Each has the key, the query, and the terms that are refused.
    let mut cases = vec![
        ("id", "SELECT * FROM t ORDER BY id", ""),
        (
            "id",
            "select * from t order /* n */ by ID asc nulls last, n desc; ",
            "",
        ),
        ("id", "SELECT * FROM t ORDER BY t.\"id\" LIMIT 5", ""),
        ("id", "SELECT n, id FROM t ORDER BY 2", ""),
        (
            "id",
            "SELECT x.* FROM t AS x JOIN u ON u.other = x.id ORDER BY x.id",
            "",
        ),
        ("id", "SELECT DISTINCT t.id, n FROM t ORDER BY t.id", ""),
        (
            "id",
            "SELECT n IS DISTINCT FROM 1 AS odd, id FROM t ORDER BY t.id",
            "",
        ),
        ("code", "SELECT t.id code, n FROM t ORDER BY id", ""),
        (
            "code",
            "SELECT coalesce(id, 0) * 2 AS code, * FROM t ORDER BY coalesce(id,0)*2",
            "",
        ),
        ("n,id", "SELECT * FROM t ORDER BY n", ""),
        ("n,id", "SELECT * FROM t ORDER BY n, id", ""),
        (
            "n",
            "SELECT n, count(*) AS c FROM t GROUP BY n ORDER BY 1",
            "",
        ),
        (
            "id",
            "SELECT id FROM t UNION SELECT id FROM u ORDER BY id",
            "",
        ),
        (
            "id",
            "SELECT id, 'ORDER BY n' AS text FROM t -- ORDER BY n",
            "",
        ),
        (
            "id",
            "SELECT id, rank() OVER (ORDER BY n DESC) AS r FROM t",
            "",
        ),
        (
            "id",
            "SELECT id, sum(n) OVER w AS s FROM t WINDOW w AS (PARTITION BY n ORDER BY n)",
            "",
        ),
        (
            "id",
            "SELECT id, (SELECT id FROM u ORDER BY other DESC LIMIT 1) AS last FROM t",
            "",
        ),
        (
            "id",
            "SELECT * FROM t WHERE id IN (SELECT id FROM t ORDER BY n)",
            "",
        ),
        (
            "id",
            "SELECT * FROM (SELECT * FROM t ORDER BY n DESC, id LIMIT 5) AS s",
            "",
        ),
        (
            "id",
            "SELECT * FROM (SELECT * FROM t ORDER BY n) AS s ORDER BY id",
            "",
        ),
        (
            "id",
            "SELECT id FROM (SELECT * FROM t ORDER BY t.id) AS s",
            "",
        ),
        (
            "n",
            "SELECT n, max(id) AS m FROM (SELECT * FROM t ORDER BY id) AS s GROUP BY n",
            "",
        ),
        (
            "id",
            "WITH s AS (SELECT * FROM t ORDER BY n) SELECT * FROM t",
            "",
        ),
        (
            "id",
            "WITH RECURSIVE r (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM r WHERE id < 5) \
             SELECT * FROM r",
            "",
        ),
        ("id", "SELECT * FROM t ORDER BY n", "n"),
        ("id", "SELECT * FROM t WHERE id > 0. ORDER BY n", "n"),
        ("id", "SELECT * FROM t\nORDER\nBY n,\n  id", "n, id"),
        ("id", "SELECT * FROM t ORDER BY id DESC", "id DESC"),
        ("id", "SELECT * FROM t ORDER BY -id", "-id"),
        ("id", "SELECT * FROM t ORDER BY id % 2", "id % 2"),
        ("id", "SELECT * FROM t ORDER BY n DESC LIMIT 5", "n DESC"),
        ("id", "SELECT n, id FROM t ORDER BY 1", "1"),
        ("id", "SELECT id FROM t ORDER BY n", "n"),
        ("id", "SELECT -id AS id FROM t ORDER BY t.id", "t.id"),
        (
            "code",
            "SELECT id AS code, n AS id FROM t ORDER BY id",
            "id",
        ),
        (
            "id",
            "SELECT t.* FROM t JOIN u ON u.other = t.id ORDER BY u.id",
            "u.id",
        ),
        (
            "id",
            "SELECT t.id FROM t JOIN u ON u.other = t.id ORDER BY u.id",
            "u.id",
        ),
        ("n,id", "SELECT * FROM t ORDER BY id, n", "id, n"),
        ("n,id", "SELECT * FROM t ORDER BY n, id DESC", "n, id DESC"),
        (
            "id",
            "SELECT * FROM t UNION SELECT * FROM t ORDER BY n",
            "n",
        ),
        (
            "id",
            "SELECT * FROM (SELECT * FROM t ORDER BY n) AS s WHERE id > 1",
            "n",
        ),
        (
            "id",
            "SELECT -id AS id FROM (SELECT * FROM t ORDER BY id) AS s",
            "id",
        ),
        (
            "id",
            "WITH a AS (SELECT * FROM t ORDER BY n), b AS (SELECT * FROM a) SELECT id, n FROM b",
            "n",
        ),
    ];
    cases.extend(match place.is_postgres() {
        true => [
            (
                "n",
                "SELECT DISTINCT ON (n) n, id FROM t ORDER BY t.n, id DESC",
                "",
            ),
            (
                "id",
                "SELECT ARRAY[n, 1] AS list, id FROM t ORDER BY t.id FETCH FIRST 3 ROWS ONLY",
                "",
            ),
            ("id", "SELECT * FROM t ORDER BY id USING >", "id USING >"),
            ("id", "(SELECT * FROM t ORDER BY n LIMIT 5)", "n"),
            (
                "ID",
                "SELECT id AS \"ID\", n AS id FROM t ORDER BY ID",
                "ID",
            ),
        ],
        false => [
            ("id", "SELECT * FROM t ORDER BY [t].`ID` LIMIT 1, 5", ""),
            (
                "id",
                "SELECT t.*, u.* FROM t JOIN u ON u.other = t.id ORDER BY t.id",
                "",
            ),
            (
                "id",
                "SELECT * FROM t JOIN u ON u.other = t.id ORDER BY u.id",
                "u.id",
            ),
            (
                "id",
                "SELECT id, n AS offset FROM t ORDER BY offset",
                "offset",
            ),
            (
                "id",
                "SELECT * FROM t ORDER BY id COLLATE NOCASE",
                "id COLLATE NOCASE",
            ),
        ],
    });
    for (key, sql, refused) in cases {
        let reader = QueryReader::<Nothing>::new(sql)
            .unique_key(key.split(',').map(str::to_owned).collect::<Vec<_>>());
        let step = ChunkStep::new("read", pass_through())
            .read(reader.database(&place.url))
            .write(Discard);
        match Place::memory().test().run_step(step) {
            Ok(report) => assert!(refused.is_empty() && report.read > 0, "{sql}"),
            Err(error) => assert!(
                error.to_string().contains(&format!("`ORDER BY {refused}`")),
                "{sql}: {error}"
            ),
        }
    }
}

/// An item that fits every query.
#[derive(Clone, Deserialize)]
struct Nothing {}

fn a_refused_order_has_two_ways_forward(place: &Place) {
    fill(place, "PRIMARY KEY", 30);
    place.execute("UPDATE t SET n = id % 3");
    let sizes = Collector::new();
    let run = |reader: QueryReader<Row>| {
        let size = by_ref(|group: &Vec<Row>, _| Ok(Some(group.len())));
        place.test().run_step(
            ChunkStep::new("sum", size)
                .read(reader.group_by(|row| row.n))
                .write(sizes.clone()),
        )
    };
    let sorted = || QueryReader::new("SELECT * FROM t ORDER BY n");
    assert_has(
        run(sorted().unique_key("id")).unwrap_err(),
        &[
            "`ORDER BY n`",
            "the key `id`",
            ".unique_key([..])",
            ".ignore_order_by()",
        ],
    );
    run(sorted().unique_key(["n", "id"])).unwrap();
    assert_eq!(sizes.items(), [10, 10, 10]);

    let ids = Collector::new();
    let top = QueryReader::<i64>::new("SELECT id FROM t ORDER BY id DESC LIMIT 3")
        .unique_key("id")
        .ignore_order_by();
    let other = place.another();
    fill(&other, "", 30);
    other
        .test()
        .run_step(
            ChunkStep::new("read", pass_through())
                .read(top)
                .write(ids.clone()),
        )
        .unwrap();
    assert_eq!(ids.items(), [28, 29, 30]);
}
