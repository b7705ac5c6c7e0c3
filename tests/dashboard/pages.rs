//! The pages and downloads, without a browser.

use serde_json::json;

use crate::partitions;
use crate::support::Folder;

#[test]
fn the_form_keeps_what_was_entered_and_reads_every_kind_of_parameter() {
    let directory = Folder::new();
    let server = directory.serve(&[]);
    let form = [("content-type", "application/x-www-form-urlencoded")];
    let submit = |fields| server.send("POST", "/jobs/publish/launch", &form, fields);

    let refused = submit("param.edition=first&param.shops=north");
    assert_eq!(refused.status, 400);
    assert!(
        refused.body.contains("is not valid for “edition”")
            && refused.body.contains(">north</textarea>")
    );

    let launched = submit(
        "param.edition=&param.shops=north%0D%0A%0D%0Asouth&param.draft=true&param.refusal=&stage=launch",
    );
    assert_eq!(
        (launched.status, launched.header("location")),
        (303, "/executions/1")
    );
    assert_eq!(
        server.get("/api/executions/1").json()["parameters"],
        json!({ "shops": ["north", "south"], "edition": ["1"], "draft": ["true"] })
    );
}

#[test]
fn the_csv_is_safe_for_a_spreadsheet_and_the_reject_file_is_exact() {
    let directory = Folder::new();
    let input = "id,title,year\r\n=1+1,\"Café, bar\",1999\r\n2,Plain,\r\n";
    directory.write("books.csv", input);
    directory.run(&["catalog", "--input", "books.csv"]);
    let server = directory.serve(&[]);

    let csv = server.get("/executions/1/skips.csv");
    assert_eq!(
        csv.header("content-disposition"),
        "attachment; filename=\"execution-1-skips.csv\""
    );
    assert!(
        csv.body
            .starts_with("\u{feff}step,record,source,line,phase,error,original\n")
    );
    assert!(
        csv.body.contains(",\"'=1+1,\"\"Café, bar\"\",1999\"\n"),
        "{}",
        csv.body
    );
    assert_eq!(
        server
            .get("/executions/1/skips.csv?search=Plain")
            .body
            .lines()
            .count(),
        2
    );
    assert_eq!(server.get("/executions/1/rejects").body, input);
    assert_eq!(server.get("/executions/2/rejects").status, 404);
}

#[test]
fn a_download_of_many_blocks_is_whole() {
    let directory = Folder::new();
    directory.books(12_000, |_| "");
    directory.run(&[
        "catalog",
        "--input",
        "books.csv",
        "--set",
        "import.chunk=4000",
    ]);
    let server = directory.serve(&[]);
    assert!(
        server.get("/executions/1/rejects").body
            == std::fs::read_to_string(directory.path("books.csv")).unwrap()
    );
    let csv = server.get("/executions/1/skips.csv").body;
    assert!(
        csv.lines()
            .skip(1)
            .map(|line| line.split(',').nth(1).unwrap().parse::<u64>().unwrap())
            .eq(1..=12_000)
    );
}

#[test]
fn partitions_are_summed_up_and_not_counted_twice() {
    let directory = Folder::new();
    directory.books(50, |_| "1999");
    directory.run(&["catalog", "--input", "books.csv"]);
    partitions::add(&directory.path("batch.db"), 1, 1000);
    let server = directory.serve(&[]);

    let page = server.get("/executions/1").body;
    assert!(page.contains("<dd id=\"read\">50</dd>") && page.contains("999 partitions done"));
    assert!(
        page.contains("import#999") && !page.contains("import#500"),
        "the failed one is listed first"
    );
    assert_eq!(
        page.matches("v.8h").count(),
        1002,
        "each step and partition has a bar"
    );
    assert_eq!(
        server
            .get("/executions/1?all_partitions=true")
            .body
            .matches("import#")
            .count(),
        1000
    );

    let groups = &server.get("/api/executions/1/skips").json()["groups"];
    assert_eq!(
        *groups,
        json!([{ "step": "import", "phase": "read", "kind": "torn page", "count": 1000, "first_record": 1 }])
    );
}
