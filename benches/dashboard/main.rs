//! How fast the dashboard answers on a large repository, and what an open page costs a running job.

#[path = "../../tests/dashboard/partitions.rs"]
mod partitions;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/dashboard/support.rs"]
mod support;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use support::{Folder, Server};

const EXECUTIONS: u64 = 100_000;
const SKIPS: u64 = 1_000_000;
const IMPORT: [&str; 6] = [
    "catalog",
    "--input",
    "books.csv",
    "--set",
    "import.chunk=1000",
    "--new-instance",
];

fn main() {
    let directory = Folder::new();
    fill(&directory);
    let server = directory.serve(&[]);
    pages(&server);
    downloads(&server);
    slowdown(&directory, &server);
    before_the_tally(&directory, &server);
}

/// Execution 1 has all the skips and execution 2 has 1,000 partitions. The rest belong to ten jobs.
fn fill(directory: &Folder) {
    directory.books(SKIPS, |id| match id {
        SKIPS => "",
        _ => "unknown",
    });
    assert_eq!(directory.run(&IMPORT)["steps"][1]["skipped"], SKIPS);
    directory.books(1000, |_| "1999");
    directory.run(&IMPORT);
    partitions::add(&directory.path("batch.db"), 2, 1000);
    let sql = format!(
        "BEGIN;
        CREATE TEMP TABLE run AS
            WITH RECURSIVE numbers (n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM numbers WHERE n < {EXECUTIONS})
            SELECT n, 'job' || (n % 10) AS job, iif(n % 13 = 0 OR n % 10 = 9, 'FAILED', 'COMPLETED') AS status,
                strftime('%FT%H:%M:%fZ', 1700000000 + n * 600, 'unixepoch') AS began,
                strftime('%FT%H:%M:%fZ', 1700000060 + n * 600 + n % 97, 'unixepoch') AS ended FROM numbers;
        INSERT INTO batch_instance (id, job, identity, parameters, afresh, status, created_at)
            SELECT n, job, n, '{{}}', FALSE, status, began FROM run;
        INSERT INTO batch_execution (id, instance_id, job, status, parameters, settings, process_id,
            started_at, ended_at)
            SELECT n, n, job, status, json_object('day', json_array(began)), '[]', 1, began, ended FROM run;
        INSERT INTO batch_step (step_key, instance_id, name, input)
            SELECT n * 3 + key, n, 'step' || key, 'books' FROM run, json_each('[0, 1, 2]');
        INSERT INTO batch_checkpoint (step_key, identity, execution_id, read_count, written_count)
            SELECT n * 3 + key, n, n, n, n FROM run, json_each('[0, 1, 2]');
        INSERT INTO batch_step_execution (execution_id, step_key, status, started_at, ended_at, commits, read_count,
                written_count, filtered_count, skipped_count, read_micros, process_micros, write_micros)
            SELECT n, n * 3 + key, status, began, ended, 1, n, n, 0, 0, n, n, n FROM run, json_each('[0, 1, 2]');
        COMMIT;"
    );
    rusqlite::Connection::open(directory.path("batch.db"))
        .unwrap()
        .execute_batch(&sql)
        .unwrap();
}

fn pages(server: &Server) {
    println!(
        "{EXECUTIONS} executions and {SKIPS} skips; milliseconds over 21 requests\n{:>8}{:>8}",
        "median", "worst"
    );
    for path in [
        "/",
        "/jobs/job3",
        "/jobs/catalog/launch",
        "/executions",
        "/executions?before=500",
        "/executions?job=job9&status=COMPLETED",
        "/executions/1",
        "/executions/2",
        "/executions/2?all_partitions=true",
        "/executions/1/skips",
        "/executions/1/skips?after_step=import&after_record=900000",
        "/executions/1/skips?search=nowhere",
        "/executions/1/skips?kind=the+year+is+blank",
        "/executions/2/skips",
        "/api/jobs",
        "/api/executions",
        "/metrics",
        "/health",
    ] {
        time_page(server, path);
    }
}

fn time_page(server: &Server, path: &str) {
    let times = sorted(
        (0..21)
            .map(|_| seconds(|| assert_eq!(server.get(path).status, 200)) * 1000.0)
            .collect(),
    );
    println!("{:8.1}{:8.1}  {path}", times[10], times[20]);
}

/// A step keeps a count of its skips by error. This shows what that saves.
fn before_the_tally(directory: &Folder, server: &Server) {
    rusqlite::Connection::open(directory.path("batch.db"))
        .unwrap()
        .execute_batch("DELETE FROM batch_skip_kind")
        .unwrap();
    println!("\nwithout the stored counts of skips by error");
    time_page(server, "/executions/1/skips");
}

fn downloads(server: &Server) {
    // Only Linux tells.
    let peak = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.0.id()))
            .unwrap_or_default();
        status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .unwrap_or("unknown")
            .trim()
            .to_owned()
    };
    println!("\nthe server's peak memory so far: {}", peak());
    for path in ["/executions/1/skips.csv", "/executions/1/rejects"] {
        let mut bytes = 0;
        let time = seconds(|| bytes = server.get(path).body.len());
        println!(
            "{path}: {} MB in {time:.1} s, peak memory {}",
            bytes / 1_000_000,
            peak()
        );
    }
}

/// Runs the same import with and without a client that asks for its page as often as a browser
/// does.
fn slowdown(directory: &Folder, server: &Server) {
    const PAIRS: usize = 7;
    directory.books(3_000_000, |_| "1999");
    let mut latest = directory.run(&IMPORT)["execution"].as_i64().unwrap();
    let mut answering = 0.0;
    let mut import = |is_watched: bool| {
        let answering = &mut answering;
        latest += 1;
        let page = format!("/executions/{latest}");
        let (running, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut wait = Duration::from_millis(100);
                while is_watched && ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                    *answering += seconds(|| drop(server.get(&page)));
                    wait = Duration::from_secs(1);
                }
            });
            let _running = running;
            seconds(|| assert_eq!(directory.run(&IMPORT)["status"], "COMPLETED"))
        })
    };
    let mut times = [Vec::new(), Vec::new()];
    // Each goes first in turn, so that a drift in the machine's speed favours neither.
    for is_watched in [false, true, true, false]
        .into_iter()
        .cycle()
        .take(2 * PAIRS)
    {
        times[usize::from(is_watched)].push(import(is_watched));
    }
    let [alone, watched] = times.map(sorted);
    println!("\nan import of 3,000,000 rows; seconds over {PAIRS} runs");
    for (name, times) in [("alone", &alone), ("with its page open", &watched)] {
        println!(
            "{name}: median {:.2}, from {:.2} to {:.2}",
            times[PAIRS / 2],
            times[0],
            times[PAIRS - 1]
        );
    }
    println!(
        "slowdown: {:+.1}%",
        (watched[PAIRS / 2] / alone[PAIRS / 2] - 1.0) * 100.0
    );
    // Far steadier than the difference of two noisy times.
    println!(
        "the page's requests took {:.2}% of the job's time",
        answering / watched.iter().sum::<f64>() * 100.0
    );
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}
