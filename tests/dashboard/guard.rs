//! Who is let in, and what is never shown.

use serde_json::json;

use crate::support::{Folder, SECRET, Server, request};

const READS: [&str; 13] = [
    "/",
    "/jobs/publish",
    "/jobs/publish/launch",
    "/executions",
    "/executions/1",
    "/executions/1/confirm/restart",
    "/executions/1/skips",
    "/executions/1/skips.csv",
    "/executions/1/rejects",
    "/api/jobs",
    "/api/executions",
    "/api/executions/1",
    "/metrics",
];

const CHANGES: [&str; 6] = [
    "/jobs/publish/launch",
    "/executions/1/restart",
    "/executions/1/abandon",
    "/api/jobs/publish/launch",
    "/api/executions/1/restart",
    "/api/executions/1/abandon",
];

fn after_a_failure(arguments: &[&str]) -> (Folder, Server) {
    let directory = Folder::new();
    directory.run(&[
        "publish",
        "--refusal",
        "postgres://ada:swordfish@localhost/shop is closed",
    ]);
    let server = directory.serve(arguments);
    (directory, server)
}

fn assert_nothing_changed(server: &Server) {
    let latest = &server.get("/api/executions").json()["executions"][0];
    assert_eq!(
        (&latest["execution"], &latest["status"]),
        (&json!(1), &json!("FAILED"))
    );
}

#[test]
fn all_but_health_and_assets_needs_the_token() {
    let (_folder, server) = after_a_failure(&[]);
    let status = |method, path: &str, headers: &[_]| {
        request(method, &format!("{}{path}", server.url), headers, "").status
    };
    for path in READS
        .into_iter()
        .chain(["/nowhere", "/?token=wrong", "/?token="])
    {
        assert_eq!(status("GET", path, &[]), 401, "{path}");
        assert_eq!(
            status("GET", path, &[("authorization", "Bearer wrong")]),
            401,
            "{path}"
        );
    }
    for path in CHANGES {
        assert_eq!(status("POST", path, &[]), 401, "{path}");
    }
    for path in [
        "/health",
        "/assets/style.css",
        "/assets/live.js",
        "/assets/icon.svg",
    ] {
        assert_eq!(status("GET", path, &[]), 200, "{path}");
    }
    assert_nothing_changed(&server);
}

#[test]
fn the_token_is_exchanged_for_a_cookie() {
    let (directory, server) = after_a_failure(&[]);
    let reply = request(
        "GET",
        &format!(
            "{}/executions?job=publish&token={}",
            server.url, server.token
        ),
        &[],
        "",
    );
    assert_eq!(
        (reply.status, reply.header("location")),
        (303, "/executions?job=publish")
    );
    let (cookie, attributes) = reply.header("set-cookie").split_once("; ").unwrap();
    assert_eq!(attributes, "Path=/; HttpOnly; SameSite=Strict");
    assert!(!cookie.contains(&server.token));

    let page = request(
        "GET",
        &server.url,
        &[("cookie", &format!("other=1; {cookie}"))],
        "",
    );
    assert_eq!(page.status, 200);
    assert!(
        page.header("content-security-policy")
            .starts_with("default-src 'none'")
    );
    assert_eq!(
        request("GET", &server.url, &[("cookie", &format!("{cookie}0"))], "").status,
        401
    );
    assert_ne!(directory.serve(&[]).token, server.token);
}

#[test]
fn other_origins_and_hosts_are_refused() {
    let (_folder, server) = after_a_failure(&["--allow-host", "ops.test"]);
    for header in [
        ("origin", "http://other.test"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("host", "other.test"),
        ("host", "localhost.other.test"),
    ] {
        assert_eq!(
            server.send("GET", "/", &[header], "").status,
            403,
            "{header:?}"
        );
        assert_eq!(
            server
                .send("POST", "/api/executions/1/abandon", &[header], "")
                .status,
            403,
            "{header:?}"
        );
    }
    assert_nothing_changed(&server);
    for header in [
        ("origin", server.url.as_str()),
        ("host", "OPS.test"),
        ("host", "localhost:9"),
        ("host", "[::1]:9"),
    ] {
        assert_eq!(
            server.send("GET", "/", &[header], "").status,
            200,
            "{header:?}"
        );
    }
}

#[test]
fn changes_need_post_and_a_small_body() {
    let (_folder, server) = after_a_failure(&[]);
    for path in &CHANGES[1..] {
        assert_eq!(server.get(path).status, 405, "{path}");
    }
    let body = json!({ "parameters": { "refusal": "x".repeat(66_000) } });
    assert_eq!(
        server.post("/api/jobs/publish/launch", body.clone()).status,
        413
    );
    let unannounced = [("transfer-encoding", "chunked")];
    assert_eq!(
        server
            .send(
                "POST",
                "/api/jobs/publish/launch",
                &unannounced,
                &body.to_string()
            )
            .status,
        413
    );
    assert_nothing_changed(&server);
}

#[test]
fn read_only_offers_and_accepts_no_change() {
    let (_folder, server) = after_a_failure(&["--read-only"]);
    for path in CHANGES {
        assert_eq!(server.send("POST", path, &[], "").status, 403, "{path}");
    }
    for path in ["/", "/jobs/publish", "/executions/1"] {
        let page = server.get(path);
        assert!(
            page.status == 200 && !page.body.contains("/launch") && !page.body.contains("/confirm"),
            "{path}"
        );
    }
    assert_eq!(server.get("/jobs/publish/launch").status, 404);
    assert_nothing_changed(&server);
}

#[test]
fn secrets_never_appear_and_are_not_accepted() {
    let (_folder, server) = after_a_failure(&[]);
    for path in READS {
        let reply = server.get(path);
        assert_eq!(reply.status, 200, "{path}");
        for secret in [SECRET, "swordfish", &server.token] {
            assert!(!reply.body.contains(secret), "{path} shows {secret}");
        }
    }
    let refusal = server.post(
        "/api/jobs/publish/launch",
        json!({ "parameters": { "shop-key": "typed-key" } }),
    );
    assert_eq!(refusal.status, 400);
    assert!(refusal.body.contains("BATCH_SHOP_KEY") && !refusal.body.contains("typed-key"));
}
