//! Jobs whose work is kept in the fixtures of each format version.
//!
//! They stand for a user's program that is rebuilt unchanged, so their names, parameters and steps
//! must stay. No table has a key, so that a repeated row shows.

use std::path::{Path, PathBuf};

use batch_runtime::{FileWriter, Footer, prelude::*};
use jiff::civil::{Date, date};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Sale {
    id: u32,
    name: String,
    day: Date,
    price: Decimal,
    paid: bool,
}

impl Sale {
    fn new(id: u32) -> Self {
        Self {
            id,
            name: format!("né, {id}"),
            day: date(2027, 1, (id % 28 + 1) as i8),
            price: Decimal::new(i64::from(id) * 100 + 25, 2),
            paid: id.is_multiple_of(2),
        }
    }
}

/// Skips every 14th sale. `FAIL_AT` and `DIE_AT` in the environment name the id at which a run
/// ends.
#[step(chunk = 5, skip = ConstraintViolation, skip_limit = 10)]
fn book(sale: Sale, #[state] total: &mut Decimal) -> Result<Sale> {
    let is_at = |variable| std::env::var(variable).is_ok_and(|id| id == sale.id.to_string());
    if is_at("DIE_AT") {
        crate::die();
    }
    if is_at("FAIL_AT") {
        return Err("the planned failure".into());
    }
    if sale.id.is_multiple_of(14) {
        return Err(ConstraintViolation::new("an unlucky number").into());
    }
    *total += sale.price;
    Ok(sale)
}

#[step]
fn create_table(table: &str, db: &Db) -> Result<()> {
    let columns = "id BIGINT, name TEXT, day TEXT, price TEXT, paid BOOLEAN";
    db.execute_batch(&format!("CREATE TABLE IF NOT EXISTS {table} ({columns})"))
}

/// A table in the repository's database, or else in `target`.
struct Table<'a> {
    name: &'a str,
    target: Option<&'a str>,
}

impl<'a> Table<'a> {
    fn create(job: &Job, name: &'a str, target: Option<&'a str>) -> Result<Self> {
        let step = create_table::step(name).key(name);
        match target {
            Some(target) => job.run(step.database(target)),
            None => job.run(step),
        }?;
        Ok(Self { name, target })
    }

    fn writer(&self) -> TableWriter {
        match self.target {
            Some(target) => TableWriter::new(self.name).database(target),
            None => TableWriter::new(self.name),
        }
    }
}

/// A path that is the same wherever a fixture is copied.
fn here(name: impl AsRef<Path>) -> PathBuf {
    Path::new("/proc/self/cwd").join(name)
}

/// Writes the inputs of the other jobs: 60 sales in each format, and again in three parts.
#[job]
fn stored_inputs(job: &Job) -> Result<()> {
    let step = |name: &str, ids: std::ops::RangeInclusive<u32>| {
        ChunkStep::new(name, batch_runtime::pass_through())
            .read(IterReader::new(ids.map(Sale::new)))
    };
    job.run(step("csv", 1..=60).write(CsvWriter::new("in/sales.csv")))?;
    job.run(step("parts", 1..=60).write(CsvWriter::new("in/part.csv").rollover(20)))?;
    job.run(step("json", 1..=60).write(JsonWriter::new("in/sales.json.gz")))?;
    #[cfg(feature = "xml")]
    job.run(step("xml", 1..=60).write(XmlWriter::new("in/sales.xml", "sales", "sale")))?;
    #[cfg(feature = "parquet")]
    job.run(step("parquet", 1..=60).write(ParquetWriter::new("in/sales.parquet")))?;
    #[cfg(feature = "xlsx")]
    job.run(Tasklet::new("xlsx", |_, _| write_workbook("in/sales.xlsx")))?;
    Ok(())
}

/// It has a title, an empty first column, empty rows, and a note that makes the later rows wider.
#[cfg(feature = "xlsx")]
fn write_workbook(path: &str) -> Result<()> {
    use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    let date_format = Format::new().set_num_format("dd/mm/yyyy");
    sheet
        .write(0, 0, "Sales")?
        .write_row(2, 1, ["id", "name", "day", "price", "paid", "note"])?;
    for sale in (1..=60).map(Sale::new) {
        let row = 2 + sale.id + sale.id / 10;
        let day = ExcelDateTime::parse_from_str(&sale.day.to_string())?;
        sheet
            .write(row, 1, sale.id)?
            .write(row, 2, sale.name)?
            .write_with_format(row, 3, day, &date_format)?;
        sheet
            .write(row, 4, f64::from(sale.id) + 0.25)?
            .write(row, 5, sale.paid)?;
    }
    sheet.write(5, 6, "a \"note\"\non two lines")?;
    Ok(workbook.save(path)?)
}

/// Loads a file of any format, or the CSV files that match a pattern.
#[job]
fn stored_load(
    job: &Job,
    input: PathBuf,
    table: String,
    #[param(secret)] target: Option<String>,
) -> Result<()> {
    let step = book::step().write(Table::create(job, &table, target.as_deref())?.writer());
    match input.extension().unwrap_or_default().to_str() {
        Some("gz") => job.run(step.read(JsonReader::new(&input))),
        #[cfg(feature = "xml")]
        Some("xml") => job.run(step.read(XmlReader::new(&input, "sale"))),
        #[cfg(feature = "xlsx")]
        Some("xlsx") => job.run(step.read(XlsxReader::new(&input))),
        #[cfg(feature = "parquet")]
        Some("parquet") => job.run(step.read(ParquetReader::new(&input))),
        _ if input.to_string_lossy().contains('*') => {
            job.run(step.read(CsvReader::new(&input).glob()))
        }
        _ => job.run(step.read(CsvReader::new(&input))),
    }
    .map(drop)
}

/// Writes a file of any format. `BLOCK` in the environment names a file whose renaming is to fail.
#[job]
fn stored_export(job: &Job, output: PathBuf, rollover: Option<u64>) -> Result<()> {
    fn rolled<F>(writer: FileWriter<F>, items: Option<u64>) -> FileWriter<F> {
        items.into_iter().fold(writer, FileWriter::rollover)
    }
    let block = |_: &StepReport<Decimal>| {
        Ok(std::env::var_os("BLOCK").map_or(Ok(()), std::fs::create_dir)?)
    };
    let step = book::step()
        .read(CsvReader::new(here("in/sales.csv")))
        .check(block);
    let footer = |end: &Footer<Decimal>| format!("{} sales here, {} in all", end.items, end.state);
    match output.extension().unwrap_or_default().to_str() {
        Some("zst") => job.run(step.write(rolled(JsonLinesWriter::new(&output), rollover))),
        #[cfg(feature = "xml")]
        Some("xml") => {
            job.run(step.write(rolled(XmlWriter::new(&output, "sales", "sale"), rollover)))
        }
        #[cfg(feature = "parquet")]
        Some("parquet") => job.run(step.write(rolled(ParquetWriter::new(&output), rollover))),
        _ => job.run(step.write(rolled(CsvWriter::new(&output).footer(footer), rollover))),
    }
    .map(drop)
}

/// Writes a table and a file in one step.
#[job]
fn stored_tee(job: &Job) -> Result<()> {
    let both = Tee::new(
        Table::create(job, "tee", None)?.writer(),
        CsvWriter::new(here("out/tee.csv")),
    );
    job.run(
        book::step()
            .read(CsvReader::new(here("in/sales.csv")))
            .write(both),
    )
    .map(drop)
}

/// Loads one file in three slices, one after the other.
#[job]
fn stored_slices(job: &Job, table: String, #[param(secret)] target: Option<String>) -> Result<()> {
    let table = Table::create(job, &table, target.as_deref())?;
    let reader = || CsvReader::<Sale>::new(here("in/sales.csv"));
    let step = |slice| {
        book::step()
            .read(reader().slice(slice))
            .write(table.writer())
    };
    job.run(Partitioned::new("slices", Plan::slices(reader(), 3), step).workers(1))
        .map(drop)
}

/// Loads the `xlsx` or the `parquet` file in three slices.
#[cfg(all(feature = "parquet", feature = "xlsx"))]
#[job]
fn stored_sliced_rows(job: &Job, input: String) -> Result<()> {
    let table = Table::create(job, &input, None)?;
    macro_rules! load {
        ($reader:ident) => {{
            let reader = || $reader::<Sale>::new(here(format!("in/sales.{input}")));
            let step = |slice| {
                book::step()
                    .read(reader().slice(slice))
                    .write(table.writer())
            };
            job.run(Partitioned::new("slices", Plan::slices(reader(), 3), step).workers(1))
        }};
    }
    match input.as_str() {
        "xlsx" => load!(XlsxReader),
        _ => load!(ParquetReader),
    }
    .map(drop)
}

/// Copies each part to a file in `output`. Each has its own reject file, unless `rejects` names one
/// for all.
#[job]
fn stored_parts(job: &Job, output: PathBuf, rejects: Option<PathBuf>) -> Result<()> {
    let step = |part: PathBuf| {
        let copy = output.join(part.file_name().unwrap_or_default());
        let rejects = rejects
            .clone()
            .unwrap_or_else(|| copy.with_extension("rejects"));
        book::step()
            .read(CsvReader::new(part))
            .write(CsvWriter::new(copy))
            .reject_file(rejects)
    };
    job.run(Partitioned::new("parts", Plan::files(here("in/part-*.csv")), step).workers(1))
        .map(drop)
}

/// Each night 20 sales arrive in a source table, and the new ones are copied to a table or a file.
#[job]
fn stored_nightly(
    job: &Job,
    night: u32,
    table: String,
    output: Option<PathBuf>,
    #[param(secret)] target: Option<String>,
) -> Result<()> {
    let source = format!("{table}_source");
    let arrivals = IterReader::new((night * 20 - 19..=night * 20).map(Sale::new));
    let arrive = ChunkStep::new("arrive", batch_runtime::pass_through()).read(arrivals);
    job.run(arrive.write(Table::create(job, &source, None)?.writer()))?;
    let step = book::step().read(
        QueryReader::new(format!("SELECT * FROM {source}"))
            .unique_key("id")
            .incremental(),
    );
    match output {
        Some(output) => job.run(step.write(CsvWriter::new(output))),
        None => job.run(step.write(Table::create(job, &table, target.as_deref())?.writer())),
    }
    .map(drop)
}

/// Loads a table, pauses, and then notes the total that the load returned.
#[job]
fn stored_pause(job: &Job) -> Result<()> {
    let table = Table::create(job, "paused", None)?;
    let total = job
        .run(
            book::step()
                .read(CsvReader::new(here("in/sales.csv")))
                .write(table.writer()),
        )?
        .state;
    job.pause("approval")?;
    job.run(Tasklet::new("post", |db, _| {
        db.execute_batch(&format!("CREATE TABLE posted AS SELECT '{total}' AS total"))
    }))
}
