//! The `serve` command's options and its end, and the router inside another application.

use std::process::Command;

use batch_runtime::dashboard::Dashboard;
use batch_runtime::prelude::*;
use serde_json::{Value, json};

use crate::support::{Folder, Server, request};

#[test]
fn the_environment_can_fix_the_token_but_not_remove_it() {
    let directory = Folder::new();
    let mut serve = directory.app(&["serve", "--listen", "127.0.0.1:0"]);
    assert_eq!(
        serve
            .env(Dashboard::TOKEN_VARIABLE, "")
            .output()
            .unwrap()
            .status
            .code(),
        Some(2)
    );
    let server = Server::start(serve.env(Dashboard::TOKEN_VARIABLE, "a+b/c="));
    assert_eq!(
        request(
            "GET",
            &server.url,
            &[("authorization", "Bearer a+b/c=")],
            ""
        )
        .status,
        200
    );
    assert_eq!(request("GET", &server.login, &[], "").status, 303);
}

#[test]
fn a_port_that_is_taken_is_explained() {
    let directory = Folder::new();
    let server = directory.serve(&[]);
    let second = directory
        .app(&[
            "serve",
            "--listen",
            server.url.trim_start_matches("http://"),
        ])
        .output()
        .unwrap();
    assert_eq!(second.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&second.stderr).contains("choose another with --listen"));
}

#[test]
fn a_signal_stops_its_jobs_at_the_end_of_the_configured_chunk() {
    let directory = Folder::new();
    directory.books(10_000, |_| "1999");
    directory.write("brake", "");
    directory.write("batch.toml", "[jobs.catalog.import]\nchunk = 7\n");
    let launch = json!({ "parameters": { "input": "books.csv", "brake": "brake" } });
    for (id, signal, path) in [
        (1, "TERM", "/api/jobs/catalog/launch"),
        (2, "INT", "/api/executions/1/restart"),
    ] {
        let mut server = directory.serve(&[]);
        assert_eq!(server.post(path, launch.clone()).status, 201);
        server.await_execution(id, |execution| {
            execution["steps"][1]["read"].as_u64() > execution["steps"][1]["resumed_after"].as_u64()
        });
        Command::new("sh")
            .args(["-c", &format!("kill -{signal} {}", server.process.0.id())])
            .status()
            .unwrap();
        assert!(server.process.0.wait().unwrap().success());

        let status: Value = serde_json::from_slice(
            &directory
                .app(&["status", "--json"])
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap();
        assert_eq!(status["status"], "STOPPED");
        assert_eq!(status["steps"][1]["read"].as_u64().unwrap() % 7, 0);
    }
}

#[test]
fn the_router_works_under_a_path_of_another_application() -> Result<()> {
    let job = JobDefinition::new("a/b \"c\"", |job| {
        job.run(Tasklet::new("nothing", |_, _| Ok(())))
    });
    let launcher = JobLauncher::new(JobRepository::open(":memory:")?)
        .registry(JobRegistry::new().register(job)?);
    let dashboard = Dashboard::new(JobOperator::new(launcher))?.token("sesame")?;
    let app = axum::Router::new()
        .route("/", axum::routing::get(async || "ours"))
        .nest("/ops/batch", dashboard.router());
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let root = format!("http://{}", listener.local_addr()?);
    runtime.spawn(axum::serve(listener, app).into_future());

    assert_eq!(request("GET", &root, &[], "").body, "ours");
    assert_eq!(
        request("GET", &format!("{root}/ops/batch"), &[], "").status,
        401
    );
    let login = request(
        "GET",
        &dashboard.login_url(&format!("{root}/ops/batch")),
        &[],
        "",
    );
    assert_eq!(login.header("location"), "/ops/batch");
    let (cookie, attributes) = login.header("set-cookie").split_once("; ").unwrap();
    assert!(attributes.starts_with("Path=/ops/batch;"));

    let send =
        |method, path: &str| request(method, &format!("{root}{path}"), &[("cookie", cookie)], "");
    assert_eq!(
        send("POST", "/ops/batch/api/jobs/a%2Fb%20%22c%22/launch").status,
        201
    );
    dashboard.stop_jobs()?;
    let page = send("GET", "/ops/batch").body;
    let links: Vec<&str> = page
        .split("href=\"")
        .skip(1)
        .filter_map(|rest| rest.split('"').next())
        .collect();
    assert!(links.contains(&"/ops/batch/executions/1"));
    for link in links.into_iter().filter(|link| !link.starts_with('#')) {
        assert!(
            link.starts_with("/ops/batch") && send("GET", link).status == 200,
            "{link}"
        );
    }
    assert!(
        send("GET", "/ops/batch/metrics")
            .body
            .contains(r#"batch_job_running{job_name="a/b \"c\""} 0"#)
    );
    Ok(())
}
