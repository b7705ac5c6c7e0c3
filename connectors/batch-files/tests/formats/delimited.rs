use batch_runtime::prelude::*;
use serde::Deserialize;

use crate::support::{assert_has, case, read, refusal};

#[test]
fn a_missing_column_is_refused_and_a_row_takes_any() {
    #[derive(Debug, Clone, PartialEq, Deserialize)]
    struct Other {
        missing: String,
    }
    assert_has(
        refusal(|| CsvReader::<Other>::new(case("grade.csv"))),
        &["missing"],
    );
    let rows = read(|| CsvReader::<batch_runtime::Row>::new(case("grade.csv")));
    assert_eq!(
        (rows.items.len() as u64, rows.skips.len()),
        (rows.step.read, 0)
    );
}
