use std::path::PathBuf;

use batch_runtime::{Footer, pass_through, prelude::*};
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::catalog::create_books;

const CENTS_PER_DAY: i64 = 20;

#[derive(Serialize, Deserialize)]
struct Loan {
    id: i64,
    book_id: i64,
    member: String,
    due: Date,
    returned: Option<Date>,
}

#[derive(Deserialize)]
struct OpenLoan {
    id: i64,
    member: String,
    title: Option<String>,
    due: Date,
}

#[derive(Serialize)]
struct Notice {
    loan: i64,
    member: String,
    title: Option<String>,
    days_late: i32,
    fine: Decimal,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Fines {
    total: Decimal,
}

#[step]
fn create_loans(db: &Db) -> Result<()> {
    db.execute_batch(
        "CREATE TABLE IF NOT EXISTS loans (
            id BIGINT PRIMARY KEY, book_id BIGINT NOT NULL, member TEXT NOT NULL, due DATE NOT NULL, returned DATE)",
    )
}

#[step(chunk = 500)]
fn notices(loan: OpenLoan, today: Date, #[state] fines: &mut Fines) -> Option<Notice> {
    let days_late = Some((today - loan.due).get_days()).filter(|days| *days > 0)?;
    let fine = Decimal::new(i64::from(days_late) * CENTS_PER_DAY, 2);
    fines.total += fine;
    Some(Notice {
        loan: loan.id,
        member: loan.member,
        title: loan.title,
        days_late,
        fine,
    })
}

/// Load loans from a CSV file.
#[job]
fn loans(
    job: &Job,
    /// The CSV file of loans.
    input: PathBuf,
) -> Result<()> {
    job.run(create_loans::step())?;
    let copy = ChunkStep::new("copy", pass_through::<Loan>());
    job.run(
        copy.read(CsvReader::new(&input))
            .write(TableWriter::new("loans").upsert("id")),
    )?;
    Ok(())
}

/// Write a report of the loans that are overdue, with their fines.
#[job]
fn overdue(
    job: &Job,
    /// The day of the report, such as 2027-01-04.
    report_date: Date,
    /// Where to write it [default: overdue-DATE.csv]
    #[param(identifying = false)]
    output: Option<PathBuf>,
) -> Result<()> {
    job.run(create_books::step())?;
    job.run(create_loans::step())?;
    let open_loans = QueryReader::new(
        "SELECT l.id, l.member, b.title, l.due FROM loans l LEFT JOIN books b ON b.id = l.book_id \
         WHERE l.returned IS NULL",
    );
    let report =
        CsvWriter::new(output.unwrap_or_else(|| format!("overdue-{report_date}.csv").into()))
            .columns(["loan", "member", "title", "days_late", "fine"])
            .for_spreadsheet()
            .footer(|end: &Footer<Fines>| format!("Total,,,,{}", end.state.total));
    job.run(
        notices::step(report_date)
            .read(open_loans.unique_key("id"))
            .write(report),
    )?;
    Ok(())
}
