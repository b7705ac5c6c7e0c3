//! Times whole processes in alternation, checks each result, and prints ratios.
//!
//! `cargo bench --bench speed --all-features -- [WORD]..` runs the groups whose names have one of
//! the words. `BENCH_ROWS` and `BENCH_ROUNDS` change the size and the number of timed runs.
//! The contenders are this same program under other arguments.

#[path = "../../tests/support/postgres.rs"]
#[cfg(feature = "postgres")]
#[allow(dead_code)]
mod server;

mod data;
mod groups;
mod harness;
mod jobs;
mod loops;
mod strict;

use std::process::ExitCode;

fn main() -> anyhow::Result<ExitCode> {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    match arguments.first().map(String::as_str) {
        Some("run" | "list" | "status" | "partition" | "worker") => return Ok(jobs::launch()),
        Some("loop") => loops::run(&arguments[1..])?,
        Some("account") => harness::account(&arguments[1..])?,
        _ => groups::run(&harness::Bench::new(arguments)?)?,
    }
    Ok(ExitCode::SUCCESS)
}
