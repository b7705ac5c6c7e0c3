//! Posts a bank's payment file: checked against its control totals first, two postings for each
//! payment, a reject file for those that cannot be posted, and a report.
//!
//! ```console
//! cargo run --example settlement -- run settle --input examples/settlement/payments.txt --out-dir out
//! ```

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use batch_runtime::{Footer, prelude::*};
use jiff::civil::Date;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
enum Line {
    Header {
        date: Date,
    },
    Payment {
        reference: String,
        payer: String,
        payee: String,
        amount: Decimal,
    },
    Trailer {
        count: u64,
        total: Decimal,
    },
}

fn bank_file(path: &Path) -> FixedWidthReader<Line> {
    let payment = Layout::tagged("D")
        .variant("Payment")
        .text("reference", 10)
        .text("payer", 8)
        .text("payee", 8);
    FixedWidthReader::new(
        path,
        [
            Layout::tagged("H")
                .variant("Header")
                .date("date", "%Y%m%d")
                .filler(20),
            payment.implied_decimal("amount", 12, 2),
            Layout::tagged("T")
                .variant("Trailer")
                .number("count", 8)
                .implied_decimal("total", 15, 2),
        ],
    )
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Control {
    date: Option<Date>,
    found: (u64, Decimal),
    declared: Option<(u64, Decimal)>,
}

#[derive(Serialize)]
struct Posting {
    booked: Date,
    reference: String,
    account: String,
    cents: i64,
}

#[derive(Deserialize)]
struct Movement {
    account: String,
    postings: u64,
    cents: i64,
}

#[derive(Serialize)]
struct ReportLine {
    account: String,
    postings: u64,
    net: Decimal,
}

#[step]
fn open_ledger(db: &Db) -> Result<()> {
    db.execute_batch(
        "CREATE TABLE IF NOT EXISTS accounts (id TEXT PRIMARY KEY);
         INSERT INTO accounts VALUES ('AC100001'), ('AC100002'), ('AC100003') ON CONFLICT DO NOTHING;
         CREATE TABLE IF NOT EXISTS postings (
             booked DATE NOT NULL, reference TEXT NOT NULL, account TEXT NOT NULL REFERENCES accounts,
             cents BIGINT NOT NULL CHECK (cents <> 0), PRIMARY KEY (reference, account))",
    )
}

/// Skips nothing: a file with an unreadable line cannot be shown to add up.
#[step(chunk = auto)]
fn verify(line: Line, #[state] control: &mut Control) -> Result<()> {
    match line {
        _ if control.declared.is_some() => return Err("a record follows the trailer".into()),
        Line::Header { date } => control.date = Some(date),
        Line::Payment { amount, .. } => {
            control.found = (control.found.0 + 1, control.found.1 + amount)
        }
        Line::Trailer { count, total } => control.declared = Some((count, total)),
    }
    Ok(())
}

fn totals_agree(report: &StepReport<Control>) -> Result<()> {
    let (count, total) = report
        .state
        .declared
        .context("the file has no trailer, so it may be cut short")?;
    let (found, sum) = report.state.found;
    if (found, sum) != (count, total) {
        return Err(format!(
            "the trailer says {count} payments of {total} in all, and the file has {found} of {sum}"
        )
        .into());
    }
    report
        .state
        .date
        .map(drop)
        .context("the file has no header")
}

#[step(chunk = 500, skip = ConstraintViolation, skip_limit = 100)]
fn post(line: Line, booked: Date) -> Result<Option<[Posting; 2]>> {
    let Line::Payment {
        reference,
        payer,
        payee,
        amount,
    } = line
    else {
        return Ok(None);
    };
    let cents = (amount * Decimal::ONE_HUNDRED)
        .to_i64()
        .context("the amount is too large")?;
    let posting = |account, cents| Posting {
        booked,
        reference: reference.clone(),
        account,
        cents,
    };
    Ok(Some([posting(payer, -cents), posting(payee, cents)]))
}

#[step(chunk = auto)]
fn report(movement: Movement, #[state] balance: &mut Decimal) -> ReportLine {
    let net = Decimal::new(movement.cents, 2);
    *balance += net;
    ReportLine {
        account: movement.account,
        postings: movement.postings,
        net,
    }
}

/// Post a day's payment file.
#[job]
fn settle(
    job: &Job,
    /// The bank's fixed-width file.
    input: PathBuf,
    /// The directory for the reject file and the report.
    #[param(default = ".", identifying = false)]
    out_dir: PathBuf,
) -> Result<()> {
    job.run(open_ledger::step())?;
    let control = job
        .run(
            verify::step()
                .read(bank_file(&input))
                .write(Discard)
                .check(totals_agree),
        )?
        .state;
    let date = control.date.context("the file has no header")?;

    // If either posting is refused, the payment is skipped with both.
    let postings = post::step(date)
        .flatten()
        .reject_file(out_dir.join(format!("rejected-{date}.txt")));
    job.run(
        postings
            .read(bank_file(&input))
            .write(TableWriter::new("postings")),
    )?;

    let movements = "SELECT account, count(*) AS postings, sum(cents) AS cents FROM postings WHERE \
        booked = ? GROUP BY account";
    let sheet = CsvWriter::new(out_dir.join(format!("settlement-{date}.csv")))
        .for_spreadsheet()
        .footer(|end: &Footer<Decimal>| format!("Balance,,{}", end.state));
    job.run(
        report::step()
            .read(QueryReader::new(movements).bind(date).unique_key("account"))
            .write(sheet),
    )?;
    Ok(())
}

fn main() -> ExitCode {
    batch_runtime::launch()
}
