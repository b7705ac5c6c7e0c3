//! Power loss, simulated: what had not been flushed is cut off or garbled, and the job is run
//! again.

use std::fs::{self, File};

use crate::support::{Place, entries_csv};

#[test]
fn losing_any_tail_of_sqlites_log_loses_rows_and_checkpoint_together() {
    let mut rng = fastrand::Rng::with_seed(11);
    let mut resumed_at = std::collections::HashSet::new();
    for round in 0..12 {
        let place = Place::sqlite();
        place.write("in.csv", entries_csv(3000, 53));
        place
            .run("run load --input in.csv --die-at 2950")
            .was_killed();
        let mut log = fs::read(place.path("batch.db-wal")).unwrap();
        let from = rng.usize(log.len() / 3..log.len());
        // A disk may also keep later blocks and lose an earlier one.
        if round % 2 == 0 {
            log.truncate(from)
        } else {
            log[from..].iter_mut().take(4096).for_each(|byte| *byte = 0)
        }
        place.write("batch.db-wal", log);
        fs::remove_file(place.path("batch.db-shm")).unwrap();

        resumed_at
            .insert(place.run("run load --input in.csv --json").exits(0).json()["steps"][1]["resumed_after"].as_u64());
        place.assert_entries(3000, 53);
        assert_eq!(
            place.one::<u32>("SELECT count(*) FROM batch_skip"),
            3000 / 53
        );
    }
    assert!(resumed_at.len() > 3, "{resumed_at:?}");
}

#[test]
fn an_output_that_lost_its_tail_goes_back_to_the_last_flushed_checkpoint() {
    let run = "run export --input in.csv --output out.csv";
    let calm = Place::sqlite();
    calm.write("in.csv", entries_csv(600, 23));
    calm.run(run).exits(0);
    let mut fell_back = 0;
    for (round, die_at) in (215..560).step_by(40).enumerate() {
        let place = Place::sqlite();
        place.write("in.csv", entries_csv(600, 23));
        place
            .run(&format!("{run} --die-at {die_at} --pause-micros 400"))
            .was_killed();
        // The repository kept its last commit, and the file only what was flushed.
        let Some(fallback): Option<String> = place.one("SELECT fallback FROM batch_checkpoint")
        else {
            continue;
        };
        let flushed = fallback
            .split("bytes:")
            .nth(1)
            .map_or(0, |rest| rest.split(',').next().unwrap().parse().unwrap());
        let file = File::options()
            .write(true)
            .open(place.path(&place.files()[0]))
            .unwrap();
        let length = file.metadata().unwrap().len();
        file.set_len(flushed).unwrap();
        if round % 2 == 0 {
            file.set_len(length).unwrap();
        }

        let step = place.run(&format!("{run} --json")).exits(0).json()["steps"][0].take();
        assert_eq!(
            (place.read("out.csv"), &step["read"], &step["skipped"]),
            (calm.read("out.csv"), &600.into(), &13.into())
        );
        assert_eq!(place.one::<u32>("SELECT count(*) FROM batch_skip"), 13);
        fell_back += 1;
    }
    assert!(fell_back > 0);
}
