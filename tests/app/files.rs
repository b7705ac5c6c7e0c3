//! Reads and writes every file format, chosen by extension.

use std::path::PathBuf;

use batch_runtime::{Chunk, Effects, FileWriter, Footer, pass_through, prelude::*};
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::tables::{Entry, Trouble};

#[step(chunk = 10, skip = [ParseError, ConstraintViolation], skip_limit = unlimited)]
fn total(entry: Entry, trouble: Trouble, #[state] cents: &mut i64) -> Result<Entry> {
    *cents += entry.cents;
    trouble.strike(entry.id).map(|()| entry)
}

impl std::fmt::Display for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.id, self.name)
    }
}

/// Writes `output`, and fails afterwards if asked to, as a kill just before the job's end would
/// leave it.
#[job]
#[allow(clippy::too_many_arguments)]
fn export(
    job: &Job,
    input: PathBuf,
    output: PathBuf,
    rollover: Option<u64>,
    #[param(identifying = false)] fail_at: Option<u64>,
    #[param(identifying = false)] die_at: Option<u64>,
    #[param(identifying = false, default = 0)] pause_micros: u64,
) -> Result<()> {
    let step = total::step(Trouble {
        fail_at,
        die_at,
        pause_micros,
    })
    .read(CsvReader::new(input));
    fn rolled<F>(writer: FileWriter<F>, items: Option<u64>) -> FileWriter<F> {
        match items {
            Some(items) => writer.rollover(items),
            None => writer,
        }
    }
    let footer = |end: &Footer<i64>| format!("{} items, {} cents in all", end.items, end.state);
    let layout = Layout::new()
        .number("id", 8)
        .text("name", 30)
        .number("cents", 10);
    match output
        .to_string_lossy()
        .trim_end_matches(".gz")
        .trim_end_matches(".zst")
        .rsplit('.')
        .next()
    {
        Some("csv") => job.run(step.write(rolled(
            CsvWriter::new(&output).header("Entries").footer(footer),
            rollover,
        ))),
        Some("jsonl") => job.run(step.write(rolled(JsonLinesWriter::new(&output), rollover))),
        Some("json") => job.run(step.write(rolled(JsonWriter::new(&output), rollover))),
        Some("dat") => job.run(step.write(rolled(
            FixedWidthWriter::new(&output, layout).footer(footer),
            rollover,
        ))),
        #[cfg(feature = "xml")]
        Some("xml") => job.run(step.write(rolled(
            XmlWriter::new(&output, "entries", "entry"),
            rollover,
        ))),
        #[cfg(feature = "parquet")]
        Some("parquet") => job.run(step.write(rolled(ParquetWriter::new(&output), rollover))),
        #[cfg(feature = "xlsx")]
        Some("xlsx") => job.run(step.write(rolled(XlsxWriter::new(&output), rollover))),
        _ => job.run(step.write(rolled(LineWriter::new(&output), rollover))),
    }
    .map(drop)
}

/// Ends the process when it is asked to publish, unless a file named `survive` exists.
struct DiesPublishing;

impl<T> Writer<T> for DiesPublishing {
    type Checkpoint = ();

    fn effects(&self) -> Effects {
        Effects::Database
    }

    fn write(&mut self, _: &[T], _: &mut Chunk) -> Result<()> {
        Ok(())
    }

    fn checkpoint(&mut self, _: bool) -> Result<()> {
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        if std::fs::exists("survive")? {
            Ok(())
        } else {
            crate::die()
        }
    }
}

/// Is killed between sealing its output and publishing it.
#[job]
fn seal(job: &Job, output: PathBuf) -> Result<()> {
    let writer = Tee::new(DiesPublishing, LineWriter::new(output));
    job.run(
        ChunkStep::new("seal", pass_through())
            .read(IterReader::new(1..=3))
            .write(writer),
    )
    .map(drop)
}

/// Writes the numbers below 1,000 in one partition. Given `HOLD_AT`, it waits there for a file
/// named `wake`.
#[job]
fn numbers(job: &Job, rollover: Option<u64>) -> Result<()> {
    let hold_at: Option<u32> = std::env::var("HOLD_AT")
        .ok()
        .map(|at| at.parse())
        .transpose()?;
    let step = Partitioned::new("numbers", Plan::of([0]), |_| {
        let hold = batch_runtime::by_value(move |n: u32, _| {
            if hold_at == Some(n) {
                std::fs::write("holding", "")?;
                while !std::fs::exists("wake")? {
                    std::thread::sleep(std::time::Duration::from_millis(5));
                }
            }
            // The first owner's bytes must show, were they to reach the file.
            Ok(Some(if hold_at.is_some_and(|at| n >= at) {
                "stale".to_owned()
            } else {
                n.to_string()
            }))
        });
        let writer = LineWriter::new("out.txt");
        let writer = if let Some(items) = rollover {
            writer.rollover(items)
        } else {
            writer
        };
        ChunkStep::new("write", hold)
            .chunk(100)
            .read(IterReader::new(0..1000))
            .write(writer)
    });
    job.run(step).map(drop)
}

/// Reads lines in chunks of 1,000, or with `grouped` as one group.
#[job]
fn lengths(job: &Job, input: PathBuf, grouped: bool) -> Result<()> {
    let lines = LineReader::new(input);
    match grouped {
        true => job.run(
            ChunkStep::new("lengths", pass_through())
                .read(lines.group_by(|_| 0))
                .write(Discard),
        ),
        false => job.run(
            ChunkStep::new("lengths", pass_through())
                .chunk(1000)
                .read(lines)
                .write(Discard),
        ),
    }
    .map(drop)
}

#[derive(Serialize, Deserialize)]
struct Order {
    order_id: i64,
    customer: String,
    ordered: Date,
    amount: Decimal,
    weight: f64,
    paid: bool,
    note: Option<String>,
}

/// Prints a file of orders as it was understood.
#[job]
fn show(job: &Job, input: PathBuf) -> Result<()> {
    let print = FnWriter::new(|order: &Order, _| {
        println!(
            "{}",
            serde_json::to_string(&Order {
                amount: order.amount.normalize(),
                customer: order.customer.clone(),
                note: order.note.clone(),
                ..*order
            })?
        );
        Ok(())
    });
    let step = ChunkStep::new("print", pass_through()).write(print);
    match input
        .extension()
        .unwrap_or_default()
        .to_ascii_lowercase()
        .to_str()
    {
        Some("jsonl") => job.run(step.read(JsonLinesReader::new(&input))),
        Some("json") => job.run(step.read(JsonReader::new(&input))),
        #[cfg(feature = "xml")]
        Some("xml") => job.run(step.read(XmlReader::new(&input, "order"))),
        #[cfg(feature = "xlsx")]
        Some("xlsx") => job.run(step.read(XlsxReader::new(&input))),
        _ => job.run(step.read(CsvReader::new(&input))),
    }
    .map(drop)
}
