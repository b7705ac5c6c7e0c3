//! Chunk steps: restart, parameters, skip and retry.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::{Site, note};

fn chunk_job(attributes: &str, lists: &str) -> Site {
    let chunk = format!("<chunk commit-interval='2' {attributes}>{lists}</chunk>");
    Site::new(&format!(
        "{}<step id='copy'><tasklet>{chunk}</tasklet></step>",
        note("tables", "next='copy'", "")
    ))
}

fn kill_at(site: &Site, row: i64, words: &str) {
    site.write(&format!("hang-{row}"), "");
    let mut child = site.command(words).spawn().unwrap();
    let started = Instant::now();
    while !site.path("hanging").exists() && started.elapsed() < Duration::from_secs(30) {
        thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    site.remove("hanging");
}

#[test]
fn the_sample_writes_ten_items_in_five_chunks() {
    let site = Site::of_file(include_str!("../../examples/io_sample/job.xml"));
    let step = &site.expect("run ioSampleJob", 0).json["steps"][0];
    assert_eq!(
        (&step["name"], &step["written"], &step["commits"]),
        (&"step1".into(), &10.into(), &5.into())
    );
    assert_eq!(
        site.column::<i64>("SELECT id FROM items"),
        Vec::from_iter(1..=10)
    );
    site.expect("run ioSampleJob", 3);
}

#[test]
fn the_sample_resumes_after_a_failure() {
    let site = Site::of_file(include_str!("../../examples/io_sample/job.xml"));
    let db = rusqlite::Connection::open(site.path("batch.db")).unwrap();
    db.execute_batch(
        "CREATE TABLE items (id INT UNIQUE, name TEXT); INSERT INTO items VALUES (6, 'taken')",
    )
    .unwrap();
    site.expect("run ioSampleJob", 1);
    db.execute_batch("DELETE FROM items WHERE id = 6").unwrap();
    assert_eq!(
        site.column::<i64>("SELECT id FROM items ORDER BY id"),
        [1, 2, 3, 4]
    );
    site.expect("restart", 0);
    assert_eq!(
        site.column::<i64>("SELECT id FROM items ORDER BY id"),
        Vec::from_iter(1..=10)
    );
}

#[test]
fn kills_leave_every_row_once_in_a_table() {
    let site = chunk_job("reader='ten' processor='fragile' writer='table'", "");
    kill_at(&site, 4, "run j");
    assert_eq!(site.rows(), [1, 2]);
    kill_at(&site, 9, "run j");
    site.expect("run j", 0);
    assert_eq!(
        (site.rows(), site.notes()),
        (Vec::from_iter(1..=10), "tables".to_owned())
    );
}

#[test]
fn a_kill_leaves_every_row_once_in_a_file() {
    let site = chunk_job("reader='csv' processor='fragile' writer='file'", "");
    let rows = "n\n1\n2\n3\n4\n5\n6\n7\n";
    site.write("in.csv", rows);
    kill_at(&site, 6, "run j --input in.csv");
    assert!(!site.path("out.csv").exists());
    site.expect("run j --input in.csv", 0);
    assert_eq!(fs::read_to_string(site.path("out.csv")).unwrap(), rows);
}

#[test]
fn a_query_resumes_after_a_kill() {
    let site = chunk_job("reader='query' processor='fragile' writer='table'", "");
    let db = rusqlite::Connection::open(site.path("batch.db")).unwrap();
    db.execute_batch(
        "CREATE TABLE source (n INT PRIMARY KEY); INSERT INTO source VALUES (1), (2), (3), (4)",
    )
    .unwrap();
    kill_at(&site, 4, "run j");
    assert_eq!(site.rows(), [1, 2]);
    site.expect("run j", 0);
    assert_eq!(site.rows(), [1, 2, 3, 4]);
}

#[test]
fn a_long_run_of_equally_bad_rows_of_a_query_is_skipped() {
    let list =
        "<skippable-exception-classes><include class='ParseError'/></skippable-exception-classes>";
    let site = chunk_job("reader='nulls' writer='table' skip-limit='2000'", list);
    assert_eq!(
        site.expect("run j --set copy.chunk=500", 0).json["steps"][1]["skipped"],
        1200
    );
}

#[test]
fn a_job_has_the_parameters_of_its_components() {
    let site = chunk_job("reader='csv' processor='scaleEven' writer='table'", "");
    site.write("in.csv", "n\n1\n2\n3\n4\n");
    site.expect("run j", 2).says("--input");
    site.expect("run j --input in.csv --status x", 2)
        .says("--status");
    assert_eq!(
        site.expect("run j --input in.csv --factor 10", 0).json["steps"][1]["filtered"],
        2
    );
    site.expect("run j --input in.csv --factor 10", 3);
    site.expect("run j --input in.csv", 0);
    assert_eq!(site.rows(), [20, 40, 2, 4]);
}

#[test]
fn settings_and_dry_runs_apply() {
    let site = chunk_job("reader='ten' writer='table'", "");
    site.expect("run j --set cpoy.chunk=5", 2)
        .says("did you mean `copy`?");
    assert_eq!(
        site.expect("run j --dry-run", 0).json["steps"][1]["written"],
        10
    );
    assert_eq!(
        site.expect("run j --set copy.chunk=5", 0).json["steps"][1]["commits"],
        2
    );
    assert_eq!(site.rows().len(), 10);
}

#[test]
fn skips_follow_the_limit_and_the_classes() {
    let all = "class='com.example.Refused'";
    let seven = "class='com.example.RefusedSeven'";
    let cases = [
        (2, format!("<include {all}/>"), 0),
        (1, format!("<include {all}/>"), 1),
        (9, "<include class='ParseError'/>".to_owned(), 1),
        (9, "<include class='java.lang.Exception'/>".to_owned(), 0),
        (9, format!("<include {all}/><exclude {seven}/>"), 1),
        (9, format!("<include {all}/><exclude {all}/>"), 0),
        (
            9,
            format!("<include {all}/><exclude class='java.lang.Exception'/>"),
            0,
        ),
    ];
    for (limit, classes, code) in cases {
        let site = chunk_job(
            &format!("reader='ten' processor='fragile' writer='table' skip-limit='{limit}'"),
            &format!("<skippable-exception-classes>{classes}</skippable-exception-classes>"),
        );
        site.write("break-3", "");
        site.write("break-7", "");
        site.expect("run j", code);
        assert_eq!(site.rows().contains(&10), code == 0, "{classes}");
        assert!(!site.rows().contains(&3) && !site.rows().contains(&7));
    }
}

#[test]
fn the_retry_limit_counts_the_first_attempt() {
    let list =
        "<retryable-exception-classes><include class='Transient'/></retryable-exception-classes>";
    let job = |limit| {
        chunk_job(
            &format!("reader='ten' processor='lucky' writer='table' retry-limit='{limit}'"),
            list,
        )
    };
    job(2).expect("run j", 1).says("gave up after 2 attempts");
    assert_eq!(job(3).expect("run j", 0).json["steps"][1]["written"], 10);
}
