//! The `partition` command, when it starts before or after the run that it belongs to.

use std::thread::sleep;
use std::time::{Duration, Instant};

use batch_runtime::prelude::*;

use crate::support::{Place, Ran, assert_has, tests_on};

tests_on!(sqlite, postgres:
    an_index_past_the_plan_succeeds_after_the_run,
    an_empty_plan_releases_its_waiting_workers,
    a_missing_run_or_step_is_an_error,
    yesterdays_run_is_not_taken_for_todays,
    a_recent_run_gives_way_to_one_that_is_starting,
);

/// Well within the default `--wait`.
#[track_caller]
fn promptly(run: impl FnOnce() -> Ran) -> Ran {
    let started = Instant::now();
    let ran = run();
    assert!(started.elapsed() < Duration::from_secs(60));
    ran
}

fn an_index_past_the_plan_succeeds_after_the_run(place: &Place) {
    let launcher = place.spawn("run spread --parts 2 --each 10 --external-workers");
    for index in 0..2 {
        place
            .run(&format!("partition spread --step invent --index {index}"))
            .exits(0);
    }
    launcher.wait().exits(0);
    promptly(|| place.run("partition spread --step invent --index 2"))
        .exits(0)
        .says(&["has no partition 2"]);
    place.run("partition spread --index 7 --wait 0s").exits(0);
    // A worker that was killed just after its last commit is started again.
    promptly(|| place.run("partition spread --index 1 --execution 1"))
        .exits(0)
        .says(&["is complete"]);
    place.assert_entries(20, 0);

    let launcher = JobLauncher::new(place.repository());
    launcher.run_partition(1, None, 2).unwrap();
    assert_has(
        launcher.run_partition(1, None, 1).unwrap_err(),
        &["is not waiting"],
    );
}

fn an_empty_plan_releases_its_waiting_workers(place: &Place) {
    let worker = place.spawn("partition spread --index 0");
    place
        .run("run spread --parts 0 --each 10 --external-workers")
        .exits(0);
    promptly(|| worker.wait())
        .exits(0)
        .says(&["has no partition 0"]);
}

fn a_missing_run_or_step_is_an_error(place: &Place) {
    let refused = |options: &str| {
        place
            .run(&format!("partition spread --wait 0s {options}"))
            .exits(1)
            .says(&["run spread --external-workers"])
    };
    refused("--index 5");
    place
        .run("run spread --parts 2 --each 10 --fail-at 15")
        .exits(1);
    refused("--index 5 --step invnet").says(&["named `invnet`"]);
    refused("--index 5 --execution 2");
    // The failed partition is still to be done, while the index past the plan never will be.
    refused("--index 1");
    refused("--index 1 --execution 1");
    place.run("partition spread --wait 0s --index 2").exits(0);
}

fn yesterdays_run_is_not_taken_for_todays(place: &Place) {
    place.run("run spread --parts 1 --each 10").exits(0);
    let yesterday = jiff::Timestamp::now() - Duration::from_secs(86_400);
    place.execute(&format!(
        "UPDATE batch_execution SET ended_at = '{yesterday:.3}'; DROP TABLE planned"
    ));
    for index in [0, 1] {
        place
            .run(&format!("partition spread --index {index} --wait 1s"))
            .exits(1)
            .says(&["add --execution 1"]);
    }
    promptly(|| place.run("partition spread --index 1 --execution 1")).exits(0);
    workers_wait_for_the_next_run(place, Duration::from_secs(11));
}

fn a_recent_run_gives_way_to_one_that_is_starting(place: &Place) {
    place.run("run spread --parts 1 --each 10").exits(0);
    place.execute("DROP TABLE planned");
    workers_wait_for_the_next_run(place, Duration::from_secs(1));
}

/// The next run's plan is larger than the last one's.
fn workers_wait_for_the_next_run(place: &Place, delay: Duration) {
    place.execute("DELETE FROM entries");
    let workers = [0, 1].map(|index| place.spawn(&format!("partition spread --index {index}")));
    sleep(delay);
    let launcher = place.spawn("run spread --parts 2 --each 10 --external-workers");
    for worker in workers {
        worker.wait().exits(0).says(&["of execution 2 is complete"]);
    }
    launcher.wait().exits(0);
    place.assert_entries(20, 0);
}
