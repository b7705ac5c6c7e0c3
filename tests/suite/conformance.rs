//! Every built-in passes the kits, so does a store made on the public API, and a faulty part does
//! not.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use batch_runtime::connector::LocalStore;
use batch_runtime::testing::{TestJob, check_database, check_reader, check_store, check_writer};
use batch_runtime::{Chunk, Effects, ReadSetup, pass_through, prelude::*};
use serde::{Deserialize, Serialize};

use crate::file_writers::read_all;
use crate::support::memory_store::MemoryStore;
use crate::support::{Place, assert_has, tests_on};

tests_on!(memory, sqlite, postgres: the_database_passes);

#[test]
fn the_reader_kit_takes_an_input_with_bad_records() {
    let reader = |test: &TestJob| {
        fs::write(test.path("in.csv"), "id\n1\nx\n3\n")?;
        Ok(CsvReader::<(u32,)>::new(test.path("in.csv")))
    };
    check_reader(reader, &[(1,), (3,)]).unwrap();
}

fn the_database_passes(place: &Place) {
    let places = Mutex::new(Vec::new());
    let make = || {
        let another = place.another();
        let database = another.database();
        places.lock().unwrap().push(another);
        Ok(database)
    };
    check_database(make).unwrap();
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Sale {
    id: i64,
    name: String,
}

fn sales() -> Vec<Sale> {
    (1..=5)
        .map(|id| Sale {
            id,
            name: format!("né {id}"),
        })
        .collect()
}

/// Checks the writer by what the reader finds, and the reader on what the writer wrote.
fn check_format<W: Writer<Sale>, R: Reader<Item = Sale>>(
    name: &str,
    writer: fn(PathBuf) -> W,
    reader: fn(PathBuf) -> R,
) {
    check_writer(
        |test| Ok(writer(test.path(name))),
        &sales(),
        |test| read_all(reader(test.path(name))),
    )
    .unwrap();
    check_reader_of(writer, reader, name);
}

fn check_reader_of<W: Writer<Sale>, R: Reader<Item = Sale>>(
    writer: fn(PathBuf) -> W,
    reader: fn(PathBuf) -> R,
    name: &str,
) {
    let scratch = TestJob::new().unwrap();
    let step = ChunkStep::new("write", pass_through()).read(IterReader::new(sales()));
    scratch
        .run_step(step.write(writer(scratch.path(name))))
        .unwrap();
    check_reader(|_| Ok(reader(scratch.path(name))), &sales()).unwrap();
}

#[test]
fn the_text_formats_pass() {
    fn layout() -> Layout {
        Layout::new().number("id", 4).text("name", 8)
    }
    check_format(
        "a.csv",
        |path| CsvWriter::new(path).columns(["id", "name"]),
        CsvReader::new,
    );
    check_format("a.jsonl.zst", JsonLinesWriter::new, JsonLinesReader::new);
    check_format("a.json", JsonWriter::new, JsonReader::new);
    check_format(
        "a.dat",
        |path| FixedWidthWriter::new(path, layout()),
        |path| FixedWidthReader::new(path, layout()),
    );
}

#[cfg(feature = "xml")]
#[test]
fn xml_passes() {
    check_format(
        "a.xml",
        |path| XmlWriter::new(path, "sales", "sale"),
        |path| XmlReader::new(path, "sale"),
    );
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_passes() {
    let observe = |test: &TestJob| read_all(ParquetReader::new(test.path("a")));
    check_writer(
        |test| Ok(ParquetWriter::new(test.path("a"))),
        &sales(),
        observe,
    )
    .unwrap();
    check_reader_of(ParquetWriter::new, ParquetReader::new, "a");
}

#[cfg(feature = "xlsx")]
#[test]
fn xlsx_passes() {
    let fields = batch_runtime::connector::Rows::of(&sales()[0])
        .unwrap()
        .names()
        .to_vec();
    check_writer(
        |test| Ok(XlsxWriter::new(test.path("a")).columns(fields.clone())),
        &sales(),
        |test| read_all(XlsxReader::new(test.path("a"))),
    )
    .unwrap();

    let place = Place::memory();
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook
        .add_worksheet()
        .write_row(0, 0, ["id", "name"])
        .unwrap();
    for Sale { id, name } in sales() {
        sheet
            .write(id as u32, 0, id as f64)
            .unwrap()
            .write(id as u32, 1, name)
            .unwrap();
    }
    workbook.save(place.path("a.xlsx")).unwrap();
    check_reader(|_| Ok(XlsxReader::new(place.path("a.xlsx"))), &sales()).unwrap();
}

fn with_table<T>(test: &TestJob, part: T) -> Result<T> {
    test.db()?
        .execute_batch("CREATE TABLE IF NOT EXISTS sales (id BIGINT, name TEXT)")
        .map(|()| part)
}

fn in_table(test: &TestJob) -> Result<Vec<Sale>> {
    test.db()?.query("SELECT * FROM sales ORDER BY id", ())
}

#[test]
fn queries_iterators_and_groups_pass() {
    let query = |test: &TestJob| {
        with_table(test, ())?;
        for sale in sales().into_iter().skip(in_table(test)?.len()) {
            test.db()?
                .execute("INSERT INTO sales VALUES (:id, :name)", sale)?;
        }
        Ok(QueryReader::<Sale>::new("SELECT * FROM sales").unique_key("id"))
    };
    check_reader(query, &sales()).unwrap();
    check_reader(|test| query(test).map(QueryReader::locking), &sales()).unwrap();
    check_reader(|_| Ok(IterReader::new(sales())), &sales()).unwrap();
    let groups: Vec<Vec<Sale>> = sales()
        .chunk_by(|a, b| a.id / 2 == b.id / 2)
        .map(<[_]>::to_vec)
        .collect();
    check_reader(
        |test| Ok(query(test)?.group_by(|sale| sale.id / 2)),
        &groups,
    )
    .unwrap();
}

const INSERT: &str = "INSERT INTO sales VALUES (:id, :name)";

/// Appends to a file outside any transaction.
fn mail(test: &TestJob) -> impl Writer<Sale> + use<> {
    let path = test.path("mail");
    fs::File::options()
        .create(true)
        .append(true)
        .open(&path)
        .unwrap();
    FnWriter::new(move |sale: &Sale, _| {
        Ok(writeln!(
            fs::File::options().append(true).open(&path)?,
            "{}",
            serde_json::to_string(sale)?
        )?)
    })
}

#[test]
fn tables_closures_and_pairs_pass() {
    let table = || TableWriter::new("sales");
    let file = |test: &TestJob| JsonLinesWriter::new(test.path("out"));
    let in_file = |test: &TestJob, name| read_all(JsonLinesReader::<Sale>::new(test.path(name)));
    check_writer(|test| with_table(test, table()), &sales(), in_table).unwrap();
    check_writer(
        |test| with_table(test, SqlWriter::new(INSERT)),
        &sales(),
        in_table,
    )
    .unwrap();
    let closure = || DbWriter::new(|sale: &Sale, db| db.execute(INSERT, sale));
    check_writer(|test| with_table(test, closure()), &sales(), in_table).unwrap();
    check_writer(
        |test| Ok(mail(test)),
        &sales(),
        |test| in_file(test, "mail"),
    )
    .unwrap();

    let in_both = |test: &TestJob| {
        in_table(test).inspect(|rows| assert_eq!(*rows, in_file(test, "out").unwrap()))
    };
    check_writer(
        |test| with_table(test, Tee::new(table(), file(test))),
        &sales(),
        in_both,
    )
    .unwrap();
    check_writer(
        |test| with_table(test, Tee::new(Tee::new(table(), file(test)), mail(test))),
        &sales(),
        in_both,
    )
    .unwrap();
    let in_either = |test: &TestJob| Ok([in_table(test)?, in_file(test, "out")?].concat());
    let route = |test: &TestJob| {
        with_table(
            test,
            Route::new(|sale: &Sale| sale.id < 4, table(), file(test)),
        )
    };
    check_writer(route, &sales(), in_either).unwrap();
}

#[cfg(feature = "async")]
#[test]
fn an_async_writer_passes() {
    let make = |test: &TestJob| {
        let path = test.path("mail");
        fs::File::options().create(true).append(true).open(&path)?;
        Ok(AsyncWriter::new(async move |n: &u8, _| {
            Ok(fs::File::options()
                .append(true)
                .open(&path)?
                .write_all(&[*n])?)
        }))
    };
    check_writer(make, &[1, 2, 3], |test| Ok(fs::read(test.path("mail"))?)).unwrap();
}

#[test]
fn the_local_store_passes() {
    check_store(LocalStore, &Place::memory().path("store")).unwrap();
}

#[test]
fn a_store_of_ones_own_passes_unless_it_is_faulty() {
    let root = Path::new("memory://bucket");
    check_store(MemoryStore::default(), root).unwrap();
    assert_has(
        check_store(
            MemoryStore {
                shares_bytes: true,
                ..MemoryStore::default()
            },
            root,
        )
        .unwrap_err(),
        &["has woken"],
    );
}

/// Goes on one item too far after a checkpoint.
struct Hasty(u8);

impl Reader for Hasty {
    type Item = u8;
    type Checkpoint = u8;

    fn open(&mut self, checkpoint: Option<u8>, _: &mut ReadSetup) -> Result<()> {
        self.0 = checkpoint.map_or(0, |read| read + 1);
        Ok(())
    }

    fn read(&mut self) -> Result<Option<u8>> {
        self.0 += 1;
        Ok(Some(self.0).filter(|n| *n <= 3))
    }

    fn checkpoint(&mut self) -> u8 {
        self.0
    }
}

/// Says that it can undo, and cannot.
struct Boastful(PathBuf);

impl Writer<u8> for Boastful {
    type Checkpoint = ();

    fn effects(&self) -> Effects {
        Effects::Staged
    }

    fn write(&mut self, items: &[u8], _: &mut Chunk) -> Result<()> {
        Ok(fs::File::options()
            .create(true)
            .append(true)
            .open(&self.0)?
            .write_all(items)?)
    }

    fn checkpoint(&mut self, _: bool) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_faulty_reader_or_writer_fails() {
    assert_has(
        check_reader(|_| Ok(Hasty(0)), &[1, 2, 3]).unwrap_err(),
        &["found: [1, 3]"],
    );
    let checked = check_writer(
        |test| Ok(Boastful(test.path("out"))),
        &[1, 2, 3],
        |test| Ok(fs::read(test.path("out"))?),
    );
    assert_has(checked.unwrap_err(), &["found: [1, 2, 1, 2, 3]"]);
}
