//! Patterns, absent files, streams and compression.

use std::fs;
use std::io::Write;

use batch_runtime::by_value;
use batch_runtime::prelude::*;
use batch_runtime::testing::TestJob;

use crate::support::{assert_has, case, file_in, read, refusal};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_pattern_passes_over_empty_parts() {
    let parts = read(|| CsvReader::<(u8, u8)>::new(case("parts/*.csv")).glob());
    assert_eq!(parts.items, [(1, 2), (3, 4)]);
    assert_eq!(parts.step.ignored["empty file"], 1);

    let test = TestJob::new().unwrap();
    let reader = || JsonReader::<u8>::new(test.path("*.gz")).glob();
    file_in(&test, "a.gz", "");
    file_in(&test, "c.gz", gzip(""));
    assert_eq!(read(reader).ignored(), [("empty file", 2)]);
    file_in(&test, "b.gz", gzip("[1,2]"));
    let parts = read(reader);
    assert_eq!(
        (&*parts.items, &*parts.ignored()),
        (&[1, 2][..], &[("empty file", 2)][..])
    );
}

#[cfg(feature = "xlsx")]
#[test]
fn a_pattern_passes_over_a_lock_file() {
    let books = read(|| XlsxReader::<batch_runtime::Row>::new(case("books/*.xlsx")).glob());
    assert_eq!((books.items.len(), books.step.ignored["lock file"]), (1, 1));
}

/// Fails at the line `stop`, or else at the end if `fails`.
fn run(test: &TestJob, reader: LineReader, fails: bool) -> Result<u64> {
    let function = by_value(|line: String, _| match &*line {
        "stop" => Err(Error::msg("planned")),
        _ => Ok(Some(line)),
    });
    let step = ChunkStep::new("read", function)
        .chunk(if fails { 9 } else { 1 })
        .read(reader)
        .write(Discard);
    let step = step.check(move |_| {
        if fails {
            Err(Error::msg("planned"))
        } else {
            Ok(())
        }
    });
    test.run_step(step).map(|report| report.read)
}

#[test]
fn a_restart_sees_a_part_that_was_empty() {
    let test = TestJob::new().unwrap();
    let reader = || LineReader::new(test.path("*.txt")).glob();
    file_in(&test, "a.txt", "");
    file_in(&test, "b.txt", "1\n");
    file_in(&test, "c.txt", "");
    assert_has(run(&test, reader(), true).unwrap_err(), &["planned"]);
    file_in(&test, "a.txt", "0\n");
    assert_has(run(&test, reader(), false).unwrap_err(), &["changed"]);
    file_in(&test, "a.txt", "");
    assert_eq!(run(&test, reader(), false).unwrap(), 1);
    assert_eq!(test.execution().unwrap().steps[0].ignored["empty file"], 2);
}

#[test]
fn an_optional_input_may_be_absent_but_may_not_vanish() {
    let test = TestJob::new().unwrap();
    let one = || LineReader::new(test.path("in.txt"));
    let many = || LineReader::new(test.path("*.txt")).glob();
    assert_eq!(read(|| one().optional()).ignored(), [("absent file", 1)]);
    assert_eq!(read(|| many().optional()).ignored(), [("absent file", 1)]);
    assert_has(refusal(one), &["in.txt"]);
    assert_has(refusal(many), &[".optional()"]);

    let path = file_in(&test, "in.txt", "a\nstop\n");
    assert_has(
        run(&test, one().optional(), false).unwrap_err(),
        &["planned"],
    );
    fs::remove_file(path).unwrap();
    assert_has(
        run(&test, one().optional(), false).unwrap_err(),
        &["cannot read"],
    );
}

#[test]
fn a_stream_is_read_and_resumed_as_a_pipe_is() {
    let bytes = || std::io::Cursor::new(gzip("a,b\n1,2\n3,4\n"));
    assert_eq!(
        read(|| CsvReader::<(u8, u8)>::new("body.gz").stream(bytes())).items,
        [(1, 2), (3, 4)]
    );

    let test = TestJob::new().unwrap();
    let reader = |text: &'static str| LineReader::new("body").stream(text.as_bytes());
    assert_has(
        run(&test, reader("a\nstop\n"), false).unwrap_err(),
        &["planned"],
    );
    assert_has(
        run(&test, reader("b\nc\n"), false).unwrap_err(),
        &["not what was committed"],
    );
}

#[test]
fn padded_gzip_and_zstd_with_a_long_window_are_read() {
    let test = TestJob::new().unwrap();
    let padded = [gzip("a\n"), vec![0; 70_000], gzip("b\n"), vec![0; 3]].concat();
    let path = file_in(&test, "in.gz", &padded);
    assert_eq!(read(|| LineReader::new(&path)).items, ["a", "b"]);
    file_in(&test, "in.gz", [&padded[..], b"and more text"].concat());
    assert_has(refusal(|| LineReader::new(&path)), &["gzip"]);

    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(28).unwrap();
    encoder.write_all(b"a\n").unwrap();
    let long = encoder.finish().unwrap();
    assert!(zstd::decode_all(&long[..]).is_err());
    let path = file_in(&test, "in.zst", long);
    assert_eq!(read(|| LineReader::new(&path)).items, ["a"]);
}
