use std::fs;

use batch_runtime::prelude::*;
use batch_runtime::testing::TestJob;

use crate::support::{assert_has, case, file_in, read, refusal};
use crate::typed_output::{awkward, write};

#[test]
fn only_bytes_that_are_malformed_are_refused() {
    let rows = read(|| CsvReader::<(u8, String)>::new(case("replacement_char_utf16.csv")));
    assert_eq!(rows.items, [(1, "a\u{fffd}b".to_owned())]);

    let test = TestJob::new().unwrap();
    for end in [&b"\x00\xd8b\0"[..], b"b"] {
        let path = file_in(&test, "in", [b"\xff\xfea\0\n\0", end].concat());
        assert_has(refusal(|| LineReader::new(&path)), &["line 2", "UTF-16LE"]);
    }
    let path = file_in(&test, "in", b"\xc1\x15\xc2\x25\xc3");
    assert_eq!(
        read(|| LineReader::new(&path).encoding("cp1047")).items,
        ["A", "B", "C"]
    );
}

#[test]
fn a_writer_refuses_what_its_encoding_lacks() {
    let test = TestJob::new().unwrap();
    let path = test.path("out.csv");
    let writer = |footer: &'static str| {
        let writer = CsvWriter::new(&path).header("né").for_spreadsheet();
        writer
            .encoding("windows-1252")
            .footer(move |_: &batch_runtime::Footer| footer.to_owned())
    };
    let items = ["ł", "€", "a", "b"];
    assert_has(
        &write(&test, &items, || writer("é")).unwrap()[0],
        &["windows-1252", "'ł'"],
    );
    let bytes: Vec<u8> = fs::read(&path)
        .unwrap()
        .into_iter()
        .filter(|byte| *byte != b'\r')
        .collect();
    assert_eq!(bytes, b"n\xe9\n\x80\na\nb\n\xe9\n");
    assert_has(
        write(&test, &items, || writer("ł")).unwrap_err(),
        &["footer", "'ł'"],
    );

    let test = TestJob::new().unwrap();
    let run = |encoding| {
        let step = ChunkStep::new("write", batch_runtime::pass_through()).chunk(1);
        let writer = LineWriter::new(&path).encoding(encoding);
        test.run_step(step.read(IterReader::new(["é", "ł"])).write(writer))
            .unwrap_err()
    };
    assert_has(run("windows-1252"), &["'ł'"]);
    assert_has(run("utf-8"), &["half written", "windows-1252"]);
}

#[test]
fn lines_that_are_written_are_read_back() {
    for (seed, encoding) in [(0, "utf-8"), (1, "utf-16"), (2, "utf-16be"), (3, "ibm500")] {
        let texts = awkward(seed, 80)
            .into_iter()
            .map(|item| item.text.unwrap_or_default());
        let mut lines: Vec<_> = [String::new()].into_iter().chain(texts).collect();
        let test = TestJob::new().unwrap();
        let path = test.path("out.gz");
        let refused = write(&test, &lines, || LineWriter::new(&path).encoding(encoding)).unwrap();
        let count = lines.len();
        let is_unfit =
            |c| matches!(c, '\n' | '\r') || (encoding == "ibm500" && (c > 'ÿ' || c == '\u{85}'));
        lines.retain(|line| !line.contains(is_unfit));
        assert_eq!(refused.len(), count - lines.len());
        assert_eq!(
            read(|| LineReader::new(&path).encoding(encoding)).items,
            lines
        );
    }
}
