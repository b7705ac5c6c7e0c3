//! Rows that are not records are counted once.

use std::path::Path;
use std::sync::Arc;

use batch_runtime::connector::{Decoder, Format, Found, Input, InputFile, Tally, Undecoded};
use batch_runtime::prelude::*;
use batch_runtime::testing::TestJob;
use batch_runtime::{FileReader, Frame, by_value};

use crate::support::{file_in, read};

/// A title, lines of which the empty ones are no records, and a trailer that is never passed.
#[derive(Default)]
struct Report(Arc<Decoder>, Tally);

impl Format<String> for Report {
    type Cursor = Input;

    fn open(&mut self, file: &mut InputFile) -> Result<(Input, Frame)> {
        let mut input = file.text()?;
        input.take_line()?;
        self.1 = file.tally();
        self.1.ignore("title", 1);
        Ok((input, Frame::default()))
    }

    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
        while input.line_at(0)?.is_some() && !input.window().starts_with(b"END") {
            match input.take_line()?.unwrap() {
                "" => self.1.ignore("empty", 1),
                line => {
                    found.push_text(&self.0, line);
                    return Ok(true);
                }
            }
        }
        self.1.ignore("trailer", 1);
        Ok(false)
    }

    fn decode(record: Found) -> Result<String> {
        Ok(record.text().to_owned())
    }
}

fn report(path: &Path) -> FileReader<Report, String> {
    FileReader::with_format(path, Report::default())
}

const TEXT: &str = "title\n\na\n\na\nb\n\n\nb\n\nc\nd\n\nd\n\nEND\n";
const COUNTS: [(&str, u64); 3] = [("empty", 7), ("title", 1), ("trailer", 1)];

#[test]
fn through_restarts_groups_and_patterns() {
    let test = TestJob::new().unwrap();
    let path = file_in(&test, "a.txt", TEXT);
    assert_eq!(read(|| report(&path)).ignored(), COUNTS);
    assert_eq!(
        read(|| report(&path).group_by(String::clone)).ignored(),
        COUNTS
    );

    let bare = file_in(&test, "b.txt", "title\n\nEND\n");
    assert_eq!(
        read(|| report(&bare)).ignored(),
        COUNTS.map(|(why, _)| (why, 1))
    );
    assert_eq!(
        read(|| report(&test.path("*.txt")).glob()).ignored(),
        [("empty", 8), ("title", 2), ("trailer", 2)]
    );
}

fn assert_counts(test: &TestJob) {
    let execution = test.execution().unwrap();
    let counts = COUNTS.map(|(why, rows)| (why.to_owned(), rows));
    assert_eq!(execution.step("copy").unwrap().ignored, counts.into());
}

#[test]
fn after_a_restart_at_the_end() {
    let test = TestJob::new().unwrap();
    let path = file_in(&test, "a.txt", TEXT);
    for fails in [true, false] {
        let step = ChunkStep::new("copy", by_value(|line: String, _| Ok(Some(line))))
            .chunk(100)
            .read(report(&path))
            .write(Discard)
            .check(move |_| {
                if fails {
                    Err(Error::msg("planned"))
                } else {
                    Ok(())
                }
            });
        assert_eq!(test.run_step(step).is_err(), fails);
        assert_counts(&test);
    }
}

#[test]
fn summed_over_slices_with_and_without_groups() {
    for count in 1..9 {
        let plain = TestJob::new().unwrap();
        let grouped = TestJob::new().unwrap();
        let path = file_in(&plain, "a.txt", TEXT);
        let plan = || Plan::of(report(&path).find_slices(count).unwrap());
        let lines = |slice| {
            ChunkStep::new("copy", by_value(|line: String, _| Ok(Some(line))))
                .chunk(2)
                .read(report(&path).slice(slice))
                .write(Discard)
        };
        plain
            .run_step(Partitioned::new("copy", plan(), lines))
            .unwrap();
        assert_counts(&plain);
        let groups = |slice| {
            ChunkStep::new("copy", by_value(|group: Vec<String>, _| Ok(Some(group))))
                .chunk(2)
                .read(report(&path).slice(slice).group_by(String::clone))
                .write(Discard)
        };
        grouped
            .run_step(Partitioned::new("copy", plan(), groups))
            .unwrap();
        assert_counts(&grouped);
    }
}
