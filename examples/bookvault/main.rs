//! A library's nightly jobs: load the catalog, load the loans, and report the overdue ones.
//!
//! ```console
//! cargo run --release --example bookvault -- run catalog --input examples/bookvault/books.csv
//! cargo run --release --example bookvault -- run loans --input examples/bookvault/loans.csv
//! cargo run --release --example bookvault -- run overdue --report-date 2027-01-04
//! ```

mod catalog;
mod loans;

fn main() -> std::process::ExitCode {
    batch_runtime::launch()
}
