//! Partitions on a real Temporal server, a real PostgreSQL and worker processes.
//!
//! It needs the `temporal` program on the PATH, or in `BATCH_TEST_TEMPORAL`.

#[path = "../support/mod.rs"]
mod support;

use std::thread::sleep;
use std::time::Duration;

use batch_runtime::prelude::*;
use nix::sys::signal::Signal;
use support::temporal::Cluster;
use support::{Place, wait_for};

fn rows_by(place: &Place, worker: &mut support::Running) -> u64 {
    let sql = format!(
        "SELECT count(*) FROM entries WHERE name = '{}'",
        worker.child().id()
    );
    place
        .database()
        .connect()
        .unwrap()
        .query_one(&sql, ())
        .unwrap_or(0)
}

#[test]
fn every_row_is_written_once_through_a_kill_a_pause_and_a_new_coordinator() {
    let cluster = Cluster::start();
    let place = Place::postgres();
    let [mut killed, mut paused, mut steady] = [(); 3].map(|()| cluster.worker(&place, &[]));
    let run = "run spread --parts 6 --each 1500 --pause-micros 2000";
    let coordinator = cluster.launch(&place, run);
    for worker in [&mut killed, &mut paused, &mut steady] {
        wait_for(|| (rows_by(&place, worker) > 0).then_some(()));
    }
    killed.kill().was_killed();
    paused.signal(Signal::SIGSTOP);
    // Both partitions time out, and the one worker that is left takes them over.
    let taken_over = |execution: &JobExecution| {
        execution
            .steps
            .iter()
            .filter(|step| {
                step.error
                    .as_ref()
                    .is_some_and(|error| error.contains("took over"))
            })
            .count()
    };
    wait_for(|| {
        place
            .latest()
            .filter(|execution| taken_over(execution) == 2)
    });
    paused.signal(Signal::SIGCONT);
    coordinator.kill().was_killed();
    assert!(place.one::<u32>("SELECT count(*) FROM entries") < 9000);

    cluster.launch(&place, run).wait().exits(0);
    place.assert_entries(9000, 0);
    // No worker ran a step before or after its own.
    assert_eq!(
        place.query::<u32>("SELECT id FROM planned ORDER BY 1"),
        [1, 9000]
    );
    steady.signal(Signal::SIGTERM);
    steady.wait().exits(0);
}

#[test]
fn a_stop_reaches_remote_partitions_and_a_failure_is_reported_once() {
    let cluster = Cluster::start();
    let place = Place::postgres();
    let _workers = [(); 2].map(|()| cluster.worker(&place, &[]));
    let coordinator = cluster.launch(
        &place,
        "run spread --parts 4 --each 1000 --pause-micros 50000",
    );
    place.wait_for_progress(0);
    place.run("stop").exits(0);
    coordinator.wait().exits(5);
    let stopped = place.latest().unwrap();
    assert!(
        stopped
            .steps
            .iter()
            .filter(|step| step.partition)
            .all(|step| step.status == Status::Stopped),
        "{stopped:?}"
    );
    assert_eq!(
        place.one::<u64>("SELECT count(*) FROM entries"),
        stopped.step("invent").unwrap().written
    );

    cluster
        .launch(&place, "run spread --parts 4 --each 1000 --fail-at 2500")
        .wait()
        .exits(1)
        .says(&["partition 2", "the planned failure"]);
    assert_eq!(
        place
            .latest()
            .unwrap()
            .steps
            .iter()
            .filter(|step| step.name == "invent#2")
            .count(),
        1
    );
    // The same job finishes on local threads.
    place.run("run spread --parts 4 --each 1000").exits(0);
    place.assert_entries(4000, 0);
}

#[test]
fn a_worker_of_another_version_refuses() {
    let cluster = Cluster::start();
    let place = Place::postgres();
    let _stale = cluster.worker(&place, &[("APP_VERSION", "old")]);
    cluster
        .launch(&place, "run spread --parts 1 --each 10")
        .wait()
        .exits(1)
        .says(&["this worker has version old"]);
    assert_eq!(place.one::<u32>("SELECT count(*) FROM entries"), 0);
    cluster
        .launch(&Place::sqlite(), "run spread --parts 1 --each 10")
        .wait()
        .exits(1)
        .says(&["need a PostgreSQL repository"]);
}

#[test]
fn stalls_shorter_than_the_timeout_lose_no_partition() {
    let cluster = Cluster::start();
    let place = Place::postgres();
    let mut worker = cluster.worker(&place, &[]);
    let coordinator = cluster.launch_with_timeout(
        &place,
        "run spread --parts 1 --each 300 --pause-micros 10000",
        "5s",
    );
    wait_for(|| (rows_by(&place, &mut worker) > 0).then_some(()));
    // The worker is awake only in the first 80% of the time-out, while the SDK would hold its
    // heartbeat back.
    for _ in 0..2 {
        worker.signal(Signal::SIGSTOP);
        sleep(Duration::from_secs(3));
        worker.signal(Signal::SIGCONT);
        sleep(Duration::from_millis(400));
    }
    coordinator.wait().exits(0);
    assert_eq!(
        place
            .latest()
            .unwrap()
            .steps
            .iter()
            .filter(|step| step.name == "invent#0")
            .count(),
        1
    );
    place.assert_entries(300, 0);
}

#[test]
fn any_heartbeat_timeout_works() {
    let cluster = Cluster::start();
    let place = Place::postgres();
    let _worker = cluster.worker(&place, &[]);
    let run = "run spread --parts 2 --each 10 --new-instance";
    for timeout in ["0s", "500ms", "1000000years"] {
        cluster
            .launch_with_timeout(&place, run, timeout)
            .wait()
            .exits(0);
        place.assert_entries(20, 0);
        place.execute("DROP TABLE entries, planned");
    }
    cluster
        .launch_with_timeout(&place, run, "soon")
        .wait()
        .exits(2)
        .says(&["`soon`", "such as 30s"]);
}
