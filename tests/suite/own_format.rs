//! Formats and a store that a user adds, with nothing but the public API.

use std::io::{BufReader, Read, Write};
use std::sync::Arc;

use batch_runtime::connector::{
    Cursor, DataType, Decoder, Encode, Format, Found, Framing, Input, InputFile, ObjectReader,
    Position, Rows, Schema, Store, Undecoded, Value,
};
use batch_runtime::testing::{Collector, Sweep, TestJob, check_reader, check_writer};
use batch_runtime::{FileReader, FileWriter, Frame, Origin, pass_through, prelude::*};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::memory_store::MemoryStore;
use crate::support::{Place, assert_has};

/// A line of names, and a line for each record, with `^` between the values.
#[derive(Default)]
struct Carets {
    decoder: Arc<Decoder>,
    columns: Vec<String>,
}

impl<T: DeserializeOwned> Format<T> for Carets {
    type Cursor = Input;

    fn open(&mut self, file: &mut InputFile) -> Result<(Input, Frame)> {
        let mut input = file.text()?;
        let header = input.take_line()?.context("the file is empty")?.to_owned();
        self.columns = header.split('^').map(str::to_owned).collect();
        self.decoder =
            Decoder::for_item::<T>(&Schema::untyped(self.columns.clone()), file.options())?;
        Ok((
            input,
            Frame {
                header: header + "\n",
                ..Frame::default()
            },
        ))
    }

    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
        let Some(line) = input.take_line()? else {
            return Ok(false);
        };
        let values: Vec<&str> = line.split('^').collect();
        if values.len() != self.columns.len() {
            return Err(ParseError::new("the line has the wrong number of values").into());
        }
        found.push_row(&self.decoder, |column| Value::Text(values[column]));
        Ok(true)
    }

    fn decode(record: Found) -> Result<T> {
        record.decode_row()
    }
}

impl Framing for Carets {
    fn options(&self) -> String {
        "carets".to_owned()
    }
}

impl<T: Serialize> Encode<T> for Carets {
    fn encode(&mut self, item: &T, is_first: bool, out: &mut Vec<u8>) -> Result<()> {
        let rows = Rows::of(item)?;
        if is_first {
            writeln!(out, "{}", rows.names().join("^"))?;
        }
        Ok(writeln!(
            out,
            "{}",
            rows.row(0)
                .map(|value| value.to_string())
                .collect::<Vec<_>>()
                .join("^")
        )?)
    }
}

/// Not text: records of two bytes, an id and a size.
#[derive(Default)]
struct Pairs(Arc<Decoder>);

struct PairCursor {
    file: BufReader<ObjectReader>,
    count: u64,
    read: u64,
    last: [u8; 2],
    hash: u64,
}

impl PairCursor {
    fn next(&mut self) -> Result<bool> {
        if self.read == self.count {
            return Ok(false);
        }
        self.file.read_exact(&mut self.last)?;
        self.read += 1;
        self.hash = Value::Bytes(&self.last).hash_after(self.hash);
        Ok(true)
    }
}

impl Cursor for PairCursor {
    fn position(&mut self) -> Position {
        Position::new(self.read, self.read + 1, self.hash)
    }

    fn offset(&self) -> u64 {
        self.read
    }

    fn advance_to(&mut self, position: &Position) -> Result<()> {
        while self.read < position.offset() && self.next()? {}
        Ok(())
    }

    fn origin(&self) -> Origin<'_> {
        Origin {
            line: Some(self.read),
            text: &self.last,
            ..Origin::default()
        }
    }

    fn size(&self) -> u64 {
        self.count
    }
}

impl<T: DeserializeOwned> Format<T> for Pairs {
    type Cursor = PairCursor;

    fn open(&mut self, file: &mut InputFile) -> Result<(PairCursor, Frame)> {
        let schema = Schema::from_iter([("id", DataType::Int), ("size", DataType::Int)]);
        self.0 = Decoder::for_item::<T>(&schema, file.options())?;
        let file = file.seekable()?;
        let count = file.size().unwrap_or(0) / 2;
        Ok((
            PairCursor {
                file: BufReader::new(file),
                count,
                read: 0,
                last: [0; 2],
                hash: 0,
            },
            Frame::default(),
        ))
    }

    fn find(&mut self, cursor: &mut PairCursor, found: &mut Undecoded) -> Result<bool> {
        let has_record = cursor.next()?;
        if has_record {
            found.push_row(&self.0, |column| Value::Int(cursor.last[column].into()));
        }
        Ok(has_record)
    }

    fn decode(record: Found) -> Result<T> {
        record.decode_row()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Item {
    id: i8,
    size: i8,
}

/// Copies to a file of carets, and is failed and killed at each commit in turn.
fn survives<R: Reader<Item = Item>>(input: &[u8], reader: impl Fn(&TestJob) -> R, rejects: &[u8]) {
    let run = |test: &TestJob| {
        let step = ChunkStep::new("copy", pass_through())
            .chunk(2)
            .skip(Errors::of::<ParseError>())
            .skip_limit(5);
        let writer = FileWriter::with_format(test.path("out"), Carets::default());
        test.run_step(
            step.reject_file(test.path("rejects"))
                .read(reader(test))
                .write(writer),
        )
    };
    let trials = Sweep::new(run)
        .setup(|test| Ok(std::fs::write(test.path("in"), input)?))
        .check(|test| {
            assert_eq!(
                std::fs::read_to_string(test.path("out"))?,
                "id^size\n1^10\n2^20\n4^40\n5^50\n"
            );
            assert_eq!(std::fs::read(test.path("rejects"))?, rejects);
            Ok(())
        });
    assert!(trials.unwrap() > 12);
}

#[test]
fn a_text_format_resumes_after_kills() {
    let input = b"Size^ID\n10^1\n20^2\nthree\n40^4\n50^5\n";
    survives(
        input,
        |test| FileReader::with_format(test.path("in"), Carets::default()),
        b"Size^ID\nthree\n",
    );
}

#[test]
fn a_format_with_a_position_of_its_own_resumes_after_kills() {
    let input = [1, 10, 2, 20, 200, b'\n', 4, 40, 5, 50];
    survives(
        &input,
        |test| FileReader::with_format(test.path("in"), Pairs::default()),
        &[200, b'\n'],
    );
}

#[test]
fn a_change_to_what_was_read_is_refused() {
    let place = Place::memory();
    let test = place.test();
    let run = |input: &[u8]| {
        let reader =
            FileReader::<_, Item, _>::with_format(place.write("in", input), Pairs::default());
        test.run_step(
            ChunkStep::new("read", pass_through())
                .chunk(1)
                .read(reader)
                .write(Discard),
        )
    };
    assert_has(run(&[1, 10, 2, 200]).unwrap_err(), &["column `size`"]);
    assert_has(
        run(&[1, 11, 2, 20]).unwrap_err(),
        &["has changed before line 2"],
    );
    assert_eq!(run(&[1, 10, 2, 20]).unwrap().read, 2);
}

#[test]
fn a_format_of_ones_own_passes_the_kits_in_a_store_of_ones_own() {
    let store = MemoryStore::default();
    let url = |test: &TestJob| format!("memory:/{}", test.path("out").display());
    let writer =
        |test: &TestJob| FileWriter::with_format(url(test), Carets::default()).store(store.clone());
    let reader =
        |url: &str| FileReader::<_, Item>::with_format(url, Carets::default()).store(store.clone());
    let observe = |test: &TestJob| {
        let found = Collector::new();
        // Without rows there is no header.
        if store.open(url(test).as_ref())?.size() != Some(0) {
            let step = ChunkStep::new("read", pass_through()).read(reader(&url(test)));
            TestJob::new()?.run_step(step.write(found.clone()))?;
        }
        Ok(found.items())
    };
    let items: Vec<Item> = (1..=5).map(|id| Item { id, size: id * 10 }).collect();
    check_writer(|test| Ok(writer(test)), &items, observe).unwrap();

    let scratch = TestJob::new().unwrap();
    let step = ChunkStep::new("write", pass_through()).read(IterReader::new(items.clone()));
    scratch.run_step(step.write(writer(&scratch))).unwrap();
    assert!(!scratch.path("out").exists());
    check_reader(
        |_| Ok(reader(&format!("{}*", url(&scratch))).glob()),
        &items,
    )
    .unwrap();
}
