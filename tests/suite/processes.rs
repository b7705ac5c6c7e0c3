//! Launch, stop and death, with real processes.

use std::time::Duration;

use batch_runtime::prelude::*;
use nix::sys::signal::Signal;

use crate::support::{Place, assert_has, entries_csv, tests_on, wait_for};

tests_on!(sqlite, postgres:
    a_killed_run_is_dead_and_the_same_command_resumes_it,
    kills_during_the_launch_itself_do_no_harm,
    of_sixteen_equal_launches_one_runs,
    sixteen_different_launches_all_complete,
    a_stop_from_another_process_ends_the_run_after_its_chunk,
    a_stop_ends_a_backoff,
    two_jobs_that_commit_back_to_back_both_make_progress,
    a_long_error_is_stored_with_its_root_cause,
    external_workers_run_the_partitions,
);

#[test]
fn a_million_rows_survive_forty_kills() {
    const ROWS: u64 = 1_000_000;
    let place = Place::sqlite();
    let mut rng = fastrand::Rng::with_seed(7);
    place.write("in.csv", entries_csv(ROWS, 997));
    let mut read = 0;
    for kill in 0..40 {
        let running = place.spawn("run load --input in.csv");
        // Most kills land in the loading, and some in the start-up and the check of the input.
        if kill % 5 != 0 {
            read = place.wait_for_progress(read + rng.u64(..20_000));
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..8000)));
        running.kill().was_killed();
    }
    place.run("run load --input in.csv").exits(0);
    place.assert_entries(ROWS, 997);
    assert_eq!(
        place.query::<u64>("SELECT record FROM batch_skip ORDER BY 1"),
        (997..=ROWS).step_by(997).collect::<Vec<_>>()
    );
}

#[test]
fn a_failure_late_in_two_million_rows_resumes_at_its_chunk() {
    let place = Place::sqlite();
    place.write("in.csv", entries_csv(2_000_000, 0));
    let failed = place
        .run("run load --input in.csv --fail-at 1900000 --json")
        .exits(1)
        .says(&["record 1900000", "line 1900001"]);
    assert_eq!(failed.json()["steps"][1]["written"], 1_899_900);
    place.assert_entries(1_899_900, 0);
    // It would fail on the last record committed, and does on the first one after.
    place
        .run("run load --input in.csv --fail-at 1899901")
        .exits(1);
    let resumed = place
        .run("run load --input in.csv --fail-at 1899900 --json")
        .exits(0);
    assert_eq!(resumed.json()["steps"][1]["resumed_after"], 1_899_900);
    place.assert_entries(2_000_000, 0);
}

fn a_killed_run_is_dead_and_the_same_command_resumes_it(place: &Place) {
    place.write("in.csv", entries_csv(1000, 0));
    place
        .run("run load --input in.csv --die-at 350")
        .was_killed();
    let explorer = JobExplorer::new(place.repository());
    wait_for(|| explorer.running().unwrap().is_empty().then_some(()));
    let dead = place.run("status --json").exits(0).json();
    assert_eq!(
        (
            &dead["status"],
            &dead["steps"][1]["status"],
            &dead["steps"][1]["read"]
        ),
        (&"DEAD".into(), &"DEAD".into(), &300.into())
    );

    place
        .run("run load --input in.csv --die-at 300")
        .exits(0)
        .says(&["resumed after record 300"]);
    let old = explorer.execution(1).unwrap().unwrap();
    assert!(
        old.status == Status::Failed && old.ended_at.is_some() && old.steps[1].read == 300,
        "{old:?}"
    );
    place.assert_entries(1000, 0);
}

fn kills_during_the_launch_itself_do_no_harm(kind: &Place) {
    for millis in 0..40 {
        let place = kind.another();
        place.write("in.csv", entries_csv(300, 0));
        let running = place.spawn("run load --input in.csv");
        std::thread::sleep(Duration::from_millis(
            millis * if kind.is_postgres() { 4 } else { 1 },
        ));
        running.kill();
        let again = place.run("run load --input in.csv");
        assert!(matches!(again.code, Some(0 | 3)), "{again:?}");
        place.assert_entries(300, 0);
    }
}

fn of_sixteen_equal_launches_one_runs(place: &Place) {
    place.write("in.csv", entries_csv(2000, 0));
    let all: Vec<_> = (0..16)
        .map(|_| place.spawn("run load --input in.csv"))
        .collect();
    let mut ended: Vec<_> = all.into_iter().map(|running| running.wait()).collect();
    ended.sort_by_key(|ran| ran.code);
    assert!(
        ended[0].code == Some(0) && ended[1..].iter().all(|ran| matches!(ran.code, Some(3 | 4))),
        "{ended:#?}"
    );
    place.assert_entries(2000, 0);
}

fn sixteen_different_launches_all_complete(place: &Place) {
    place.write("in.csv", entries_csv(500, 0));
    if place.is_postgres() {
        // There, CREATE TABLE IF NOT EXISTS can fail when two run at once.
        place.execute("CREATE TABLE entries (id BIGINT, name TEXT, cents BIGINT)");
    }
    let all: Vec<_> = (0..16)
        .map(|tag| place.spawn(&format!("run load --input in.csv --tag {tag}")))
        .collect();
    all.into_iter()
        .for_each(|running| drop(running.wait().exits(0)));
    assert_eq!(place.one::<u32>("SELECT count(*) FROM entries"), 16 * 500);
}

fn a_stop_from_another_process_ends_the_run_after_its_chunk(place: &Place) {
    place.write("in.csv", entries_csv(100_000, 0));
    let mut read = 0;
    for way in ["command", "SIGTERM", "SIGINT"] {
        let mut running = place.spawn("run load --input in.csv --pause-micros 500");
        place.wait_for_progress(read);
        place
            .run("run load --input in.csv")
            .exits(4)
            .says(&["already running"]);
        match way.parse() {
            Ok(signal) => running.signal(signal),
            Err(_) => drop(place.run("stop").exits(0)),
        }
        running.wait().exits(5).says(&["STOPPED", "restart"]);
        read = place.latest().unwrap().steps[1].read;
        place.assert_entries(read, 0);
    }
    place
        .run("run load --input in.csv --pause-micros 500 --stop-after 200ms")
        .exits(5);
    place.run("stop").exits(1).says(&["not running", "STOPPED"]);
    place
        .run("run load --input in.csv --set enter.chunk=auto")
        .exits(0);
    place.assert_entries(100_000, 0);
}

fn a_stop_ends_a_backoff(place: &Place) {
    let running = place.spawn("run back_off");
    wait_for(|| {
        place
            .latest()
            .filter(|execution| !execution.steps.is_empty())
    });
    place.run("stop").exits(0);
    running.wait().exits(5);
}

#[test]
fn a_signal_during_start_up_leaves_a_known_state() {
    for micros in (0..30_000).step_by(1000) {
        let place = Place::sqlite();
        let mut running = place.spawn("run back_off");
        std::thread::sleep(Duration::from_micros(micros));
        running.signal(Signal::SIGTERM);
        let outcome = (
            running.wait().code,
            place.latest().map(|execution| execution.status),
        );
        assert!(
            matches!(outcome, (None, None) | (Some(5), Some(Status::Stopped))),
            "{outcome:?}"
        );
    }
}

#[test]
fn a_stop_does_not_wait_for_the_write_lock_and_a_second_signal_ends_the_process() {
    let place = Place::sqlite();
    let mut running = place.spawn("run stuck");
    wait_for(|| place.path("stuck").exists().then_some(()));
    place.run("run stuck").exits(4);
    place.run("stop").exits(0);
    assert_eq!(place.latest().unwrap().status, Status::Stopping);
    running.signal(Signal::SIGINT);
    running.signal(Signal::SIGTERM);
    assert!(matches!(running.wait().code, Some(130 | 143)));
    assert_eq!(place.latest().unwrap().status, Status::Dead);
}

fn two_jobs_that_commit_back_to_back_both_make_progress(place: &Place) {
    place.write("long.csv", entries_csv(1_000_000, 0));
    place.write("short.csv", entries_csv(300, 0));
    let long = place.spawn("run load --input long.csv --set enter.chunk=5");
    let before = place.wait_for_progress(0);
    place
        .run("run load --input short.csv --set enter.chunk=1")
        .exits(0);
    place.run("stop 1").exits(0);
    long.wait().exits(5);
    assert!(
        JobExplorer::new(place.repository())
            .execution(1)
            .unwrap()
            .unwrap()
            .steps[1]
            .read
            > before + 300
    );
}

#[test]
fn an_owner_that_was_taken_for_dead_commits_nothing_more() {
    let place = Place::sqlite();
    place.write("in.csv", entries_csv(2000, 0));
    let slow = place.spawn("run load --input in.csv --pause-micros 5000");
    place.wait_for_progress(0);
    std::fs::remove_dir_all(place.path("batch.db-locks")).unwrap();
    place.run("run load --input in.csv").exits(0);
    slow.wait().exits(1).says(&["another run has taken over"]);
    place.assert_entries(2000, 0);
    assert_eq!(
        place.query::<String>("SELECT status FROM batch_instance"),
        ["COMPLETED"]
    );
}

fn a_long_error_is_stored_with_its_root_cause(place: &Place) {
    place
        .run("run fail --message 오류가발생했습니다 --times 4000")
        .exits(1)
        .says(&["the root cause"]);
    let execution = place.latest().unwrap();
    assert_eq!(execution.status, Status::Failed);
    assert_has(
        execution.error.unwrap(),
        &["step `complain`: 오류가", "[...]", "the root cause"],
    );
}

fn external_workers_run_the_partitions(place: &Place) {
    let coordinator =
        place.spawn("run spread --parts 3 --each 200 --pause-micros 1000 --external-workers");
    let killed = place.spawn("partition spread --index 1");
    place.wait_for_progress(0);
    killed.kill().was_killed();
    crate::support::Ran::of(
        place
            .command("partition spread --index 0")
            .env("APP_VERSION", "2"),
    )
    .exits(1)
    .says(&["this worker has version 2"]);
    place.run("partition spread --index 3").exits(0);
    let workers: Vec<_> = (0..3)
        .map(|index| place.spawn(&format!("partition spread --index {index}")))
        .collect();
    workers
        .into_iter()
        .for_each(|worker| drop(worker.wait().exits(0)));
    coordinator.wait().exits(0);
    place.assert_entries(600, 0);
    assert_eq!(
        (
            place.query::<u32>("SELECT id FROM planned ORDER BY 1"),
            place.one::<u32>("SELECT count(DISTINCT name) FROM entries")
        ),
        (vec![1, 600], 4)
    );
}
