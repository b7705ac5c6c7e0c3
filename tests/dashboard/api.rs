//! The JSON API and the metrics.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Folder, Process};

fn on_each_database(test: impl Fn(Folder)) {
    test(Folder::new());
    #[cfg(feature = "postgres")]
    test(Folder::with_repository(crate::postgres::new_schema(
        &crate::postgres::shared(),
    )));
}

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[name].clone())
        .collect()
}

#[test]
fn a_launch_takes_typed_parameters_and_says_why_it_is_refused() {
    on_each_database(|directory| {
        let server = directory.serve(&[]);
        let launch = |body| server.post("/api/jobs/publish/launch", body);
        let parameters =
            json!({ "shops": ["north", "south"], "edition": 2, "draft": true, "refusal": null });
        assert_eq!(launch(json!({ "parameters": parameters })).status, 201);
        let execution = server.await_execution(1, |execution| execution["status"] == "COMPLETED");
        assert_eq!(
            execution["parameters"],
            json!({ "shops": ["north", "south"], "edition": ["2"], "draft": ["true"] })
        );

        for (body, status, why) in [
            (
                json!({ "parameters": parameters }),
                409,
                "already completed",
            ),
            (
                json!({ "parameters": { "edition": "first" } }),
                400,
                "not valid for `edition`",
            ),
            (
                json!({ "parameters": { "colour": "red" } }),
                400,
                "no parameter `colour`",
            ),
            (
                json!({ "set": ["send.speed=1"] }),
                400,
                "no setting `speed`",
            ),
            (json!({ "params": {} }), 400, "unknown field"),
        ] {
            let reply = launch(body);
            assert!(
                reply.status == status && reply.json()["error"].as_str().unwrap().contains(why),
                "{}",
                reply.body
            );
        }
        assert_eq!(
            launch(json!({ "parameters": parameters, "new_instance": true })).json()["instance"],
            2
        );
        for action in ["stop", "restart", "abandon"] {
            assert_eq!(
                server
                    .post(&format!("/api/executions/1/{action}"), json!({}))
                    .status,
                409,
                "{action}"
            );
        }
    });
}

#[test]
fn the_runs_of_other_processes_are_seen_and_stopped() {
    on_each_database(|directory| {
        directory.books(10_000, |_| "1999");
        directory.write("brake", "");
        let server = directory.serve(&[]);
        let run = |id| {
            let mut command =
                directory.app(&["run", "catalog", "--input", "books.csv", "--brake", "brake"]);
            let process = Process(
                command
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap(),
            );
            server.await_execution(id, |execution| {
                execution["steps"][1]["read"].as_u64() > Some(0)
            });
            process
        };
        let mut first = run(1);
        assert!(
            server
                .get("/metrics")
                .body
                .contains("batch_job_running{job_name=\"catalog\"} 1\n")
        );
        assert!(server.get("/").body.contains("Running now"));
        assert_eq!(server.post("/api/executions/1/stop", json!({})).status, 200);
        assert_eq!(first.0.wait().unwrap().code(), Some(5));

        drop(run(2));
        server.await_execution(2, |execution| execution["status"] == "DEAD");
        assert!(
            server
                .get("/executions/2")
                .body
                .contains("Its process is gone")
        );
        assert!(
            !server.get("/executions/1").body.contains("/confirm"),
            "only the latest attempt offers actions"
        );
        assert_eq!(
            server.post("/api/executions/2/abandon", json!({})).json()["status"],
            "ABANDONED"
        );
    });
}

#[test]
fn executions_and_skips_are_filtered_and_paged() {
    on_each_database(|directory| {
        directory.books(6, |id| if id % 2 == 0 { "" } else { "soon" });
        directory.run(&["catalog", "--input", "books.csv"]);
        directory.run(&["publish", "--refusal", "closed"]);
        directory.run(&["publish"]);
        let server = directory.serve(&[]);
        for (query, ids, next) in [
            ("limit=2", json!([3, 2]), json!({ "before": 2 })),
            ("limit=2&before=2", json!([1]), json!(null)),
            ("job=publish&status=", json!([3, 2]), json!(null)),
            ("job=publish&status=completed", json!([3]), json!(null)),
            ("instance=2", json!([2]), json!(null)),
        ] {
            let page = server.get(&format!("/api/executions?{query}")).json();
            assert_eq!(
                (column(&page["executions"], "execution"), &page["next"]),
                (ids, &next),
                "{query}"
            );
        }
        for (query, records, next) in [
            (
                "limit=4",
                json!([1, 2, 3, 4]),
                json!({ "after_step": "import", "after_record": 4 }),
            ),
            (
                "after_step=import&after_record=4",
                json!([5, 6]),
                json!(null),
            ),
            (
                "after_step=import&after_record=18446744073709551615&search=a",
                json!([]),
                json!(null),
            ),
            ("search=soon", json!([1, 3, 5]), json!(null)),
            ("kind=the+year+is+blank", json!([2, 4, 6]), json!(null)),
        ] {
            let page = server
                .get(&format!("/api/executions/1/skips?{query}"))
                .json();
            assert_eq!(
                (column(&page["skips"], "record"), &page["next"]),
                (records, &next),
                "{query}"
            );
            assert_eq!(column(&page["groups"], "count"), json!([3, 3]));
        }
        assert_eq!(
            column(&server.get("/api/jobs").json()["jobs"], "name"),
            json!(["catalog", "publish"])
        );

        let metrics = server.get("/metrics").body;
        for line in [
            "# TYPE batch_job_last_records gauge\n",
            "batch_job_last_records{job_name=\"catalog\",count=\"skipped\"} 6\n",
            "batch_job_last_status{job_name=\"publish\",status=\"COMPLETED\"} 1\n",
            "batch_job_last_status{job_name=\"publish\",status=\"FAILED\"} 0\n",
            "batch_job_last_success_timestamp_seconds{job_name=\"publish\"} ",
        ] {
            assert_eq!(metrics.matches(line).count(), 1, "{line}");
        }
    });
}

#[test]
fn a_bad_address_is_explained_as_json_or_as_a_page() {
    let directory = Folder::new();
    let server = directory.serve(&[]);
    for (path, status) in [
        ("/executions/7", 404),
        ("/executions/7/skips", 404),
        ("/executions/seven", 400),
        ("/executions/99999999999999999999", 400),
        ("/executions?status=happy", 400),
        ("/executions?limit=-1", 400),
        ("/executions?job=%00", 400),
        ("/jobs/unknown", 404),
    ] {
        let page = server.get(path);
        let api = server.get(&format!("/api{path}"));
        assert_eq!((page.status, api.status), (status, status), "{path}");
        assert!(
            page.body.contains("role=\"alert\"") && api.json()["error"].is_string(),
            "{path}"
        );
    }
}
