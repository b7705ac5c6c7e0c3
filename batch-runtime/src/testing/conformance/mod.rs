//! Conformance kits: what every reader, writer, store and database must do, built in or not.

mod database;
mod reader;
mod store;
mod writer;

use std::fmt::Debug;

use batch_core::error::{Error, Result};
pub use database::check_database;
pub use reader::check_reader;
pub use store::check_store;
pub use writer::check_writer;

fn expect_equal<T: PartialEq + Debug + ?Sized>(found: &T, expected: &T) -> Result<()> {
    match found == expected {
        true => Ok(()),
        false => Err(Error::msg(format_args!(
            "the outcome differs\nexpected: {expected:?}\n   found: {found:?}"
        ))),
    }
}

fn expect(holds: bool, otherwise: &str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::msg(otherwise))
    }
}

const PLANNED: &str = "a planned failure";

/// Any other outcome than the planned failure is an error.
fn expect_planned<T>(outcome: Result<T>) -> Result<()> {
    match outcome {
        Ok(_) => Err(Error::msg(
            "the step completed although it was made to fail",
        )),
        Err(error) if error.to_string().contains(PLANNED) => Ok(()),
        Err(error) => Err(error),
    }
}
